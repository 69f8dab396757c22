package okd

import (
	"context"
	"errors"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/finding"
)

// A glance is a look that lists no Machines. In a large cluster, that list is most of
// the time between a repair and the deletions which bring nodes back. A deletion holds
// only if its Machine is as it was read, so the earlier list will do for that, and for nothing else.

// manyMachines is where a second list costs more than the whole look that must follow a glance.
const manyMachines = 250

// mayGlance requires that the round has only patched sets, and that no Machine can have a twin.
func (r *run) mayGlance(steps []Step, errs []error) bool {
	return r.foretold && len(steps) > 0 && len(r.s.Machines) > manyMachines && r.s.ClusterAPI.Version == "" && r.s.ClusterAPI.Err == nil &&
		errors.Join(errs...) == nil && !slices.ContainsFunc(steps, func(step Step) bool { return step.Resource != MachineSets || step.Contested })
}

func (r *run) glance(ctx context.Context) error {
	if err := readSets(ctx, r.Client, &r.s); err != nil {
		return err
	}
	return r.images.read(ctx, &r.s, r.s.Scope.Command)
}

// clearOnly cuts the plan down to what a glance allows.
func (r *run) clearOnly() converge.Plan[Step] {
	steps := slices.DeleteFunc(r.plan.Steps, func(step Step) bool { return !clearsMachine(step.Finding) || step.Delete.ResourceVersion == nil })
	r.plan, r.foretold = Plan{}, false
	return converge.Plan[Step]{Steps: steps, Partial: true}
}

func clearsMachine(f finding.Finding) bool { return f.Reason == finding.FailedMachineDeleted }
