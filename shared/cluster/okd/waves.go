package okd

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/finding"
)

// A large repair clears its dead Machines in waves, so that nodes come back sooner: the first sets'
// go while the last sets settle, and they are not listed again first. A wave reads only the sets,
// and does nothing but delete Machines that are still as they were read. If anything else
// is to be done or reported, a whole look follows.

// manyDead is where listing the Machines again takes longer than the waves' own reads.
const manyDead = 250

// wave is some repaired sets, and when the last of them was patched.
type wave struct {
	sets    map[string]bool
	patched time.Time
}

func clearsMachine(f finding.Finding) bool { return f.Reason == finding.FailedMachineDeleted }

// needsWaves reports whether a plan does nothing but give sets another image, and leaves many dead Machines.
// A twin, or the MCO's revert, shows only in a whole look.
func (r *run) needsWaves(plan Plan) bool {
	other := func(step Step) bool { return step.Resource != MachineSets || step.Finding.To == "" || step.Contested }
	dead := 0
	for _, f := range plan.Findings {
		if clearsMachine(f) {
			dead++
		}
	}
	return dead > manyDead && !r.Hurried && r.s.ClusterAPI.Version == "" && r.s.ClusterAPI.Err == nil && len(plan.Steps) > 0 && !slices.ContainsFunc(plan.Steps, other)
}

// writeAll makes a round's writes, and says how much of the wait before the next has passed. Any failure ends the waves.
func (r *run) writeAll(steps []Step, write func(Step) error) (errs []error, waited time.Duration) {
	switch {
	case r.large && len(steps) > 0: // the loop drops those that were refused
		first := 1 + len(steps)/5 // clearing these takes about as long as patching them all
		for _, batch := range [][]Step{steps[:first], steps[first:]} {
			errs = append(errs, parallel.MapLimit(converge.ParallelWrites, batch, write)...)
			w := wave{sets: map[string]bool{}, patched: r.Clock.Now()}
			for _, step := range batch {
				w.sets[step.Finding.Object] = true
			}
			if len(batch) > 0 {
				r.waves = append(r.waves, w)
			}
		}
	case len(r.waves) > 0:
		errs, r.waves = parallel.MapLimit(converge.ParallelWrites, steps, write), r.waves[1:]
		r.s.noteDeleted(steps, errs)
	default:
		return parallel.MapLimit(converge.ParallelWrites, steps, write), 0
	}
	switch {
	case errors.Join(errs...) != nil:
		r.waves = nil
		return errs, 0
	case len(r.waves) == 0:
		return errs, converge.SettleTime
	}
	return errs, r.Clock.Now().Sub(r.waves[0].patched)
}

func (r *run) readWave(ctx context.Context) error {
	if err := readSets(ctx, r.Client, &r.s); err != nil {
		return err
	}
	if err := r.images.read(ctx, &r.s, r.s.Scope.Command); err != nil {
		return err
	}
	if r.mayEndOnWave() {
		r.readTrials(ctx, &r.s, r.remembers)
	}
	return nil
}

// mayEndOnWave reports whether this is the last wave, and no Machine can have died since they were listed:
// none was on its way, and no set was about to make one.
func (r *run) mayEndOnWave() bool {
	own := bySet(r.s.Machines)
	inFlux := func(m Machine) bool { return !m.Deleted.IsZero() || !m.registered() && !m.Failed && !m.Frozen }
	short := func(set MachineSet) bool { return len(own[set.UID]) < set.Replicas }
	return len(r.waves) == 1 && !slices.ContainsFunc(r.s.Machines, inFlux) && !slices.ContainsFunc(r.s.Sets, short)
}

// noteDeleted gives no time of deletion, which tells a wave's own from the others.
func (s *Snapshot) noteDeleted(steps []Step, errs []error) {
	deleted := map[string]bool{}
	for i, step := range steps {
		deleted[step.Name] = errs[i] == nil
	}
	for i, m := range s.Machines {
		if deleted[m.Name] {
			s.Machines[i].Deleting = true
		}
	}
}

// planWave keeps only the wave's deletions of a whole plan. The last wave may end the run, if the plan has nothing else.
func (r *run) planWave() converge.Plan[Step] {
	other := func(step Step) bool { return !clearsMachine(step.Finding) || !r.waves[0].sets[step.Finding.Owner] }
	plan := MakePlan(r.s)
	r.plan, r.large = Plan{}, false
	if !r.mayEndOnWave() || plan.Settling || len(plan.Copies)+len(plan.Claims) > 0 || slices.ContainsFunc(plan.Steps, other) ||
		slices.ContainsFunc(plan.Findings, func(f finding.Finding) bool { return f.State != finding.OK }) {
		return converge.Plan[Step]{Steps: slices.DeleteFunc(plan.Steps, other), Interim: true}
	}
	r.plan = plan
	return r.handOver()
}
