package okd

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// run is the driver of one run on one cluster.
type run struct {
	Platform
	cluster.Request
	images *imageReader
	s      Snapshot
	// plan is the latest.
	plan Plan

	canaries cluster.SeenCanaries
	// nodes are read once, since rounds are seconds apart.
	nodes map[string]node
	// remembers is set unless a person asked for a dry run. Report mode keeps its ledger.
	remembers bool
	// optOutErr is why the opt-out was refused in this run.
	optOutErr error
	// large says that the latest plan needs waves, and waves has those that are left.
	large bool
	waves []wave
}

// Command implements cluster.Commander. A fault of the cluster becomes a finding, under the cluster's own name.
func (p Platform) Command(ctx context.Context, req cluster.Request, cmd rollout.Command) (cluster.Outcome, error) {
	r := &run{Platform: p, Request: req, s: newSnapshot(), images: newImageReader(p.Account), canaries: cluster.SeenCanaries{}}
	r.s.Settings, r.s.Scope, r.s.Gates = req.Settings, req.Scope(cmd), req.Gates
	r.remembers, r.DryRun = !req.DryRun, req.DryRun || r.s.Scope.ReportsOnly() && cmd.Verb != rollout.Retry

	result, err := converge.Run(ctx, req.Loop(converge.Loop{
		Clock: p.Clock, Codec: codec, Command: cmd, DryRun: r.DryRun, Edit: r.editFor,
		ShowWriters: r.showWriters,
	}), r)
	if !result.Planned {
		r.plan = Plan{}
	}
	r.countLost(ctx, result.Lost)
	findings := r.withAlternatives(ctx, result.Findings)
	if err != nil {
		findings = append(findings, finding.FromError("cluster", err))
	} else if r.DryRun && r.remembers {
		findings = escalate(findings, r.plan)
	}
	return cluster.Outcome{
		Partial: err != nil || r.s.Paused || r.s.ClusterAPI.Err != nil, Pending: r.pending(), Images: r.statuses(), Applied: r.applied(),
		Unchecked: r.s.unchecked(), Broken: r.plan.Broken, Releases: r.plan.Releases, Canary: r.plan.Canary && !r.DryRun && !r.ForEdit,
		Workers: r.workers(), Proposals: r.plan.Proposals, Writes: result.Writes, Canaries: r.canaries.Left(r.s.InfraID, r.s.Region), Doubt: r.s.doubt(),
		Findings: finding.InCluster(cmp.Or(r.Settings.Name, r.s.InfraID), findings),
	}, nil
}

// Observe implements converge.Driver.
func (r *run) Observe(ctx context.Context) (converge.View, error) {
	err := r.read(ctx)
	s := &r.s // a copy would keep this round's objects alive during the next
	living := sync.OnceValue(func() map[string]bool {
		living := map[string]bool{}
		for _, m := range s.Machines {
			living[m.Object()] = !m.Deleting
		}
		return living
	})
	return converge.View{
		Now: s.Now, Gone: func(object string) bool { return !living()[object] },
		Groups: func(yield func(converge.Group) bool) {
			for set := range s.allSets {
				if !yield(converge.Group{Object: set.Object(), Value: set.Spec.AMI.String(), Previous: set.previous().String(), Marks: set.Marks}) {
					return
				}
			}
		},
	}, err
}

func (r *run) read(ctx context.Context) error {
	s, first := &r.s, r.s.InfraID == ""
	identity, err := Identify(ctx, r.Client)
	if err != nil {
		return err // what earlier rounds did is still reported under the last identity
	}
	s.Identity, s.Wall = identity, r.Clock.Now()
	s.Now = r.Client.ClusterTime(s.Wall)
	if len(r.waves) > 0 {
		return r.readWave(ctx)
	}
	if err := readCluster(ctx, r.Client, s); err != nil {
		return err
	}
	r.noteCanaries()
	if first {
		s.Key = r.Account.Key(s.Region)
		if err := r.images.confirmAccount(ctx, s); err != nil {
			return err
		}
		r.nodes, s.NodesErr = readNodes(ctx, r.Client, s.Machines)
		s.Writes = r.writes().Get(ctx, s.InfraID)
	}
	s.linkNodes(r.nodes)
	// Which sets need a target depends on it.
	early := s.Scope.Command.Verb == rollout.Unmark || s.listsRegion()
	if early {
		r.readEnrolment(ctx)
	}
	if err := r.images.read(ctx, s, s.Scope.Command); err != nil {
		return err
	}
	if !early && newPlanner(*s).sawRevert() {
		r.readEnrolment(ctx)
	}
	r.readTrials(ctx, s, r.remembers)
	if r.images.listing == nil && s.mayChangeImage() {
		if err := r.images.listOwn(ctx, s); err != nil {
			return err
		}
		s.Trials = assess(*s, s.Trials)
	}
	if len(s.Settings.After) > 0 && s.Earlier == nil && r.images.listing != nil && newPlanner(*s).needsEarlier(s.Scope.Command) {
		s.Earlier = r.Gates.Earlier(ctx)
	}
	return nil
}

func (r *run) readEnrolment(ctx context.Context) {
	r.s.Enrolment = readEnrolment(ctx, r.Client)
	r.s.Enrolment.Err = cmp.Or(r.optOutErr, r.s.Enrolment.Err)
}

// Plan implements converge.Driver. It asks for the copies that a plan needs, and plans again with the answers.
func (r *run) Plan(ctx context.Context, _ []Step) (converge.Plan[Step], error) {
	if len(r.waves) > 0 {
		return r.planWave(), nil
	}
	r.plan = MakePlan(r.s)
	for _, source := range r.plan.Copies {
		req := r.copyRequest(source)
		req.DryRun = r.DryRun
		if r.images.listing != nil {
			req.Listings = map[string]copies.Listing{r.s.Region: *r.images.listing}
		}
		if img, ok := r.s.Upstream[source.ID]; ok {
			req.Image = &img
		}
		r.s.Copies[source] = r.Copies.Ensure(ctx, req)[0]
	}
	if len(r.plan.Copies) > 0 {
		r.plan = MakePlan(r.s)
	}
	r.large = r.needsWaves(r.plan)
	return r.handOver(), nil
}

// handOver gives the loop the latest plan's steps and findings.
func (r *run) handOver() converge.Plan[Step] {
	findings := slices.DeleteFunc(r.plan.Findings, func(f finding.Finding) bool {
		foretold := f.State == finding.Planned && slices.Contains([]finding.Reason{finding.FailedMachineDeleted, finding.EditProposed, finding.Released}, f.Reason)
		return foretold && !r.DryRun
	})
	plan := converge.Plan[Step]{Steps: r.plan.Steps, Findings: findings, Settling: r.plan.Settling}
	r.plan.Steps, r.plan.Findings = nil, nil
	return plan
}

func (r *run) setOf(object string) MachineSet {
	for set := range r.s.allSets {
		if set.Object() == object {
			return set
		}
	}
	return MachineSet{}
}

func (r *run) editFor(object, id string) string {
	return newPlanner(r.s).editFor(r.setOf(object), id)
}

// showWriters is asked about a set, since only a set's patch is counted as lost.
func (r *run) showWriters(object string) string {
	set := r.setOf(object)
	return r.s.oc("get", set.resource(), set.Name, "-o", "yaml", "--show-managed-fields")
}

func (r *run) copyRequest(source image.Ref) copies.Request {
	return copies.Request{Source: source, Regions: []string{r.s.Region}, Claim: image.ClusterClaim(r.s.InfraID)}
}
