package okd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
)

func (p *planner) selected(cmd cluster.Command) []MachineSet {
	if len(cmd.Names) == 0 {
		return p.Sets
	}
	var names []string
	var sets []MachineSet
	for _, set := range p.Sets {
		names = append(names, set.Name)
		if slices.Contains(cmd.Names, set.Name) {
			sets = append(sets, set)
		}
	}
	sets = slices.DeleteFunc(sets, func(set MachineSet) bool {
		refused := set.Skip != "" && cmd.Verb != cluster.Release
		if refused {
			p.say(set.Object(), finding.Attention, finding.Ignored, set.Name+" was left as it is. "+set.Skip, oc("edit", set.Object()))
		}
		return refused
	})
	for _, name := range cmd.Names {
		if !slices.Contains(names, name) {
			p.say("machineset/"+name, finding.Attention, finding.NoSuchMachineSet,
				"There is no such MachineSet, so nothing was done; "+input.Suggest(name, names), finding.Command("oc", "get", "machinesets", "-n", Namespace))
			sets = nil
		}
	}
	return sets
}

// adopt marks a set's present image as a default that amiferry wrote, after
// which the ordinary rules move it.
func (p *planner) adopt(set MachineSet, at time.Time) {
	if !p.Settings.Mode.Writes() {
		p.say(set.Object(), finding.Attention, finding.ModeForbids, fmt.Sprintf("%s was not adopted: the cluster is in %s mode.", set.Name, p.Settings.Mode),
			"Set the cluster's mode to follow or repair in amiferry.yaml.")
		return
	}
	stamp := at.UTC().Format(time.RFC3339Nano)
	done := set.Marks.Adopted == stamp
	p.adopting, set.Marks.Adopted, set.Marks.Pinned = true, stamp, ""
	if !done {
		set.Marks.Retried = ""
		if target, ok := p.target(p.want(set)); ok && p.Settings.Gated() && !p.Trials[target.ID].Joined {
			set.Marks.Retried = target.ID // a gate may keep it from becoming Applied
		}
	}
	if id := set.Spec.AMI.ID; id != "" {
		set.Marks.Applied, set.Marks.Source = id, image.Ref{Region: p.Region, ID: id}.String()
		if current := p.trace(id, p.want(set), Marks{}); current.isDefault() {
			set.Marks.Source = current.source.String()
		}
	}
	p.reconcile(set)
	// A set with no id takes no patch until it can be given one.
	if !done && !p.patched[set.Object()] && set.Skip == "" && set.Spec.AMI.ID != "" && p.proposes(set) == "" {
		p.do(markStep(set, set.Marks,
			planned(set.Object(), finding.Adopted, "amiferry will look after the image of "+set.Name+"."), "amiferry now looks after the image of "+set.Name+"."))
	}
}

func (s MachineSet) previous() (ami AMI) {
	_ = json.Unmarshal([]byte(s.Marks.Previous), &ami) // a damaged annotation is as good as none
	return ami
}

// noSource is the pin of a set for which the stream has no image. It shows that the rollback is done.
const noSource = "none"

func (p *planner) rollback(set MachineSet, id string) {
	v := p.judge(set)
	pin := noSource
	if v.want.exists() {
		pin = v.want.source.String()
	}
	switch pinned := set.Marks.Pinned == pin; {
	case v.action == skip || v.reason == finding.MachineSetInvalid:
		p.reconcile(set)
		return
	case pinned && (id == "" || id == set.Spec.AMI.ID):
		// Going back once more would return to the image that was declined.
		p.say(set.Object(), finding.OK, finding.RolledBack, fmt.Sprintf("%s is already rolled back to %s.", set.Name, set.Spec.AMI), "")
		return
	case id == "" && p.Trials[set.previous().ID].failed():
		why := fmt.Sprintf("The earlier image of %s, %s, gave no node here. To go back to it all the same, give its id to --to.", set.Name, set.previous().ID)
		p.say(set.Object(), finding.Attention, finding.RollbackRefused, why, p.rollbackChoices(set, v))
		return
	case id == "":
		id = set.previous().ID
	}

	to := p.trace(id, v.want, Marks{})
	if why := p.whyNoRollback(set, id, to); why != "" {
		p.say(set.Object(), finding.Attention, finding.RollbackRefused, why, p.rollbackChoices(set, v))
		return
	}
	p.claim(to.ID)
	f := finding.Finding{Object: set.Object(), Reason: finding.RolledBack, From: set.Spec.AMI.String(), To: id}
	if why := p.proposes(set); why != "" {
		f.Reason, f.State, f.Message, f.Next = finding.EditProposed, finding.Attention, why, editFor(set, id)
		p.add(f)
		return
	}
	set.Marks.Pinned, set.Marks.Advanced = pin, ""
	why := set.Name + " is pinned until the stream moves or it is adopted."
	p.do(imageStep(set, set.Marks, to, f, why, why))
}

