package release

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
)

// The lines of releases that others publish. Each mirror is a line too, under its own name.
const (
	// CoreOS is one line for all its streams, as no version is in two of them.
	CoreOS       = "coreos"
	AL2023       = "al2023"
	AL2          = "al2"
	Bottlerocket = "bottlerocket"
)

// Name is a release as people write it: LINE@VERSION. It means the same in every region and account.
type Name struct {
	// Line is "" for a version alone, which matches that version of any line.
	Line, Version string
	// Arch is "" for all architectures.
	Arch image.Arch
}

// archMark is not allowed in the name of an image.
const archMark = "#"

// ParseName reads what String writes. A version may have its line in front already.
func ParseName(s string) (n Name) {
	s, arch, _ := strings.Cut(s, archMark)
	line, version, found := strings.Cut(s, "@")
	if !found {
		line, version = "", line
	}
	return Name{Line: line, Version: version, Arch: image.Arch(arch)}
}

func (n Name) String() string {
	s := n.Version
	if n.Line != "" {
		s = n.Line + "@" + s
	}
	if n.Arch != "" {
		s += archMark + string(n.Arch)
	}
	return s
}

// Whole is the name for all architectures.
func (n Name) Whole() Name {
	n.Arch = ""
	return n
}

// IsCoreOS reports whether a line is CoreOS, under any of the names that its streams go by.
func IsCoreOS(line string) bool {
	return slices.Contains([]string{CoreOS, "scos", "rhcos", "fcos", "fedora-coreos"}, line)
}

// Matches reports whether two names can mean one image. What either leaves out matches anything.
func (n Name) Matches(other Name) bool {
	return n.Version != "" && other.Version != "" && strings.TrimPrefix(n.Version, "v") == strings.TrimPrefix(other.Version, "v") &&
		(n.Line == other.Line || n.Line == "" || other.Line == "" || IsCoreOS(n.Line) && IsCoreOS(other.Line)) &&
		(n.Arch == other.Arch || n.Arch == "" || other.Arch == "")
}

// List holds names and image ids, as deny does.
type List []string

// Names leaves out the ids.
func (l List) Names() (names []Name) {
	for _, entry := range l {
		if isName(entry) {
			names = append(names, ParseName(entry))
		}
	}
	return names
}

func isName(entry string) bool {
	return strings.Contains(entry, "@") || versionStart.MatchString(entry)
}

// Has reports whether it has a name that matches one of these.
func (l List) Has(names ...Name) bool {
	return slices.ContainsFunc(l, func(entry string) bool { return slices.ContainsFunc(names, ParseName(entry).Matches) })
}

var (
	eksNames = map[string]*regexp.Regexp{
		AL2023:       regexp.MustCompile(`^amazon-eks-node-al2023-.*-(v\d{8})$`),
		AL2:          regexp.MustCompile(`^amazon-eks(?:-gpu|-arm64)?-node-[\d.]+-(v\d{8})$`),
		Bottlerocket: regexp.MustCompile(`^bottlerocket-aws-.*-(v\d+\.\d+\.\d+)(?:-[0-9a-f]+)?$`),
	}
	versionStart = regexp.MustCompile(`^v?\d`)
	archWord     = regexp.MustCompile(`[-_. ](?:x86_64|x86-64|amd64|aarch64|arm64)([-_. ]|$)`)
)

// Published reads the release from the name of an image of AWS's or CoreOS's. It is zero for any other
// name. Anyone can build an image of such a name, so the caller must know that it is not their own.
func Published(img image.Image) Name {
	if IsCoreOS(strings.TrimSuffix(img.Family(), "-")) && IsVersion(img.Release()) {
		return Name{CoreOS, img.Release(), img.Arch}
	}
	for line, pattern := range eksNames {
		if m := pattern.FindStringSubmatch(img.Name); m != nil {
			return Name{line, m[1], img.Arch}
		}
	}
	return Name{}
}

// Mirrored names an image in a mirror's line. Its version is its name, less the architecture, so that the images of one
// build share it. The mirror's source has no part in it: verdicts are kept by this name, and outlast a change of source.
func Mirrored(mirror string, img image.Image) Name {
	version := strings.ReplaceAll(archWord.ReplaceAllString(img.Name, "$1"), " ", "_") // marks and tickets are lists of words
	return Name{mirror, cmp.Or(strings.TrimPrefix(version, mirror+"-"), version), img.Arch}
}
