package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// Alarm is a CloudWatch alarm, metric or composite.
type Alarm struct {
	Name   string
	Firing bool
	// Changed is when it entered its state.
	Changed time.Time
}

// Without this, CloudWatch leaves composite alarms out.
var alarmTypes = []types.AlarmType{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm}

// cloudWatch is made at each use, so that only the programs that read alarms link it.
func (c *Client) cloudWatch() *cloudwatch.Client { return cloudwatch.NewFromConfig(c.settings) }

func alarmsIn(region string) func(*cloudwatch.Options) {
	return func(o *cloudwatch.Options) { o.Region = region }
}

// Alarms returns those of the names that exist.
func (c *Client) Alarms(ctx context.Context, region string, names []string) ([]Alarm, error) {
	const maxNames = 100
	alarm := func(name *string, state types.StateValue, transitioned, updated *time.Time) Alarm {
		if transitioned == nil {
			transitioned = updated
		}
		return Alarm{Name: aws.ToString(name), Firing: state == types.StateValueAlarm, Changed: aws.ToTime(transitioned)}
	}
	return inChunks(names, maxNames, func(chunk []string) ([]Alarm, error) {
		pages := cloudwatch.NewDescribeAlarmsPaginator(c.cloudWatch(), &cloudwatch.DescribeAlarmsInput{AlarmNames: chunk, AlarmTypes: alarmTypes})
		return collect(ctx, "read the alarms in "+region, pages, alarmsIn(region), func(page *cloudwatch.DescribeAlarmsOutput) []Alarm {
			return slices.Concat(
				convert(page.MetricAlarms, func(a types.MetricAlarm) Alarm {
					return alarm(a.AlarmName, a.StateValue, a.StateTransitionedTimestamp, a.StateUpdatedTimestamp)
				}),
				convert(page.CompositeAlarms, func(a types.CompositeAlarm) Alarm {
					return alarm(a.AlarmName, a.StateValue, a.StateTransitionedTimestamp, a.StateUpdatedTimestamp)
				}),
			)
		})
	})
}

// LeftAlarm is when an alarm last came out of ALARM. It is zero if it has not since a time.
func (c *Client) LeftAlarm(ctx context.Context, region, name string, since time.Time) (last time.Time, err error) {
	pages := cloudwatch.NewDescribeAlarmHistoryPaginator(c.cloudWatch(), &cloudwatch.DescribeAlarmHistoryInput{
		AlarmName: &name, AlarmTypes: alarmTypes, HistoryItemType: types.HistoryItemTypeStateUpdate, StartDate: &since,
	})
	items, err := collect(ctx, "read the history of alarm "+name, pages, alarmsIn(region), func(page *cloudwatch.DescribeAlarmHistoryOutput) []types.AlarmHistoryItem {
		return page.AlarmHistoryItems
	})
	for _, item := range items {
		var data struct {
			Old struct {
				State types.StateValue `json:"stateValue"`
			} `json:"oldState"`
		}
		if err := json.Unmarshal([]byte(aws.ToString(item.HistoryData)), &data); err != nil {
			return last, fmt.Errorf("read the history of alarm %s: %w", name, err)
		}
		if at := aws.ToTime(item.Timestamp); data.Old.State == types.StateValueAlarm && at.After(last) {
			last = at
		}
	}
	return last, err
}