func (p *planner) whyNoRollback(set MachineSet, id string, to lineage) string {
	switch issues := p.misfit(set, to); {
	case set.Marks.Previous == "" && id == "":
		return "amiferry has recorded no earlier image for " + set.Name + "."
	case id == "":
		return fmt.Sprintf("The earlier value of %s, %s, has no id, and the admission webhook would refuse it.", set.Name, set.previous())
	case !to.launches():
		return fmt.Sprintf("%s %s.", id, p.whyNoLaunch(to))
	case to.denied:
		return id + " is denied."
	case issues.Fails():
		return issues.String()
	case to.kind == publishers && p.want(set).regional != "" && id != p.want(set).regional && p.mcoManages(set):
		return id + " is the publisher's image, and the MCO would replace it at once. A copy of it would stay."
	}
	return ""
}

func (p *planner) rollbackChoices(set MachineSet, v verdict) string {
	var lines []string
	for _, c := range p.policy(v.want).Rank(p.candidates(set, v.want)) {
		if c.ID != set.Spec.AMI.ID && !c.Failed {
			lines = append(lines, amiferry("rollback", set.Name, "--to", c.ID)+"  # "+finding.Plain(describe(p.trace(c.ID, v.want, Marks{}))))
		}
	}
	if len(lines) == 0 {
		return "No other default image launches here. Bring one in with `amiferry copy`, and give its id to --to."
	}
	return strings.Join(lines, "\n")
}

func (p *planner) release(sets []MachineSet) {
	released := map[string]bool{}
	for _, set := range sets {
		v := p.judge(set)
		switch {
		case set.Marks == Marks{} && !set.held():
			p.say(set.Object(), finding.OK, finding.Released, set.Name+" has none of amiferry's marks.", "")
			continue
		case v.broken():
			p.say(set.Object(), finding.Attention, finding.ReleaseUnsafe, set.Name+" was not released. "+v.why, "Repair it first: "+amiferry("apply"))
			continue
		case set.held() && v.want.regional == "" && p.Enrolment.HeldVersion == p.Version.Running:
			p.say(set.Object(), finding.Warning, finding.ReleaseUnsafe,
				"The cluster has not been upgraded since the MCO broke this set. Once released, the MCO will break it again.", "Upgrade the cluster first.")
		}
		released[set.Name] = true
		p.do(releaseStep(set))
	}
	// The control plane's marks and the opt-out go with the last set's.
	if slices.ContainsFunc(p.Sets, func(set MachineSet) bool { return set.held() && !released[set.Name] }) {
		return
	}
	if cp := p.ControlPlane; cp != nil && len(sets) == len(p.Sets) && cp.Marks != (Marks{}) {
		p.do(releaseStep(*cp))
	}
	if e := p.Enrolment; unlessAbsent(e.Err) != nil {
		p.add(finding.FromError(enrolmentObject, e.Err))
	} else if e.Previous != "" && len(sets) > 0 {
		f := planned(enrolmentObject, finding.Released, "amiferry's opt-out will be removed.")
		if slices.ContainsFunc(p.Sets, MachineSet.held) {
			p.add(f) // in the next round, since a set whose patch fails still needs it
		} else {
			p.do(p.enrolmentStep(e.restored(), "", "", f, "amiferry's opt-out was removed."))
		}
	}
}

func releaseStep(set MachineSet) Step {
	step := markStep(set, Marks{}, planned(set.Object(), finding.Released, fmt.Sprintf("The marks on %s will be removed, and %s stays.", set.Name, set.Spec.AMI)),
		fmt.Sprintf("The marks on %s were removed, and %s stays.", set.Name, set.Spec.AMI))
	step.Patch.Metadata.Labels = map[string]nullable{LabelHeld: ""}
	return step
}
