package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
)

// maxSilence is how long a cluster's record vouches for it.
const maxSilence = 3 * event.SweepInterval

// rolloutRecord is what a cluster's last sweep left in the ledger, for the `after` gate of other clusters.
type rolloutRecord struct {
	rollout.Report
	At time.Time `json:"at"`
	// Deny is the cluster's own at that sweep. After a deploy or a control that changes it, the record is out of date at once.
	Deny []string `json:"deny,omitempty"`
	// Amended counts the rejections that the CLI has added.
	Amended int `json:"amended,omitempty"`
}

// ownDeny leaves out what all clusters deny, which later ones know without being told.
func ownDeny(c config.Cluster, controls control.Set) []string {
	deny := slices.Clone(c.Deny)
	for _, given := range controls.Of(control.Deny).List {
		if given.Cluster == c.Name {
			deny = append(deny, given.Target)
		}
	}
	return deny
}

func (f Fleet) savedProgress(ctx context.Context, c config.Cluster, controls control.Set) rollout.Report {
	r := f.rollouts.Get(ctx, c.Name)
	switch {
	case r.Cluster == "":
		r.Cluster, r.Unknown = c.Name, "no sweep of it is on record"
	case controls.Err != nil:
		r.Unknown = controls.Err.Error()
	case r.At.IsZero(), !slices.Equal(r.Deny, ownDeny(c, controls)):
		r.Unknown = "it has not been swept since the last deploy or deny"
	case f.org.Hub.Clock.Now().Sub(r.At) > maxSilence:
		r.Unknown = "no sweep has read it since " + r.At.Format(time.RFC3339)
	}
	return f.withLiveAlarms(ctx, c, r)
}

// progressSaver is called before a visit, and returns what stores its stages afterwards.
func (f Fleet) progressSaver(ctx context.Context, v Visit, followed bool) func(cluster.Outcome, control.Set) {
	name := v.Cluster.Name
	if v.DryRun || !followed {
		return func(cluster.Outcome, control.Set) {}
	}
	if f.byHand() {
		return func(out cluster.Outcome, _ control.Set) { f.amendProgress(ctx, name, out.Releases) }
	}
	started, amended := f.org.Hub.Clock.Now().UTC(), f.rollouts.Get(ctx, name).Amended
	return func(out cluster.Outcome, controls control.Set) {
		if out.Releases == nil || out.Doubt != nil {
			return
		}
		f.rollouts.Update(ctx, name, func(r *rolloutRecord) {
			if r.Amended == amended { // or this sweep may have read the cluster before a person's rollback
				*r = rolloutRecord{Report: out.Report(name), At: started, Deny: ownDeny(v.Cluster, controls), Amended: amended}
			}
		})
	}
}

// amendProgress closes the later clusters' gates before the next sweep does. The CLI may
// have another config than the stack, so it only ever adds failures and rollbacks.
func (f Fleet) amendProgress(ctx context.Context, name string, releases []rollout.Progress) {
	rejected := slices.DeleteFunc(slices.Clone(releases), func(p rollout.Progress) bool { return !p.GivenUp() || p.Stage == rollout.Denied })
	if len(rejected) == 0 {
		return
	}
	f.rollouts.Update(context.WithoutCancel(ctx), name, func(r *rolloutRecord) {
		for _, p := range rejected {
			if !r.Of(p.Release).GivenUp() {
				r.Releases = slices.DeleteFunc(r.Releases, func(old rollout.Progress) bool { return old.Release == p.Release })
				r.Cluster, r.Releases, r.Amended = name, append(r.Releases, p), r.Amended+1
			}
		}
	})
}
