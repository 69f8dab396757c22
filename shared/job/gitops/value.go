package gitops

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// families are those whose aliases amiferry moves.
var families = []string{"al2023", "bottlerocket"}

// literal matches an id, an alias or a node group's release version, and so no filter, selector or variable.
var literal = regexp.MustCompile(`^(?:ami-[0-9a-f]+|[a-z0-9]+@[\w.-]+|\d+\.\d+\.\d+-[0-9a-f]{8})$`)

func familyOf(alias string) string {
	family, _, _ := strings.Cut(alias, "@")
	return family
}

func isPin(text string) bool {
	return slices.Contains(families, familyOf(text)) && literal.MatchString(text)
}

// identity is the same for all spellings of an image. It is "" for what is no id or alias.
func identity(image string) string {
	if first, _, several := strings.Cut(image, idSeparator); several && strings.HasPrefix(first, "ami-") {
		image = first // which stands wherever they all do
	}
	family, version, isAlias := strings.Cut(image, "@")
	switch {
	case !literal.MatchString(image):
		return ""
	case isAlias:
		return family + "@" + string(bareVersion([]byte(version)))
	}
	return image
}

// bareVersion drops the v, Bottlerocket's commit, and the full stop of a sentence.
func bareVersion(version []byte) []byte {
	version, _, _ = bytes.Cut(bytes.TrimPrefix(version, []byte("v")), []byte("-"))
	return bytes.TrimRight(version, ".")
}

// spelling is one way to write an image, and the same way for the image that follows it.
type spelling struct{ from, to string }

// spellings lists the whole value first, and then an alias's version, with and without its v.
func spellings(from, to string) []spelling {
	if old, next := strings.Split(from, idSeparator), strings.Split(to, idSeparator); len(old) == 2 && len(next) == 2 {
		return []spelling{{old[0], next[0]}, {old[1], next[1]}}
	}
	list := []spelling{{from, to}}
	family, old, isAlias := strings.Cut(from, "@")
	next, sameFamily := strings.CutPrefix(to, family+"@")
	if !isAlias || !sameFamily {
		return list
	}
	list = append(list, spelling{old, next})
	if old, next = strings.TrimPrefix(old, "v"), strings.TrimPrefix(next, "v"); old != next || from == to {
		list = append(list, spelling{"v" + old, "v" + next}, spelling{old, next})
	}
	return list
}

// These keep 1.6.0 from being found in 11.6.0, 1.6.0.1, 1.6.0-5f2c or al2@1.6.0.
// A variable may stand before the @, and a dash before the value, as in ${AMI:-ami-1}.
var (
	joinsBefore = regexp.MustCompile(`(?:[\w.]|(?:^|[^\w$])[a-z0-9]+@v?)$`)
	joinsAfter  = regexp.MustCompile(`^[.-]?\w`)
)

// occurrences gives the offsets at which a value stands by itself.
func occurrences(code, value string) (offsets []int) {
	const lookBack = 32
	for at := 0; value != ""; at++ {
		i := strings.Index(code[at:], value)
		if i < 0 {
			break
		}
		at += i
		if !joinsBefore.MatchString(code[max(0, at-lookBack):at]) && !joinsAfter.MatchString(code[at+len(value):min(len(code), at+len(value)+2)]) {
			offsets = append(offsets, at)
		}
	}
	return offsets
}
