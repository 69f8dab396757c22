package kops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
)

// topology is where a Cluster's nodes run.
type topology struct {
	name, region string
	subnets      []subnet
}

type subnet struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Type string `json:"type"`
	// Zone is "" if it is not known.
	Zone string `json:"zone"`
}

func subnetsPath(m input.Manifest) string {
	if m.Version == v1alpha3 {
		return "spec.networking.subnets"
	}
	return "spec.subnets"
}

// decodeCluster reads either version. cloud is "" if the Cluster names none.
func decodeCluster(m input.Manifest) (cloud string, subnets []subnet, err error) {
	if m.Version == v1alpha3 {
		var object struct {
			Spec struct {
				// An object keyed by cloud. Decoding it refuses v1alpha2's plain name.
				CloudProvider struct{} `json:"cloudProvider"`
				Networking    struct {
					Subnets []subnet `json:"subnets"`
				} `json:"networking"`
			} `json:"spec"`
		}
		err = m.DecodeKnown(&object)
		return strings.Join(m.Keys("spec.cloudProvider"), " and "), object.Spec.Networking.Subnets, err
	}
	var object struct {
		Spec struct {
			CloudProvider string   `json:"cloudProvider"`
			Subnets       []subnet `json:"subnets"`
		} `json:"spec"`
	}
	err = m.DecodeKnown(&object)
	return object.Spec.CloudProvider, object.Spec.Subnets, err
}

func readCluster(m input.Manifest) (topology, error) {
	cloud, subnets, err := decodeCluster(m)
	c := topology{name: m.Name, subnets: subnets}
	if err != nil {
		return c, err
	}
	if cloud != "" && cloud != "aws" {
		return c, m.Errorf("spec.cloudProvider", "the cluster is on %s, and amiferry checks kops on AWS only; leave this file out", cloud)
	}
	for i, s := range subnets {
		path, region := fmt.Sprintf("%s[%d].zone", subnetsPath(m), i), image.RegionOfZone(s.Zone)
		switch {
		case s.Zone == "" && s.ID != "": // kops looks the zone up
		case s.Zone == "":
			return c, m.Errorf(path, "missing; give the subnet a zone like eu-west-1a, or the id of one that exists")
		case region == "":
			return c, m.Errorf(path, "%q is not an availability zone; write it like eu-west-1a", s.Zone)
		case cmp.Or(c.region, region) != region:
			return c, m.Errorf(path, "%s is not in %s, like the zones before it; keep a cluster in one region", s.Zone, c.region)
		}
		c.region = cmp.Or(c.region, region)
	}
	if len(subnets) > 0 && c.region == "" {
		return c, m.Errorf(subnetsPath(m), "no subnet has a zone, so kops cannot tell the region; give one of them its zone")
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
	c := topology{name: name, region: region}
	for _, name := range g.Spec.Subnets {
		zone := strings.TrimPrefix(name, "utility-")
		c.region = cmp.Or(c.region, image.RegionOfZone(zone))
		if image.RegionOfZone(zone) != c.region {
			zone = ""
		}
		c.subnets = append(c.subnets, subnet{Name: name, Zone: zone})
	}
	return c
}

// defaultSubnets are those of a group that names none.
func (c topology) defaultSubnets() []subnet {
	usable := slices.DeleteFunc(slices.Clone(c.subnets), func(s subnet) bool { return s.Type == "Utility" })
	if single := slices.DeleteFunc(slices.Clone(usable), func(s subnet) bool { return s.Type == "DualStack" }); len(single) > 0 {
		return single
	}
	return usable
}
