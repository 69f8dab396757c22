package parameter

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// plan is what to write, and what to say.
type plan struct {
	Steps    []step
	Findings []finding.Finding
	Images   []cluster.Image
	Applied  map[string]string
	Broken   map[string]bool
	Releases []rollout.Progress
	Workers  []cluster.Workers
}

// step stores a record. With Finding.To it then writes the parameter.
type step struct {
	converge.Change
	Name, Seen string
	Record     record
	// Urgent says that the value must go, even if the ledger cannot take the record.
	Urgent bool
}

type planner struct {
	snapshot
	plan
	stages rollout.Stages
}

// makePlan decides everything, and calls nothing.
func makePlan(s snapshot) plan {
	pl := &planner{snapshot: s, plan: plan{Applied: map[string]string{}, Broken: map[string]bool{}, Workers: s.workers()}, stages: rollout.Stages{}}
	for _, r := range s.Platform.Releases {
		pl.stages[r.Release] = r
	}
	named := pl.named()
	for _, p := range s.Parameters {
		steps := len(pl.Steps)
		switch _, skip := p.Named(); {
		case s.Scope.Command.Verb != "":
			if named[p.Name] {
				pl.command(p)
			}
		case skip != "":
			pl.say(p, finding.OK, finding.Ignored, skip, "")
		default:
			pl.sweep(p)
		}
		if len(pl.Steps) == steps && !p.Record.equal(p.Stored) && s.LedgerErr == nil {
			pl.Steps = append(pl.Steps, step{Change: converge.Change{Finding: finding.Finding{Object: p.Object}, Optional: true}, Record: p.Record})
		}
		pl.noteStages(p)
		if image.IsID(p.Value) {
			pl.noteImage(p)
		}
	}
	if s.Scope.Command.Verb == "" {
		pl.sayWhatIsUnread()
	}
	if !s.unread() {
		pl.Releases = pl.stages.List()
	}
	return pl.plan
}

// noteImage has a parameter stand for the nodes of the classes that select it, since a write changes nothing in a class.
func (pl *planner) noteImage(p parameter) {
	b, m := p.buildOf(p.Value), p.Record.marks()
	img := cluster.Image{Object: p.Object, Image: p.Value, Release: b.Name, Override: b.Name == ""}
	for _, r := range p.Readers {
		runs := slices.ContainsFunc(r.Machines, func(machine rollout.Release) bool { return machine.Arch == p.Arch })
		if !runs || !slices.Contains(r.Parameters, p.Name) {
			continue
		}
		if len(r.Nodes) > 0 && !slices.Contains(r.Seen, p.Value) { // it was read before the write
			r.Progress = cluster.NodesExpected
		}
		img.Nodes, img.RolledBack = max(img.Nodes, r.Progress), m.Applied == p.Value && m.Pinned != ""
		if m.Advanced == p.Value || img.RolledBack {
			pl.Applied[p.Object] = p.Value
		}
	}
	pl.plan.Images = append(pl.plan.Images, img)
}

func (pl *planner) say(p parameter, state finding.State, reason finding.Reason, message, next string) {
	pl.Findings = append(pl.Findings, finding.Finding{Object: p.Object, State: state, Reason: reason, Message: message, Next: next})
}

func (pl *planner) sayWhatIsUnread() {
	if pl.NodesErr != nil {
		f := finding.FromError("cluster", pl.NodesErr)
		f.Message = "Its nodes were not read, so no parameter advances: " + f.Message
		pl.Findings = append(pl.Findings, f)
	}
	for _, l := range pl.Lines {
		path := parameter{Object: objectOf(pl.Settings, pl.Settings.Publish[l.Mirror.Name])}
		if err := cmp.Or(l.Err, l.NotServed()); err != nil {
			pl.Findings = append(pl.Findings, finding.FromError(path.Object, fmt.Errorf("mirror %s: %w", l.Mirror.Name, err)))
		} else if !slices.ContainsFunc(pl.Parameters, func(p parameter) bool { return p.Line == l }) {
			pl.say(path, finding.Warning, finding.SourceEmpty, "It is empty, since mirror "+l.Mirror.Name+" has no image.", "Check the mirror's source in amiferry.yaml.")
		}
	}
}

