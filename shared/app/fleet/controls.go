package fleet

import (
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Controls reads those that are in force.
func (f Fleet) Controls(ctx context.Context) control.Set {
	return f.org.Controls.InForce(ctx, f.org.Hub.Clock.Now())
}

// controlsOf reads the controls for one visit, if it comes to need them.
type controlsOf struct {
	Fleet
	cluster config.Cluster
	// last is what was last read. After a failed read it keeps what was known before.
	last    control.Set
	wasRead bool
}

// read keeps the cluster's own, and other clusters' denials if it may come after them.
func (c *controlsOf) read(ctx context.Context) control.Set {
	set := c.Controls(ctx)
	if set.Err != nil && c.wasRead {
		set.List = c.last.List
	}
	set.List = slices.DeleteFunc(set.List, func(given control.Control) bool {
		return given.Cluster != "" && given.Cluster != c.cluster.Name && (given.Kind != control.Deny || len(c.cluster.After) == 0)
	})
	c.last, c.wasRead = set, true
	return set
}

var errControlsChanged = finding.Transientf(finding.WriteConflict, "the controls kept changing during this run, so the rest is left to the next")

// steer makes a run under the controls, and starts it again if they change before one of its writes.
func (c *controlsOf) steer(ctx context.Context, req cluster.Request, cmd rollout.Command, run func(cluster.Request) (cluster.Outcome, error)) (out cluster.Outcome, err error) {
	if !kind.Of(req.Settings.Kind).OnAWS() || cmd.Verb == rollout.Unmark { // which must work with no access to AWS
		return run(req)
	}
	const tries = 3
	written := req.Settings.Deny
	c.read(ctx)
	for try, changed := 1, true; changed && try <= tries; try++ {
		planned, before := c.last, out
		req.Controls, changed = planned.In(c.cluster.Name), false
		req.Settings.Deny = slices.Concat(written, req.Controls.Releases(control.Deny))
		req.Recheck = func(ctx context.Context) error {
			// With unread controls it plans no advance, and a repair must not wait for the ledger again.
			if changed = planned.Err == nil && !c.read(ctx).Same(planned); changed {
				return errControlsChanged
			}
			return nil
		}
		out, err = run(req)
		out = afterRestart(before, out)
	}
	return out, err
}

// unread warns that a visit's findings were made without the controls, unless one of them has the cause already.
func (c *controlsOf) unread(found []finding.Finding) []finding.Finding {
	if c.last.Err == nil || slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Reason == finding.LedgerUnreadable }) {
		return nil
	}
	warnings := denyInDoubt(c.last.Err)
	warnings[0].Message = "The controls were not read, so what this cluster boots may be denied. " + warnings[0].Message
	return warnings
}

// explain adds to a visit's findings what the controls have to do with them.
func (c *controlsOf) explain(ctx context.Context, out cluster.Outcome) {
	if !c.wasRead && c.cluster.Name != "" && slices.ContainsFunc(out.Findings, finding.Finding.Alerts) {
		c.read(ctx)
	}
	own := c.last.In(c.cluster.Name)
	quoteDenials(own.Of(control.Deny), out)
	own.Mark(out.Findings)
}

// afterRestart adds to an outcome the changes that the run made before it started again.
func afterRestart(before, out cluster.Outcome) cluster.Outcome {
	done := finding.Changes(before.Findings)
	if len(done) == 0 {
		return out
	}
	out.Findings = finding.Merge(done, out.Findings)
	if out.Writes == nil {
		out.Writes = maps.Clone(before.Writes)
	}
	return out
}

// denied lists what the config denies a cluster, and warns of the ids that stand for nothing. The error says that one may stand for any release.
func (f Fleet) denied(ctx context.Context, c config.Cluster, dryRun bool) (list []string, unknown []finding.Finding, doubt error) {
	if !kind.Of(c.Kind).OnAWS() {
		return nil, nil, nil
	}
	written := f.org.Denials.List(c.Deny)
	sources := f.org.Denials.Look(ctx, written)
	if !dryRun {
		f.org.Denials.Save(ctx, sources)
	}
	list, doubt = sources.Widen(written)
	return list, sources.Unknown(written), doubt
}

// quoteDenials adds who denied a release, and why, to the findings that it causes.
func quoteDenials(denials control.Set, out cluster.Outcome) {
	if len(denials.List) == 0 {
		return
	}
	// An object is held by the denial of what it boots, or boots no more, or else by that of a release which the cluster wants.
	var wanted []release.Name
	for _, p := range out.Releases {
		if p.Stage == rollout.Denied && p.Wanted {
			wanted = append(wanted, p.Name())
		}
	}
	boots := map[string]release.Name{}
	for _, img := range out.Images {
		boots[img.Object] = release.ParseName(img.Release)
	}
	for i, f := range out.Findings {
		if f.Reason != finding.ImageDenied {
			continue
		}
		for _, names := range [][]release.Name{{boots[f.Object], release.ParseName(f.From)}, wanted} {
			if at := slices.IndexFunc(denials.List, func(c control.Control) bool { return c.Release().Has(names...) }); at >= 0 {
				out.Findings[i].Message += " " + denials.List[at].Quote()
				break
			}
		}
	}
}
