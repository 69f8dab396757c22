package bootcheck

import (
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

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
		return lines("Copy it here, and use the copy's id:", finding.CopyCommand(r.id, r.home, snap.region, snap.member))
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
