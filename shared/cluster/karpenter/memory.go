package karpenter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// Memory is the ledger's record of a cluster. It covers for the marks, where
// amiferry may not write them or something wipes them.
type Memory struct {
	// Name is the record's own. Classes holds some of the cluster's UIDs, by which it is found under another name.
	Name    string   `json:"name,omitempty"`
	Classes []string `json:"classes,omitempty"`

	Learnt
	// Written holds, by class, amiferry's last advance.
	Written map[string]Write `json:"written,omitempty"`
	// Losing holds, by class, the patch that has lost every conflict.
	Losing map[string]Losing `json:"losing,omitempty"`
	// Canaries changes only by notes.
	Canaries CanaryRecords `json:"canaries,omitzero"`
}

// Losing is a value that amiferry has been unable to write since some time.
type Losing struct {
	Alias string    `json:"alias"`
	Since time.Time `json:"since"`
}

// Write is a value that amiferry wrote, and the adoption under which it did.
type Write struct {
	Alias   string `json:"alias"`
	Adopted string `json:"adopted"`
}

func (m Memory) equal(other Memory) bool {
	return m.Name == other.Name && slices.Equal(m.Classes, other.Classes) && slices.Equal(m.Joined, other.Joined) &&
		slices.Equal(m.Abandoned, other.Abandoned) && slices.Equal(m.Excused, other.Excused) && maps.EqualFunc(m.NamedBy, other.NamedBy, slices.Equal) &&
		maps.Equal(m.Verdicts, other.Verdicts) && maps.Equal(m.Written, other.Written) && maps.Equal(m.Losing, other.Losing)
}

func (p Platform) memories() ledger.Table[Memory] {
	return ledger.Table[Memory]{Store: p.Ledger, Kind: "karpenter", Lasting: true}
}

// readMemory reads the record under the cluster's name in the config, or its address.
func (r *run) readMemory(ctx context.Context) {
	r.record = cmp.Or(r.Settings.Name, r.Client.Host())
	r.s.Memory, r.s.LedgerErr = r.memories().Read(ctx, r.record)
	r.stored = r.s.Memory
}

// findMemory looks for the cluster under other names: a run with no config knows none, and an entry may have been renamed.
func (r *run) findMemory(ctx context.Context) {
	if r.s.LedgerErr != nil || r.Settings.Name != "" && r.s.Memory.Name != "" {
		return
	}
	var all []Memory
	all, r.s.LedgerErr = r.memories().ReadAll(ctx)
	for _, other := range all {
		if other.Name == r.record || !slices.ContainsFunc(r.s.Classes, func(c Class) bool { return slices.Contains(other.Classes, c.Meta.UID) }) {
			continue
		}
		own := r.s.Memory
		if r.Settings.Name == "" {
			r.record, r.stored, r.s.Memory, other = other.Name, other, other, own
		}
		m := &r.s.Memory
		m.Joined, m.Abandoned, m.Verdicts = appendNew(m.Joined, other.Joined...), appendNew(m.Abandoned, other.Abandoned...), m.Verdicts.merged(other.Verdicts)
	}
}

// rememberPlan stores what a plan has learnt of the releases.
func (r *run) rememberPlan(ctx context.Context, learnt Learnt) {
	const enough = 3
	var uids []string
	for _, c := range r.s.Classes[:min(enough, len(r.s.Classes))] {
		uids = append(uids, c.Meta.UID)
	}
	r.remember(ctx, func(m *Memory) {
		m.Name, m.Classes, m.Verdicts = r.record, uids, m.Verdicts.merged(learnt.Verdicts)
		if r.s.LedgerErr == nil && r.s.MirrorErr == nil { // or the plan knew too little to replace them
			m.Joined, m.Abandoned, m.Excused, m.NamedBy = learnt.Joined, learnt.Abandoned, learnt.Excused, learnt.NamedBy
		}
	})
}

// rememberLanded stores what some steps have done, in one write however many they are.
func (r *run) rememberLanded(ctx context.Context, steps []Step) (stored bool) {
	retried, written := Verdicts{}, map[string]Write{}
	for _, step := range steps {
		for _, key := range step.Retried {
			retried[key], r.s.Retried[key] = rollout.Verdict{Since: step.RetryTime}, true
		}
		if step.Finding.To != "" {
			written[step.Name] = Write{step.Finding.To, storedAdoption(step.UID, *step.Marks)}
		}
	}
	return len(retried)+len(written) == 0 || r.remember(ctx, func(m *Memory) {
		m.Verdicts, m.Losing = m.Verdicts.merged(retried), maps.Clone(m.Losing)
		maps.DeleteFunc(m.Losing, func(name string, _ Losing) bool { return written[name].Alias != "" })
		kept := map[string]Write{}
		for _, c := range r.s.Classes {
			if w := cmp.Or(written[c.Meta.Name], m.Written[c.Meta.Name]); w.Alias != "" {
				kept[c.Meta.Name] = w
			}
		}
		m.Written = kept
	})
}

// rememberLost notes since when each patch of a pin has lost every conflict.
func (r *run) rememberLost(ctx context.Context, lost []Step) {
	losing := map[string]Losing{}
	for _, step := range lost {
		if step.Finding.To != "" {
			losing[step.Name] = Losing{step.Finding.To, cmp.Or(step.Losing, r.s.Now.UTC())}
		}
	}
	if len(losing) > 0 {
		r.remember(ctx, func(m *Memory) { m.Losing = losing })
	}
}

func (r *run) remember(ctx context.Context, change func(*Memory)) (stored bool) {
	if change(&r.s.Memory); r.s.Memory.equal(r.stored) && r.s.LedgerErr == nil {
		return true
	}
	if _, stored = r.memories().TryUpdate(ctx, r.record, change); stored {
		r.stored = r.s.Memory
	}
	return stored
}
