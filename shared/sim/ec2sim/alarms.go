package ec2sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/aws/smithy-go/encoding/cbor"
)

// The states of an alarm.
const (
	AlarmOK     = "OK"
	AlarmFiring = "ALARM"
	AlarmNoData = "INSUFFICIENT_DATA"
)

// cloudWatch is the name that its requests are signed for. It speaks CBOR.
const cloudWatch = "monitoring"

// Alarm is a CloudWatch alarm.
type Alarm struct {
	Account, Region, Name string
	Composite             bool
}

// AlarmState is one entry of an alarm's history.
type AlarmState struct {
	State string
	At    time.Time
}

// SetAlarm gives an alarm a state, and makes it if need be. With "" it deletes it.
func (s *Sim) SetAlarm(a Alarm, state string) {
	defer s.lock()()
	if s.alarms == nil {
		s.alarms = map[Alarm][]AlarmState{}
	}
	switch history := s.alarms[a]; {
	case state == "":
		delete(s.alarms, a)
	case len(history) == 0 || history[len(history)-1].State != state:
		s.alarms[a] = append(history, AlarmState{state, s.clock.Now()})
	}
}

// AlarmHistory lists an alarm's states, oldest first.
func (s *Sim) AlarmHistory(a Alarm) []AlarmState {
	defer s.lock()()
	return slices.Clone(s.alarms[a])
}

// asked lists the alarms that a request names. Without AlarmTypes, CloudWatch shows only metric alarms.
func (s *Sim) asked(r request) (in cbor.Map, alarms []Alarm, err error) {
	value, err := cbor.Decode(r.body)
	in, _ = value.(cbor.Map)
	names, _ := in["AlarmNames"].(cbor.List)
	kinds, _ := in["AlarmTypes"].(cbor.List)
	if len(names) > 100 {
		return nil, nil, refuse("ValidationError", "AlarmNames must have length less than or equal to 100")
	}
	for _, name := range append(names, in["AlarmName"]) {
		name, _ := name.(cbor.String)
		for kind, composite := range map[cbor.String]bool{"MetricAlarm": false, "CompositeAlarm": true} {
			a := Alarm{r.Account, r.Region, string(name), composite}
			if s.alarms[a] != nil && (slices.Contains(kinds, cbor.Value(kind)) || len(kinds) == 0 && !composite) {
				alarms = append(alarms, a)
			}
		}
	}
	return in, alarms, err
}

func cborTime(t time.Time) cbor.Value {
	return &cbor.Tag{ID: 1, Value: cbor.Float64(float64(t.UnixMilli()) / 1000)}
}

func (s *Sim) describeAlarms(r request) (any, error) {
	_, alarms, err := s.asked(r)
	lists := map[bool]cbor.List{}
	for _, a := range alarms {
		now := s.alarms[a][len(s.alarms[a])-1]
		lists[a.Composite] = append(lists[a.Composite], cbor.Map{
			"AlarmName": cbor.String(a.Name), "StateValue": cbor.String(now.State), "StateTransitionedTimestamp": cborTime(now.At), "StateUpdatedTimestamp": cborTime(now.At),
		})
	}
	return cbor.Map{"MetricAlarms": lists[false], "CompositeAlarms": lists[true]}, err
}

func (s *Sim) describeAlarmHistory(r request) (any, error) {
	in, alarms, err := s.asked(r)
	var since time.Time
	if start, given := in["StartDate"]; given && err == nil {
		since, err = cbor.AsTime(start)
	}
	items := cbor.List{}
	for _, a := range alarms {
		for i, now := range slices.Backward(s.alarms[a]) {
			if i > 0 && !now.At.Before(since) {
				items = append(items, cbor.Map{
					"AlarmName": cbor.String(a.Name), "HistoryItemType": cbor.String("StateUpdate"), "Timestamp": cborTime(now.At),
					"HistoryData": cbor.String(fmt.Sprintf(`{"version":"1.0","oldState":{"stateValue":%q},"newState":{"stateValue":%q}}`, s.alarms[a][i-1].State, now.State)),
				})
			}
		}
	}
	return cbor.Map{"AlarmHistoryItems": items}, err
}
