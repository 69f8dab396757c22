package release

import (
	"regexp"
	"slices"
	"strings"
)

var number = regexp.MustCompile(`\d+`)

// CompareNumbers orders versions by their numbers, so that v1.10.0 follows v1.9.0.
func CompareNumbers(a, b string) int {
	return slices.CompareFunc(number.FindAllString(a, -1), number.FindAllString(b, -1), func(a, b string) int {
		width := max(len(a), len(b))
		return strings.Compare(strings.Repeat("0", width-len(a))+a, strings.Repeat("0", width-len(b))+b)
	})
}

// After reports whether the versions alone show that it is the later of two releases of one line.
// Bottlerocket numbers its releases, and the others date theirs.
func (n Name) After(other Name) bool {
	if n.Line == Bottlerocket {
		return CompareNumbers(n.Version, other.Version) > 0
	}
	return Newer(n.Version, other.Version)
}
