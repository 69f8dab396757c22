package ec2sim

// DefaultRegions stands for the regions that every account has.
var DefaultRegions = []string{"ap-southeast-2", "eu-central-1", "eu-west-1", "us-east-1", "us-east-2", "us-west-2"}

func (s *Sim) describeRegions(r request) (any, error) {
	type region struct {
		Name string `xml:"regionName"`
	}
	names, listed := s.Regions[r.Account]
	if !listed {
		names = DefaultRegions
	}
	var out struct {
		Items []region `xml:"regionInfo>item"`
	}
	for _, name := range names {
		out.Items = append(out.Items, region{name})
	}
	return out, nil
}
