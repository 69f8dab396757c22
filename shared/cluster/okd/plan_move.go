package okd

import (
	"fmt"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// move gives a set the target, or the best that there is until the target can be had.
func (p *planner) move(set MachineSet, v verdict) {
	target, ready := p.target(v.want)
	hurry := v.action == repair || v.current.denied || p.adopting
	var delay finding.Finding
	switch {
	case p.wantDenied(v.want):
		delay = finding.Finding{Reason: finding.ImageDenied, State: finding.OK, Message: fmt.Sprintf("Release %s is denied.", v.want.source.Release), Next: "Take it out of deny, or give the set an image by hand."}
	case !ready:
		delay = p.needCopy(v.want)
	case !hurry && p.soaking(target):
		until := target.Created.Add(time.Duration(p.Settings.Soak)).UTC().Format(time.RFC3339)
		delay = finding.Finding{Reason: finding.Soaking, State: finding.Waiting, Message: fmt.Sprintf("%s soaks until %s.", target.ID, until)}
		p.claim(target.ID)
	default:
		p.write(set, v, target)
		return
	}

	interim, found := p.interim(set, v, hurry)
	// A person would have to commit the fallback, and then the target.
	if found && (delay.Reason != finding.CopyPending && delay.Reason != finding.CopyPlanned || p.proposes(set) == "") {
		p.write(set, v, interim)
		return
	}
	delay.Object, delay.Message = set.Object(), v.why+" "+delay.Message
	if v.broken() {
		if delay.State == finding.OK {
			delay.State = finding.Attention
		}
		p.add(delay)
		return
	}
	delay.Next = ""
	if !v.current.denied {
		p.add(delay)
	}
	v.why = ""
	p.stay(set, v)
}

// interim finds an earlier release to use while the target cannot be had.
func (p *planner) interim(set MachineSet, v verdict, hurry bool) (lineage, bool) {
	holdsBack := p.Settings.Soak > 0 || p.wantDenied(v.want)
	for _, l := range p.usable(set, v.want) {
		switch older := l.source.ID != v.want.source.ID && built(l.release) <= built(v.want.source.Release); {
		case !older:
		case v.action == repair || v.current.denied:
			return l, true
		case !hurry && holdsBack && !p.soaking(l) && built(l.release) > built(v.current.release):
			return l, true
		}
	}
	return v.current, v.needsID
}

func (p *planner) soaking(l lineage) bool {
	return p.Settings.Soak > 0 && p.Now.Sub(l.Created) < time.Duration(p.Settings.Soak)
}

// needCopy asks for a copy, reports on it once, and says what it means for a
// set. A copy that has failed leaves the set's own state to be judged.
func (p *planner) needCopy(w want) finding.Finding {
	result, asked := p.Copies[w.source.Ref]
	if !asked {
		result = copies.Result{Source: w.source.Ref, Region: p.Region, State: copies.Planned}
	}
	f := result.Finding(false)
	if p.once(f.Object) {
		p.add(f)
		if !asked {
			p.plan.Copies = append(p.plan.Copies, w.source.Ref)
		}
	}
	if result.State == copies.Failed {
		return finding.Finding{Reason: f.Reason, State: finding.OK, Message: "The copy that it needs has failed.", Next: f.Next}
	}
	reason := finding.CopyPending
	if result.State == copies.Planned {
		reason = finding.CopyPlanned
	}
	return finding.Finding{Reason: reason, State: f.State, Message: fmt.Sprintf("It gets a copy of release %s as soon as that is available.", w.source.Release)}
}

// proposes says why a set's changes go to a person, or "" if amiferry makes them.
func (p *planner) proposes(set MachineSet) string {
	switch {
	case p.Settings.Mode == config.Propose:
		return "The cluster is in propose mode."
	case set.Tracker != "" && set.Marks.Adopted == "":
		return set.Tracker + " tracks it, and would undo a patch."
	}
	return ""
}

// maxUndone is how often a patch may be undone before amiferry stops.
const maxUndone = 3

// write plans the one patch that gives a set an image, unless something forbids it.
func (p *planner) write(set MachineSet, v verdict, to lineage) {
	if issues := p.misfit(set, to); issues.Fails() {
		f := p.misfitFinding(set, to, issues)
		f.Message = fmt.Sprintf("%s It cannot be given %s: %s", v.why, to.ID, f.Message)
		p.add(f)
		return
	}
	p.claim(to.ID)
	f := finding.Finding{Object: set.Object(), Reason: v.reason, State: finding.Attention, From: set.Spec.AMI.String(), To: to.ID}
	writes := p.Writes.of(set, to.ID)
	switch why := p.proposes(set); {
	case why != "":
		f.Reason, f.Message, f.Next = finding.EditProposed, fmt.Sprintf("%s %s It should name %s.", v.why, why, describe(to)), editFor(set, to.ID)
		if !v.broken() {
			f.State = finding.Warning
		}
		p.add(f)
	case p.atRiskFromMCO(set) && !p.hold(set, writes):
	case writes.Count >= maxUndone:
		f.Reason, f.Message = finding.PatchUndone, fmt.Sprintf("%s Something has undone amiferry's patch %d times, so it has stopped.", v.why, writes.Count)
		f.Next = editFor(set, to.ID) + "\nOr, to have amiferry try again: " + p.command("adopt", set.Name)
		p.add(f)
	default:
		marks := set.Marks
		marks.Pinned = ""
		step := imageStep(set, marks, to, f, v.why)
		writes.Count, writes.Held = writes.Count+1, set.held()
		step.Write = &writes
		p.plan.Steps = append(p.plan.Steps, step)
		p.clearFailedMachines(set, to.ID, false)
	}
}

// editFor is the exact change to make where a set is defined.
func editFor(set MachineSet, id string) string {
	return fmt.Sprintf("Where %s is defined, replace all of spec.%s with:\nami:\n  id: %s", set.Object(), strings.Join(amiPath(set), "."), id)
}
