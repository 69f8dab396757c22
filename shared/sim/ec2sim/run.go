package ec2sim

import (
	"cmp"

	"github.com/amiferry/amiferry/shared/image"
)

// metadataOptions are an instance's settings for its metadata service.
type metadataOptions struct {
	Endpoint string `xml:"httpEndpoint,omitempty"`
	IPv6     string `xml:"httpProtocolIpv6,omitempty"`
	HopLimit string `xml:"httpPutResponseHopLimit,omitempty"`
	Tokens   string `xml:"httpTokens,omitempty"`
	Tags     string `xml:"instanceMetadataTags,omitempty"`
}

// runInstances launches one instance in zone a, from an image id or a template's latest version.
// The answer calls it pending, and the next call finds it running.
func (s *Sim) runInstances(r request) (any, error) {
	id := r.Get("ImageId")
	if r.Has("LaunchTemplate.LaunchTemplateId") || r.Has("LaunchTemplate.LaunchTemplateName") {
		at, err := s.template(r, "LaunchTemplate.")
		if err != nil {
			return nil, err
		}
		id = cmp.Or(id, s.templates[at].latestImage())
	}
	if id == "" {
		return nil, errNoImageID
	} else if refused := s.mayLaunch(r, id); refused != nil {
		return nil, refused
	} else if r.dryRun() {
		return nil, errDryRun
	} else if state := s.images[image.Ref{Region: r.Region, ID: id}].State; state != image.Available {
		return nil, refuse("InvalidAMIID.Unavailable", "AMI '%s' is %s, and cannot be run", id, state)
	}
	option := func(name string) string { return r.Get("MetadataOptions." + name) }
	i := Instance{
		Region: r.Region, Account: r.Account, ImageID: id, Type: r.Get("InstanceType"), Zone: r.Region + defaultZones[0], Tags: r.tagsFor("instance"),
		subnet: cmp.Or(r.Get("SubnetId"), r.Get("NetworkInterface.1.SubnetId")),
		metadata: &metadataOptions{
			option("HttpEndpoint"), option("HttpProtocolIpv6"), option("HttpPutResponseHopLimit"), option("HttpTokens"), option("InstanceMetadataTags"),
		},
	}
	s.addInstance(i)
	answer := reservationXML(s.instances[len(s.instances)-1])
	answer.State = "pending"
	return answer, nil
}
