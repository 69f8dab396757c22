package ec2sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

// Instance is an EC2 instance.
type Instance struct {
	ID, Region, Account, ImageID, State string
	Type, Zone                          string
	Tags                                map[string]string
	// Managed is set if a service such as EKS runs it, which hides it from plain listings.
	Managed bool
	// Launched is by default the time at which it was added.
	Launched time.Time

	subnet         string
	securityGroups []string
	metadata       *metadataOptions
	reason         string
	ended          time.Time
}

// AddInstance starts an instance, by default a running one of Account, and returns its id.
func (s *Sim) AddInstance(i Instance) string {
	defer s.lock()()
	return s.addInstance(i)
}

func (s *Sim) addInstance(i Instance) string {
	i.ID, i.Account, i.State = cmp.Or(i.ID, s.newID("i")), cmp.Or(i.Account, Account), cmp.Or(i.State, "running")
	i.Launched, i.Tags = cmp.Or(i.Launched, s.clock.Now()), cloneTags(i.Tags)
	s.instances = append(s.instances, i)
	if img := s.images[image.Ref{Region: i.Region, ID: i.ImageID}]; img != nil {
		img.launches = append(img.launches, s.clock.Now())
	}
	return i.ID
}

// SetInstanceState stops or terminates an instance.
func (s *Sim) SetInstanceState(id, state string) {
	defer s.lock()()
	s.instances[slices.IndexFunc(s.instances, func(i Instance) bool { return i.ID == id })].State = state
}

// Terminate ends an instance, unless it has ended. A state reason is a code, a colon and a text.
func (s *Sim) Terminate(id, reason string) {
	defer s.lock()()
	s.terminate(&s.instances[slices.IndexFunc(s.instances, func(i Instance) bool { return i.ID == id })], reason)
}

func (s *Sim) terminate(i *Instance, reason string) {
	if i.State != "terminated" {
		i.State, i.reason, i.ended = "terminated", reason, s.clock.Now()
	}
}

// Instances lists all that were ever launched, from the oldest.
func (s *Sim) Instances() []Instance {
	defer s.lock()()
	list := slices.Clone(s.instances)
	for i := range list {
		list[i].Tags = cloneTags(list[i].Tags)
	}
	return list
}

// Lives reports whether an instance exists and is not terminated.
func (s *Sim) Lives(id string) bool {
	defer s.lock()()
	return slices.ContainsFunc(s.instances, func(i Instance) bool { return i.ID == id && i.State != "terminated" })
}

// Now is the simulator's time.
func (s *Sim) Now() time.Time { return s.clock.Now() }

func (s *Sim) listsInstance(r request, i Instance) bool {
	forgotten := !i.ended.IsZero() && s.clock.Now().Sub(i.ended) > time.Hour
	return !forgotten && i.Region == r.Region && i.Account == r.Account && !r.hides(i.Managed)
}

func (r request) hides(managed bool) bool {
	return managed && r.Get("IncludeManagedResources") != "true"
}

// xmlReservation is the reservation of a single instance.
type xmlReservation struct {
	Owner    string             `xml:"ownerId"`
	ID       string             `xml:"instancesSet>item>instanceId"`
	Image    string             `xml:"instancesSet>item>imageId"`
	State    string             `xml:"instancesSet>item>instanceState>name"`
	Code     string             `xml:"instancesSet>item>stateReason>code,omitempty"`
	Reason   string             `xml:"instancesSet>item>stateReason>message,omitempty"`
	Type     string             `xml:"instancesSet>item>instanceType,omitempty"`
	Zone     string             `xml:"instancesSet>item>placement>availabilityZone"`
	Launched time.Time          `xml:"instancesSet>item>launchTime"`
	Tags     []xmlTag           `xml:"instancesSet>item>tagSet>item"`
	Subnet   string             `xml:"instancesSet>item>subnetId,omitempty"`
	Groups   []xmlSecurityGroup `xml:"instancesSet>item>groupSet>item"`
	Metadata *metadataOptions   `xml:"instancesSet>item>metadataOptions"`
}

type xmlSecurityGroup struct {
	ID string `xml:"groupId"`
}

func reservationXML(i Instance) xmlReservation {
	code, _, _ := strings.Cut(i.reason, ":")
	var groups []xmlSecurityGroup
	for _, id := range i.securityGroups {
		groups = append(groups, xmlSecurityGroup{id})
	}
	return xmlReservation{
		i.Account, i.ID, i.ImageID, i.State, code, i.reason, i.Type, i.Zone, i.Launched.UTC().Truncate(time.Second), xmlTags(i.Tags), i.subnet, groups, i.metadata,
	}
}

func (s *Sim) describeInstances(r request) (any, error) {
	sel, err := r.filters("instance-id", "image-id", "instance-state-name")
	if err != nil {
		return nil, err
	}
	ids := r.list("InstanceId")
	for _, id := range ids {
		if _, err := s.instance(r, id); err != nil {
			return nil, err
		}
	}
	var found []xmlReservation
	for _, i := range s.instances {
		if s.listsInstance(r, i) && (len(ids) == 0 || slices.Contains(ids, i.ID)) &&
			sel.matches(map[string]string{"instance-id": i.ID, "image-id": i.ImageID, "instance-state-name": i.State}, i.Tags) {
			found = append(found, reservationXML(i))
		}
	}
	var out struct {
		Items []xmlReservation `xml:"reservationSet>item"`
		Next  string           `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}
