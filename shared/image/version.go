package image

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Version is the number in an image's name, such as 9.6. The zero Version is none.
type Version struct {
	// Line is equal for versions that can be compared.
	Line  string
	parts []int
}

var (
	// A lone number may be a counter or a hash, so it counts only before a build date.
	versionNumber = regexp.MustCompile(`^v?(?:(\d{1,4}(?:\.\d{1,14})+)(?:$|[^\da-zA-Z])|(\d{1,4})[-_].*20\d{6})`)
	dayFirstDate  = regexp.MustCompile(`^\d\d\.\d\d\.20\d\d$`)
)

// Version reads the version that follows the family in the name.
func (i Image) Version() (v Version) {
	match := versionNumber.FindStringSubmatch(i.Release())
	if match == nil || dayFirstDate.MatchString(match[1]) {
		return v
	}
	for part := range strings.SplitSeq(match[1]+match[2], ".") {
		n, _ := strconv.Atoi(part) // few enough digits
		v.parts = append(v.parts, n)
	}
	v.Line = i.Family() + " " + string(i.Arch)
	if v.parts[0] >= 100 { // CoreOS went on from 418.94 to 9.6
		v.Line += " long"
	}
	return v
}

// Below reports whether the names show v to be the lower version.
func (v Version) Below(other Version) bool {
	n := min(len(v.parts), len(other.parts))
	return v.Line == other.Line && slices.Compare(v.parts[:n], other.parts[:n]) < 0
}
