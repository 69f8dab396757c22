// Package event reads the events that wake amiferry. An event says only where
// to look: nothing in it is copied or written on its word.
package event

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

// Source is the source of amiferry's own events.
const Source = "amiferry"

// The detail types that rules match.
const (
	TypeSchedule          = "Scheduled Event"
	TypeImageState        = "EC2 AMI State Change"
	TypeAPICall           = "AWS API Call via CloudTrail"
	TypeGroupLaunchFailed = "EC2 Instance Launch Unsuccessful"
	TypeAlarmState        = "CloudWatch Alarm State Change"
	TypeImageDiscovered   = "Upstream Image Discovered"
	TypeVHDDiscovered     = "Upstream VHD Discovered"
	TypePruneDue          = "Prune Due"
	TypeControlsChanged   = "Controls Changed"
)

// Event is an EventBridge event. Detail is one of the types below, or Unknown.
type Event struct {
	ID      string    `json:"id"`
	Account string    `json:"account"`
	Region  string    `json:"region"`
	Time    time.Time `json:"time"`
	Detail  Detail    `json:"-"`
}

// Detail is what an event is about.
type Detail interface{ isDetail() }

// Announcement is an event of amiferry's own.
type Announcement struct {
	Type   string
	Detail Detail
}

// SweepInterval is the time between two ticks of the schedule.
const SweepInterval = 5 * time.Minute

// Schedule is the tick that starts a sweep.
type Schedule struct{}

// PruneDue is the daily tick.
type PruneDue struct{}

// ControlsChanged says that someone has given or undone a control.
type ControlsChanged struct{}

// ImageState says that an image of this account changed state.
type ImageState struct {
	ImageID string      `json:"ImageId"`
	State   image.State `json:"State"`
}

// AlarmState says that a CloudWatch alarm changed state.
type AlarmState struct {
	Name string `json:"alarmName"`
}

// ImageDiscovered says that a mirror's image lacks a copy.
type ImageDiscovered struct {
	Mirror       string `json:"mirror"`
	SourceID     string `json:"sourceImageId"`
	SourceRegion string `json:"sourceRegion"`
	// Account is the member that lacks it, if it is not the hub.
	Account string `json:"account,omitempty"`
}

// VHDDiscovered says that a mirror's release is not yet staged in Azure.
type VHDDiscovered struct {
	Mirror       string     `json:"mirror"`
	Release      string     `json:"release"`
	Architecture image.Arch `json:"architecture"`
}

// Unknown is any other event. It is a no-op.
type Unknown struct{ Why string }

func (Schedule) isDetail()        {}
func (PruneDue) isDetail()        {}
func (ControlsChanged) isDetail() {}
func (AlarmState) isDetail()      {}
func (ImageState) isDetail()      {}
func (ImageDiscovered) isDetail() {}
func (VHDDiscovered) isDetail()   {}
func (LaunchFailed) isDetail()    {}
func (Unknown) isDetail()         {}

// envelope is an Event whose detail is not yet decoded.
type envelope struct {
	Event
	Source string          `json:"source"`
	Type   string          `json:"detail-type"`
	Raw    json.RawMessage `json:"detail"`
}

// IsEvent tells an EventBridge event from a payload that a person wrote.
func IsEvent(payload []byte) bool {
	var probe struct {
		Type *string `json:"detail-type"`
	}
	return json.Unmarshal(payload, &probe) == nil && probe.Type != nil
}

// Parse reads an event. Malformed JSON is an error; an unknown event is not.
func Parse(payload []byte) (Event, error) {
	var e envelope
	if err := json.Unmarshal(payload, &e); err != nil {
		return Event{}, fmt.Errorf("the payload is not an EventBridge event (see events/ for samples): %w", err)
	}
	detail, err := e.detail()
	if err != nil {
		return Event{}, fmt.Errorf("the detail of %q event %s (see events/ for samples): %w", e.Type, e.ID, err)
	}
	e.Detail = detail
	return e.Event, nil
}

func (e envelope) detail() (Detail, error) {
	type kind struct{ source, detailType string }
	switch (kind{e.Source, e.Type}) {
	case kind{"aws.events", TypeSchedule}:
		return Schedule{}, nil
	case kind{Source, TypePruneDue}:
		return PruneDue{}, nil
	case kind{Source, TypeControlsChanged}:
		return ControlsChanged{}, nil
	case kind{Source, TypeImageDiscovered}:
		return decode[ImageDiscovered](e.Raw)
	case kind{Source, TypeVHDDiscovered}:
		return decode[VHDDiscovered](e.Raw)
	case kind{"aws.ec2", TypeImageState}:
		return decode[ImageState](e.Raw)
	case kind{"aws.cloudwatch", TypeAlarmState}:
		return decode[AlarmState](e.Raw)
	case kind{"aws.ec2", TypeAPICall}:
		if drill, ok := parseDrill(e.Raw); ok {
			return drill, nil
		}
		return parseAPICall(e.Raw)
	case kind{"aws.autoscaling", TypeGroupLaunchFailed}:
		return parseGroupFailure(e.Raw)
	}
	return Unknown{Why: fmt.Sprintf("%q from %q is not an event that amiferry uses", e.Type, e.Source)}, nil
}

func decode[T Detail](data []byte) (Detail, error) {
	var detail T
	err := json.Unmarshal(data, &detail)
	return detail, err
}

// Wakeup is a message on the queue from triage to reconcile.
type Wakeup struct {
	// Cluster names the cluster to look at, unless Prune, Launch or Drill is set.
	Cluster string `json:"cluster,omitempty"`
	Prune   bool   `json:"prune,omitempty"`
	Cause   Cause  `json:"cause"`
	// Account is the member to prune, or that the launch or drill was in.
	Account string `json:"account,omitempty"`
	// Launch is a failed launch in Region to look into.
	Launch *LaunchFailed `json:"launch,omitempty"`
	Region string        `json:"region,omitempty"`
	// Drill is the id of a drill to finish.
	Drill string `json:"drill,omitempty"`
}

// Cause says what a Wakeup came from.
type Cause string

// The causes.
const (
	CauseSchedule Cause = "schedule"
	CauseImage    Cause = "image"
	CauseLaunch   Cause = "launch"
	CauseAlarm    Cause = "alarm"
	CauseControl  Cause = "control"
	CauseDrill    Cause = "drill"
)
