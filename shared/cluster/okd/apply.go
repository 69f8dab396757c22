package okd

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const parallelWrites = 8

// apply carries out a plan's steps and takes them off it. It reports whether
// the cluster must be read again.
func (r *run) apply(ctx context.Context, plan *Plan) (again bool) {
	for _, c := range plan.Claims {
		// A set that cannot launch matters more than a tag, and the next run claims again.
		if _, err := r.Copies.Claim(ctx, c, image.ClusterClaim(r.s.InfraID)); err != nil {
			plan.Findings = append(plan.Findings, finding.FromError("image/"+c.String(), err))
		} else {
			r.s.Local[c.ID].Tags[string(image.ClusterClaim(r.s.InfraID))] = ""
		}
	}

	errs := parallel.MapLimit(parallelWrites, plan.Steps, func(step Step) error {
		if step.Patch != nil {
			return r.Client.Patch(ctx, step.Resource, step.Name, step.Patch)
		}
		return r.Client.Delete(ctx, step.Resource, step.Name, step.Delete)
	})

	counted := Writes{}
	for i, step := range plan.Steps {
		object := step.Finding.Object
		switch err := errs[i]; {
		case err == nil:
			r.record(step)
			if step.Write != nil {
				counted[object] = *step.Write
			}
			again = again || step.Patch != nil
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			again = true
		case object == enrolmentObject && r.command.Verb != cluster.Release:
			// The sets that wait for it say what that means.
			r.s.Enrolment.Err, r.failed[object], again = err, finding.Finding{Object: object}, true
		default:
			f := finding.FromError(object, err)
			f.From, f.To = step.Finding.From, step.Finding.To
			r.failed[object] = f
		}
	}
	plan.Steps = nil
	r.count(ctx, counted)
	return again
}

// record notes a step as done. A set that took several patches is reported
// once, from its first image to its last.
func (r *run) record(step Step) {
	f := step.Finding
	f.State, f.Message = finding.Changed, step.Done
	if earlier, ok := r.changes[f.Object]; ok && f.To != "" {
		f.From = earlier.From
	}
	if f.To != "" {
		r.changes[f.Object] = f
	} else {
		r.done = append(r.done, f)
	}
}

func (r *run) count(ctx context.Context, counted Writes) {
	if len(counted) == 0 {
		return
	}
	r.s.Writes = r.writes.Update(ctx, r.s.InfraID, func(stored *Writes) {
		kept := Writes{}
		for _, set := range r.s.allSets() {
			// This run's own counts hold even if the ledger keeps nothing.
			for _, source := range []Writes{*stored, r.s.Writes, counted} {
				if w, ok := source[set.Object()]; ok {
					kept[set.Object()] = w
				}
			}
		}
		*stored = kept
	})
}

// dropUndone forgets the image changes that are no longer there, and says so.
func (r *run) dropUndone() (undone []finding.Finding) {
	for _, set := range r.s.allSets() {
		if f, ok := r.changes[set.Object()]; ok && f.To != set.Spec.AMI.ID {
			delete(r.changes, set.Object())
			f.Reason, f.State, f.Next = finding.PatchUndone, finding.Attention, editFor(set, f.To)
			f.Message = fmt.Sprintf("Something put %s back within seconds.", set.Spec.AMI)
			undone = append(undone, f)
		}
	}
	return undone
}
