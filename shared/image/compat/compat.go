// Package compat decides from EC2's metadata whether an image can boot an
// instance type. It has no list of types of its own, and calls nothing.
package compat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// InstanceType is what EC2 says of a type in one region.
type InstanceType struct {
	Name                 string
	VCPUs, MemoryMiB     int
	Current, Accelerated bool
	NeedsENA, NeedsNVMe  bool
	Architectures        []string
	BootModes            []string
	Virtualization       []string
	RootDevices          []string
	Zones                []string
}

// Arch is the architecture that the type runs, or "" if amiferry knows no such one.
func (t InstanceType) Arch() image.Arch {
	for _, name := range t.Architectures {
		if arch, err := image.ParseArch(name); err == nil {
			return arch
		}
	}
	return ""
}

// Types holds a region's instance types by name. One that is not there is not offered.
type Types map[string]InstanceType

// Index makes Types from a list.
func Index(list []InstanceType) Types {
	types := make(Types, len(list))
	for _, t := range list {
		types[t.Name] = t
	}
	return types
}

// Launch is how an image would be started.
type Launch struct {
	InstanceType string
	Zones        []string // optional
	RootGiB      int      // 0 for the image's own size
	// VolumeGiB holds sizes by device name. One for the image's root device outranks RootGiB.
	VolumeGiB map[string]int
	// OtherTypes are those that its group takes where a zone lacks InstanceType.
	OtherTypes []string
}

// Issue is one reason why a launch fails, or may.
type Issue struct {
	Reason finding.Reason
	Text   string
	// Guess is set where metadata cannot tell, or the group may get by. Such an
	// issue is only a warning.
	Guess bool
}

// Issues is every reason found, in a fixed order.
type Issues []Issue

// Fails reports whether the launch is sure to fail.
func (is Issues) Fails() bool {
	return slices.ContainsFunc(is, func(i Issue) bool { return !i.Guess })
}

// Without leaves out the issues with one of the reasons.
func (is Issues) Without(reasons ...finding.Reason) Issues {
	return slices.DeleteFunc(slices.Clone(is), func(i Issue) bool { return slices.Contains(reasons, i.Reason) })
}

// Only keeps the issues with one of the reasons.
func (is Issues) Only(reasons ...finding.Reason) Issues {
	return slices.DeleteFunc(slices.Clone(is), func(i Issue) bool { return !slices.Contains(reasons, i.Reason) })
}

// Finding states all the issues, under the reason of the first.
func (is Issues) Finding(object string) finding.Finding {
	f := finding.Finding{Object: object, Reason: is[0].Reason, State: finding.Warning, Message: is.String()}
	if is.Fails() {
		f.State = finding.Attention
	}
	return f
}

func (is Issues) String() string {
	texts := make([]string, len(is))
	for i, issue := range is {
		texts[i] = issue.Text
	}
	return strings.Join(texts, " ")
}

// nvmeEra is when images began to carry the NVMe driver as a matter of course.
var nvmeEra = time.Date(2018, 1, 1, 0, 0, 0, 0, time.UTC)

// Check gives every reason why img cannot be launched in this way. Sure
// failures come before guesses.
func Check(img image.Image, launch Launch, types Types) Issues {
	var issues Issues
	failIf := func(failed bool, reason finding.Reason, format string, args ...any) {
		if failed {
			issues = append(issues, Issue{Reason: reason, Text: fmt.Sprintf(format, args...)})
		}
	}
	name := launch.InstanceType
	t, offered := types[name]
	failIf(img.State != image.Available, finding.ImageNotAvailable, "%s is %s, not available.", img.ID, img.State)
	failIf(!offered, finding.InstanceTypeNotOffered, "%s offers no instance type %q.", img.Region, name)
	if offered {
		failIf(!allows(t.Architectures, string(img.Arch)), finding.ArchitectureMismatch, "%s is built for %s, and %s runs %s.", img.ID, img.Arch, name, or(t.Architectures))
		failIf(t.NeedsENA && !img.ENA, finding.ENARequired, "%s requires ENA networking, which %s lacks.", name, img.ID)
		mode := bootMode(img)
		failIf(mode != "uefi-preferred" && !allows(t.BootModes, mode), finding.BootModeMismatch, "%s boots with %s, and %s only with %s.", img.ID, mode, name, or(t.BootModes))
		failIf(!allows(t.Virtualization, img.Virtualization), finding.VirtualizationMismatch, "%s uses %s virtualization, and %s needs %s.", img.ID, img.Virtualization, name, or(t.Virtualization))
		failIf(!allows(t.RootDevices, img.RootDeviceType), finding.RootDeviceMismatch, "%s has an %s root device, and %s needs %s.", img.ID, img.RootDeviceType, name, or(t.RootDevices))
	}
	failIf(excludes(img, name), finding.InstanceTypeExcluded, "The instance type specification of %s excludes %s.", img.ID, name)
	issues = slices.Concat(issues, Volumes(img, launch), zoneIssues(launch, types))

	if doubt := nvmeDoubt(img); t.NeedsNVMe && doubt != "" {
		issues = append(issues, Issue{Reason: finding.NVMeUncertain, Guess: true, Text: fmt.Sprintf(
			"%s attaches volumes as NVMe, and %s %s, so it may not mount them. This is a guess: images do not state NVMe support.", name, img.ID, doubt)})
	}
	return issues
}

