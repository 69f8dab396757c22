package ec2sim

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/amiferry/amiferry/shared/client/cloud"
)

// LaunchTemplate is a launch template. Versions are numbered from 1.
type LaunchTemplate struct {
	ID, Name, Region string
	Default          int
	Versions         []cloud.Template
	// Managed is set if a service such as EKS owns it, which hides it from plain listings.
	Managed bool

	tags           map[string]string
	securityGroups []string
}

// AddTemplate creates a launch template and returns its id.
func (s *Sim) AddTemplate(t LaunchTemplate) string {
	defer s.lock()()
	t.ID, t.Default = cmp.Or(t.ID, s.newID("lt")), cmp.Or(t.Default, 1)
	s.templates = append(s.templates, t)
	return t.ID
}

// AddTemplateVersion adds a version to a launch template.
func (s *Sim) AddTemplateVersion(id string, version cloud.Template) {
	defer s.lock()()
	t := &s.templates[slices.IndexFunc(s.templates, func(t LaunchTemplate) bool { return t.ID == id })]
	t.Versions = append(t.Versions, version)
}

// AddGroup creates an Auto Scaling group. If any launch names an instance type,
// it has a mixed instances policy, based on the first launch's template.
func (s *Sim) AddGroup(region string, g cloud.Group) {
	defer s.lock()()
	s.groups = append(s.groups, regional[cloud.Group]{region, g})
}

// AddConfiguration creates a launch configuration.
func (s *Sim) AddConfiguration(region string, c cloud.Template) {
	defer s.lock()()
	s.configs = append(s.configs, regional[cloud.Template]{region, c})
}

