package ec2sim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/amiferry/amiferry/shared/image"
)

// UserShutdown is the state reason of an instance that TerminateInstances ended.
const UserShutdown = "Client.UserInitiatedShutdown: User initiated shutdown"

var errDryRun = &Error{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}

var errNoImageID = refuse("MissingParameter", "The request must contain the parameter ImageId")

func (r request) dryRun() bool { return r.Get("DryRun") == "true" }

// mayLaunch checks an image as RunInstances does.
func (s *Sim) mayLaunch(r request, id string) *Error {
	img := s.images[image.Ref{Region: r.Region, ID: id}]
	switch {
	case !s.visible(img, r.Account):
		return refuse("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
	case s.DeniesLaunch != nil && s.DeniesLaunch(img.clone().Image):
		return ErrDenied
	}
	return nil
}

func (t LaunchTemplate) latestImage() string { return t.Versions[len(t.Versions)-1].Image }

// createFleet plays an instant fleet, which takes the first override. It answers
// with success even if nothing launches, and its dry run does not look at the image.
func (s *Sim) createFleet(r request) (any, error) {
	const config = "LaunchTemplateConfigs.1."
	at, err := s.template(r, config+"LaunchTemplateSpecification.")
	if err != nil {
		return nil, err
	} else if r.dryRun() {
		return nil, errDryRun
	}
	type override struct {
		Type   string `xml:"instanceType"`
		Zone   string `xml:"availabilityZone"`
		Subnet string `xml:"subnetId"`
		Image  string `xml:"imageId"`
	}
	type result struct {
		Override override `xml:"launchTemplateAndOverrides>overrides"`
		Type     string   `xml:"instanceType,omitempty"`
		IDs      []string `xml:"instanceIds>item,omitempty"`
		Code     string   `xml:"errorCode,omitempty"`
		Message  string   `xml:"errorMessage,omitempty"`
	}
	var out struct {
		Launched []result `xml:"fleetInstanceSet>item"`
		Failed   []result `xml:"errorSet>item"`
	}
	get := func(name string) string { return r.Get(config + "Overrides.1." + name) }
	o := override{get("InstanceType"), get("AvailabilityZone"), get("SubnetId"), cmp.Or(get("ImageId"), s.templates[at].latestImage())}
	if refused := s.mayLaunch(r, o.Image); refused != nil {
		out.Failed = []result{{Override: o, Code: refused.Code, Message: refused.Message}}
		return out, nil //nolint:nilerr // a fleet reports its failures inside a successful response
	}
	launched := result{Override: o, Type: o.Type}
	count, _ := strconv.Atoi(r.Get("TargetCapacitySpecification.TotalTargetCapacity"))
	for range count {
		launched.IDs = append(launched.IDs, s.addInstance(Instance{
			Region: r.Region, Account: r.Account, ImageID: o.Image, Type: o.Type, Zone: o.Zone, Tags: r.tagsFor("instance"),
			subnet: o.Subnet, securityGroups: s.templates[at].securityGroups,
		}))
	}
	out.Launched = []result{launched}
	return out, nil
}

// instance finds one that the caller can see.
func (s *Sim) instance(r request, id string) (*Instance, error) {
	if at := slices.IndexFunc(s.instances, func(i Instance) bool { return i.ID == id && s.listsInstance(r, i) }); at >= 0 {
		return &s.instances[at], nil
	}
	return nil, refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
}

func (s *Sim) terminateInstances(r request) (any, error) {
	type change struct {
		ID     string `xml:"instanceId"`
		Before string `xml:"previousState>name"`
		Now    string `xml:"currentState>name"`
	}
	var out struct {
		Items []change `xml:"instancesSet>item"`
	}
	for _, id := range r.list("InstanceId") {
		i, err := s.instance(r, id)
		if err != nil {
			return nil, err
		}
		out.Items = append(out.Items, change{id, i.State, "terminated"})
		s.terminate(i, UserShutdown)
	}
	return out, nil
}
