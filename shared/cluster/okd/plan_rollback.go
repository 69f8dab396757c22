package okd

import (
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
)

func (p *planner) rollback(set MachineSet) {
	v := p.judge(set)
	if v.action == skip || v.reason == finding.MachineSetInvalid {
		p.reconcile(set)
		return
	}
	g := p.group(set, v)
	d := rollout.Decide(p.in(), g)
	to := p.trace(d.To.Value, v.want, rollout.Marks{})
	f := finding.Finding{Object: set.Object(), Reason: finding.RolledBack, From: set.Spec.AMI.String(), To: d.To.Value}
	switch d.Action {
	case rollout.Refuse:
		if d.Why == rollout.NoWayBack && set.Marks.Previous != "" && g.Previous == "" {
			p.add(g.NotRolledBack(noEarlierImage(set), p.otherImages(set, v)))
		} else {
			p.add(p.in().Refused(g, d, d.To.Value, p.otherImages(set, v)))
		}
	case rollout.Propose:
		p.claim(to.ID)
		f.State, f.Message = finding.Attention, p.proposes(set, v)
		p.propose(set, v, to, f)
	case rollout.Write:
		p.claim(to.ID)
		why := set.Name + " goes back until an OKD upgrade brings another image, or you adopt it."
		p.do(p.imageStep(set, d.Marks, to, f, why, why))
	default:
		p.say(set.Object(), finding.OK, finding.RolledBack, fmt.Sprintf("%s is already rolled back to %s.", set.Name, set.Spec.AMI), "")
		if d.Action == rollout.Mark {
			p.do(markStep(set, d.Marks, planned(set.Object(), finding.RolledBack, set.Name+" will stay back even if a node from the other image becomes Ready."), ""))
		}
	}
}

func noEarlierImage(set MachineSet) string {
	if earlier := set.previousTemplate(); earlier != "" && set.previous().ID == "" {
		return fmt.Sprintf("The earlier template of %s, %s, has no image id.", set.Name, earlier)
	}
	if set.Marks.Previous != "" && set.previous().ID == "" {
		return fmt.Sprintf("The earlier value of %s, %s, has no id, and the admission webhook would refuse it.", set.Name, set.previous())
	}
	return "amiferry has recorded no earlier image for " + set.Name + "."
}

// undo returns a set that amiferry advanced to an image which has since failed.
func (p *planner) undo(set MachineSet, v ruling, d rollout.Decision) {
	id, to := set.Spec.AMI.ID, p.trace(d.To.Value, v.want, rollout.Marks{})
	p.claim(to.ID)
	f := finding.Finding{Object: set.Object(), Reason: finding.RolledBack, From: id, To: to.ID, Next: p.Trials[id].Failure.TryAgain(set.Name)}
	why := fmt.Sprintf("%s gave no node. %s", id, p.Trials[id].Failure.Cause)
	p.do(p.countedStep(set, p.imageStep(set, d.Marks, to, f, why, why)))
	p.plan.Broken[set.Object()] = true
	p.clearMachines(set, to.ID, false)
}

func (p *planner) whyNoRollback(set MachineSet, id string, to lineage) string {
	switch issues := p.misfit(set, to); {
	case id == "":
		return noEarlierImage(set)
	case !to.launches():
		return fmt.Sprintf("%s %s.", id, p.whyNoLaunch(to))
	case to.denied:
		return id + " is denied."
	case p.mayBeDenied(to) && p.Scope.Command.To == "":
		return "The source of " + id + " could not be read, so whether its release is denied is not known."
	case issues.Fails() && !set.imagined():
		return issues.String()
	case to.kind == publishers && p.want(set).regional != "" && id != p.want(set).regional && p.mcoManages(set):
		return id + " is the publisher's image, and the MCO would replace it at once. A copy of it would stay."
	}
	return ""
}

// wayOff is the advice for a set whose image must go.
func (p *planner) wayOff(set MachineSet, v ruling) string {
	g := p.group(set, v)
	switch to := p.in().WayBack(g); {
	case set.Marks.Pinned != "" || !p.in().Fit(g, to):
		return p.otherImages(set, v)
	case p.inGit(set):
		return p.editFor(set, to.Value)
	}
	return rollout.Amiferry("rollback", set.Name)
}

// otherImages says how to give a set each of the other images that launch. One that is ahead
// of the cluster's stream was copied for another cluster, and has passed none of this one's gates.
func (p *planner) otherImages(set MachineSet, v ruling) string {
	var lines []string
	for _, c := range p.policy(v.want).Rank(p.candidates(set, v.want)) {
		switch {
		case c.ID == set.Spec.AMI.ID || c.Failed || p.in().GivenUp(p.marks(set), rollout.Repair, releaseKey(c.Version, c.Arch)):
		case v.want.source.Release != "" && release.Newer(c.Version, v.want.source.Release):
		case p.inGit(set):
			return p.editFor(set, c.ID)
		default:
			lines = append(lines, rollout.Amiferry("rollback", set.Name, "--to", c.ID)+"  # "+finding.Plain(describe(p.trace(c.ID, v.want, rollout.Marks{}))))
		}
	}
	const none = "No other default image will do here. Bring one in with `amiferry copy`, and "
	switch {
	case len(lines) > 0:
		return strings.Join(lines, "\n")
	case p.inGit(set):
		return none + "write its id where the set is defined."
	}
	return none + "give its id to --to."
}

// mayBeDenied is for the installer's copy, whose release only its source shows.
func (p *planner) mayBeDenied(l lineage) bool {
	return p.UpstreamErr != nil && l.kind == installers && l.version == "" && len(p.Settings.Deny) > 0
}
