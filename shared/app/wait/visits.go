package wait

import (
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
)

// nodeInterval is longer than that for copies: each look is a whole visit.
const nodeInterval = 15 * time.Second

// Visits visits clusters, waits for the copies that they need, and visits those clusters again.
func (w Waiter) Visits(ctx context.Context, f fleet.Fleet, visits []fleet.Visit) (findings []finding.Finding) {
	for i := range visits {
		visits[i].Patient = true
	}
	started, outcomes := w.Clock.Now(), f.RunAll(ctx, visits)
	revisit := func(due func(cluster.Outcome) bool) {
		for i, before := range outcomes {
			if !due(before) || ctx.Err() != nil {
				continue
			}
			changes := slices.DeleteFunc(slices.Clone(before.Findings), func(f finding.Finding) bool { return f.State != finding.Changed })
			outcomes[i] = f.Run(ctx, visits[i])
			outcomes[i].Findings = finding.Merge(changes, outcomes[i].Findings)
		}
	}
	if !w.NoWait {
		var pending []Order
		for i, out := range outcomes {
			pending = append(pending, Orders(f.Jobs(visits[i].Cluster).Copies, out.Pending...)...)
		}
		w.Copies(ctx, pending...)
		revisit(func(out cluster.Outcome) bool { return len(out.Pending) > 0 })
	}
	deadline := started.Add(w.Timeout)
	// With no stack, nothing else would delete a canary. Its verdict may let a later cluster start one.
	for !w.NoWait && slices.ContainsFunc(outcomes, hasCanary) && ctx.Err() == nil && w.Clock.Now().Before(deadline) {
		w.Timeout = deadline.Sub(w.Clock.Now())
		w.every(ctx, nodeInterval, func() bool {
			w.Show("waiting for a canary", -1)
			revisit(hasCanary)
			return !slices.ContainsFunc(outcomes, hasCanary)
		})
		revisit(awaitsCluster)
	}
	if w.ForNodes {
		w.Timeout = deadline.Sub(w.Clock.Now())
		w.every(ctx, nodeInterval, func() bool {
			revisit(awaitsNodes)
			waiting := slices.ContainsFunc(outcomes, awaitsNodes)
			if waiting {
				w.Show("waiting for nodes", -1)
			}
			return !waiting
		})
	}
	for _, out := range outcomes {
		findings = append(findings, out.Findings...)
		if w.ForNodes {
			findings = append(findings, withoutNodes(out)...)
		}
	}
	return findings
}

func hasCanary(out cluster.Outcome) bool { return out.Canary }

func awaitsCluster(out cluster.Outcome) bool {
	return slices.ContainsFunc(out.Releases, func(p cluster.Progress) bool { return p.Stage == cluster.After })
}

// changed lists the objects that amiferry has given an image. An earlier run counts
// too, so that the same command carries on after an interruption.
func changed(out cluster.Outcome) []cluster.Image {
	now := map[string]bool{}
	for _, f := range out.Findings {
		now[f.Object] = now[f.Object] || f.State == finding.Changed
	}
	return slices.DeleteFunc(slices.Clone(out.Images), func(img cluster.Image) bool { return !now[img.Object] && out.Applied[img.Object] == "" })
}

// awaitsNodes also waits out a look that failed for a passing cause.
func awaitsNodes(out cluster.Outcome) bool {
	if finding.Any(out.Findings, finding.Attention) || slices.ContainsFunc(out.Findings, undone) ||
		slices.ContainsFunc(changed(out), func(img cluster.Image) bool { return img.Undone }) {
		return false
	}
	return out.Partial && finding.Any(out.Findings, finding.Waiting) ||
		slices.ContainsFunc(changed(out), func(img cluster.Image) bool { return img.Nodes == cluster.NodesExpected })
}

func undone(f finding.Finding) bool {
	return f.Reason == finding.RolledBack && f.State == finding.Changed
}

// withoutNodes says of each changed object that did not get its node that the wait was in vain.
func withoutNodes(out cluster.Outcome) (findings []finding.Finding) {
	said := map[string]finding.Finding{}
	for _, f := range out.Findings {
		if before := said[f.Object]; !undone(before) && f.State.Urgency() >= before.State.Urgency() {
			said[f.Object] = f
		}
	}
	for _, img := range changed(out) {
		f := finding.Finding{Account: said[img.Object].Account, Cluster: said[img.Object].Cluster, Object: img.Object, Reason: finding.NodeNotJoined, State: finding.Attention}
		switch {
		case said[img.Object].State == finding.Attention:
			continue
		case undone(said[img.Object]), img.Undone:
			f.Message = img.Object + " got no node from the new image, and was rolled back."
		case img.Nodes == cluster.NodesFailed:
			f.Message = "The launches of " + img.Object + " failed, so it got no node from " + img.Image + "."
		case img.Nodes == cluster.NodesExpected:
			f.State, f.Message, f.Next = finding.Waiting, img.Object+" has no node from "+img.Image+" yet.", "Run the same command again to go on waiting."
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}
