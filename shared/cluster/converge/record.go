package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// run is the account of what came of each step.
type run[S Step] struct {
	Loop
	view    View
	planned bool
	// moves holds each object's change of image, and done all other writes.
	moves map[string]Change
	done  []finding.Finding
	// refused holds the writes that failed, which are not tried again.
	refused map[string]finding.Finding
	// unanswered holds the steps whose answer was lost. The next look shows whether they landed.
	unanswered []S
	// found holds the changes that the objects had at the first look.
	found map[string]finding.Write
	lost  []S
}

func newRun[S Step](loop Loop) *run[S] {
	return &run[S]{Loop: loop, moves: map[string]Change{}, refused: map[string]finding.Finding{}}
}

func (r *run[S]) wasRefused(step S) bool { return r.refused[step.change().Finding.Object].Object != "" }

// Raced reports whether a write failed only because another came first.
func Raced(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, ledger.ErrConflict)
}

// record takes the answers to some steps, and says what must follow.
func (r *run[S]) record(ctx context.Context, steps []S, errs []error) Then {
	next := End
	r.done = slices.Grow(r.done, len(steps))
	for i, step := range steps {
		switch c, err := step.change(), errs[i]; {
		case c.Optional:
			if err != nil {
				zerolog.Ctx(ctx).Warn().Err(err).Msg("a record is left for the next run to make")
			}
		case err == nil:
			r.landed(c)
			next = min(next, c.Then)
		case Raced(err) && c.Then == Look:
			next = min(next, Look)
		case Raced(err), errors.Is(err, ErrReplan):
			next = Settle
		default:
			f := finding.FromError(c.Finding.Object, err)
			f.From, f.To, f.Owner = c.Finding.From, c.Finding.To, c.Finding.Owner
			r.refused[f.Object] = f
			if f.Reason == finding.ClusterUnreachable || f.Reason == finding.AWSUnavailable {
				r.unanswered, next = append(r.unanswered, step), Settle
			}
		}
	}
	return next
}

// landed notes a step as done. An object that took several patches is reported once, from its first image to its last.
func (r *run[S]) landed(c Change) {
	if c.Done == "" {
		return
	}
	f := &c.Finding
	f.State, f.Message = finding.Changed, c.Done
	if f.To == "" {
		r.done = append(r.done, *f)
		return
	}
	if earlier, ok := r.moves[f.Object]; ok {
		f.From = earlier.Finding.From
	}
	r.moves[f.Object] = c
}

func (r *run[S]) see(view View) {
	if r.view = view; r.found == nil {
		r.found = r.stamps()
	}
}

// look takes a new view, and returns the steps that landed although their answer was lost.
func (r *run[S]) look(view View) (late []S) {
	if r.see(view); len(r.unanswered) == 0 {
		return nil
	}
	marks := map[string]*rollout.Marks{}
	for g := range view.Groups {
		marks[g.Object] = &g.Marks
	}
	for _, step := range r.unanswered {
		c := step.change()
		if has := marks[c.Finding.Object]; c.Deletes && view.Gone(c.Finding.Object) || c.Marks != nil && has != nil && r.Codec.Equal(*c.Marks, *has) {
			delete(r.refused, c.Finding.Object)
			r.landed(c)
			late = append(late, step)
		}
	}
	r.unanswered = nil
	return late
}

// stamps gives the last change of each object that still has it, by its own marks.
func (r *run[S]) stamps() map[string]finding.Write {
	writes := map[string]finding.Write{}
	for g := range r.view.Groups {
		if w, stamped := g.Marks.Changed.Write(g.Previous, g.Value); stamped && g.Value != "" && g.Value == g.Marks.Applied {
			writes[g.Object] = w
		}
	}
	return writes
}

// dropReverted finds this run's changes of image that are no longer there. One that replaced no node is as if never made.
func (r *run[S]) dropReverted() (reverted []finding.Finding) {
	for g := range r.view.Groups {
		c, moved := r.moves[g.Object]
		if !moved || c.Finding.To == g.Value {
			continue
		}
		if c.Effect == rollout.NewNodesOnly {
			delete(r.moves, g.Object)
		}
		f := c.Finding
		f.Reason, f.State, f.Next = finding.PatchUndone, finding.Attention, r.Edit(g.Object, f.To)
		f.Message = fmt.Sprintf("Something put %s back within seconds.", g.Value)
		reverted = append(reverted, f)
	}
	return reverted
}

// leftBy reports the other objects that a command's last plan refused or did not get to move, when a revert ends it.
func (r *run[S]) leftBy(last Plan[S], reverted []finding.Finding) (left []finding.Finding) {
	told := func(object string) bool {
		_, moved := r.moves[object]
		_, refused := r.refused[object]
		return moved || refused || slices.ContainsFunc(reverted, func(f finding.Finding) bool { return f.Object == object })
	}
	for _, f := range last.Findings {
		if f.State == finding.Attention && !told(f.Object) {
			left = append(left, f)
		}
	}
	for _, step := range last.Steps {
		if f := step.change().Finding; f.To != "" && !told(f.Object) {
			f.State, f.Reason, f.Next = finding.Attention, finding.NotDone, "Run the command again for this one."
			f.Message = "It was left as it is, since the command ended when its change of " + reverted[0].Object + " was undone."
			left = append(left, f)
		}
	}
	return left
}

// giveUp turns the steps that could not be made in all the rounds into findings.
func (r *run[S]) giveUp(plan Plan[S]) Plan[S] {
	const longEnough = 2 * event.SweepInterval
	for _, step := range plan.Steps {
		c := step.change()
		if !c.announced() {
			continue
		}
		f := c.Finding
		f.Reason, f.State, f.Next = finding.WriteConflict, finding.Waiting, "Nothing yet: the next run tries again."
		f.Message = "Something else changes it each time before amiferry can. " + f.Message
		if r.view.Now.Sub(cmp.Or(c.Losing, r.view.Now)) >= longEnough {
			f.State, f.Next = finding.Attention, "Find the other writer with this, and stop it or make the change there:\n"+r.ShowWriters(f.Object)
		}
		plan.Findings = append(plan.Findings, f)
	}
	r.lost, plan.Steps = plan.Steps, nil
	return plan
}

func (r *run[S]) result(plan Plan[S]) Result[S] {
	list := slices.Grow([]finding.Finding(nil), len(r.moves)+len(r.done)+len(plan.Findings))
	for _, object := range slices.Sorted(maps.Keys(r.moves)) {
		list = append(list, r.moves[object].Finding)
	}
	list = append(list, r.done...)
	for _, object := range slices.Sorted(maps.Keys(r.refused)) {
		list = append(list, r.refused[object])
	}
	for _, step := range plan.Steps {
		if c := step.change(); c.announced() {
			list = append(list, c.Finding)
		}
	}
	return Result[S]{Findings: finding.Merge(list, plan.Findings), Planned: r.planned, Writes: r.writes(), Lost: r.lost}
}

// writes prefers the run's own changes, which its last look may predate.
func (r *run[S]) writes() map[string]finding.Write {
	if r.found == nil {
		return nil
	}
	writes := r.stamps()
	for object, c := range r.moves {
		writes[object], _ = c.Marks.Changed.Write(c.Finding.From, c.Finding.To)
	}
	for object, w := range writes {
		if first, had := r.found[object]; had && first.At.Before(w.At) {
			w.Replaced = &first
			writes[object] = w
		}
	}
	return writes
}
