// Package stream reads CoreOS stream documents, which list a release's boot
// images for each architecture and cloud. Choosing among them is left to others.
package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
)

// MaxSize bounds a document. Real ones are under 100 KB.
const MaxSize = 8 * input.MiB

// Document is the part of a stream document that amiferry uses.
type Document struct {
	Name string
	// AMIs holds each architecture's images by region.
	AMIs map[image.Arch]map[string]AMI
	VHDs map[image.Arch]VHD
}

// AMI is one region's image.
type AMI struct {
	image.Ref
	Arch    image.Arch
	Release string
}

// VHD is an architecture's Azure disk.
type VHD struct {
	Release string
	// URL serves the disk, usually compressed. The hashes are of these bytes
	// and of the disk itself.
	URL, SHA256, UncompressedSHA256 string
}

type rawArchitecture struct {
	Artifacts struct {
		Azure struct {
			Release string `json:"release"`
			Formats map[string]struct {
				Disk struct {
					Location           string `json:"location"`
					SHA256             string `json:"sha256"`
					UncompressedSHA256 string `json:"uncompressed-sha256"`
				} `json:"disk"`
			} `json:"formats"`
		} `json:"azure"`
	} `json:"artifacts"`
	Images struct {
		AWS struct {
			Regions map[string]struct {
				Release string `json:"release"`
				Image   string `json:"image"`
			} `json:"regions"`
		} `json:"aws"`
	} `json:"images"`
	Extensions struct {
		AzureDisk struct {
			Release string `json:"release"`
			URL     string `json:"url"`
		} `json:"azure-disk"`
	} `json:"rhel-coreos-extensions"`
}

// Parse reads a document. Errors start with name.
func Parse(name string, data []byte) (Document, error) {
	var raw struct {
		Stream        string                     `json:"stream"`
		Architectures map[string]rawArchitecture `json:"architectures"`
	}
	if err := unmarshal(name, data, &raw); err != nil {
		return Document{}, err
	}
	if len(raw.Architectures) == 0 {
		return Document{}, fmt.Errorf(`%s: no "architectures"; a CoreOS stream document, such as scos.json, is expected`, name)
	}
	if err := input.CheckValues(raw.Stream); err != nil {
		return Document{}, errorAt(name, data, "stream", err)
	}
	doc := Document{Name: oneLine(raw.Stream), AMIs: map[image.Arch]map[string]AMI{}, VHDs: map[image.Arch]VHD{}}
	for _, spelled := range slices.Sorted(maps.Keys(raw.Architectures)) {
		a := raw.Architectures[spelled]
		vhd := a.vhd()
		if err := input.CheckValues(spelled, vhd.Release, vhd.URL, vhd.SHA256, vhd.UncompressedSHA256); err != nil {
			return Document{}, errorAt(name, data, "architectures."+spelled, fmt.Errorf("its name or Azure disk %w", err))
		}
		arch, err := image.ParseArch(spelled)
		if err != nil {
			continue // ppc64le and s390x have no cloud images
		}
		doc.AMIs[arch] = map[string]AMI{}
		for _, key := range slices.Sorted(maps.Keys(a.Images.AWS.Regions)) {
			ami, err := a.ami(key)
			if err != nil {
				return Document{}, errorAt(name, data, "architectures."+spelled+".images.aws.regions."+key, err)
			}
			ami.Arch = arch
			doc.AMIs[arch][ami.Region] = ami
		}
		if vhd.URL != "" {
			doc.VHDs[arch] = vhd
		}
	}
	return doc, nil
}

func (a rawArchitecture) ami(key string) (AMI, error) {
	entry := a.Images.AWS.Regions[key]
	region, regionErr := image.ParseRegion(key)
	id, idErr := image.ParseID(entry.Image)
	return AMI{Ref: image.Ref{Region: region, ID: id}, Release: oneLine(entry.Release)}, cmp.Or(input.CheckValues(key, entry.Image, entry.Release), regionErr, idErr)
}

// oneLine is for names, which end up beside commands that people paste.
func oneLine(name string) string { return strings.TrimSpace(finding.Plain(name)) }

// errorAt parses again for the line, which encoding/json does not keep.
func errorAt(name string, data []byte, path string, cause error) error {
	if doc, err := input.Single(name, data); err == nil {
		return doc.Errorf(path, "%v", cause)
	}
	return &input.Error{File: name, Path: path, Message: cause.Error()}
}

// vhd has no URL if the architecture has no Azure disk.
func (a rawArchitecture) vhd() VHD {
	azure, direct := a.Artifacts.Azure, a.Extensions.AzureDisk
	for _, format := range []string{"vhd.gz", "vhd.xz", "vhd"} { // gzip unpacks fastest
		if disk := azure.Formats[format].Disk; disk.Location != "" {
			return VHD{Release: oneLine(azure.Release), URL: disk.Location, SHA256: disk.SHA256, UncompressedSHA256: disk.UncompressedSHA256}
		}
	}
	return VHD{Release: oneLine(direct.Release), URL: direct.URL}
}

func unmarshal(name string, data []byte, target any) error {
	if err := input.CheckSize(name, data, MaxSize); err != nil {
		return err
	}
	text := input.Text(data)
	if err := input.CheckText(name, text); err != nil {
		return err
	}
	if err := input.CheckCount(name, text, input.MaxValues); err != nil {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return fmt.Errorf("%s: this is a web page, not JSON; use the address of the raw file", name)
	}
	err := json.Unmarshal(text, target)
	at := func(offset int64, message string) error {
		return &input.Error{File: name, Line: input.LineAt(text, min(int(offset), len(text))), Message: message + "; a CoreOS stream document is expected"}
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return at(e.Offset, "not valid JSON ("+e.Error()+")")
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return at(e.Offset, fmt.Sprintf("%s must not be a JSON %s", cmp.Or(e.Field, "the document"), e.Value))
	}
	return err
}

// SourceRegions are where copies are made from, if a stream has an image there.
var SourceRegions = []string{"us-east-1", "us-gov-west-1"}

// Source returns the image that copies into a region's partition are made
// from. It is the same for every region there, so that clusters and mirrors
// share one copy.
func (d Document) Source(arch image.Arch, region string) (AMI, bool) {
	amis := d.AMIs[arch]
	for _, candidate := range slices.Concat(SourceRegions, slices.Sorted(maps.Keys(amis))) {
		if ami, ok := amis[candidate]; ok && image.Partition(candidate) == image.Partition(region) {
			return ami, true
		}
	}
	return AMI{}, false
}

// Find returns the entry with this id, in any architecture and region.
func (d Document) Find(id string) (AMI, bool) {
	for _, amis := range d.AMIs {
		for _, ami := range amis {
			if ami.ID == id {
				return ami, true
			}
		}
	}
	return AMI{}, false
}
