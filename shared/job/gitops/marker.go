package gitops

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const markerWord = "amiferry"

// Marker is the comment that points at the line with an object's image.
func Marker(cluster, object string) string { return "# " + markerWord + ": " + cluster + "/" + object }

// marker is one CLUSTER/OBJECT of a comment. The object's name may have a *.
type marker struct{ cluster, object string }

func (m marker) String() string { return m.cluster + "/" + m.object }

// lacksCluster recognizes a marker that would otherwise pass for another cluster's, in every cluster.
func (m marker) lacksCluster() bool {
	return strings.Contains(m.cluster, "*") || Editable(strings.ToLower(m.cluster)) && !strings.Contains(m.object, "/")
}

// concerns reports whether a marker is a cluster's, or was probably meant to be.
func (m marker) concerns(c Cluster) bool {
	return strings.EqualFold(m.cluster, c.Name) || m.lacksCluster() || m.misspells(c)
}

// misspells recognizes a cluster's name with two letters swapped, or with an inner one added or
// dropped. Any other name may be in another account's config, as prod2 or pprod is beside prod.
func (m marker) misspells(c Cluster) bool {
	short, long := m.cluster, c.Name
	if len(short) > len(long) {
		short, long = long, short
	}
	if short == long || len(long) > len(short)+1 || slices.Contains(c.Others, m.cluster) {
		return false
	}
	isLetter := func(i int) bool { return unicode.IsLetter(rune(long[i])) }
	for i := 1; i < len(long)-1; i++ {
		dropped, swapped := long[:i]+long[i+1:], long[:i]+long[i+1:i+2]+long[i:i+1]+long[i+2:]
		if isLetter(i) && (short == dropped || short == swapped && isLetter(i+1)) {
			return true
		}
	}
	return false
}

// markedLine is a line with a marker for this cluster.
type markedLine struct {
	Place
	// code is the line without its comment.
	code    string
	markers []marker
}

const (
	// blank takes in the no-break space of text that was pasted from a web page.
	blank        = `[\s\x{a0}]`
	markerTarget = `[\w.*-]+/[\w.*/-]*`
)

var (
	// A # or // inside a word, as in a URL, starts no comment.
	commentOpener = regexp.MustCompile(`(?:^|` + blank + `)(?:#|//)|(?:#|//)` + blank + `*(?i:` + markerWord + `)` + blank + `*:`)
	markerList    = regexp.MustCompile(`(?:^|[^\w.-])(?i:` + markerWord + `)` + blank + `*:((?:(?:` + blank + `|[,"'])*` + markerTarget + `)+)`)
	oneMarker     = regexp.MustCompile(markerTarget)
)

// commentStart is the offset of a line's comment, or the line's length.
func commentStart(line []byte) int {
	if bytes.ContainsAny(line, "#/") {
		if at := commentOpener.FindIndex(line); at != nil {
			return at[0]
		}
	}
	return len(line)
}

// markersIn splits a line into its code and the markers in its comment.
func markersIn(line []byte) (code []byte, markers []marker) {
	at := commentStart(line)
	for _, list := range markerList.FindAllSubmatch(line[at:], -1) {
		for _, target := range oneMarker.FindAll(list[1], -1) {
			cluster, object, _ := strings.Cut(strings.TrimRight(string(target), "."), "/")
			if kind, name, _ := strings.Cut(object, "/"); strings.EqualFold(kind, nodeGroup) {
				object = nodeGroup + "/" + name // which may have capitals
			} else {
				object = strings.ToLower(object)
			}
			markers = append(markers, marker{cluster, object})
		}
	}
	return line[:at], markers
}