// sweep moves a parameter, proposes that, or says what holds it.
func (pl *planner) sweep(p parameter) {
	in, g := pl.input(p), pl.adopted(p)
	fault := pl.faultOf(p, g)
	d := pl.choose(p, in, g, fault)
	if !pl.platformFollows(p) { // or the platform has noted the same
		pl.stages.Decided(d)
	}
	ending, gone := ".", p.Value != "" && pl.gone(p)
	if gone && fault.Reason != finding.PublishedImageGone {
		fault.Why += " It is not available, so launches from it fail."
	}
	if fault.Reason != "" {
		ending = ", which " + fault.Why + pl.instancesOn(p)
	}
	value := p.clause(present) + ending
	if gone || p.Value == "" && len(p.Readers)+len(p.Outsiders) > 0 {
		pl.Broken[p.Object] = true
	}
	switch {
	case d.Action == rollout.Write:
		s := pl.move(p, d, ending)
		if s.Urgent = fault.Leaves || d.Reason == finding.RolledBack; d.Reason == finding.RolledBack {
			s.Finding.Next = rollout.TryAgain(p.Name)
		}
		pl.Steps = append(pl.Steps, s)
	case d.Action == rollout.Propose:
		pl.propose(p, d, fault, value)
	case d.Action == rollout.GiveUp:
		pl.say(p, finding.Attention, finding.PatchUndone, value+" Something keeps overwriting "+d.To.Value+", so amiferry has stopped writing that.",
			"Find the other writer, and stop it:\n"+historyCommand(pl.Settings.Region, p.Name)+"\n"+rollout.TryAgain(p.Name))
	case fault.Reason == finding.FailedEarlier && !fault.Leaves:
		pl.say(p, finding.Warning, fault.Reason, value, "To go back:\n"+rollout.Amiferry("rollback", p.Name))
	case fault.Reason != "":
		pl.say(p, finding.Attention, fault.Reason, value+whyItStays(d, g), rollout.ChooseEarlier(p.Name, "RELEASE"))
	case d.Nearest.Hold.Holds() && d.Nearest.Hold.Finding.State != finding.OK: // the hold's own finding follows
	case p.Value == "":
		pl.say(p, finding.Warning, finding.SourceEmpty, value+" No image of mirror "+p.Line.Mirror.Name+" is fit to publish.", "Build another, or end what denies this one.")
	default:
		pl.say(p, finding.OK, finding.Published, value, "")
	}
	if hold := d.Nearest.Hold; hold.Holds() {
		f := in.About(g.Object, hold)
		if f.Reason == finding.GateStuck && pl.unused(p) {
			f.Reason = finding.AwaitingCluster
		}
		if p.Value == "" && d.Action == rollout.Stay {
			f.Message = value + " " + f.Message
		}
		pl.Findings = append(pl.Findings, f)
	}
}

// unused reports whether a parameter is for an architecture that the cluster does without, so that its wait alerts nobody.
func (s snapshot) unused(p parameter) bool {
	return p.unrun() && len(p.Outsiders) == 0 || p.Value == "" && !p.selected() && slices.ContainsFunc(s.Parameters, func(other parameter) bool { return other.Line == p.Line && other.Value != "" })
}

func whyItStays(d rollout.Decision, g rollout.Group) string {
	switch {
	case d.NoUndo != 0 && d.NoUndo != rollout.TargetHeld && d.NoUndo != rollout.TargetFailed: // it has tried more than the last image
		return " " + g.WhyNoUndo(d.NoUndo, "parameter")
	case d.NoUndo == 0 && g.Current.Failed():
		return " amiferry takes back only its own advance, and only if that replaces no working node."
	}
	return " No other image is fit to publish."
}

