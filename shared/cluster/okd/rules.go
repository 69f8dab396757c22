package okd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

type action int

const (
	skip    action = iota // not amiferry's to look at
	leave                 // its image stays
	help                  // only a person can decide
	repair                // it cannot launch, so it gets the target at once
	advance               // it launches, and gets the target in good time
)

// ruling is what the rules say of a set, before any target is chosen.
type ruling struct {
	action action
	reason finding.Reason
	// why is the message, and whyPast the same for when a patch has ended the fault.
	why, whyPast string
	// err, if set, is a failed look-up that the ruling hangs on.
	err     error
	want    want
	current lineage
	// needsID is set if current was found through a filter or ARN, and must be
	// written out even if it stays.
	needsID bool
}

func (v ruling) broken() bool { return v.action == repair || v.action == help || v.needsID }

func (v ruling) so(a action, reason finding.Reason, format string, args ...any) ruling {
	why := fmt.Sprintf(format, args...)
	v.action, v.reason, v.why, v.whyPast = a, reason, why, why
	return v
}

// lacksID is the ruling on a set that has only a filter or an ARN.
func (v ruling) lacksID(a action, reason finding.Reason, set MachineSet) ruling {
	v = v.so(a, reason, "%s has no image id, only %s, so the admission webhook refuses its Machines.", set.Name, set.Spec.AMI)
	v.whyPast = fmt.Sprintf("%s had no image id, only %s, so the admission webhook refused its Machines.", set.Name, set.Spec.AMI)
	return v
}

// badImage is the ruling on a set whose image is at fault, as which says: "is denied".
func (v ruling) badImage(a action, reason finding.Reason, set MachineSet, id, which string) ruling {
	v = v.so(a, reason, "%s names %s, which %s.", set.Name, id, which)
	v.whyPast = fmt.Sprintf("%s named %s, which %s.", set.Name, id, which)
	return v
}

// and adds a sentence to the message.
func (v ruling) and(format string, args ...any) ruling {
	sentence := " " + fmt.Sprintf(format, args...)
	v.why, v.whyPast = v.why+sentence, v.whyPast+sentence
	return v
}

// judge applies the rules in docs/reference/okd.md. The numbers are its rows.
func (p *planner) judge(set MachineSet) ruling {
	v := ruling{want: p.want(set)}
	switch region := set.Spec.Placement.Region; {
	case set.Skip != "": // 1
		return v.so(skip, finding.Ignored, "%s", set.Skip)
	case set.Invalid != "":
		return v.so(help, finding.MachineSetInvalid, "%s", set.Invalid)
	case region != "" && region != p.Region:
		return v.so(help, finding.MachineSetInvalid, "%s launches in %s, and the cluster is in %s.", set.Name, region, p.Region)
	case set.Spec.AMI.empty(): // 3
		v = v.so(repair, finding.ImageIDRequired, "%s names no image, so its Machines cannot launch.", set.Name)
		v.whyPast = set.Name + " named no image, so its Machines could not launch."
	case set.Spec.AMI.ID == "": // 2
		v = p.judgeReference(set, v)
	default:
		v.current = p.trace(set.Spec.AMI.ID, v.want, set.Marks)
		v = p.judgeID(set, set.Spec.AMI.ID, v)
	}

	if v.action == help && p.adopting && v.err == nil {
		v.action = repair
	}
	if !v.want.exists() && (v.action == repair || v.reason == finding.OverrideBroken) {
		return v.so(help, finding.NoWantedSource, "%s The cluster's OKD version has no image for architecture %q and OS stream %q in this partition.", v.why, v.want.arch, set.OSStream)
	}
	return v
}

func (p *planner) judgeReference(set MachineSet, v ruling) ruling {
	ami := set.Spec.AMI
	match := p.Filtered[ami.String()]
	if match.ID == "" {
		match.ID = ami.named()
	}
	v.current = p.trace(match.ID, v.want, rollout.Marks{})
	installers := cloud.Filter{Name: "tag:Name", Values: []string{p.InfraID + "-ami-" + p.Region}}
	switch {
	case match.Err != nil:
		v.err = match.Err
		return v.lacksID(help, finding.FilterUnresolved, set)
	case v.current.ID == "" && len(ami.Filters) == 1 && ami.Filters[0].Name == installers.Name && slices.Equal(ami.Filters[0].Values, installers.Values):
		return v.lacksID(repair, finding.ImageIDRequired, set).and("The installer's copy is gone.")
	case v.current.ID == "":
		return v.lacksID(help, finding.FilterUnresolved, set).and("That matches no image.")
	case v.current.Owner != p.Account && v.current.kind != publishers:
		v.err = p.UpstreamErr
		return v.lacksID(help, finding.FilterUnresolved, set).and("That matches %s of account %s, which is neither yours nor the publisher's.", v.current.ID, v.current.Owner)
	case v.current.denied && v.current.isDefault():
		return v.lacksID(repair, finding.ImageIDRequired, set)
	case v.current.denied:
		return v.lacksID(help, finding.ImageDenied, set).and("That matches %s, which is denied.", v.current.ID)
	}
	set.Marks.Applied = "" // a filter is nobody's choice of an id
	v = p.judgeID(set, match.ID, v)
	if v.action == leave || v.action == advance {
		v.needsID = true
		return v.lacksID(v.action, finding.ImageIDRequired, set)
	}
	return v
}

