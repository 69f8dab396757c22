package okd

import (
	"fmt"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// mcoPace is what the MCO takes for each set in a pass, under its client's rate limit.
const mcoPace = 600 * time.Millisecond

// mcoSkips reports whether the MCO passes over a set for its OS stream label, as it does from 4.22.
func (p *planner) mcoSkips(set MachineSet) bool {
	osStream, labelled := set.Labels[labelOSStream]
	return labelled && osStream != "rhel-9" && p.Version.from4(22)
}

func (p *planner) enrolled(set MachineSet) bool {
	return set.Authority != clusterAPI && p.Enrolment.Err == nil && p.Enrolment.asked(p.Version).covers(set.Labels)
}

// mcoManages reports whether the MCO keeps a set on the stream's image for its region.
func (p *planner) mcoManages(set MachineSet) bool { return p.enrolled(set) && !p.mcoSkips(set) }

// takesOver reports whether amiferry moves a publisher's image in the MCO's place.
// It does not where an administrator has turned the MCO's updates off. The MCO moves no Cluster API set.
func (p *planner) takesOver(set MachineSet) bool {
	return set.Authority == clusterAPI || set.Marks.Adopted != "" || set.optedOut() || p.enrolled(set) && p.mcoSkips(set)
}

// leaveToMCO is the ruling on a publisher's image that amiferry does not move.
func (p *planner) leaveToMCO(set MachineSet, id string, v ruling) ruling {
	off := "the MCO's boot image updates are off for this set"
	if err := unlessAbsent(p.Enrolment.Err); err != nil {
		off = fmt.Sprintf("whether the MCO updates it is not known (%v)", err)
	}
	switch {
	case id == v.want.regional && !p.mcoManages(set):
		return v.so(leave, finding.ImageInOrder, "%s is OKD's current image for this region, and %s.", id, off)
	case id == v.want.regional:
		return v.so(leave, finding.ImageInOrder, "%s is OKD's current image for this region, and the MCO manages the set.", id)
	case p.mcoManages(set):
		return v.so(leave, finding.ImageInOrder, "%s is not OKD's current image, and is left to the MCO, which manages the set.", id)
	case finding.IsTransient(p.Enrolment.Err):
		v.err = p.Enrolment.Err
		return v.so(leave, finding.BootImageBehind, "%s is not OKD's current image.", id)
	}
	return v.so(leave, finding.BootImageBehind, "%s is %s, the cluster's OKD version comes with release %s, and %s.", id, describe(v.current), v.want.source.Release, off)
}

// optOutRepaired labels the other sets that amiferry has given an image, once it has
// opted out. The MCO reverts one set after another, and would get to each.
func (p *planner) optOutRepaired() {
	e := p.Enrolment
	if !p.patched[enrolmentObject] && (e.Previous == "" || e.HeldVersion != p.Version.Running || !p.revertSeen) {
		return
	}
	for _, set := range p.Sets {
		id := set.Spec.AMI.ID
		if id != "" && id == set.Marks.Applied && id != p.want(set).regional && !set.optedOut() && p.mcoManages(set) && p.mayWrite(set) && !p.patched[set.Object()] {
			p.do(labelStep(set, "The MCO has undone another set's repair, and would undo this one's."))
		}
	}
}

func labelStep(set MachineSet, why string) Step {
	set.Marks.NewlyOptedOut = "true"
	step := markStep(set, set.Marks, planned(set.Object(), finding.OptedOut, why+" The set will be labelled "+LabelHeld+"."), why+" The set is now labelled "+LabelHeld+".")
	step.Patch.Metadata.Labels = rollout.Patch{LabelHeld: "true"}
	return step
}

// warnOfUngatedSets says where gates are of no use.
func (p *planner) warnOfUngatedSets() {
	var names []string
	for _, set := range p.Sets {
		if w := p.want(set); p.Settings.Gated() && set.Skip == "" && w.regional != "" && p.mcoManages(set) && p.identify(set.Spec.AMI.ID, w, set.Marks).kind == publishers {
			names = append(names, set.Name)
		}
	}
	if len(names) > 0 {
		p.say(enrolmentObject, finding.Warning, finding.GatesBypassed, fmt.Sprintf("The MCO manages %s, and moves them whatever the gates say.", strings.Join(names, ", ")),
			"Give machinesets the selection mode None in spec.managedBootImages, then hand the sets to amiferry:\n"+
				finding.Command("oc", "edit", enrolmentObject)+"\n"+rollout.AdoptCommands(names))
	}
}
