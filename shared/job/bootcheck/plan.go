package bootcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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
		findings = append(findings, snap.findingOf(s, r.image, v))
	}
	return findings
}

func (snap snapshot) findingOf(s Subject, img image.Image, v verdict) finding.Finding {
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