func (p *planner) judgeID(set MachineSet, id string, v ruling) ruling {
	w, current := v.want, v.current
	_, isCopy := p.copyByID(id)
	if !current.isDefault() && (current.ID == "" || isCopy && w.owner == "") && p.UpstreamErr != nil {
		v.err = p.UpstreamErr
		return v.so(help, finding.OverrideBroken, "Whose image %s is cannot be told.", id)
	}
	switch {
	case !current.launches() && current.isDefault(): // 3
		return v.badImage(repair, finding.ImageMissing, set, id, p.whyNoLaunch(current))
	case !current.launches(): // 4
		return v.badImage(help, finding.OverrideBroken, set, id, p.whyNoLaunch(current)).and("That is none of OKD's images for this cluster, so someone chose it.")
	case !current.isDefault() && current.Family() == "fedora-coreos-" && w.family == "scos-": // 5
		return v.so(leave, finding.BootImageBehind, "%s is %s, and the cluster's OKD version comes with SCOS %s. A Machine may launch from it and never join.", id, current.Name, w.source.Release)
	case !current.isDefault(): // 5
		return v.so(leave, finding.Override, "%s is a person's choice.", id)
	case w.exists() && set.Marks.Pinned == w.source.String() && !p.vindicated(set): // 5
		return v.so(leave, finding.RolledBack, "%s stays on %s until an OKD upgrade brings another image, or you adopt it.", set.Name, id)
	case current.kind == publishers && w.regional != "" && !p.takesOver(set): // 6
		return p.leaveToMCO(set, id, v)
	case id == w.regional && !current.denied: // 9
		return v.so(leave, finding.ImageInOrder, "%s is %s.", id, describe(current))
	case set.Marks.Applied != "" && set.Marks.Applied != id && !set.ByMCO: // 5
		return v.so(leave, finding.Override, "Someone put %s in place of %s.", id, set.Marks.Applied)
	}

	outdated := w.exists() && current.source.ID != w.source.ID
	nowListed := w.regional != "" && p.Local[w.regional].State == image.Available && !p.wantDenied(w)
	switch {
	case !outdated && !nowListed && !current.denied: // 9
		return v.so(leave, finding.ImageInOrder, "%s is %s.", id, describe(current))
	case p.Scope.DenyInDoubt: // 7
		return v.so(leave, finding.ImageInOrder, "%s launches, and no release is followed while deny is in doubt.", id)
	case !p.Scope.Advances() || set.ControlPlane: // 7
		return v.so(leave, finding.ImageInOrder, "%s launches, and repair mode does not follow releases.", id)
	case p.Version.Upgrading: // 7
		return v.so(leave, finding.ImageInOrder, "%s launches, and the cluster is upgrading.", id)
	case current.denied:
		return v.badImage(advance, finding.ImageDenied, set, id, "is denied")
	case outdated: // 8
		return v.so(advance, finding.NewRelease, "The cluster's OKD version comes with image release %s.", w.source.Release)
	default: // 8
		return v.so(advance, finding.NewRelease, "OKD now publishes the cluster's image in %s.", p.Region)
	}
}

// vindicated reports whether the image that amiferry rolled a set back from has been cleared by a Ready node of its release.
func (p *planner) vindicated(set MachineSet) bool {
	if !set.pinnedUnasked() {
		return false
	}
	left := p.Trials[set.previous().ID]
	sameRelease := func(t Trial) bool { return t.Joined && t.Release == left.Release && t.Release != "" }
	return left.Joined || !left.Failed() && slices.ContainsFunc(slices.Collect(maps.Values(p.Trials)), sameRelease)
}

func (p *planner) whyNoLaunch(l lineage) string {
	switch {
	case l.ID != "":
		return "is " + string(l.State)
	case l.kind == publishers && l.source.Region != p.Region:
		return fmt.Sprintf("exists in %s and not in %s", l.source.Region, p.Region)
	}
	return "does not exist in " + p.Region + ", or is not shared with this account"
}

func describe(l lineage) string {
	of := "release " + l.version
	if l.version == "" {
		of = l.source.String()
	}
	switch l.kind {
	case publishers:
		return "the publisher's image of " + of
	case ourCopy:
		return "a copy of " + of
	case installers:
		return "the installer's copy of " + of
	case remembered:
		return "an image of " + of
	}
	return "an image of your own choice"
}

// needsTargets reports whether any set may be given an image.
func (p *planner) needsTargets() bool {
	unsettled := func(set MachineSet) bool {
		v := p.judge(set)
		return v.broken() || v.action == advance
	}
	return slices.ContainsFunc(p.Sets, unsettled) || p.repairsControlPlane() && unsettled(*p.ControlPlane)
}
