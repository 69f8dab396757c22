package event

import (
	"cmp"
	"encoding/json"
	"strings"
)

// readLoosely decodes what fits. CloudTrail promises no shape for a call's
// parameters: they may be null or cut short, and an empty set is "". The
// decoder skips a value of the wrong type and goes on.
func readLoosely[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// oneOrMany is a list that CloudTrail writes without brackets if it has one item.
type oneOrMany[T any] []T

func (list *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*list = []T{readLoosely[T](data)}
	} else {
		*list = readLoosely[[]T](data)
	}
	return nil
}

type templateSpec struct {
	ID   string `json:"launchTemplateId"`
	Name string `json:"launchTemplateName"`
	// Version is a number or a string.
	Version json.RawMessage `json:"version"`
}

func (s templateSpec) template() Template {
	if s.ID == "" && s.Name == "" {
		return Template{}
	}
	version := strings.TrimPrefix(strings.Trim(string(s.Version), `"`), "null")
	return Template{ID: s.ID, Name: s.Name, Version: cmp.Or(version, "$Default")}
}

type override struct {
	Image        string `json:"imageId"`
	InstanceType string `json:"instanceType"`
}

func (l *LaunchFailed) readRunRequest(data []byte) {
	request := readLoosely[struct {
		Instances struct {
			Items []override `json:"items"`
		} `json:"instancesSet"`
		InstanceType string       `json:"instanceType"`
		Template     templateSpec `json:"launchTemplate"`
		Devices      struct {
			Items []struct {
				Name string `json:"deviceName"`
				EBS  struct {
					Size int `json:"volumeSize"`
				} `json:"ebs"`
			} `json:"items"`
		} `json:"blockDeviceMapping"`
	}](data)
	attempt := Attempt{Template: request.Template.template(), InstanceType: request.InstanceType}
	if items := request.Instances.Items; len(items) > 0 {
		attempt.Image = items[0].Image
	}
	l.add(attempt)
	for _, device := range request.Devices.Items {
		if l.VolumeGiB == nil {
			l.VolumeGiB = map[string]int{}
		}
		l.VolumeGiB[device.Name] = device.EBS.Size
	}
}

// fleetConfig is the same in a request and in an error, but for the case of its
// keys, which the decoder ignores.
type fleetConfig struct {
	Template  templateSpec        `json:"launchTemplateSpecification"`
	Overrides oneOrMany[override] `json:"overrides"`
}

func (l *LaunchFailed) addFleetConfig(c fleetConfig) {
	if len(c.Overrides) == 0 {
		l.add(Attempt{Template: c.Template.template()})
	}
	for _, o := range c.Overrides {
		l.add(Attempt{Template: c.Template.template(), Image: o.Image, InstanceType: o.InstanceType})
	}
}

func (l *LaunchFailed) readFleetRequest(data []byte) {
	request := readLoosely[struct {
		Fleet struct {
			Configs oneOrMany[fleetConfig] `json:"LaunchTemplateConfigs"`
		} `json:"CreateFleetRequest"`
	}](data)
	for _, c := range request.Fleet.Configs {
		l.addFleetConfig(c)
	}
}

// fleetErrors reads the failures that an instant fleet lists in a successful response.
func fleetErrors(data []byte) Detail {
	response := readLoosely[struct {
		Fleet struct {
			Errors struct {
				Items oneOrMany[struct {
					Code    string      `json:"errorCode"`
					Message string      `json:"errorMessage"`
					Config  fleetConfig `json:"launchTemplateAndOverrides"`
				}] `json:"item"`
			} `json:"errorSet"`
		} `json:"CreateFleetResponse"`
	}](data)
	failed := LaunchFailed{Call: CallCreateFleet}
	for _, item := range response.Fleet.Errors.Items {
		if imageFault(item.Code, item.Message) {
			failed.Message = cmp.Or(failed.Message, item.Message)
			failed.addFleetConfig(item.Config)
		}
	}
	if len(failed.Attempts) == 0 {
		return notTheImage
	}
	return failed
}