func (s *Sim) describeTemplateVersions(r request) (any, error) {
	type tagSpec struct {
		Resource string   `xml:"resourceType"`
		Tags     []xmlTag `xml:"tagSet>item"`
	}
	type device struct {
		xmlDevice
		Key string `xml:"ebs>kmsKeyId,omitempty"`
	}
	type item struct {
		ID      string    `xml:"launchTemplateId"`
		Name    string    `xml:"launchTemplateName"`
		Default bool      `xml:"defaultVersion"`
		Version int       `xml:"versionNumber"`
		Image   string    `xml:"launchTemplateData>imageId,omitempty"`
		Type    string    `xml:"launchTemplateData>instanceType,omitempty"`
		Devices []device  `xml:"launchTemplateData>blockDeviceMappingSet>item"`
		Tags    []tagSpec `xml:"launchTemplateData>tagSpecificationSet>item"`
	}
	id, name := r.Get("LaunchTemplateId"), r.Get("LaunchTemplateName")
	var found []item
	for _, t := range s.templates {
		if t.Region != r.Region || r.hides(t.Managed) || cmp.Or(id, t.ID) != t.ID || cmp.Or(name, t.Name) != t.Name {
			continue
		}
		for _, asked := range r.list("LaunchTemplateVersion") {
			n, _ := strconv.Atoi(asked)
			if n = cmp.Or(map[string]int{cloud.Latest: len(t.Versions), cloud.Default: t.Default}[asked], n); n < 1 || n > len(t.Versions) {
				return nil, refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s", asked)
			}
			v := t.Versions[n-1]
			it := item{ID: t.ID, Name: t.Name, Default: n == t.Default, Version: n, Image: v.Image, Type: v.InstanceType}
			if len(v.Tags) > 0 {
				it.Tags = []tagSpec{{"instance", xmlTags(v.Tags)}}
			}
			for name, size := range v.VolumeGiB {
				it.Devices = append(it.Devices, device{xmlDevice: xmlDevice{Name: name, Size: size}})
			}
			for i, key := range v.Keys {
				it.Devices = append(it.Devices, device{xmlDevice{Name: "/dev/sdk" + strconv.Itoa(i)}, key})
			}
			found = append(found, it)
		}
	}
	if len(found) == 0 && id+name != "" {
		return nil, templateNotFound(id, name)
	}
	var out struct {
		Items []item `xml:"launchTemplateVersionSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}

type xmlTemplateRef struct {
	ID      string `xml:"LaunchTemplateId,omitempty"`
	Name    string `xml:"LaunchTemplateName,omitempty"`
	Version string `xml:"Version,omitempty"`
}

type xmlOverride struct {
	Type         string          `xml:"InstanceType,omitempty"`
	Image        string          `xml:"ImageId,omitempty"`
	Template     *xmlTemplateRef `xml:"LaunchTemplateSpecification"`
	Requirements *struct{}       `xml:"InstanceRequirements"`
}

type xmlMixed struct {
	Template  xmlTemplateRef `xml:"LaunchTemplate>LaunchTemplateSpecification"`
	Overrides []xmlOverride  `xml:"LaunchTemplate>Overrides>member"`
}

type xmlGroup struct {
	Name          string          `xml:"AutoScalingGroupName"`
	Zones         []string        `xml:"AvailabilityZones>member"`
	MaxSize       int             `xml:"MaxSize"`
	Tags          []xmlGroupTag   `xml:"Tags>member"`
	Configuration string          `xml:"LaunchConfigurationName,omitempty"`
	Template      *xmlTemplateRef `xml:"LaunchTemplate"`
	Mixed         *xmlMixed       `xml:"MixedInstancesPolicy"`
}

type xmlGroupTag struct{ Key, Value string }

func groupXML(g cloud.Group) xmlGroup {
	out := xmlGroup{Name: g.Name, Zones: g.Zones}
	if !g.Off {
		out.MaxSize = 10
	}
	for key, value := range g.Tags {
		out.Tags = append(out.Tags, xmlGroupTag{key, value})
	}
	first := g.Launches[0]
	base := xmlTemplateRef(first.Template)
	switch {
	case first.Configuration != "":
		out.Configuration = first.Configuration
	case len(g.Launches) == 1 && first.InstanceType == "" && !first.ByAttributes:
		out.Template = &base
	default:
		out.Mixed = &xmlMixed{Template: base}
		for _, launch := range g.Launches {
			o := xmlOverride{Type: launch.InstanceType, Image: launch.ImageID}
			if own := xmlTemplateRef(launch.Template); own != base {
				o.Template = &own
			}
			if launch.ByAttributes {
				o.Requirements = &struct{}{}
			}
			out.Mixed.Overrides = append(out.Mixed.Overrides, o)
		}
	}
	return out
}

func (s *Sim) describeGroups(r request) (any, error) {
	var sel selector
	for _, m := range r.members("Filters.member") {
		sel = append(sel, cloud.Filter{Name: r.Get(m + ".Name"), Values: r.list(m + ".Values.member")})
	}
	names := r.list("AutoScalingGroupNames.member")
	var found []xmlGroup
	for _, g := range s.groups {
		if g.region == r.Region && sel.matches(nil, g.value.Tags) && (len(names) == 0 || slices.Contains(names, g.value.Name)) {
			found = append(found, groupXML(g.value))
		}
	}
	var out struct {
		Items []xmlGroup `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member"`
		Next  string     `xml:"DescribeAutoScalingGroupsResult>NextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}

func (s *Sim) describeConfigurations(r request) (any, error) {
	type item struct {
		Name  string `xml:"LaunchConfigurationName"`
		Image string `xml:"ImageId"`
		Type  string `xml:"InstanceType"`
	}
	var found []item
	for _, c := range s.configs {
		if c.region == r.Region {
			found = append(found, item{c.value.Name, c.value.Image, c.value.InstanceType})
		}
	}
	var out struct {
		Items []item `xml:"DescribeLaunchConfigurationsResult>LaunchConfigurations>member"`
		Next  string `xml:"DescribeLaunchConfigurationsResult>NextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}
