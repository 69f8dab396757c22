package karpenter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// CanaryRecords is the ledger's record of a cluster's canaries. Losing it costs another canary.
type CanaryRecords struct {
	// Passed lists, by verdictKey, the shapes whose canary had a Ready node.
	Passed map[string][]string `json:"passed,omitempty"`
	Tries  map[subject]Try     `json:"tries,omitempty"`
}

// Try is the last attempt at a subject that has not passed.
type Try struct {
	rollout.Attempt
	Failure rollout.Failure `json:"failure,omitzero"`
}

// Note is one change of the records. Like a patch, it loses to a run that came first.
type Note struct {
	Subject       subject
	Replaces, Try Try
	Passed        bool
}

func (t Try) same(other Try) bool {
	return t.Ticket("") == other.Ticket("") && t.Pending == other.Pending && t.Failure.Reason == other.Failure.Reason
}

func (r *CanaryRecords) apply(n Note) (current bool) {
	key, shape := n.Subject.parts()
	if slices.Contains(r.Passed[key], shape) || !r.Tries[n.Subject].same(n.Replaces) {
		return false
	}
	if r.Tries[n.Subject] = n.Try; n.Passed {
		delete(r.Tries, n.Subject)
		r.Passed[key] = append(r.Passed[key], shape)
	}
	return true
}

// pruned is a copy without what no class can use any more.
func (r CanaryRecords) pruned(s Snapshot) CanaryRecords {
	const spare = 3 // for a class that is added later
	oldest := map[eksami.Family]eksami.Alias{}
	shapes := map[string]bool{}
	for _, c := range s.Classes {
		if release := c.running(); oldest[release.Family()] == "" || s.newer(string(oldest[release.Family()]), string(release)) {
			oldest[release.Family()] = release
		}
		shapes[c.Shape] = true
	}
	kept := CanaryRecords{Passed: map[string][]string{}, Tries: map[subject]Try{}}
	keys := slices.SortedFunc(maps.Keys(r.Passed), s.byRelease)
	for i, key := range keys {
		switch list, release := slices.Clone(r.Passed[key]), releaseIn(key); {
		case s.newer(string(release), string(oldest[release.Family()])):
			kept.Passed[key] = list
		case len(keys)-i <= maxJoined:
			kept.Passed[key] = list[max(0, len(list)-spare):]
		}
	}
	for subject, try := range r.Tries {
		key, shape := subject.parts()
		if release := releaseIn(key); try.Recent(s.Now) || shapes[shape] && !s.newer(string(oldest[release.Family()]), string(release)) {
			kept.Tries[subject] = try
		}
	}
	kept.Tries = rollout.Latest(kept.Tries, maxTries, func(t Try) time.Time { return t.At })
	return kept
}

// maxTries keeps the record small, where each of many classes fails for a cause of its own.
const maxTries = 100

// note makes the steps' notes in one write to the ledger, and sets their results.
func (r *run) note(ctx context.Context, steps []Step, errs []error) {
	if !slices.ContainsFunc(steps, func(step Step) bool { return step.Note != nil }) {
		return
	}
	latest, stored := r.memories().TryUpdate(ctx, r.record, func(m *Memory) {
		m.Canaries = m.Canaries.pruned(r.s)
		for i, step := range steps {
			if step.Note == nil {
				continue
			}
			if errs[i] = nil; !m.Canaries.apply(*step.Note) {
				errs[i] = ledger.ErrConflict
			}
		}
	})
	for i, step := range steps {
		if step.Note != nil && !stored {
			errs[i] = cmp.Or(r.s.LedgerErr, ledger.ErrNotStored)
		}
	}
	if stored {
		r.s.Memory.Canaries = latest.Canaries
	}
}

// noteRunning takes the canaries from a fresh look at the cluster.
func (r *run) noteRunning() {
	r.running.Outdate()
	for _, c := range r.s.Canaries {
		if r.running[c.Name] = nil; c.nodeClaim() != nil {
			r.running[c.Name] = runningCanary(c.Name, c.NodeClaim.instance())
		}
	}
}

func runningCanary(name, instance string) *cluster.CanaryMachine {
	return &cluster.CanaryMachine{Object: "nodeclaim/" + name, Name: name, Instance: instance, Delete: deleteCanary(name)}
}
