package karpenter

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// run is the driver of one run on one cluster.
type run struct {
	Platform
	cluster.Request
	s      Snapshot
	images imageReader
	// plan is the latest.
	plan Plan
	// record names the cluster's Memory in the ledger, and stored is what that holds.
	record string
	stored Memory
	// changed says that the run has done something that a person is told of.
	changed bool
	rounds  int
	// nodes are by name. someInstance is one of theirs, whose tags name the cluster.
	nodes        map[string]node
	someInstance string
	running      cluster.SeenCanaries
}

// Command implements cluster.Commander.
func (p Platform) Command(ctx context.Context, req cluster.Request, cmd rollout.Command) (cluster.Outcome, error) {
	r := &run{Platform: p, Request: req, s: newSnapshot(p.Clock.Now(), req.Settings), running: cluster.SeenCanaries{}}
	r.s.Gates, r.s.Scope, r.images = req.Gates, req.Scope(cmd), p.imageReader(&r.s, !req.DryRun)
	result, err := converge.Run(ctx, req.Loop(converge.Loop{
		Clock: p.Clock, Codec: codec, Command: cmd, DryRun: req.DryRun,
		Edit: func(object, alias string) string { return editFor(path.Base(object), alias) },
		ShowWriters: func(object string) string {
			return finding.Command("kubectl", "get", object, "-o", "yaml", "--show-managed-fields")
		},
	}), r)
	if !result.Planned {
		r.plan = Plan{}
	}
	r.rememberLost(ctx, result.Lost)
	out := cluster.Outcome{
		Findings: result.Findings, Broken: r.plan.Broken, Images: r.plan.Boots, Releases: r.plan.Releases,
		Unchecked: r.s.unchecked(), Applied: map[string]string{}, Proposals: r.plan.Proposals, Writes: result.Writes, Doubt: cmp.Or(r.s.LedgerErr, r.s.MirrorErr),
		Readers: r.plan.Readers, Kubernetes: r.s.Kubernetes,
		Canary: r.plan.Canary && !req.DryRun && !req.ForEdit, Canaries: r.running.Left(r.record, r.s.Region),
	}
	if result.Planned {
		out.Workers, out.Selections = r.s.workers(), selections(r.s.Classes)
	}
	for _, c := range r.s.Classes {
		if c.advanced() || c.takenBack() { // a person's own rollback is no news to them
			out.Applied[c.Object()] = c.Marks.Applied
		}
	}
	return out, err
}

// Observe implements converge.Driver.
func (r *run) Observe(ctx context.Context) (view converge.View, err error) {
	s := &r.s
	first := s.Kubernetes == ""
	s.Wall = r.Clock.Now()
	if first {
		if s.Kubernetes, err = r.Client.Version(ctx); err != nil {
			return view, err
		}
		// Before the classes, or another run's patch in between would look reverted.
		r.readMemory(ctx)
	}
	if err := readCluster(ctx, r.Client, s); err != nil {
		return view, err
	}
	s.Now = r.Client.ClusterTime(r.Clock.Now())
	if first {
		r.findMemory(ctx)
	}
	// After a canary's verdict come a class's marks and then its pin, each in a round of its own.
	const canaryRounds = 5
	r.rounds++
	s.LastRounds = r.rounds > canaryRounds
	r.noteRunning()
	var groups []converge.Group
	for _, c := range s.Classes {
		groups = append(groups, converge.Group{Object: c.Object(), Value: c.value(), Previous: c.Marks.Previous, Marks: c.Marks})
	}
	return converge.View{Now: s.Now, Groups: slices.Values(groups), Gone: r.gone}, nil
}

// gone reports whether a NodeClaim or a canary that a step deletes has gone, or is going.
func (r *run) gone(object string) bool {
	name := path.Base(object)
	for nodeClaim := range r.s.allNodeClaims() {
		if nodeClaim.Meta.Name == name && nodeClaim.Meta.Deleted.IsZero() {
			return false
		}
	}
	return !slices.ContainsFunc(r.s.Canaries, func(c Canary) bool { return c.Name == name && c.live() })
}

// Plan implements converge.Driver.
func (r *run) Plan(ctx context.Context, late []Step) (plan converge.Plan[Step], err error) {
	r.landed(ctx, late)
	if r.plan, err = r.lookUpAndPlan(ctx); err != nil {
		return plan, err
	}
	if !r.DryRun {
		r.rememberPlan(ctx, r.plan.Learnt)
	}
	// A person who waits is told that the change has taken effect, if it does so soon.
	awaited := slices.ContainsFunc(r.plan.Findings, func(f finding.Finding) bool { return f.Reason == finding.AwaitingKarpenter })
	return converge.Plan[Step]{Steps: r.plan.Steps, Findings: r.plan.Findings, Settling: r.plan.Settling || r.Patient && r.changed && awaited}, nil
}

func (r *run) lookUpAndPlan(ctx context.Context) (Plan, error) {
	s := &r.s
	if s.Scope.Command.Verb == rollout.Unmark {
		return MakePlan(*s), nil // leaving must work with no access to AWS
	}
	if err := r.locate(r.Client, s); err != nil {
		return Plan{}, err
	}
	r.linkNodes(ctx)
	r.readEnds(ctx)
	plan, err := r.images.plan(ctx, MakePlan)
	if err != nil {
		return plan, err
	}
	earlier := s.Earlier == nil && len(s.Settings.After) > 0 && (s.behind() || s.Scope.ForEdit)
	if earlier {
		s.Earlier = r.Gates.Earlier(ctx)
	}
	foresees := s.Scope.Command.Verb == "" || s.Scope.Command.Verb == rollout.Adopt
	groups := r.Gates.Siblings != nil && foresees && (s.behind() || len(plan.Proposals) > 0)
	if groups {
		s.Siblings, r.Gates.Siblings = r.Gates.Siblings(ctx), nil // once is enough
	}
	if earlier || groups {
		return r.images.plan(ctx, MakePlan)
	}
	return plan, nil
}
