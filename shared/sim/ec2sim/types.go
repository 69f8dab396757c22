package ec2sim

import (
	"slices"

	"github.com/amiferry/amiferry/shared/image/compat"
)

var defaultZones = []string{"a", "b", "c"}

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
	sel, err := r.filters("instance-type", "supported-virtualization-type", "processor-info.supported-architecture")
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
		return len(names) > 0 && !slices.Contains(names, t.Name) || !sel.matches(map[string]string{
			"instance-type": t.Name, "supported-virtualization-type": last(t.Virtualization), "processor-info.supported-architecture": last(t.Architectures),
		}, nil)
	}), nil
}

// last gives the newest of a type's architectures or kinds of virtualization, which is all that filters see.
func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

type xmlGPUs struct {
	GPU xmlGPU `xml:"gpus>item"`
}

type xmlGPU struct {
	Maker  string `xml:"manufacturer"`
	Count  int    `xml:"count"`
	Memory int    `xml:"memoryInfo>sizeInMiB"`
}

func (s *Sim) describeInstanceTypes(r request) (any, error) {
	if r.dryRun() {
		return nil, errDryRun
	}
	types, err := s.selectTypes(r)
	type item struct {
		Name           string   `xml:"instanceType"`
		Current        bool     `xml:"currentGeneration"`
		VCPUs          int      `xml:"vCpuInfo>defaultVCpus"`
		Memory         int      `xml:"memoryInfo>sizeInMiB"`
		GPU            *xmlGPUs `xml:"gpuInfo"`
		Architectures  []string `xml:"processorInfo>supportedArchitectures>item"`
		BootModes      []string `xml:"supportedBootModes>item"`
		Virtualization []string `xml:"supportedVirtualizationTypes>item"`
		RootDevices    []string `xml:"supportedRootDeviceTypes>item"`
		ENA            string   `xml:"networkInfo>enaSupport"`
		DefaultCard    int      `xml:"networkInfo>defaultNetworkCardIndex"`
		Interfaces     int      `xml:"networkInfo>networkCards>item>maximumNetworkInterfaces"`
		Addresses      int      `xml:"networkInfo>ipv4AddressesPerInterface"`
		NVMe           string   `xml:"ebsInfo>nvmeSupport"`
		Usage          []string `xml:"supportedUsageClasses>item"`
	}
	support := map[bool]string{true: "required", false: "unsupported"}
	var found []item
	for _, t := range types {
		it := item{
			Name: t.Name, Current: t.Current, VCPUs: t.VCPUs, Memory: t.MemoryMiB, Architectures: t.Architectures, BootModes: t.BootModes,
			Virtualization: t.Virtualization, RootDevices: t.RootDevices, ENA: support[t.NeedsENA], NVMe: support[t.NeedsNVMe],
			Interfaces: 3, Addresses: 10, Usage: []string{"on-demand", "spot"},
		}
		if t.Accelerated {
			it.GPU = &xmlGPUs{xmlGPU{"NVIDIA", 1, 16384}}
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
			zones = defaultZones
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
