package okd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Apply implements converge.Driver.
func (r *run) Apply(ctx context.Context, steps []Step) (applied converge.Applied) {
	for _, c := range r.plan.Claims {
		// A set that cannot launch matters more than a tag, and the next run claims again.
		if _, err := r.Copies.Claim(ctx, c, image.ClusterClaim(r.s.InfraID)); err != nil {
			applied.Findings = append(applied.Findings, finding.FromError("image/"+c.String(), err))
		} else {
			r.s.Local[c.ID].Tags[string(image.ClusterClaim(r.s.InfraID))] = ""
		}
	}

	authorities := parallel.OnceValues(func() (map[string]authority, error) { return readAuthorities(ctx, r.Client) })
	applied.Errs, applied.Waited = r.writeAll(steps, func(step Step) error {
		// A migration shows on the twin before the set is paused, so no precondition catches it. A
		// patch in between leaves the two out of step, and the operator then never ends the migration.
		if step.Twinned {
			if latest, err := authorities(); latest[step.Name] != clusterAPI || err != nil {
				return cmp.Or(err, converge.ErrReplan)
			}
		}
		return r.send(ctx, step)
	})
	noteErr, counted := r.note(ctx, steps), Writes{}
	for i, step := range steps {
		switch err := applied.Errs[i]; {
		case step.Note != nil:
			applied.Errs[i] = noteErr
		case step.Create != nil:
			r.noteCreate(step.Name, err)
			applied.Errs[i] = converge.ErrReplan
		case err != nil:
			if step.Resource == MachineConfigurations && r.s.Scope.Command.Verb != rollout.Unmark && !converge.Raced(err) {
				// The sets that wait for the opt-out say what its refusal means.
				r.optOutErr, r.s.Enrolment.Err, applied.Errs[i] = err, err, converge.ErrReplan
			}
		case step.Deletes && r.canaries[step.Name] != nil:
			r.canaries[step.Name] = nil
		case step.Write != nil:
			won := *step.Write
			won.Count, won.Losing = won.Count+1, time.Time{}
			counted[step.Finding.Object] = won
			if step.Contested && r.Patient {
				// The patch may first wait for a pass of the MCO to end, and then has its own.
				applied.WatchUntil = r.Clock.Now().Add(2*mcoPace*time.Duration(len(r.s.Sets)) + converge.SettleTime)
			}
		}
	}
	r.count(ctx, counted)
	return applied
}

func (r *run) send(ctx context.Context, step Step) error {
	if step.Template != nil {
		if err := r.Client.Create(ctx, AWSMachineTemplates, step.Template, nil); apierrors.IsAlreadyExists(err) {
			return converge.ErrReplan // the next look shows whether it is the same
		} else if err != nil {
			return err
		}
	}
	switch step.Resource = r.s.ClusterAPI.served(step.Resource); {
	case step.Patch != nil:
		return r.Client.Patch(ctx, step.Resource, step.Name, step.Patch)
	case step.Create != nil:
		return r.Client.Create(ctx, step.Resource, step.Create, nil)
	case step.Delete != nil:
		return r.Client.Delete(ctx, step.Resource, step.Name, step.Delete)
	}
	return nil
}

// note makes the steps' notes in one write to the ledger. Like a patch, it loses to a run that came first.
func (r *run) note(ctx context.Context, steps []Step) (err error) {
	if !slices.ContainsFunc(steps, func(step Step) bool { return step.Note != nil }) {
		return nil
	}
	_, stored := r.trials().TryUpdate(ctx, r.s.InfraID, func(latest *Trials) {
		trials := Trials{}
		maps.Copy(trials, *latest)
		err = nil
		for _, step := range steps {
			if step.Note != nil && !step.Note.applyTo(trials) {
				err = ledger.ErrConflict
				return
			}
		}
		*latest = trials
	})
	if !stored {
		return cmp.Or(r.s.LedgerErr, ledger.ErrNotStored)
	}
	return err
}

func (n Note) applyTo(trials Trials) (current bool) {
	for _, id := range n.Retried {
		trials[id] = trials[id].retried(n.At)
	}
	if n.Image == "" {
		return true
	}
	t := trials[n.Image]
	current, t.Canary = t.Canary.Ticket("") == n.Replaces.Ticket(""), n.Attempt
	trials[n.Image] = t
	return current
}

func (p Platform) writes() ledger.Table[Writes] {
	return ledger.Table[Writes]{Store: p.Ledger, Kind: "writes"}
}

func (r *run) count(ctx context.Context, counted Writes) {
	if len(counted) == 0 {
		return
	}
	r.s.Writes = r.writes().Update(ctx, r.s.InfraID, func(stored *Writes) {
		kept := Writes{}
		for set := range r.s.allSets {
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

// countLost notes since when each patch has lost every conflict. It never landed, so it is no try.
func (r *run) countLost(ctx context.Context, lost []Step) {
	losing := Writes{}
	for _, step := range lost {
		if step.Write != nil {
			w := *step.Write
			w.Losing = cmp.Or(w.Losing, r.s.Now)
			losing[step.Finding.Object] = w
		}
	}
	r.count(ctx, losing)
}
