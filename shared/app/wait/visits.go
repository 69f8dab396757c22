package wait

import (
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// nodeInterval is longer than that for copies: each look is a whole visit.
const nodeInterval = 15 * time.Second

// Findings lists those of all the outcomes.
func Findings(outcomes []cluster.Outcome) (findings []finding.Finding) {
	for _, out := range outcomes {
		findings = append(findings, out.Findings...)
	}
	return findings
}

// Outcomes visits clusters, waits for the copies, canaries and nodes that they need, and visits them again.
func (w Waiter) Outcomes(ctx context.Context, f fleet.Fleet, visits []fleet.Visit) []cluster.Outcome {
	deadline := w.Clock.Now().Add(w.Timeout)
	s := &watch{Waiter: w, fleet: f, visits: visits, outcomes: make([]cluster.Outcome, len(visits))}
	s.visit(ctx, func(cluster.Outcome) bool { return true })
	if w.NoWait {
		return s.outcomes
	}
	var pending []Order
	for i, out := range s.outcomes {
		pending = append(pending, Orders(f.Jobs(visits[i].Cluster).Copies, out.Pending...)...)
	}
	w.Copies(ctx, pending...)
	s.revisit(ctx, func(out cluster.Outcome) bool { return len(out.Pending) > 0 })

	// With no stack, nothing else would delete a canary.
	busy := func(out cluster.Outcome) bool { return hasCanary(out) || w.ForNodes && awaitsNodes(out) }
	if slices.ContainsFunc(s.outcomes, busy) {
		w.Timeout = deadline.Sub(w.Clock.Now())
		w.every(ctx, nodeInterval, func() bool {
			label := "waiting for nodes"
			if slices.ContainsFunc(s.outcomes, hasCanary) {
				label = "waiting for a canary"
			}
			w.Show(label, -1)
			s.revisit(ctx, busy)
			return !slices.ContainsFunc(s.outcomes, busy)
		})
	}
	for i, out := range s.outcomes {
		if w.ForNodes {
			s.outcomes[i].Findings = slices.Concat(out.Findings, withoutNodes(out))
		}
	}
	return s.outcomes
}

// watch is the visits of one command, and the latest outcome of each.
type watch struct {
	Waiter
	fleet    fleet.Fleet
	visits   []fleet.Visit
	outcomes []cluster.Outcome
}

// revisit looks again at the clusters that are due, and then at those that wait for a verdict which has just come.
func (s *watch) revisit(ctx context.Context, due func(cluster.Outcome) bool) {
	for verdict := ctx.Err() == nil && s.visit(ctx, due); verdict && ctx.Err() == nil; {
		verdict = s.visit(ctx, awaitsCluster)
	}
}

// visit makes the visits that are due, and keeps their earlier changes. It reports whether some release has got a verdict.
func (s *watch) visit(ctx context.Context, due func(cluster.Outcome) bool) (verdict bool) {
	var indexes []int
	var visits []fleet.Visit
	for i, v := range s.visits {
		if v.Patient = true; due(s.outcomes[i]) {
			indexes, visits = append(indexes, i), append(visits, v)
		}
	}
	for n, out := range s.fleet.RunAll(ctx, visits) {
		if s.Tell != nil {
			s.Tell(ctx, out)
		}
		before := s.outcomes[indexes[n]]
		verdict = verdict || slices.ContainsFunc(out.Releases, func(p rollout.Progress) bool {
			was := before.Report("").Of(p.Release)
			return p.Joined && !was.Joined || p.GivenUp() && !was.GivenUp()
		})
		out.Findings = finding.Merge(finding.Changes(before.Findings), out.Findings)
		s.outcomes[indexes[n]] = out
	}
	return verdict
}

func hasCanary(out cluster.Outcome) bool { return out.Canary }

func awaitsCluster(out cluster.Outcome) bool {
	return slices.ContainsFunc(out.Releases, func(p rollout.Progress) bool { return p.Stage == rollout.After })
}

// changed lists the objects that amiferry has given an image, or whose Machines it has deleted. What an earlier run
// may have done counts too, so that the same command carries on after an interruption.
func changed(out cluster.Outcome) []cluster.Image {
	now := map[string]bool{}
	for _, f := range out.Findings {
		if f.State == finding.Changed {
			now[f.Object], now[f.Owner] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(out.Images), func(img cluster.Image) bool {
		return !now[img.Object] && out.Applied[img.Object] == "" && !img.Tended
	})
}

// awaitsNodes also waits out a look that failed for a passing cause.
func awaitsNodes(out cluster.Outcome) bool {
	if finding.Any(out.Findings, finding.Attention) || slices.ContainsFunc(out.Findings, undone) ||
		slices.ContainsFunc(changed(out), func(img cluster.Image) bool { return img.RolledBack }) {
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
		case undone(said[img.Object]), img.RolledBack:
			f.Message = img.Object + " got no node from the new image, and was rolled back."
		case img.Nodes == cluster.NodesFailed:
			f.Message = "The launches of " + img.Object + " failed, so it lacks nodes from " + img.Image + "."
		case img.Nodes == cluster.NodesUnread:
			f.Reason, f.Message, f.Next = finding.NodesUnreadable, img.Object+" has a node from "+img.Image+", and amiferry may not see whether it is Ready.", "Grant the missing right with:\namiferry connect"
		case img.Nodes == cluster.NodesExpected:
			f.State, f.Message, f.Next = finding.Waiting, img.Object+" still waits for nodes from "+img.Image+".", "Run the same command again to go on waiting."
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}