// Volumes compares each volume whose size the launch sets with the image's snapshot for that device.
func Volumes(img image.Image, launch Launch) (issues Issues) {
	compare := func(reason finding.Reason, volume string, has, needs int) {
		if has > 0 && has < needs {
			issues = append(issues, Issue{Reason: reason, Text: fmt.Sprintf("The %s has %d GiB, and the snapshot of %s needs %d.", volume, has, img.ID, needs)})
		}
	}
	compare(finding.RootVolumeTooSmall, "root volume", cmp.Or(launch.VolumeGiB[img.RootDeviceName], launch.RootGiB), img.RootGiB)
	for _, v := range img.DataVolumes {
		compare(finding.DataVolumeTooSmall, "volume "+v.Device, launch.VolumeGiB[v.Device], v.GiB)
	}
	return issues
}

// zoneIssues fails only if some zone is left with no type at all.
func zoneIssues(launch Launch, types Types) Issues {
	t := types[launch.InstanceType]
	missing := slices.DeleteFunc(slices.Clone(launch.Zones), func(zone string) bool { return allows(t.Zones, zone) })
	if len(missing) == 0 {
		return nil
	}
	lost := slices.DeleteFunc(slices.Clone(missing), func(zone string) bool {
		return slices.ContainsFunc(launch.OtherTypes, func(other string) bool { return slices.Contains(types[other].Zones, zone) })
	})
	text := fmt.Sprintf("%s is not offered in %s, only in %s.", t.Name, or(missing), strings.Join(t.Zones, ", "))
	switch {
	case len(lost) == 0:
		text += " Another of the group's types is offered there."
	case len(launch.OtherTypes) > 0:
		text += " None of the group's types is offered in " + or(lost) + "."
	}
	return Issues{{Reason: finding.ZoneNotOffered, Text: text, Guess: len(lost) == 0}}
}

// allows gives the benefit of the doubt where EC2 states nothing.
func allows(listed []string, value string) bool {
	return len(listed) == 0 || value == "" || slices.Contains(listed, value)
}

func bootMode(img image.Image) string {
	switch {
	case img.BootMode != "":
		return img.BootMode
	case img.Arch == image.Arm:
		return "uefi"
	}
	return "legacy-bios"
}

func excludes(img image.Image, instanceType string) bool {
	matches := func(pattern string) bool { return image.Match(pattern, instanceType) }
	return slices.ContainsFunc(img.UnsupportedTypes, matches) || len(img.SupportedTypes) > 0 && !slices.ContainsFunc(img.SupportedTypes, matches)
}

// built is when an image's content was made: a copy is as old as its source.
func built(img image.Image) time.Time {
	if c, ok := image.AsCopy(img); ok && !c.SourceCreated.IsZero() {
		return c.SourceCreated
	}
	return img.Created
}

func nvmeDoubt(img image.Image) string {
	switch created := built(img); {
	case !created.IsZero() && created.Before(nvmeEra):
		return fmt.Sprintf("dates from %d", created.Year())
	case !img.ENA:
		return "lacks ENA, which came at about the same time"
	}
	return ""
}

func or(values []string) string { return strings.Join(values, " or ") }
