// Package image holds the pure types for boot images: ids, regions,
// architectures, and the tags that tie a copy to its source. It calls nothing.
package image

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// State is an image's state in EC2.
type State string

// The states that amiferry tells apart. Any other cannot launch either.
const (
	Available State = "available"
	Pending   State = "pending"
	Failed    State = "failed"
	// Disabled is a person's recall of an image. Only its owner still sees it.
	Disabled State = "disabled"
)

// Image is what amiferry needs to know of an AMI.
type Image struct {
	Ref
	Name        string
	Owner       string
	State       State
	StateReason string
	Created     time.Time
	Deprecates  time.Time // zero if no date is set
	// LastLaunched is zero if EC2 knows of no launch. It learns of one a day late.
	LastLaunched time.Time
	Protected    bool // against deregistration
	Encrypted    bool // as EC2 has it, whatever was asked for
	Tags         map[string]string
	Snapshots    []string
	// CopiedFrom is EC2's own record of the source id. Old copies lack it.
	CopiedFrom string
	Boot
}

// Boot holds the attributes that decide which instance types can run an image.
type Boot struct {
	Arch             Arch
	ENA              bool
	BootMode         string // "" if unset
	Virtualization   string
	RootDeviceType   string
	RootDeviceName   string
	RootGiB          int
	SupportedTypes   []string // patterns; empty allows all
	UnsupportedTypes []string
	// DataVolumes are the other devices that start from a snapshot.
	DataVolumes []Volume
}

// Volume is a device in an image's mapping. GiB, like RootGiB, is the size that
// a launch gets by default, which may exceed the snapshot's.
type Volume struct {
	Device, Snapshot string
	GiB              int
}

// Deprecated reports whether the image's deprecation date has passed.
func (i Image) Deprecated(now time.Time) bool {
	return !i.Deprecates.IsZero() && !i.Deprecates.After(now)
}

// ByAge orders images from the oldest. The id breaks ties, since EC2 lists
// images in no stable order.
func ByAge(a, b Image) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
}

var (
	versionStart = regexp.MustCompile(`-v?\d`)
	archSuffix   = regexp.MustCompile(`[-.](x86_64|aarch64|arm64)$`)
)

// Family is the part of the name before the version: "scos-" for
// scos-10.0.20251103-0-x86_64.
func (i Image) Family() string {
	if at := versionStart.FindStringIndex(i.Name); at != nil {
		return i.Name[:at[0]+1]
	}
	return i.Name
}

// Release is the version in the name, or "" if it has none.
func (i Image) Release() string {
	return archSuffix.ReplaceAllString(strings.TrimPrefix(i.Name, i.Family()), "")
}

// Match reports whether s fits a pattern in EC2's filter syntax, in which
// * and ? also match a slash, and a backslash escapes them.
func Match(pattern, s string) bool {
	if !strings.ContainsAny(pattern, `*?\`) {
		return pattern == s
	}
	expr := strings.NewReplacer(`\\\*`, `\*`, `\\\?`, `\?`, `\\\\`, `\\`, `\*`, `.*`, `\?`, `.?`).
		Replace(regexp.QuoteMeta(pattern))
	matched, err := regexp.MatchString(`(?s)^`+expr+`$`, s)
	return err == nil && matched
}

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
