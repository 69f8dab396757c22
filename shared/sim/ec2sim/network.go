package ec2sim

// network is a subnet or a security group.
type network struct {
	id, region, zone string
	tags             map[string]string
}

// AddNetwork creates a subnet in each of the zones a to c, and a security group, all with these tags.
func (s *Sim) AddNetwork(region string, tags map[string]string) {
	defer s.lock()()
	for _, letter := range defaultZones {
		s.subnets = append(s.subnets, network{s.newID("subnet"), region, region + letter, tags})
	}
	s.securityGroups = append(s.securityGroups, network{s.newID("sg"), region, "", tags})
}

func (s *Sim) describeSubnets(r request) (any, error) {
	sel, err := r.filters("subnet-id")
	type item struct {
		ID     string   `xml:"subnetId"`
		Zone   string   `xml:"availabilityZone"`
		ZoneID string   `xml:"availabilityZoneId"`
		Free   int      `xml:"availableIpAddressCount"`
		Tags   []xmlTag `xml:"tagSet>item"`
	}
	var out struct {
		Items []item `xml:"subnetSet>item"`
	}
	for _, n := range s.subnets {
		if n.region == r.Region && sel.matches(map[string]string{"subnet-id": n.id}, n.tags) {
			out.Items = append(out.Items, item{n.id, n.zone, n.zone + "-id", 4091, xmlTags(n.tags)})
		}
	}
	return out, err
}

func (s *Sim) describeSecurityGroups(r request) (any, error) {
	sel, err := r.filters("group-id")
	type item struct {
		ID   string   `xml:"groupId"`
		Name string   `xml:"groupName"`
		Tags []xmlTag `xml:"tagSet>item"`
	}
	var out struct {
		Items []item `xml:"securityGroupInfo>item"`
	}
	for _, n := range s.securityGroups {
		if n.region == r.Region && sel.matches(map[string]string{"group-id": n.id}, n.tags) {
			out.Items = append(out.Items, item{n.id, "nodes", xmlTags(n.tags)})
		}
	}
	return out, err
}

// describeNetworkInterfaces finds none: the simulator's instances have no addresses.
func (s *Sim) describeNetworkInterfaces(r request) (any, error) {
	_, err := r.filters("attachment.instance-id")
	return struct{}{}, err
}
