package bootcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// verdict is the check of one instance type, or with no Name, of the image alone.
type verdict struct {
	Choice
	issues compat.Issues
}

// verdicts checks as much as is known. With no image, a type can still be
// missing from the region; one that is there gets no verdict.
func (snap snapshot) verdicts(s Subject) (list []verdict) {
	r := snap.images[s.Image]
	img := r.image
	img.Region = snap.region
	check := func(name string) compat.Issues { return compat.Check(img, s.launch(name), snap.types) }
	if r.found() && len(s.Types) == 0 && !s.lacksDefault() {
		list = append(list, verdict{Choice{Place: s.ImagePlace}, check("").Only(finding.ImageNotAvailable, finding.RootVolumeTooSmall, finding.DataVolumeTooSmall)})
	}
	for _, t := range s.Types {
		issues := check(t.Name)
		if !r.found() {
			issues = issues.Only(finding.InstanceTypeNotOffered, finding.ZoneNotOffered)
		}
		if r.found() || len(issues) > 0 {
			list = append(list, verdict{t, issues})
		}
	}
	for _, t := range s.Unused {
		if issues := check(t.Name).Only(finding.InstanceTypeNotOffered, finding.ArchitectureMismatch); len(issues) > 0 && !slices.Contains(s.typeNames(), t.Name) {
			issues[0].Text += " It would never launch, but it is validated all the same."
			list = append(list, verdict{t, issues})
		}
	}
	return list
}

func (snap snapshot) plan(s Subject) (findings []finding.Finding) {
	r := snap.images[s.Image]
	switch {
	case r.err != nil:
		f := finding.FromError(s.Object, r.err)
		f.Message = at(s.ImagePlace, f.Message)
		findings = append(findings, f)
	case !r.found() && s.Image != (Source{}):
		findings = append(findings, finding.Finding{
			Object: s.Object, Reason: finding.ImageNotFound, State: finding.Attention,
			Message: at(s.ImagePlace, snap.whyNotFound(s, r)), Next: lines(snap.otherImage(s, r), s.Steps),
		})
	case r.expiring:
		findings = append(findings, finding.Finding{
			Object: s.Object, Reason: finding.ImageNameExpiring, State: finding.Warning,
			Message: at(s.ImagePlace, fmt.Sprintf("%s is deprecated on %s, and from then on its name matches nothing.", describe(r.image), r.image.Deprecates.Format(time.DateOnly))),
			Next:    "Name a newer image, or this one by its id, or a mirror's published copy.",
		})
	}
	if s.lacksDefault() {
		findings = append(findings, noDefault(s))
	}
	for _, v := range snap.verdicts(s) {
		findings = append(findings, snap.state(s, r.image, v))
	}
	return findings
}

func (snap snapshot) state(s Subject, img image.Image, v verdict) finding.Finding {
	object := strings.TrimSuffix(s.Object+"/"+v.Name, "/")
	if len(v.issues) == 0 {
		message := fmt.Sprintf("%s fits %s.", describe(img), v.Name)
		if v.Name == "" {
			message = describe(img) + " is available. No instance type is named, so none was checked."
		}
		return finding.Finding{Object: object, Reason: finding.ImageFits, State: finding.OK, Message: strings.TrimSpace(at(v.Place, message) + " " + s.Unchecked)}
	}
	f := v.issues.Finding(object)
	switch {
	case v.issues.Fails():
		f.Next = lines(append(snap.alternatives(s, img, v), s.Steps)...)
	case len(v.issues.Only(finding.NVMeUncertain)) > 0:
		f.Next = "Boot one node and check its volumes, or use a newer image."
	default:
		f.Next = "Nothing, if the other types have enough capacity in that zone."
	}
	if snap.images[s.Image].sizesAssumed && len(compat.Volumes(img, s.launch(v.Name))) > 0 {
		f.Message += " The snapshot could not be read, so its size is taken from the image's mapping, which may be larger."
	}
	if img.ID != "" {
		f.Message += " The image is " + describe(img) + "."
	}
	place := map[finding.Reason]string{
		finding.ImageNotAvailable: s.ImagePlace, finding.RootVolumeTooSmall: s.RootPlace, finding.DataVolumeTooSmall: s.VolumesPlace,
	}[f.Reason]
	f.Message = at(cmp.Or(place, v.Place), f.Message)
	return f
}

