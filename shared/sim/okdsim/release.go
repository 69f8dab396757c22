package okdsim

import (
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Publisher is the account that owns the releases' images.
const Publisher = "531415883065"

// Release is a stream document whose images exist in a simulator.
type Release struct {
	JSON []byte
	stream.Document
}

// Source is the release's image in us-east-1.
func (r Release) Source(arch image.Arch) image.Ref { return r.AMIs[arch]["us-east-1"].Ref }

// Stream makes up a document for a release such as 10.0.20251103-0. Like OKD's,
// it has images in us-east-1 and us-gov-west-1; more regions can be added.
func Stream(release string, moreRegions ...string) []byte {
	var architectures []string
	for _, arch := range []string{"x86_64", "aarch64"} {
		var regions []string
		for _, region := range append([]string{"us-east-1", "us-gov-west-1"}, moreRegions...) {
			h := fnv.New64a()
			fmt.Fprint(h, region, arch, release)
			regions = append(regions, fmt.Sprintf(`%q: {"release": %q, "image": "ami-0%016x"}`, region, release, h.Sum64()))
		}
		architectures = append(architectures, fmt.Sprintf(`%q: {"images": {"aws": {"regions": {%s}}}}`, arch, strings.Join(regions, ", ")))
	}
	return fmt.Appendf(nil, `{"stream": "c%ss", "architectures": {%s}}`, stream.Major(release), strings.Join(architectures, ", "))
}

var buildDate = regexp.MustCompile(`20\d{6}`)

// Publish registers every image of a stream document as a public one.
func Publish(ec2 *ec2sim.Sim, document []byte) (Release, error) {
	doc, err := stream.Parse("stream", document)
	for _, arch := range []image.Arch{image.X86, image.Arm} {
		for _, region := range slices.Sorted(maps.Keys(doc.AMIs[arch])) { // so that their events come in one order
			ami := doc.AMIs[arch][region]
			created, _ := time.Parse("20060102", buildDate.FindString(ami.Release))
			name := fmt.Sprintf("scos-%s-%s", ami.Release, strings.Replace(string(arch), "arm64", "aarch64", 1))
			ec2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
				Ref: ami.Ref, Name: name, Owner: Publisher, Created: created, Boot: image.Boot{Arch: arch, ENA: true, BootMode: "uefi-preferred"},
			}})
		}
	}
	return Release{JSON: document, Document: doc}, err
}
