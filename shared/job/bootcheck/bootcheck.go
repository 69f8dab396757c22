// Package bootcheck puts whatever starts instances through the compatibility
// check, as EC2 is now, and finds an alternative for each failure. It only reads.
// Turning a platform's objects into Subjects is left to that platform's package.
package bootcheck

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// Source says how an image is named: by ID, by Parameter, or by Owner and Name.
// The zero Source names none, so only the instance types are checked.
type Source struct {
	ID, Parameter, Owner, Name string
	// MeantName is what to offer if Name matches nothing and this does.
	MeantName string
}

func (s Source) String() string { return cmp.Or(s.ID, s.Parameter, s.Owner+"/"+s.Name) }

// Choice is an instance type, and the place that names it.
type Choice struct{ Name, Place string }

// Subject is something that starts instances from one image. A place is a file
// and line, or a launch template version; messages start with it.
type Subject struct {
	// Object names it in findings. Those about one type add "/" and the type.
	Object, Cluster, Region string

	Image      Source
	ImagePlace string
	// Types is empty where AWS or the platform picks the type.
	Types []Choice
	// Default picks the type where Types is empty.
	Default Default
	// Unused are types that never launch, but which its platform refuses unless
	// they exist and run the image's architecture.
	Unused []Choice
	// OtherTypes are those that its group launches from other images or templates.
	OtherTypes []string
	Zones      []string
	// The root volume has the size in VolumeGiB under the image's root device
	// name, or else RootGiB, or else the image's own.
	VolumeGiB               map[string]int
	RootGiB                 int
	RootPlace, VolumesPlace string
	// Keys are the KMS keys that it names for its volumes.
	Keys []string

	// Tags are those of its group, or those that it gives to instances.
	Tags map[string]string
	// Unchecked says, in each "ok", what could not be checked.
	Unchecked string
	// Steps says how to apply an alternative.
	Steps string
	// ParameterPrefix is what it writes before an SSM parameter that is to
	// stand for an image, or "" if it cannot.
	ParameterPrefix string
}

// AddType adds an instance type, unless it is empty or already there.
func (s *Subject) AddType(name, place string) {
	name = strings.TrimSpace(name)
	if name != "" && !slices.Contains(s.typeNames(), name) {
		s.Types = append(s.Types, Choice{name, place})
	}
}

// AddZone adds a zone, unless it is empty or already there.
func (s *Subject) AddZone(zone string) {
	if zone != "" && !slices.Contains(s.Zones, zone) {
		s.Zones = append(s.Zones, zone)
	}
}

// Describe names the image and the instance types.
func (s Subject) Describe() string {
	if len(s.Types) == 0 {
		return s.Image.String()
	}
	return s.Image.String() + " on " + strings.Join(s.typeNames(), " or ")
}

func (s Subject) typeNames() (names []string) {
	for _, t := range s.Types {
		names = append(names, t.Name)
	}
	return names
}

func (s Subject) launch(instanceType string) compat.Launch {
	return compat.Launch{
		InstanceType: instanceType,
		RootGiB:      s.RootGiB,
		VolumeGiB:    s.VolumeGiB,
		OtherTypes:   slices.DeleteFunc(slices.Concat(s.typeNames(), s.OtherTypes), func(name string) bool { return name == instanceType }),
		Zones:        s.standardZones(s.Zones),
	}
}

// standardZones leaves out Local and Wavelength zones, which may be missing from the offerings.
func (s Subject) standardZones(zones []string) []string {
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return len(zone) != len(s.Region)+1 })
}

// Checker checks launches in one account.
type Checker struct {
	Account cloud.Account
	Clock   clock.Clock
	// Regions and Mirrors say where else an image that is missing may be.
	Regions []string
	Mirrors []config.Mirror
	// ClaimOf gives the claim that one of Mirrors puts on its own copies.
	ClaimOf func(config.Mirror) image.Claim
}

// Check gives a finding for each instance type of each subject, in order.
// partial says that some look-up failed, which a finding then reports. It is an
// error only if no region could be read at all.
func (c Checker) Check(ctx context.Context, subjects []Subject) (findings []finding.Finding, partial bool, err error) {
	byRegion := map[string][]Subject{}
	for _, s := range subjects {
		byRegion[s.Region] = append(byRegion[s.Region], s)
	}
	snapshots := map[string]snapshot{}
	var failures []error
	for _, region := range slices.Sorted(maps.Keys(byRegion)) {
		snap, err := observer{c, region}.observe(ctx, byRegion[region])
		if err != nil {
			failures, findings = append(failures, err), append(findings, finding.FromError("region/"+region, err))
			continue
		}
		snapshots[region] = snap
	}
	if len(snapshots) == 0 {
		return nil, len(failures) > 0, errors.Join(failures...)
	}
	partial = len(failures) > 0
	for _, s := range subjects {
		if snap, read := snapshots[s.Region]; read {
			findings = append(findings, finding.InCluster(s.Cluster, snap.plan(snap.withDefault(s)))...)
			partial = partial || snap.images[s.Image].err != nil
		}
	}
	return findings, partial, nil
}
