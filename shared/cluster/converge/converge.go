// Package converge is the one loop that changes a cluster: it observes, plans and
// applies until nothing is left that it can do now. It owns the rounds, dry runs,
// conflicts and lost answers. What to write is left to rollout, and how to a driver.
package converge

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// SettleTime lets the cluster's controllers react to a patch.
	SettleTime = 2 * time.Second
	// ParallelWrites is how many a driver should make at a time.
	ParallelWrites = 8
	// maxRounds covers a patch, its revert, an opt-out, the patch again and the deletions, or two canaries.
	maxRounds = 8
)

// Driver serves one run on one cluster. S is the platform's own step, which embeds Change.
type Driver[S Step] interface {
	// Observe reads the cluster. With an error, the view has what was read before it, if anything.
	Observe(context.Context) (View, error)
	// Plan decides on what was last observed. late has the steps that turned out to have landed, though their answer was lost.
	Plan(ctx context.Context, late []S) (Plan[S], error)
	// Apply makes each write only if its object is as it was read.
	Apply(context.Context, []S) Applied
}

// View is what the loop needs of one look at a cluster.
type View struct {
	// Now is by the cluster's clock.
	Now    time.Time
	Groups iter.Seq[Group]
	// Gone reports whether an object that a step deletes has gone, or is going.
	Gone func(object string) bool
}

// Group is an object that names an image.
type Group struct {
	Object string
	// Value is what it names, and Previous what amiferry last replaced, as findings spell them.
	Value, Previous string
	Marks           rollout.Marks
}

// Plan is what to write, and what stands whether or not that is written.
type Plan[S Step] struct {
	Steps    []S
	Findings []finding.Finding
	// Settling says that one of the cluster's controllers is expected to act within seconds.
	Settling bool
	// Interim says that it rests on part of a look. Its round does not count, and never ends the run.
	Interim bool
}

// Applied is what came of a plan's steps.
type Applied struct {
	// Errs has an entry for each step.
	Errs     []error
	Findings []finding.Finding
	// WatchUntil is when a slow controller would have reverted the writes. Rounds before then do not count.
	WatchUntil time.Time
	// Waited is the part of SettleTime that has passed since the writes which the next look is about.
	Waited time.Duration
}

// ErrReplan is the result of a step whose success or failure the next plan will explain.
var ErrReplan = errors.New("plan again")

// Loop is a run's settings.
type Loop struct {
	Clock   clock.Clock
	Codec   rollout.Codec
	Command rollout.Command
	DryRun  bool
	// Hurried leaves it to the next run to see what the controllers make of a write, as other clusters wait their turn.
	Hurried bool
	// Recheck ends the run if what it planned under no longer holds. It may be nil.
	Recheck func(context.Context) error
	// ShowWriters is the command that lists who writes to an object.
	ShowWriters func(object string) string
	// Edit says how a person gives an object a value.
	Edit func(object, value string) string
}

// Result is what a run did and found.
type Result[S Step] struct {
	// Findings joins what was done with what stands after the last plan.
	Findings []finding.Finding
	// Planned says that the driver's last plan is about the cluster as the run left it.
	Planned bool
	// Writes gives amiferry's last change of each object that still has it.
	Writes map[string]finding.Write
	// Lost has the steps that met a conflict in every round.
	Lost []S
}

// Run takes a cluster as far as it can. After an error, the result still has what was done.
func Run[S Step](ctx context.Context, loop Loop, driver Driver[S]) (Result[S], error) {
	r := newRun[S](loop)
	plan, err := r.rounds(ctx, driver)
	return r.result(plan), err
}

func (r *run[S]) rounds(ctx context.Context, driver Driver[S]) (Plan[S], error) {
	var watchUntil time.Time
	var last Plan[S] // of a rollback alone, since a large plan would double the memory of the next look
	for round := 1; ; round++ {
		started := r.Clock.Now()
		view, err := driver.Observe(ctx)
		if err != nil {
			if view.Groups != nil {
				r.see(view)
			}
			return Plan[S]{}, err
		}
		late := r.look(view)
		if reverted := r.dropReverted(); r.Command.Verb == rollout.Rollback && len(reverted) > 0 {
			// A person's one-off command does not fight whatever undid it.
			return Plan[S]{Findings: append(reverted, r.leftBy(last, reverted)...)}, nil
		}
		plan, err := driver.Plan(ctx, late)
		if err != nil {
			return Plan[S]{}, err
		}
		plan.Steps = slices.DeleteFunc(plan.Steps, r.wasRefused)
		if plan.Interim {
			round--
		}
		if r.DryRun {
			r.planned = true
			return plan, nil
		} else if round == maxRounds {
			r.planned = true
			return r.giveUp(plan), nil
		}
		if r.Recheck != nil && slices.ContainsFunc(plan.Steps, func(step S) bool { return step.change().announced() }) {
			if err := r.Recheck(ctx); err != nil {
				return Plan[S]{}, err
			}
		}

		if r.Command.Verb == rollout.Rollback && !plan.Interim {
			last = plan
		}
		applied := driver.Apply(ctx, plan.Steps)
		next := r.record(ctx, plan.Steps, applied.Errs)
		plan.Steps, plan.Findings = nil, append(plan.Findings, applied.Findings...)
		if applied.WatchUntil.After(watchUntil) {
			watchUntil = applied.WatchUntil
		}
		if started.Before(watchUntil) && !plan.Interim {
			round--
		}
		pause := watchUntil.Sub(r.Clock.Now())
		switch {
		case r.Hurried && next == Settle && !slices.ContainsFunc(applied.Errs, func(err error) bool { return err != nil }):
			continue
		case next == Settle || plan.Settling || plan.Interim:
			pause = max(0, SettleTime-applied.Waited)
		case next == Look:
			continue
		case pause <= 0:
			r.planned = true
			return plan, nil
		}
		if err := r.Clock.Sleep(ctx, pause); err != nil {
			return Plan[S]{}, finding.Transientf(finding.ClusterUnreachable, "stopped before the change could be confirmed: %w", err)
		}
	}
}
