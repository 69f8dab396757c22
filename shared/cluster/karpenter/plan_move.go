package karpenter

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// advance moves a pin forward, proposes that, or says what holds it.
func (p *planner) advance(c Class) {
	if !c.Alias().movable() {
		return
	}
	p.warnOfPin(c)
	stopped := p.noteUndo(c)
	// A class takes one patch in a round, and the record of its nodes must come before their replacement.
	recording := stopped || p.proposes(c) == "" && p.recordJoins(c)
	ch := p.choose(c)
	if ch.hold.Holds() {
		f := ch.hold.Finding
		f.Object = c.Object()
		if ch.hold.WayOut {
			f.Next = "To move this cluster all the same:\n" + p.command("apply", "--skip-gates")
		}
		p.add(f)
	}
	switch why := p.proposes(c); {
	case ch.to == "":
	case why != "":
		p.propose(c, ch.to, why)
	default:
		p.noteStage(c, ch.to, cluster.Progress{Stage: cluster.Moving})
		step := p.move(c, ch)
		if recording {
			p.add(step.Finding)
		} else {
			p.Steps = append(p.Steps, step)
		}
	}
}

// proposes says why amiferry may not move a class's pin, or is "".
func (p *planner) proposes(c Class) string {
	switch {
	case c.tracker() != "":
		return c.tracker() + " owns the class"
	case p.Settings.Mode != config.Follow:
		return "the mode is " + string(p.Settings.Mode)
	case !c.adopted():
		return "the class has not been adopted"
	case p.undone(c) != "":
		return "something undid its earlier patch"
	}
	return ""
}

func (p *planner) propose(c Class, release Alias, why string) {
	to := release.spelledLike(c.Alias())
	f := finding.Finding{
		Object: c.Object(), State: finding.Warning, Reason: finding.EditProposed, From: string(c.Alias()), To: string(to),
		Message: fmt.Sprintf("%s names %s, and can move to %s. Then %s amiferry only proposes this, since %s.", c.Meta.Name, c.Alias(), to, p.driftTo(c, release), why),
		Next:    editFor(c, to) + "\nOr have the files edited:\n" + p.command("edit", "DIR"),
	}
	if c.tracker() == "" && p.Settings.Mode == config.Follow && !c.adopted() {
		f.Next += "\nOr let amiferry move it from now on:\n" + p.command("adopt", c.Meta.Name)
	}
	p.add(f)
}

func (p *planner) move(c Class, ch choice) Step {
	reason, note := finding.NewRelease, ""
	if ch.skipped != "" {
		reason, note = finding.GatesSkipped, fmt.Sprintf(" A person skipped the gate %q.", ch.skipped)
	}
	step := p.pinStep(c, ch.to, reason, "to")
	step.Finding.Message, step.Done = step.Finding.Message+note, step.Done+note
	return step
}

// pinStep writes an alias, and the marks that say so, in one patch.
func (p *planner) pinStep(c Class, release Alias, reason finding.Reason, direction string) Step {
	from, to, drift := c.Alias(), release.spelledLike(c.Alias()), p.driftTo(c, release)
	step := Step{
		Class: c, Marks: c.marks(), Alias: to,
		Finding: finding.Finding{
			Object: c.Object(), State: finding.Planned, Reason: reason, From: string(from), To: string(to),
			Message: fmt.Sprintf("%s names %s. amiferry will move it %s %s, and %s", c.Meta.Name, from, direction, to, drift),
		},
		Done: fmt.Sprintf("%s named %s. amiferry moved it %s %s, and %s", c.Meta.Name, from, direction, to, drift),
	}
	step.Marks.Applied, step.Marks.Previous = to, from
	return step
}

// warnOfPin tells of a pin that should not stay. amiferry never moves one backwards unasked.
func (p *planner) warnOfPin(c Class) {
	alias, advice := c.Alias(), p.Advice[c.Alias().Family()]
	f := finding.Finding{Object: c.Object(), State: finding.Warning, Reason: finding.PinNotRecommended, Message: fmt.Sprintf("%s names %s, ", c.Meta.Name, alias)}
	switch {
	case len(p.Snapshot.Images[alias]) == 0:
		return // which is said already
	case advice.recalled(alias):
		f.Message += "which AWS recommended and then went back from, as it does in a recall."
	case alias.newer(advice.current()):
		f.Message += fmt.Sprintf("which is ahead of %s, the release that AWS recommends. It may have been recalled.", advice.current().Version())
	case p.denies(alias):
		f.Reason, f.Message = finding.ImageDenied, f.Message+"which is in deny."
	default:
		return
	}
	earlier := append([]Alias{c.marks().Previous.release()}, advice.releases()...)
	i := slices.IndexFunc(earlier, func(r Alias) bool { return alias.newer(r) && advice.allows(r) && !p.denies(r) })
	switch {
	case i < 0:
		f.Next = "Wait for a newer release, or go back to one that you trust:\n" + p.command("rollback", c.Meta.Name, "--to", "VERSION")
	case c.tracker() != "":
		f.Next = editFor(c, earlier[i].spelledLike(alias))
	default:
		f.Next = "To go back, which replaces its nodes again:\n" + p.command("rollback", c.Meta.Name, "--to", earlier[i].Version())
	}
	p.add(f)
}
