package image

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	idPattern     = regexp.MustCompile(`^ami-([0-9a-f]{8}|[0-9a-f]{17})$`)
	regionPattern = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+){1,2}-\d{1,2}`)
	zoneSuffix    = regexp.MustCompile(`^([a-z]|-[a-z0-9-]+)$`)
)

// Ref names an image. An id means nothing outside its region.
type Ref struct {
	Region string `json:"region"`
	ID     string `json:"imageId"`
}

func (r Ref) String() string { return r.Region + "/" + r.ID }

// IsZero reports whether r names nothing.
func (r Ref) IsZero() bool { return r == Ref{} }

// ParseRef reads the "region/id" form that String writes.
func ParseRef(s string) (Ref, bool) {
	region, id, _ := strings.Cut(s, "/")
	if region == "" || RegionOfZone(region) != region || !IsID(id) {
		return Ref{}, false
	}
	return Ref{Region: region, ID: id}, true
}

// IsID reports whether s is a well-formed AMI id.
func IsID(s string) bool { return idPattern.MatchString(s) }

// ParseID reads an AMI id as a person might type it.
func ParseID(s string) (string, error) {
	id := fold(s)
	if !IsID(id) {
		return "", fmt.Errorf("%q is not an image id; write ami- and 8 or 17 hex digits", s)
	}
	return id, nil
}

// ParseRegion reads a region name. It checks the shape only, so that a region
// opened tomorrow works.
func ParseRegion(s string) (string, error) {
	name := fold(s)
	region := RegionOfZone(name)
	switch region {
	case "":
		return "", fmt.Errorf("%q is not a region; write it like eu-west-1", s)
	case name:
		return region, nil
	default:
		return "", fmt.Errorf("%q is an availability zone; use its region, %s", s, region)
	}
}

// RegionOfZone returns the region that a zone or region name starts with, or "".
func RegionOfZone(zone string) string {
	region := regionPattern.FindString(zone)
	if rest := zone[len(region):]; rest != "" && !zoneSuffix.MatchString(rest) {
		return ""
	}
	return region
}

// Partition returns the AWS partition of a region. No copy crosses partitions.
func Partition(region string) string {
	for _, p := range [...]struct{ prefix, name string }{
		{"us-gov-", "aws-us-gov"}, {"cn-", "aws-cn"}, {"eusc-", "aws-eusc"},
		{"us-iso-", "aws-iso"}, {"us-isob-", "aws-iso-b"}, {"eu-isoe-", "aws-iso-e"}, {"us-isof-", "aws-iso-f"},
	} {
		if strings.HasPrefix(region, p.prefix) {
			return p.name
		}
	}
	return "aws"
}

// Arch is a processor architecture, spelled as EC2 spells it.
type Arch string

// The architectures that clusters boot on AWS.
const (
	X86 Arch = "x86_64"
	Arm Arch = "arm64"
)

// Archs lists them all, in a slice that is the caller's own.
func Archs() []Arch { return []Arch{X86, Arm} }

// ParseArch also accepts the spellings of Kubernetes and of CoreOS streams.
func ParseArch(s string) (Arch, error) {
	switch fold(s) {
	case "x86_64", "amd64":
		return X86, nil
	case "arm64", "aarch64":
		return Arm, nil
	}
	return "", fmt.Errorf("%q is not an architecture; use x86_64 or arm64", s)
}

func fold(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
