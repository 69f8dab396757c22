package okd

import (
	"fmt"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// move carries out the decision on a set that needs another image.
func (p *planner) move(set MachineSet, v ruling, s supply, d rollout.Decision) {
	delay := p.pursue(set, v, s, d)
	switch hold := d.Nearest.Hold; {
	case d.Action != rollout.Stay:
		p.write(set, v, d)
	case hold.Stage == rollout.Unfit:
		p.refuseMisfit(set, v, d.Nearest.Value)
	case hold.AtGate():
		p.noteGated(set, d.Nearest)
		p.claim(d.Nearest.Value)
		f := p.Scope.About(set.object(), hold)
		f.Message, v.why = v.why+" "+f.Message, ""
		p.add(f)
		p.stay(set, v)
	case d.To.Value != "": // the stream's own image has failed, and this is the next best
		v.reason, v.why = finding.ImageInOrder, fmt.Sprintf("%s is %s.", d.To.Value, describe(p.trace(d.To.Value, v.want, rollout.Marks{})))
		p.stay(set, v)
	default:
		if p.copying(s, v.want) {
			p.foretell(set, v)
		}
		p.wait(set, v, delay)
	}
}

// pursue does what brings the wanted release nearer, and says what keeps it back.
func (p *planner) pursue(set MachineSet, v ruling, s supply, d rollout.Decision) finding.Finding {
	switch {
	case s.Hold == release.Denied:
		return finding.Finding{
			Reason: finding.ImageDenied, State: finding.OK, Message: fmt.Sprintf("Release %s is denied.", v.want.source.Release),
			Next: "Take it out of deny, or enable its copy if that is disabled. Or give the set an image by hand.",
		}
	case s.Hold == release.Soaking:
		p.claim(s.Soaking.ID)
		return finding.Finding{Reason: finding.Soaking, State: finding.Waiting, Message: fmt.Sprintf("%s soaks until %s.", s.Soaking.ID, s.offers[0].Hold.Until.Format(time.RFC3339))}
	case s.Hold == release.Missing:
		return p.needCopy(v.want)
	case s.Hold == release.Failed && p.avoids(s.target):
		if s.target != v.current.ID && s.target != d.To.Value {
			p.keepOff(set, s.target)
		}
		return finding.Finding{Reason: finding.ImageFailed, State: finding.OK, Message: s.target + " gave no node here.", Next: p.Trials[s.target].Failure.TryAgain(set.Name)}
	}
	return d.Nearest.Hold.Finding
}

// wait tells of a set that stays as it is for lack of an image.
func (p *planner) wait(set MachineSet, v ruling, delay finding.Finding) {
	delay.Object, delay.Message = set.Object(), v.why+" "+delay.Message
	if v.broken() {
		if delay.State == finding.OK {
			delay.State = finding.Attention
		}
		p.add(delay)
		return
	}
	if delay.Next, v.why = "", ""; !v.current.denied {
		p.add(delay)
	}
	p.stay(set, v)
}

// foretell lists what follows once the copy is available, for a dry run.
func (p *planner) foretell(set MachineSet, v ruling) {
	if why := p.proposes(set, v); why != "" {
		p.add(planned(set.Object(), finding.EditProposed, why+" Once the copy is available, amiferry will propose the edit, and not make it."))
	} else if v.broken() {
		p.clearMachines(set, "", false)
	}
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
		return finding.Finding{Reason: f.Reason, State: finding.OK, Message: "The copy that the set needs has failed.", Next: f.Next}
	}
	reason := finding.CopyPending
	if result.State == copies.Planned {
		reason = finding.CopyPlanned
	}
	return finding.Finding{Reason: reason, State: f.State, Message: fmt.Sprintf("The set will get a copy of release %s as soon as that is available.", w.source.Release)}
}

// refuseMisfit says so if an image cannot boot a set.
func (p *planner) refuseMisfit(set MachineSet, v ruling, id string) {
	to := p.trace(id, v.want, rollout.Marks{})
	f := p.misfitFinding(set, to, p.misfit(set, to))
	f.Message = fmt.Sprintf("%s The set cannot be given %s: %s", v.why, id, f.Message)
	p.add(f)
}

// write plans the one patch that gives a set an image, or says why amiferry does not make it.
func (p *planner) write(set MachineSet, v ruling, d rollout.Decision) {
	to := p.trace(d.To.Value, v.want, rollout.Marks{})
	if p.misfit(set, to).Fails() {
		p.refuseMisfit(set, v, to.ID)
		return
	}
	if d.Skipped != "" {
		v = v.and("%s", strings.TrimSpace(d.SkipNote()))
	} else if untried := p.untried(set, to.ID); untried != "" && v.need() == rollout.Advance && !d.To.Joined() {
		v = v.and("%s", untried)
	}
	p.claim(to.ID)
	f := finding.Finding{Object: set.Object(), Reason: d.Reason, State: finding.Attention, From: set.Spec.AMI.String(), To: to.ID}
	if d.Action == rollout.Propose {
		f.Message = fmt.Sprintf("%s %s The set should name %s, %s.", v.why, p.proposes(set, v), to.ID, describe(to))
		if !v.broken() {
			f.State = finding.Warning
			p.clearMachines(set, set.Spec.AMI.ID, true)
		}
		p.propose(set, v, to, f)
		return
	}
	writes := p.Writes.of(set, to.ID)
	if p.atRiskFromMCO(set) {
		if outOfReach := p.optOut(set, writes); !outOfReach {
			return
		}
	}
	if d.Action == rollout.GiveUp {
		f.Reason, f.Message = finding.PatchUndone, fmt.Sprintf("%s Something has undone amiferry's patch %d times, so it has stopped.", v.why, writes.Count)
		f.Next = p.editFor(set, to.ID) + "\nOr, to have amiferry try again:\n" + rollout.Amiferry("adopt", set.Name)
		p.add(f)
		return
	}
	if t := p.Trials[to.ID]; t.Joined && p.unrecorded(to.ID) && p.once("verdict "+to.ID) {
		d.Marks = withVerdict(d.Marks, to.ID, t)
	}
	step := p.countedStep(set, p.imageStep(set, d.Marks, to, f, v.why, v.whyPast))
	step.Contested = set.ByMCO && !set.optedOut()
	p.do(step)
	p.clearMachines(set, to.ID, false)
}

// countedStep has the ledger count a patch of the image, since something may keep undoing it.
func (p *planner) countedStep(set MachineSet, step Step) Step {
	writes := p.Writes.of(set, step.Finding.To)
	step.Write, step.Losing = &writes, writes.Losing
	return step
}
