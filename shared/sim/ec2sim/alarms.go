package ec2sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// The states of an alarm.
const (
	AlarmOK     = "OK"
	AlarmFiring = "ALARM"
	AlarmNoData = "INSUFFICIENT_DATA"
)

// cloudWatch is the name that its requests are signed for. It speaks CBOR.
const cloudWatch = "monitoring"

// smithyCBOR writes a time as that protocol does: tagged, in seconds with a fraction.
var smithyCBOR, _ = cbor.EncOptions{Time: cbor.TimeUnixMicro, TimeTag: cbor.EncTagRequired, NilContainers: cbor.NilContainerAsEmpty}.EncMode() // the options are valid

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

type alarmRequest struct {
	AlarmName              string
	AlarmNames, AlarmTypes []string
	StartDate              time.Time
}

// asked lists the alarms that a request names. Without AlarmTypes, CloudWatch shows only metric alarms.
func (s *Sim) asked(r request) (in alarmRequest, alarms []Alarm, err error) {
	err = cbor.Unmarshal(r.body, &in)
	if len(in.AlarmNames) > 100 {
		return in, nil, refuse("ValidationError", "AlarmNames must have length less than or equal to 100")
	}
	for _, name := range append(in.AlarmNames, in.AlarmName) {
		for kind, composite := range map[string]bool{"MetricAlarm": false, "CompositeAlarm": true} {
			a := Alarm{r.Account, r.Region, name, composite}
			if s.alarms[a] != nil && (slices.Contains(in.AlarmTypes, kind) || len(in.AlarmTypes) == 0 && !composite) {
				alarms = append(alarms, a)
			}
		}
	}
	return in, alarms, err
}

func (s *Sim) describeAlarms(r request) (any, error) {
	type described struct {
		AlarmName, StateValue                             string
		StateTransitionedTimestamp, StateUpdatedTimestamp time.Time
	}
	_, alarms, err := s.asked(r)
	lists := map[bool][]described{}
	for _, a := range alarms {
		now := s.alarms[a][len(s.alarms[a])-1]
		at := now.At.Truncate(time.Millisecond)
		lists[a.Composite] = append(lists[a.Composite], described{a.Name, now.State, at, at})
	}
	return struct{ MetricAlarms, CompositeAlarms []described }{lists[false], lists[true]}, err
}

func (s *Sim) describeAlarmHistory(r request) (any, error) {
	type item struct {
		AlarmName, HistoryItemType, HistoryData string
		Timestamp                               time.Time
	}
	in, alarms, err := s.asked(r)
	var items []item
	for _, a := range alarms {
		for i, now := range slices.Backward(s.alarms[a]) {
			if i > 0 && !now.At.Before(in.StartDate) {
				data := fmt.Sprintf(`{"version":"1.0","oldState":{"stateValue":%q},"newState":{"stateValue":%q}}`, s.alarms[a][i-1].State, now.State)
				items = append(items, item{a.Name, "StateUpdate", data, now.At.Truncate(time.Millisecond)})
			}
		}
	}
	return struct{ AlarmHistoryItems []item }{items}, err
}
