package stream

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Catalog is the content of a cluster's coreos-bootimages ConfigMap.
type Catalog struct {
	// Default serves sets that name no OS stream.
	Default Document
	// Named holds the documents of a cluster with several OS streams.
	Named map[string]Document
}

// ParseCatalog reads the ConfigMap's "stream" and "streams" keys.
func ParseCatalog(data map[string]string) (Catalog, error) {
	var documents map[string]json.RawMessage
	if text := data["streams"]; strings.TrimSpace(text) != "" {
		if err := unmarshal("data.streams", []byte(text), &documents); err != nil {
			return Catalog{}, err
		}
	}
	c := Catalog{Named: map[string]Document{}}
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		doc, err := Parse(fmt.Sprintf("data.streams[%q]", name), documents[name])
		if err != nil {
			return Catalog{}, err
		}
		if name == "" { // OKD's only key
			c.Default = doc
		} else {
			c.Named[name] = doc
		}
	}
	var err error
	if text := data["stream"]; strings.TrimSpace(text) != "" {
		c.Default, err = Parse("data.stream", []byte(text))
	} else if len(documents) == 0 {
		err = errors.New("data.stream is missing")
	}
	return c, err
}

// For returns the document for the value of a set's osstream label.
func (c Catalog) For(label string) (Document, bool) {
	if doc, ok := c.Named[label]; ok {
		return doc, true
	}
	if c.Default.AMIs == nil || label != "" && (len(c.Named) > 0 || !c.Default.serves(label)) {
		return Document{}, false
	}
	return c.Default, true
}

// serves reports whether a cluster's only document will do for a label.
func (d Document) serves(label string) bool {
	rhcos := strings.HasPrefix(d.Name, "rhcos") || strings.HasPrefix(d.Name, "rhel")
	switch version, rhel := strings.CutPrefix(label, "rhel-"); {
	case !rhel:
		return !rhcos // OKD has one stream, whatever the label calls it
	case version == "9":
		// Up to 4.18 a release starts with OpenShift's version, as in 418.94.
		return !rhcos || !d.allOf("10")
	default:
		// Never give rhel-10 a 9.x image because it is the only one there.
		return d.allOf(version)
	}
}

// Find returns the entry with this id in any document.
func (c Catalog) Find(id string) (AMI, bool) {
	for _, doc := range c.Named {
		if ami, ok := doc.Find(id); ok {
			return ami, true
		}
	}
	return c.Default.Find(id)
}

// allOf reports whether there are images, and all are of one OS version.
func (d Document) allOf(major string) (found bool) {
	for _, amis := range d.AMIs {
		for _, ami := range amis {
			if Major(ami.Release) != major {
				return false
			}
			found = true
		}
	}
	return found
}

// Major is the OS version of a release: "10" for 10.0.20251103-0.
func Major(release string) string {
	major, _, _ := strings.Cut(release, ".")
	return major
}