// move is the step for a write. ending completes the clause on the present value.
func (s snapshot) move(p parameter, d rollout.Decision, ending string) step {
	rest := spell(d.To.Value, d.To.Key) + ". " + s.cost(p, d.To.Value) + d.SkipNote()
	// The platform's failures stay the platform's, so that one retry clears them.
	own := p.Record.marks()
	d.Marks.Failed, d.Marks.Adopted = own.Failed, own.Adopted
	f := finding.Finding{Object: p.Object, State: finding.Planned, Reason: d.Reason, To: d.To.Value, Message: p.clause(present) + ending + " amiferry will give it " + rest}
	if image.IsID(p.Value) {
		f.From = p.Value
	}
	if d.Marks.Previous = f.From; p.Record.Stray {
		d.Marks.Previous = ""
	}
	rec := p.Record
	rec.Intent = &intent{d.To.Value, codec.Stored(d.Marks)}
	return step{
		Change: converge.Change{Finding: f, Done: p.clause(past) + ending + " amiferry gave it " + rest, Marks: &d.Marks, Effect: s.effect(p), Then: converge.Look},
		Name:   p.Name, Seen: p.Value, Record: rec,
	}
}

func (pl *planner) propose(p parameter, d rollout.Decision, fault fault, value string) {
	f := finding.Finding{
		Object: p.Object, State: finding.Warning, Reason: finding.EditProposed, To: d.To.Value, Next: putCommand(pl.Settings.Region, p.Name, d.To.Value),
		Message: value + " It can have " + spell(d.To.Value, d.To.Key) + ". " + pl.cost(p, d.To.Value),
	}
	if image.IsID(p.Value) {
		f.From = p.Value
	}
	switch d.Why {
	case 0:
		f.State, f.Reason = finding.Attention, fault.Reason
		f.Next = "To go back:\n" + rollout.Amiferry("rollback", p.Name, "--to", d.To.Value)
	case rollout.ModeForbids:
		f.Message += " amiferry only proposes this, since the mode is " + string(pl.Scope.Mode) + "."
	case rollout.NotAdopted:
		switch {
		case len(p.Outsiders) > 0:
			f.Message += " amiferry only proposes this while another cluster's class selects it."
			f.Next += "\n" + p.adviceToOutsiders()
		case len(p.Presumed) > 0:
			f.Message += " amiferry only proposes this until the parameter is adopted."
			f.Next += "\nOr let amiferry move it from now on:\n" + rollout.Amiferry("adopt", p.Name)
		default:
			f.Message += " amiferry only proposes this until each such class is adopted."
			f.Next += "\nOr let amiferry move it from now on:\n" + rollout.AdoptCommands(p.unadopted())
		}
	case rollout.WasReverted:
		f.Message += " amiferry only proposes this, since something undid its earlier write."
		f.Next += "\nOr let amiferry move it again:\n" + rollout.Amiferry("adopt", p.Name)
	}
	pl.Findings = append(pl.Findings, f)
}

// noteStages adds what the platform cannot know of the parameter's releases.
func (pl *planner) noteStages(p parameter) {
	m, on := p.Record.marks(), func(name string) rollout.Release { return mirrorami.Build{Name: name}.On(p.Arch) }
	for _, name := range m.Left {
		pl.stages.At(rollout.RolledBack, on(name))
	}
	if pl.platformFollows(p) {
		return
	}
	if b := p.buildOf(p.Value); b.Name != "" {
		pl.stages.At(rollout.Untried, on(b.Name))
	}
	for _, name := range m.Joined {
		pl.stages.At(rollout.Joined, on(name))
	}
	for name := range pl.uses(p) {
		if pl.Settings.HasCredential() {
			pl.stages.At(rollout.Starting, on(name))
		} else {
			pl.stages.At(rollout.Launched, on(name))
		}
	}
	for name, v := range m.Verdicts() {
		if v.Failed() {
			pl.stages.Note(rollout.Standing{Stage: rollout.Failed, Cause: v.Failure.Cause}, on(name))
		}
	}
	p.Line.Report(pl.stages, pl.policy(p), pl.Gates.Followed, func(b mirrorami.Build) []rollout.Release { return []rollout.Release{on(b.Name)} })
}
