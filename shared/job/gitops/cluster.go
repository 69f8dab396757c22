package gitops

import (
	"cmp"
	"slices"
	"strings"
)

// Cluster is the one whose files are to be edited.
type Cluster struct {
	Name    string
	Objects []Object
	// Others names the config's other clusters of its kind, which may share its files.
	Others []string
	// Folder is the last part of the folder's path, which may be the name of one of them.
	Folder     string
	Repository Repository
}

// Object is one of the cluster's sets, spelled as in a finding.
type Object struct {
	// From is the image that it has in the cluster. To is "" if it is to keep that.
	Name, From, To string
	// Ignored keeps it from being compared with its manifest. Its markers still count.
	Ignored bool
}

// nodeGroup is the kind that has no manifest. Terraform, eksctl and others each spell it their own way, so only a marker finds its line.
const nodeGroup = "nodegroup"

// Editable reports whether an object is of a kind whose image can be found in a file.
func Editable(object string) bool {
	return shapeOf(object).path != nil || Object{Name: object}.kind() == nodeGroup
}

// Setting is what to write in an object's manifest to give it an image, and where.
func Setting(object, image string) (field, line string) {
	s := shapeOf(object)
	if s.path == nil {
		return "its release version", image
	}
	switch field = strings.Join(s.path, "."); {
	case !s.terms:
	case strings.HasPrefix(image, "ami-"):
		return field, "[{id: " + strings.ReplaceAll(image, idSeparator, "}, {id: ") + "}]"
	default:
		field += "[0]"
	}
	return field, s.key + ": " + image
}

func (o Object) changes() bool { return o.To != "" }

func (o Object) needs() string { return cmp.Or(o.To, o.From) }

func (o Object) kind() string {
	kind, _, _ := strings.Cut(o.Name, "/")
	return kind
}

func (o Object) name() string { return strings.TrimPrefix(o.Name, o.kind()+"/") }

// object needs the objects to be sorted.
func (c Cluster) object(name string) (Object, bool) {
	if i, found := slices.BinarySearchFunc(c.Objects, Object{Name: name}, byName); found {
		return c.Objects[i], true
	}
	return Object{}, false
}
