package ec2sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// Instance is an EC2 instance.
type Instance struct {
	ID, Region, Account, ImageID, State string
	Tags                                map[string]string
	// Managed is set if a service such as EKS runs it, which hides it from plain listings.
	Managed bool
	// Launched is by default the time at which it was added.
	Launched time.Time

	reason string
	ended  time.Time
}

// AddInstance starts an instance, by default a running one of Account, and returns its id.
func (s *Sim) AddInstance(i Instance) string {
	defer s.lock()()
	i.ID, i.Account, i.State = cmp.Or(i.ID, s.newID("i")), cmp.Or(i.Account, Account), cmp.Or(i.State, "running")
	i.Launched = cmp.Or(i.Launched, s.clock.Now())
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
	if i := &s.instances[slices.IndexFunc(s.instances, func(i Instance) bool { return i.ID == id })]; i.State != "terminated" {
		i.State, i.reason, i.ended = "terminated", reason, s.clock.Now()
	}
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

func (s *Sim) describeInstances(r request) (any, error) {
	sel, err := r.filters("instance-id", "image-id", "instance-state-name")
	if err != nil {
		return nil, err
	}
	type reservation struct {
		Owner    string    `xml:"ownerId"`
		ID       string    `xml:"instancesSet>item>instanceId"`
		Image    string    `xml:"instancesSet>item>imageId"`
		State    string    `xml:"instancesSet>item>instanceState>name"`
		Code     string    `xml:"instancesSet>item>stateReason>code,omitempty"`
		Reason   string    `xml:"instancesSet>item>stateReason>message,omitempty"`
		Launched time.Time `xml:"instancesSet>item>launchTime"`
		Tags     []xmlTag  `xml:"instancesSet>item>tagSet>item"`
	}
	var found []reservation
	for _, i := range s.instances {
		if s.listsInstance(r, i) &&
			sel.matches(map[string]string{"instance-id": i.ID, "image-id": i.ImageID, "instance-state-name": i.State}, i.Tags) {
			code, _, _ := strings.Cut(i.reason, ":")
			found = append(found, reservation{i.Account, i.ID, i.ImageID, i.State, code, i.reason, i.Launched.UTC().Truncate(time.Second), xmlTags(i.Tags)})
		}
	}
	var out struct {
		Items []reservation `xml:"reservationSet>item"`
		Next  string        `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}

var commonTypes = []compat.InstanceType{
	xen("m3.medium", 1, 3840), xen("t2.medium", 2, 4096), xen("c4.large", 2, 3840), xen("m4.large", 2, 8192), xen("m4.xlarge", 4, 16384),
	nitro("t3.medium", 2, 4096), nitro("c5.large", 2, 4096), nitro("m5.large", 2, 8192), nitro("m5.xlarge", 4, 16384), nitro("m6i.xlarge", 4, 16384),
	graviton("t4g.medium", 2, 4096), graviton("c6g.large", 2, 4096), graviton("m6g.xlarge", 4, 16384),
}

func xen(name string, vcpus, memory int) compat.InstanceType {
	return compat.InstanceType{
		Name: name, VCPUs: vcpus, MemoryMiB: memory, Architectures: []string{"x86_64"},
		BootModes: []string{"legacy-bios"}, Virtualization: []string{"hvm"}, RootDevices: []string{"ebs"},
	}
}

func nitro(name string, vcpus, memory int) compat.InstanceType {
	t := xen(name, vcpus, memory)
	t.Current, t.NeedsENA, t.NeedsNVMe, t.BootModes = true, true, true, []string{"legacy-bios", "uefi"}
	return t
}

func graviton(name string, vcpus, memory int) compat.InstanceType {
	t := nitro(name, vcpus, memory)
	t.Architectures, t.BootModes = []string{"arm64"}, []string{"uefi"}
	return t
}

func (s *Sim) selectTypes(r request) ([]compat.InstanceType, error) {
	sel, err := r.filters("instance-type")
	if err != nil {
		return nil, err
	}
	names := r.list("InstanceType")
	for _, name := range names {
		if _, known := compat.Index(s.Types)[name]; !known {
			return nil, refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Types), func(t compat.InstanceType) bool {
		return len(names) > 0 && !slices.Contains(names, t.Name) || !sel.matches(map[string]string{"instance-type": t.Name}, nil)
	}), nil
}

func (s *Sim) describeInstanceTypes(r request) (any, error) {
	types, err := s.selectTypes(r)
	type item struct {
		Name           string    `xml:"instanceType"`
		Current        bool      `xml:"currentGeneration"`
		VCPUs          int       `xml:"vCpuInfo>defaultVCpus"`
		Memory         int       `xml:"memoryInfo>sizeInMiB"`
		GPU            *struct{} `xml:"gpuInfo"`
		Architectures  []string  `xml:"processorInfo>supportedArchitectures>item"`
		BootModes      []string  `xml:"supportedBootModes>item"`
		Virtualization []string  `xml:"supportedVirtualizationTypes>item"`
		RootDevices    []string  `xml:"supportedRootDeviceTypes>item"`
		ENA            string    `xml:"networkInfo>enaSupport"`
		NVMe           string    `xml:"ebsInfo>nvmeSupport"`
	}
	support := map[bool]string{true: "required", false: "unsupported"}
	var found []item
	for _, t := range types {
		it := item{t.Name, t.Current, t.VCPUs, t.MemoryMiB, nil, t.Architectures, t.BootModes, t.Virtualization, t.RootDevices, support[t.NeedsENA], support[t.NeedsNVMe]}
		if t.Accelerated {
			it.GPU = &struct{}{}
		}
		found = append(found, it)
	}
	var out struct {
		Items []item `xml:"instanceTypeSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, err
}

func (s *Sim) describeOfferings(r request) (any, error) {
	types, err := s.selectTypes(r)
	type item struct {
		Name     string `xml:"instanceType"`
		Location string `xml:"location"`
	}
	var found []item
	for _, t := range types {
		zones := t.Zones
		if r.Get("LocationType") != "availability-zone" {
			zones = []string{""}
		} else if len(zones) == 0 {
			zones = []string{"a", "b", "c"}
		}
		for _, letter := range zones {
			found = append(found, item{t.Name, r.Region + letter})
		}
	}
	var out struct {
		Items []item `xml:"instanceTypeOfferingSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, err
}
