package karpenter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

func (p *planner) rollback(c Class) {
	name, pin := c.Meta.Name, c.pin()
	g := p.group(c)
	d := rollout.Decide(p.in, g)
	to := eksami.Alias(d.To.Key)
	switch {
	case d.Why == rollout.Done && !c.newer(c.previous(), pin): // it is not on the release that the command is about
		p.add(g.NothingToRollBack())
	case d.Why == rollout.Done:
		if d.Action == rollout.Mark {
			p.Steps = append(p.Steps, markStep(c, d.Marks, finding.Finding{}, ""))
		}
		p.say(c.Object(), finding.OK, finding.RolledBack, fmt.Sprintf("%s was rolled back from %s to %s.", name, c.previous(), pin), "")
		p.judge(c)
	case d.Why == rollout.NotOwnChange, len(p.in.Command.Names) == 0 && p.in.Command.To != "" && !c.newer(pin, to):
		p.add(g.NothingToRollBack())
	case !c.movable():
		why, _ := p.whyUnmovable(c)
		p.add(g.NotRolledBack(why, "Edit the class where it is defined."))
	case d.Action == rollout.Refuse:
		p.add(p.in.Refused(g, d, c.asTarget(to), p.chooseEarlier(c)))
	case d.Action == rollout.Propose:
		p.add(g.LeftToOwner(editFor(name, d.To.Value)))
	default:
		d.Marks.Joined = slices.DeleteFunc(slices.Clone(d.Marks.Joined), func(key string) bool { return c.newer(releaseIn(key), to) })
		step := p.pinStep(c, d, "back to")
		stays := fmt.Sprintf(" It stays there until a release after %s comes, or it is adopted again.", pin.Version())
		step.Finding.Message, step.Done = step.Finding.Message+stays, step.Done+stays
		p.Steps = append(p.Steps, step)
	}
}

func (p *planner) whyNoRollback(c Class, to eksami.Alias) string {
	switch {
	case !c.movable():
		why, _ := p.whyUnmovable(c)
		return why
	case !c.newer(c.pin(), to):
		return fmt.Sprintf("%s is not a release before %s", to, c.pin())
	}
	switch images, _ := p.images(c, to); {
	case c.Mirrored != nil && c.spell(to) == string(to):
		return fmt.Sprintf("%s has no image in %s for each of the class's ids", to, p.Region)
	case c.Mirrored != nil && p.sourceHold(c, to).Finding.Reason == finding.KubernetesMismatch:
		return string(to) + " is for a later Kubernetes than the cluster runs"
	case len(images) == 0:
		return fmt.Sprintf("%s has no image for Kubernetes %s in %s", to, p.Kubernetes, p.Region)
	case c.shortfall(images) != "":
		return fmt.Sprintf("%s has %s", to, c.shortfall(images))
	case p.fit(c, c.servedBy(images)).Fails():
		return fmt.Sprintf("%s does not fit it: %s", to, strings.TrimSuffix(p.fit(c, c.servedBy(images)).String(), "."))
	case c.Mirrored == nil:
		return p.WhyNoReturn(p.policyFor(c), to)
	case p.denies(c, to):
		return string(to) + " is in deny"
	case p.recalled(c, to):
		return string(to) + " was taken back upstream"
	}
	return ""
}

// whyNoUndo is a sentence on why amiferry does not take its own advance back, or "".
func (p *planner) whyNoUndo(c Class) string {
	if !c.advanced() {
		return ""
	}
	g := p.group(c)
	if why := g.WhyNoUndo(rollout.Decide(p.in.Sweep(), g).NoUndo, "class"); why != "" {
		return " " + why
	}
	if g.Served {
		return " amiferry does not roll back unasked, since nodes have been Ready on it, and that would replace them."
	}
	return ""
}

// chooseEarlier is the advice where amiferry knows of no release to go back to.
func (p *planner) chooseEarlier(c Class) string {
	if p.in.InGit(p.object(c)) {
		return "Give it an earlier release that you trust, where the class is defined."
	}
	return rollout.ChooseEarlier(c.Meta.Name, c.asTarget(c.line().At("VERSION")))
}

// goBack is the advice for a class whose release must go, or "" if amiferry knows of no other.
func (p *planner) goBack(c Class) string {
	g := p.group(c)
	switch to := p.in.WayOff(g); {
	case to.Value == "":
		return ""
	case p.in.InGit(g.Object):
		return editFor(c.Meta.Name, to.Value)
	default:
		return rollout.GoBack(c.Meta.Name, c.asTarget(eksami.Alias(to.Key)))
	}
}