func (snap snapshot) whyNotFound(s Subject, r resolved) string {
	var why string
	switch source := s.Image; {
	case r.deprecated.ID != "":
		why = fmt.Sprintf("%s was deprecated on %s, so its name matches nothing.", describe(r.deprecated), r.deprecated.Deprecates.Format(time.DateOnly))
	case source.Name != "" && !validOwner.MatchString(source.Owner):
		why = fmt.Sprintf("%q, before the first slash, is read as the owner, and is neither an account id nor a known alias.", source.Owner)
	case source.Name != "":
		why = fmt.Sprintf("Owner %s has no image named %q in %s.", source.Owner, source.Name, snap.region)
	case source.Parameter != "" && !r.parameterExists:
		why = fmt.Sprintf("There is no SSM parameter %s in %s.", source.Parameter, snap.region)
	case source.Parameter != "" && r.id == "":
		why = fmt.Sprintf("The SSM parameter %s does not hold a plain image id.", source.Parameter)
	case !image.IsID(r.id):
		why = fmt.Sprintf("%q is not an image id.", r.id)
	case r.home != "":
		why = fmt.Sprintf("%s belongs to %s, and does not exist in %s.", r.id, r.home, snap.region)
	default:
		why = fmt.Sprintf("%s does not exist in %s, or is disabled, or is not shared with this account.", r.id, snap.region)
	}
	if s.Image.Parameter != "" && r.id != "" {
		why += " The SSM parameter " + s.Image.Parameter + " names it."
	}
	if names := s.typeNames(); len(names) > 0 {
		why += " No " + strings.Join(names, " or ") + " can start."
	}
	return why
}

func describe(img image.Image) string {
	if img.Name == "" {
		return img.ID
	}
	return img.ID + " (" + img.Name + ")"
}

func at(place, message string) string {
	if place == "" {
		return message
	}
	return place + ": " + message
}

func lines(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(line string) bool { return line == "" }), "\n")
}

const nearestShown = 3

// alternatives words the cures for a failed verdict, one to a line.
func (snap snapshot) alternatives(s Subject, img image.Image, v verdict) (ways []string) {
	if img.ID == "" {
		return []string{"Choose an instance type that the region and its zones offer."}
	}
	if ways = largerVolumes(img, s.launch(v.Name)); len(ways) > 0 {
		if !v.issues.Without(finding.RootVolumeTooSmall, finding.DataVolumeTooSmall).Fails() {
			return ways
		}
		// What follows is for the other faults, with this one cured.
		s.VolumeGiB, s.RootGiB = nil, img.RootGiB
	}
	if img.State == image.Pending {
		ways = append(ways, "Wait until the image is available.")
	}
	cures := len(ways)
	if names := compat.NearestTypes(img, s.launch(v.Name), snap.allTypes, nearestShown); len(names) > 0 {
		ways = append(ways, "Nearest instance types that the image can boot: "+strings.Join(names, ", ")+".")
	}
	if newest := snap.newestImage(s, img, v.Name); newest != "" {
		ways = append(ways, newest)
	}
	switch {
	case snap.alternativesErr != nil:
		ways = append(ways, "The search for other types and images failed: "+finding.Plain(snap.alternativesErr.Error()))
	case len(ways) == cures && img.State != image.Pending:
		ways = append(ways, "No other instance type, and no other image of its family, would do. Choose another image.")
	}
	return ways
}

// newestImage prefers one that fits all of the subject's types, since they share it.
func (snap snapshot) newestImage(s Subject, img image.Image, instanceType string) string {
	if instanceType == "" {
		return ""
	}
	own := s.launch(instanceType)
	all := []compat.Launch{own}
	for _, t := range s.Types {
		// No image cures a type that is not offered, or a zone that lacks it.
		if _, offered := snap.types[t.Name]; offered {
			all = append(all, compat.Launch{InstanceType: t.Name, RootGiB: own.RootGiB, VolumeGiB: own.VolumeGiB})
		}
	}
	const text = "Newest image of the same owner and family that fits %s: %s.%s"
	if newest, ok := compat.NewestImage(img, snap.families[img.ID], all, snap.types); ok {
		return fmt.Sprintf(text, instanceType, describe(newest), "")
	}
	if newest, ok := compat.NewestImage(img, snap.families[img.ID], all[:1], snap.types); ok {
		return fmt.Sprintf(text, instanceType, describe(newest), " It does not fit all of the other types here.")
	}
	return ""
}

// otherImage words the cure for an image that was not found.
func (snap snapshot) otherImage(s Subject, r resolved) string {
	switch {
	case r.copy.ID != "":
		return snap.useCopy(s, r.copy, r.publisher)
	case r.home != "":
		return lines("Copy it here, and use the copy's id:", finding.Command("amiferry", "copy", r.id, "--from", r.home, "--to", snap.region))
	case r.deprecated.ID != "":
		return "Name a newer image, or this one by its id, " + r.deprecated.ID + ", which still launches."
	case r.meant.ID != "":
		return fmt.Sprintf("What comes before the first slash is the owner, so write %s/%s.", r.meant.Owner, s.Image.MeantName)
	}
	return "Name an image that this account can see in " + snap.region + "."
}

func (snap snapshot) useCopy(s Subject, c image.Copy, m config.Mirror) string {
	advice := fmt.Sprintf("Use its copy in %s: %s.", snap.region, c.ID)
	if c.State != image.Available {
		advice += " EC2 is still making it."
	}
	if m.Publish != "" && s.ParameterPrefix != "" {
		advice += fmt.Sprintf("\nTo follow mirror %s in every region, name the image %s%s/%s.", m.Name, s.ParameterPrefix, m.Publish, c.Arch)
	}
	return advice
}
