package kops

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

const (
	kindCluster = "Cluster"
	kindGroup   = "InstanceGroup"
)

// Knows reports whether m is a kops Cluster or InstanceGroup.
func (Platform) Knows(m input.Manifest) bool {
	return (m.Group == "kops.k8s.io" || m.Group == "kops") && (m.Kind == kindCluster || m.Kind == kindGroup)
}

// topology is where a Cluster's nodes run.
type topology struct {
	name, region string
	// zones is by subnet name.
	zones map[string]string
}

type instanceGroup struct {
	Metadata struct {
		Labels struct {
			Cluster string `json:"kops.k8s.io/cluster"`
		} `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Role           string   `json:"role"`
		Image          string   `json:"image"`
		MachineType    string   `json:"machineType"`
		RootVolumeSize int      `json:"rootVolumeSize"`
		Subnets        []string `json:"subnets"`
		Mixed          struct {
			Instances []string `json:"instances"`
		} `json:"mixedInstancesPolicy"`
	} `json:"spec"`
}

// Subjects reads the InstanceGroups among manifests, and says what is plain
// from their text alone. region serves a group whose Cluster is not among them.
func (p Platform) Subjects(manifests []input.Manifest, region string) (subjects []bootcheck.Subject, findings []finding.Finding, err error) {
	var clusters []topology
	for _, m := range manifests {
		if p.Knows(m) && m.Kind == kindCluster {
			c, err := readCluster(m)
			if err != nil {
				return nil, nil, err
			}
			clusters = append(clusters, c)
		}
	}
	var errs []error
	for _, m := range manifests {
		if !p.Knows(m) || m.Kind != kindGroup {
			continue
		}
		var g instanceGroup
		if err := m.DecodeKnown(&g); err != nil {
			errs = append(errs, err)
			continue
		}
		s, err := g.subject(m, g.clusterAmong(clusters, region))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		subjects, findings = append(subjects, s), append(findings, g.upgradeWarning(s)...)
	}
	return subjects, findings, errors.Join(errs...)
}

func readCluster(m input.Manifest) (topology, error) {
	var object struct {
		Spec struct {
			CloudProvider string `json:"cloudProvider"`
			Subnets       []struct {
				Name string `json:"name"`
				Zone string `json:"zone"`
			} `json:"subnets"`
		} `json:"spec"`
	}
	c := topology{name: m.Name, zones: map[string]string{}}
	if err := m.DecodeKnown(&object); err != nil {
		return c, err
	}
	if provider := object.Spec.CloudProvider; provider != "" && provider != "aws" {
		return c, m.Errorf("spec.cloudProvider", "the cluster is on %s, and amiferry checks kops on AWS only; leave this file out", provider)
	}
	for i, subnet := range object.Spec.Subnets {
		path, region := fmt.Sprintf("spec.subnets[%d].zone", i), image.RegionOfZone(subnet.Zone)
		switch {
		case region == "":
			return c, m.Errorf(path, "%q is not an availability zone; write it like eu-west-1a", subnet.Zone)
		case cmp.Or(c.region, region) != region:
			return c, m.Errorf(path, "%s is not in %s, like the zones before it; keep a cluster in one region", subnet.Zone, c.region)
		}
		c.region, c.zones[subnet.Name] = region, subnet.Zone
	}
	return c, nil
}

// clusterAmong finds the group's Cluster. Without it, subnets may still tell:
// kops names them after their zones.
func (g instanceGroup) clusterAmong(clusters []topology, region string) topology {
	name := g.Metadata.Labels.Cluster
	if name == "" && len(clusters) == 1 {
		name = clusters[0].name
	}
	if i := slices.IndexFunc(clusters, func(c topology) bool { return c.name == name && c.region != "" }); i >= 0 {
		return clusters[i]
	}
	c := topology{name: name, region: region, zones: map[string]string{}}
	for _, subnet := range g.Spec.Subnets {
		zone := strings.TrimPrefix(subnet, "utility-")
		c.region = cmp.Or(c.region, image.RegionOfZone(zone))
		if image.RegionOfZone(zone) != c.region {
			zone = ""
		}
		c.zones[subnet] = zone
	}
	return c
}

func (g instanceGroup) subject(m input.Manifest, c topology) (s bootcheck.Subject, err error) {
	switch {
	case m.Name == "":
		return s, m.Errorf("metadata.name", "missing; give the instance group a name")
	case c.region == "":
		return s, m.Errorf("", "the region of instance group %s is unknown; add its Cluster with -f, or give --region", m.Name)
	}
	s = bootcheck.Subject{
		Object: "instancegroup/" + m.Name, Cluster: c.name, Region: c.region, ImagePlace: m.Place("spec.image"),
		RootGiB: cmp.Or(g.Spec.RootVolumeSize, defaultRootGiB(g.Spec.Role)), RootPlace: m.Place("spec.rootVolumeSize"),
		ParameterPrefix: ParameterPrefix,
	}
	if g.Spec.Image != "" {
		if s.Image, err = ParseImage(g.Spec.Image); err != nil {
			return s, m.Errorf("spec.image", "%v", err)
		}
	}
	for name := range strings.SplitSeq(g.Spec.MachineType, ",") {
		s.AddType(name, m.Place("spec.machineType"))
	}
	for i, name := range g.Spec.Mixed.Instances {
		s.AddType(name, m.Place(fmt.Sprintf("spec.mixedInstancesPolicy.instances[%d]", i)))
	}
	for i, subnet := range g.Spec.Subnets {
		zone, known := c.zones[subnet]
		if !known {
			return s, m.Errorf(fmt.Sprintf("spec.subnets[%d]", i), "cluster %s has no subnet %q; use a name from its spec.subnets", c.name, subnet)
		}
		if zone != "" && !slices.Contains(s.Zones, zone) {
			s.Zones = append(s.Zones, zone)
		}
	}
	return s, nil
}

func defaultRootGiB(role string) int {
	switch strings.ToLower(role) {
	case "master", "controlplane":
		return 64
	case "bastion":
		return 32
	}
	return 128
}

func (g instanceGroup) upgradeWarning(s bootcheck.Subject) []finding.Finding {
	var message string
	switch {
	case g.Spec.Image == "":
		message = "It names no image, so kops takes one from its channel, and kops upgrade cluster may change it. That image was not checked."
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

// ParameterPrefix starts an image that kops reads from SSM.
const ParameterPrefix = "ssm:"

// owners holds kops' aliases. Only older releases know debian10 and kope.io.
var owners = map[string]string{
	"amazon": "137112412989", "amazon.com": "137112412989",
	"debian": "136693071363", "debian10": "136693071363", "debian11": "136693071363",
	"flatcar": "075585003325",
	"kope.io": "383156758163",
	"redhat":  "309956199498", "redhat.com": "309956199498",
	"rocky": "792107900819", "rockylinux": "792107900819",
	"ubuntu": "099720109477",
}

// ParseImage reads spec.image as kops does. So whatever starts with ami- is an
// id, even a malformed one.
func ParseImage(text string) (bootcheck.Source, error) {
	text = strings.TrimSpace(text)
	parameter, isParameter := strings.CutPrefix(text, ParameterPrefix)
	owner, name, hasOwner := strings.Cut(text, "/")
	switch {
	case text == "", isParameter && parameter == "", hasOwner && (owner == "" || name == ""):
		return bootcheck.Source{}, fmt.Errorf("%q is not an image; write an id, ssm:PARAMETER, OWNER/NAME or a name of your own", text)
	case strings.HasPrefix(text, "ami-"):
		return bootcheck.Source{ID: text}, nil
	case isParameter:
		return bootcheck.Source{Parameter: parameter}, nil
	case !hasOwner:
		return bootcheck.Source{Owner: cloud.Self, Name: text}, nil
	}
	source := bootcheck.Source{Owner: cmp.Or(owners[owner], owner), Name: name}
	if source.Owner != owner {
		// Canonical's names start with ubuntu/, which is then taken for the alias.
		source.MeantName = text
	}
	return source, nil
}

// channelImage matches the names that kops upgrade cluster takes for its own.
var channelImage = regexp.MustCompile(`^(kope\.io/k8s-|099720109477/ubuntu/images/hvm-ssd(-gp3)?/ubuntu-(focal|jammy|noble)-)`)
