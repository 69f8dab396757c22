package event

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// apiCall is a CloudTrail record. The shape of its parameters depends on the call.
type apiCall struct {
	Name      string `json:"eventName"`
	UserAgent string `json:"userAgent"`
	Identity  struct {
		InvokedBy string `json:"invokedBy"`
	} `json:"userIdentity"`
	Code     string          `json:"errorCode"`
	Message  string          `json:"errorMessage"`
	Request  json.RawMessage `json:"requestParameters"`
	Response json.RawMessage `json:"responseElements"`
}

func parseAPICall(data []byte) (Detail, error) {
	var call apiCall
	if err := json.Unmarshal(data, &call); err != nil {
		return nil, err
	}
	failed := LaunchFailed{Call: call.Name, Message: shorten(call.Message)}
	switch {
	case call.Name != CallRunInstances && call.Name != CallDescribeImages && call.Name != CallCreateFleet:
		return Unknown{Why: call.Name + " is not part of a launch"}, nil
	case strings.Contains(call.UserAgent, "app/"+awsconfig.AppID):
		return Unknown{Why: "the call was amiferry's own"}, nil
	case cmp.Or(call.Identity.InvokedBy, call.UserAgent) == "autoscaling.amazonaws.com":
		return Unknown{Why: "the call was Auto Scaling's, whose own event names the group"}, nil
	case call.Name == CallCreateFleet && call.Code == "":
		return fleetErrors(call.Response), nil
	case !worthALook(call.Code, call.Message):
		return notTheImage, nil
	case call.Name == CallCreateFleet:
		failed.readFleetRequest(call.Request)
	case call.Name == CallRunInstances:
		failed.readRunRequest(call.Request)
	}
	return failed, nil
}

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
			Started struct {
				Items oneOrMany[struct{}] `json:"item"`
			} `json:"fleetInstanceSet"`
		} `json:"CreateFleetResponse"`
	}](data)
	failed := LaunchFailed{Call: CallCreateFleet}
	for _, item := range response.Fleet.Errors.Items {
		// A fleet is given many types and zones so that it can pass over some.
		passedOver := len(response.Fleet.Started.Items) > 0 && faultOf(item.Message).OfPlacement()
		if worthALook(item.Code, item.Message) && !passedOver {
			failed.Message = cmp.Or(failed.Message, shorten(item.Message))
			failed.addFleetConfig(item.Config)
		}
	}
	if len(failed.Attempts) == 0 {
		return notTheImage
	}
	return failed
}
