// Package image holds the pure types for boot images: ids, regions,
// architectures, and the tags that tie a copy to its source. It calls nothing.
package image

import (
	"cmp"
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
	Public       bool
	Encrypted    bool // as EC2 has it, whatever was asked for
	Tags         map[string]string
	Snapshots    []string
	// CopiedFrom is EC2's own record of the source id. Old copies lack it.
	CopiedFrom string
	// CopiedFromRegion is that source's region.
	CopiedFromRegion string
	// BuiltFrom is the instance that the image was made of. EC2 then records the
	// instance's image as the source, although this one is no copy.
	BuiltFrom string
	// Verified is set for an image of AWS, or of a provider that AWS has verified.
	Verified bool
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
