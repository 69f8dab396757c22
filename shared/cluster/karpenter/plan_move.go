package karpenter

import (
	"fmt"
	"maps"
	"slices"
	"time"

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

// choice is the release to move to, if any, and what keeps a newer one back.
type choice struct {
	to   Alias
	hold cluster.Hold
	// skipped is the gate that would have held it.
	skipped cluster.Stage
}

// choose takes the newest release that nothing holds. Waiting for the newest of
// all would starve a cluster whose soak is longer than the time between releases.
func (p *planner) choose(c Class) (ch choice) {
	order := []cluster.Stage{"", cluster.Denied, cluster.Incomplete, cluster.Soaking, cluster.Failed, cluster.After, cluster.Window}
	keep := func(release Alias, hold cluster.Hold) {
		p.noteStage(c, release, hold.Progress)
		// The one to tell of is the nearest to going ahead.
		if rank, best := slices.Index(order, hold.Stage), slices.Index(order, ch.hold.Stage); rank > best || rank == best && hold.Stage == cluster.Soaking {
			ch.hold = hold
		}
	}
	for _, release := range p.Advice[c.Alias().Family()].releases() {
		if !release.newer(c.Alias()) || c.marks().leaves(release) {
			break
		}
		if _, known := p.images(release); !known {
			return choice{}
		}
		if hold := p.unfit(c, release); hold.Holds() {
			keep(release, hold)
			continue
		}
		hold := p.gate(c, release)
		if !hold.Holds() || p.SkipGates {
			ch.to, ch.skipped = release, hold.Stage
			break
		}
		keep(release, hold)
		if hold.Stage == cluster.Window {
			break
		}
	}
	return ch
}

// unfit gives the holds that nobody may skip.
func (p *planner) unfit(c Class, release Alias) cluster.Hold {
	hold := func(progress cluster.Progress, state finding.State, reason finding.Reason, format string, args ...any) cluster.Hold {
		return cluster.Hold{Progress: progress, Finding: finding.Finding{State: state, Reason: reason, Message: string(release) + " " + fmt.Sprintf(format, args...)}}
	}
	incomplete := func(format string, args ...any) cluster.Hold {
		return hold(cluster.Progress{Stage: cluster.Incomplete}, finding.Waiting, finding.ReleaseIncomplete, "is held: "+format, args...)
	}
	advice, images := p.Advice[release.Family()], p.Snapshot.Images[release]
	since, unrecommended := advice.since(release)
	lacking := images.lacking(slices.AppendSeq(advice.variants(), maps.Keys(p.Snapshot.Images[c.Alias()])))
	soakEnds := later(since, images.created()).Add(time.Duration(p.Settings.Soak)).UTC()
	switch {
	case p.denies(release):
		return hold(cluster.Progress{Stage: cluster.Denied}, finding.OK, finding.ImageDenied, "is in deny, so it is passed over.")
	case len(lacking) > 0:
		return incomplete("it has no available image for %s.", join(lacking, " or "))
	case c.shortfall(images) != "":
		return incomplete("it has %s.", c.shortfall(images))
	case len(advice.unclear()) > 0:
		return incomplete("the image that AWS recommends for %s cannot be seen, which may hide a recall.", join(advice.unclear(), " and "))
	case len(unrecommended) > 0:
		return incomplete("AWS has not been seen to recommend it for %s.", join(unrecommended, " or "))
	case p.Settings.Soak > 0 && p.Now.Before(soakEnds):
		return hold(cluster.Progress{Stage: cluster.Soaking, Until: soakEnds}, finding.Waiting, finding.Soaking, "soaks until %s.", soakEnds.Format("Monday 2006-01-02 at 15:04 MST"))
	}
	for _, arch := range c.archs() {
		if cause := p.failures[boot(release, arch)]; cause != "" {
			return hold(cluster.Progress{Stage: cluster.Failed, Cause: cause}, finding.Warning, finding.ImageFailed, "is held: it gives another class of this cluster no node. %s", cause)
		}
	}
	return cluster.Hold{}
}

// gate gives the first gate that holds a release: after, then window.
func (p *planner) gate(c Class, release Alias) cluster.Hold {
	for _, arch := range c.archs() {
		if hold := cluster.AfterHold(p.Settings.After, p.Earlier, string(release), arch, whyNever); hold.Holds() {
			return hold
		}
	}
	if p.proposes(c) != "" {
		return cluster.Hold{} // a person chooses when to commit
	}
	hold := cluster.WindowHold(p.Settings.Window, p.Now)
	hold.Finding.Message = fmt.Sprintf("%s will move to %s, and then %s %s", c.Meta.Name, release, p.driftTo(c, release), hold.Finding.Message)
	return hold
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

// undone is the alias of amiferry's that something took back, now or since the class was adopted.
func (p *planner) undone(c Class) Alias {
	m, written := c.marks(), p.Memory.Written[c.Meta.Name]
	switch {
	case m.Undone != "":
		return m.Undone
	case c.tookBack(m.Applied):
		return m.Applied
	case written.Adopted == m.Adopted && c.tookBack(written.Alias) && !m.leaves(written.Alias):
		return written.Alias // whatever undid it put the old marks back too
	}
	return ""
}

// tookBack reports whether the class has gone back on an alias. A person who moves it further has not.
func (c Class) tookBack(written Alias) bool {
	m := c.marks()
	return written.newer(c.Alias()) && !m.leaves(written) || written == m.Applied && m.Previous.same(c.Alias())
}

// noteUndo tells of an undone patch, and marks the class so that the stop outlasts it.
func (p *planner) noteUndo(c Class) (marking bool) {
	undone, m := p.undone(c), c.marks()
	if undone == "" {
		return false
	}
	if c.tookBack(undone) {
		p.say(c.Object(), finding.Attention, finding.PatchUndone,
			fmt.Sprintf("amiferry gave %s %s, and something changed that to %s. Each such change replaces nodes, so amiferry now only proposes.", c.Meta.Name, undone, c.Alias()),
			"Make the change where the class is defined. Or stop what undid it, and run:\n"+p.command("adopt", c.Meta.Name)+
				"\nTo keep it as it is:\n"+p.command("release", c.Meta.Name))
	}
	if m.Undone != "" || p.Settings.Mode != config.Follow || !c.adopted() {
		return false
	}
	m.Undone = undone
	p.Steps = append(p.Steps, Step{Class: c, Marks: m})
	return true
}
