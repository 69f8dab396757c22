package karpenter

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

type classPatch struct {
	Metadata struct {
		ResourceVersion string        `json:"resourceVersion"`
		Annotations     rollout.Patch `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Terms []Term `json:"amiSelectorTerms"`
	} `json:"spec,omitzero"`
}

// Apply implements converge.Driver.
func (r *run) Apply(ctx context.Context, steps []Step) converge.Applied {
	errs := parallel.MapLimit(converge.ParallelWrites, steps, func(step Step) error { return r.send(ctx, step) })
	var landed []Step
	for i, step := range steps {
		switch err := errs[i]; {
		case step.Create != nil:
			r.noteCreate(step, err)
			errs[i] = converge.ErrReplan
		case err == nil:
			if landed = append(landed, step); step.Retires != nil {
				r.running[step.Name] = nil
			}
		}
	}
	stored := r.landed(ctx, landed)
	for i, step := range steps {
		if step.Marks == nil && step.Retried != nil && !stored {
			errs[i] = cmp.Or(r.s.LedgerErr, ledger.ErrNotStored)
		}
	}
	r.note(ctx, steps, errs)
	return converge.Applied{Errs: errs}
}

func (r *run) send(ctx context.Context, step Step) error {
	switch {
	case step.Create != nil:
		return r.Client.Create(ctx, step.Resource, step.Create, nil)
	case step.Retires != nil:
		return r.deleteCanary(ctx, *step.Retires)
	case step.Drops != nil: // its version changes if it is initialized after all
		return r.Client.Delete(ctx, NodeClaims, step.Name, &metav1.Preconditions{UID: new(types.UID(step.Drops.Meta.UID)), ResourceVersion: &step.Drops.Meta.ResourceVersion})
	case step.Marks == nil:
		return nil
	}
	var patch classPatch
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = step.ResourceVersion, encodeMarks(step.UID, *step.Marks)
	if step.Finding.To != "" {
		patch.Spec.Terms = termsFor(step.Finding.To)
	}
	return r.Client.Patch(ctx, Classes, step.Name, patch)
}

// deleteCanary deletes the copy first. Karpenter keeps that until its NodeClaim has gone.
func (r *run) deleteCanary(ctx context.Context, c Canary) (err error) {
	if c.live() {
		err = r.Client.Delete(ctx, Classes, c.Name, &metav1.Preconditions{UID: new(types.UID(c.Copy.Meta.UID))})
	}
	if c.nodeClaim() != nil && (err == nil || apierrors.IsNotFound(err)) {
		err = r.Client.Delete(ctx, NodeClaims, c.Name, &metav1.Preconditions{UID: new(types.UID(c.NodeClaim.Meta.UID))})
	}
	return err
}

// noteCreate takes the answer to the creation of a canary's part.
func (r *run) noteCreate(step Step, answer error) {
	mayExist, err := cluster.Creation(answer)
	if r.s.Created[step.created()] = err; mayExist && step.Resource == NodeClaims {
		r.running[step.Name] = runningCanary(step.Name, "")
	}
}

func (r *run) landed(ctx context.Context, steps []Step) (stored bool) {
	r.changed = r.changed || slices.ContainsFunc(steps, func(step Step) bool { return step.Done != "" })
	return r.rememberLanded(ctx, steps)
}
