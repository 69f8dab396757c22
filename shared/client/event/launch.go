package event

import (
	"encoding/json"
	"slices"
	"strings"
)

// The calls whose failures are read.
const (
	CallRunInstances   = "RunInstances"
	CallDescribeImages = "DescribeImages"
	CallCreateFleet    = "CreateFleet"
)

// LaunchFailed says that a group could not launch, or that a call failed in a
// way that its image, volumes or instance type may have caused.
type LaunchFailed struct {
	// Call is the API call that failed, or "" if Group is set.
	Call string `json:"call,omitempty"`
	// Message is AWS's own words.
	Message string `json:"message,omitempty"`
	// Group is the Auto Scaling group that could not launch.
	Group string `json:"group,omitempty"`
	// Attempts is what the call tried to start, as far as the event says.
	Attempts []Attempt `json:"attempts,omitempty"`
	// VolumeGiB holds the volume sizes that the call set, by device name.
	VolumeGiB map[string]int `json:"volumeGiB,omitempty"`
}

// Attempt is one way that a call tried to launch. Its template gives what it lacks.
type Attempt struct {
	Template     Template `json:"template,omitzero"`
	Image        string   `json:"image,omitempty"`
	InstanceType string   `json:"instanceType,omitempty"`
}

// Template names a launch template version.
type Template struct {
	ID      string `json:"id,omitempty"`
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
}

// shorten keeps a message within what a queue and a notification can carry.
func shorten(message string) string {
	const limit = 1000
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit], "") + "..."
}

// maxAttempts bounds the work that one event can cause.
const maxAttempts = 100

func (l *LaunchFailed) add(a Attempt) {
	if (a.Image != "" || a.Template != Template{}) && len(l.Attempts) < maxAttempts && !slices.Contains(l.Attempts, a) {
		l.Attempts = append(l.Attempts, a)
	}
}

var notTheImage = Unknown{Why: "the launch did not fail because of an image"}

// parseGroupFailure has only the message to go by: the event has no error code.
func parseGroupFailure(data []byte) (Detail, error) {
	var activity struct {
		Group   string `json:"AutoScalingGroupName"`
		Message string `json:"StatusMessage"`
	}
	if err := json.Unmarshal(data, &activity); err != nil {
		return nil, err
	}
	if activity.Group == "" {
		return Unknown{Why: "the event names no Auto Scaling group"}, nil
	}
	return LaunchFailed{Group: activity.Group, Message: shorten(activity.Message)}, nil
}
