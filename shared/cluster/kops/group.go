package kops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

type instanceGroup struct {
	Metadata struct {
		Labels struct {
			Cluster string `json:"kops.k8s.io/cluster"`
		} `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Role        string   `json:"role"`
		Manager     string   `json:"manager"`
		Image       string   `json:"image"`
		MachineType string   `json:"machineType"`
		Subnets     []string `json:"subnets"`
		Zones       []string `json:"zones"`
		Volumes     []struct {
			Device string `json:"device"`
			Size   int    `json:"size"`
		} `json:"volumes"`
		Mixed struct {
			Instances    []string  `json:"instances"`
			Requirements *struct{} `json:"instanceRequirements"`
		} `json:"mixedInstancesPolicy"`
		// Each version reads one of these, and drops the other.
		RootVolumeSize int `json:"rootVolumeSize"`
		RootVolume     struct {
			Size int `json:"size"`
		} `json:"rootVolume"`
	} `json:"spec"`
}

func readGroup(m input.Manifest) (g instanceGroup, err error) {
	if err := m.DecodeKnown(&g); err != nil {
		return g, err
	}
	if m.Name == "" {
		return g, m.Errorf("metadata.name", "missing; give the instance group a name")
	}
	return g, nil
}

func (g instanceGroup) isBastion() bool { return strings.EqualFold(g.Spec.Role, "Bastion") }

func (g instanceGroup) isControlPlane() bool {
	return strings.EqualFold(g.Spec.Role, "Master") || strings.EqualFold(g.Spec.Role, "ControlPlane")
}

// subject is what kops would launch, with its defaults applied.
func (g instanceGroup) subject(m input.Manifest, c topology) (s bootcheck.Subject, err error) {
	if c.region == "" {
		return s, m.Errorf("", "the region of instance group %s is unknown; add its Cluster with -f, or give --region", m.Name)
	}
	s = bootcheck.Subject{
		Object: "instancegroup/" + m.Name, Cluster: c.name, Region: c.region, ImagePlace: m.Place("spec.image"),
		ParameterPrefix: ParameterPrefix,
	}
	if g.Spec.Image != "" {
		if s.Image, err = ParseImage(g.Spec.Image); err != nil {
			return s, m.Errorf("spec.image", "%v", err)
		}
	}
	if err := g.addZones(&s, m, c); err != nil {
		return s, err
	}
	g.addTypes(&s, m)
	g.addVolumes(&s, m)
	return s, nil
}

func (g instanceGroup) addZones(s *bootcheck.Subject, m input.Manifest, c topology) error {
	var subnets []subnet
	for i, name := range g.Spec.Subnets {
		at := slices.IndexFunc(c.subnets, func(s subnet) bool { return s.Name == name })
		if at < 0 {
			return m.Errorf(fmt.Sprintf("spec.subnets[%d]", i), "cluster %s has no subnet %q; use the name of one of its subnets", c.name, name)
		}
		subnets = append(subnets, c.subnets[at])
	}
	if len(subnets) == 0 {
		subnets = c.defaultSubnets()
		switch {
		case g.isControlPlane():
			return m.Errorf("spec.subnets", "missing; kops gives a control plane group no default, so name its subnets")
		case len(c.subnets) == 0:
			s.Unchecked = "The group gets its Cluster's subnets, which were not given, so no zone was checked."
		case len(subnets) == 0:
			return m.Errorf("spec.subnets", "missing, and cluster %s has only Utility subnets, which kops never picks; name its subnets", c.name)
		}
	}
	var unknown []string
	for _, subnet := range subnets {
		s.AddZone(subnet.Zone)
		if subnet.Zone == "" {
			unknown = append(unknown, subnet.Name)
		}
	}
	if len(unknown) > 0 {
		s.Unchecked = "The zone of subnet " + strings.Join(unknown, " and ") + " is not stated, and was not checked."
	}
	return nil
}

func (g instanceGroup) addTypes(s *bootcheck.Subject, m input.Manifest) {
	mixed := g.Spec.Mixed
	karpenter, overridden := g.Spec.Manager == "Karpenter", len(mixed.Instances) > 0 || mixed.Requirements != nil
	place := m.Place("spec.machineType")
	for i, name := range strings.Split(g.Spec.MachineType, ",") {
		// An Auto Scaling group takes only the first of a list.
		if name = strings.TrimSpace(name); karpenter || i == 0 && !overridden {
			s.AddType(name, place)
		} else if name != "" {
			s.Unused = append(s.Unused, bootcheck.Choice{Name: name, Place: place})
		}
	}
	// kops passes an entry on unsplit, so one with a comma names no type.
	for i, name := range mixed.Instances {
		s.AddType(name, m.Place(fmt.Sprintf("spec.mixedInstancesPolicy.instances[%d]", i)))
	}
	if g.Spec.MachineType != "" || karpenter || overridden {
		return
	}
	s.Default = bootcheck.Default{
		Candidates: []string{"t3.medium", "c5.large", "c4.large", "t4g.medium"},
		Zones:      g.Spec.Zones, Place: place + ": machineType is unset, so kops picks the type",
	}
	if g.isBastion() {
		s.Default.Candidates = []string{"t3.micro", "t2.micro", "t4g.micro"}
	}
	// kops picks the type before it gives the group its default subnets.
	if len(g.Spec.Subnets) > 0 {
		s.Default.Zones = slices.Concat(g.Spec.Zones, s.Zones)
	}
}

func (g instanceGroup) addVolumes(s *bootcheck.Subject, m input.Manifest) {
	size, path := g.Spec.RootVolumeSize, "spec.rootVolumeSize"
	if m.Version == v1alpha3 {
		size, path = g.Spec.RootVolume.Size, "spec.rootVolume.size"
	}
	s.RootGiB, s.RootPlace = cmp.Or(size, g.defaultRootGiB()), m.Place(path)
	s.VolumeGiB, s.VolumesPlace = map[string]int{}, m.Place("spec.volumes")
	for _, v := range g.Spec.Volumes {
		s.VolumeGiB[v.Device] = v.Size
	}
}

func (g instanceGroup) defaultRootGiB() int {
	switch {
	case g.isControlPlane():
		return 64
	case g.isBastion():
		return 32
	}
	return 128
}

func (g instanceGroup) upgradeWarning(s bootcheck.Subject) []finding.Finding {
	var message string
	switch {
	case g.Spec.Image == "":
		message = s.Object + " names no image, so kops takes one from its channel, and kops upgrade cluster may change it. That image was not checked."
	case channelImage.MatchString(g.Spec.Image):
		message = "kops upgrade cluster takes this image for one of its own, and replaces it with the channel's, which may not fit."
	default:
		return nil
	}
	return []finding.Finding{{
		Cluster: s.Cluster, Object: s.Object, Reason: finding.UpgradeReplacesImage, State: finding.Warning, Message: s.ImagePlace + ": " + message,
		Next: "To keep an image, name it by id or as ssm:PARAMETER. Otherwise check again after each upgrade, before kops update cluster.",
	}}
}
