// Package nodegroup keeps an EKS cluster's managed node groups on a current release of AWS's
// images, through the EKS API alone. It leaves the replacing of nodes to EKS.
package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Prefix starts a group's name in findings and in commands, since a class often has the same name.
const Prefix = "nodegroup/"

var objects = rollout.Objects{Kind: "nodegroup", Singular: "node group", Plural: "node groups", WritingModes: "follow", NoSuch: finding.NoSuchObject}

// Groups looks after the node groups of one account's clusters.
type Groups struct {
	Account cloud.Account
	Ledger  ledger.Store
	Clock   clock.Clock
	// Mirrors says which release a CUSTOM group's image is, and which come after it.
	Mirrors mirror.Service
}

// Run is the driver of one run on one cluster.
type Run struct {
	Groups
	req cluster.Request
	api cloud.NodeGroups
	s   snapshot
	// stored is the record as the ledger has it, and plan the latest.
	stored []byte
	plan   plan
	// started is the id of the update that it has started.
	started string
	// early says that GivenUp has made its first look.
	early bool
}

// step starts an update if its finding has a To, and otherwise writes marks.
type step struct {
	converge.Change
	group *group
}

// NewRun reads nothing yet. The command, which may be none, has names that lack Prefix.
func (p Groups) NewRun(req cluster.Request, cmd rollout.Command) *Run {
	return &Run{Groups: p, req: req, api: p.Account.NodeGroups(req.Settings.Region, req.Settings.EKSCluster), s: snapshot{
		settings: req.Settings, gates: req.Gates, scope: req.Scope(cmd),
		sources: map[sourceKey]*eksami.Catalog{}, versions: map[string]string{}, mirrored: mirrorami.NewCatalog(req.Settings.Region),
	}}
}

// forget drops all that the run has read of the groups.
func (r *Run) forget() {
	classes := r.s.classes
	*r = *r.NewRun(r.req, r.s.scope.Command)
	r.s.classes = classes
}

// Converge makes the run. The look that GivenUp made serves it too, unless that leads to a write, which takes a new one.
func (r *Run) Converge(ctx context.Context, classes rollout.Siblings) (cluster.Outcome, error) {
	if r.s.classes = classes; r.early {
		if plan, err := r.Plan(ctx, nil); err != nil || len(plan.Steps) > 0 {
			r.forget()
		}
	}
	result, err := converge.Run(ctx, r.req.Loop(converge.Loop{
		Clock: r.Clock, Codec: codec, Command: r.s.scope.Command, DryRun: r.req.DryRun,
		Edit:        func(object, release string) string { return editFor(path.Base(object), release) },
		ShowWriters: func(object string) string { return r.s.aws("list-updates", "--name", path.Base(object)) },
	}), r)
	if !result.Planned {
		r.plan = plan{}
	}
	out := r.plan.Outcome
	out.Findings, out.Writes, out.Doubt = result.Findings, result.Writes, r.s.doubt()
	if out.Unchecked = rollout.Unheard(r.s.earlier); out.Doubt != nil {
		out.Unchecked = append(out.Unchecked, finding.EditProposed, finding.ImageFailed, finding.UpdateFailed, finding.CanaryBlocked, finding.PatchUndone, finding.PinNotRecommended)
	}
	return out, err
}

// Observe implements converge.Driver.
func (r *Run) Observe(ctx context.Context) (converge.View, error) {
	if r.early {
		r.early = false
	} else if err := r.observe(ctx); err != nil {
		return converge.View{}, err
	}
	// Only the record shows that a running update is this run's own. Without it, a rollback would seem reverted.
	disowned := slices.ContainsFunc(r.s.groups, func(g *group) bool { return g.Last.ID == r.started && !g.Last.Own })
	if r.started != "" && r.s.scope.Command.Verb == rollout.Rollback && (r.s.ledgerErr != nil || disowned) {
		return converge.View{}, cmp.Or(r.s.ledgerErr, ledger.ErrNotStored)
	}
	var groups []converge.Group
	for _, g := range r.s.groups {
		groups = append(groups, converge.Group{Object: g.ref(), Value: g.heading(), Previous: g.Marks.Previous, Marks: g.Marks.Marks})
	}
	return converge.View{Now: r.s.now, Groups: slices.Values(groups)}, nil
}

// Plan implements converge.Driver. It reads whatever a plan asks for, until one asks for no more.
func (r *Run) Plan(ctx context.Context, _ []step) (converge.Plan[step], error) {
	for {
		r.plan = makePlan(r.s)
		switch {
		case len(r.plan.lookups) > 0:
			if err := r.lookUp(ctx, r.plan.lookups); err != nil {
				return converge.Plan[step]{}, err
			}
		case r.plan.behind && r.s.earlier == nil && len(r.s.settings.After) > 0:
			r.s.earlier = append([]rollout.Report{}, r.req.Gates.Earlier(ctx)...)
		default:
			return converge.Plan[step]{Steps: r.plan.steps, Findings: r.plan.Findings}, nil
		}
	}
}

// Apply implements converge.Driver. One write stores what was learnt, the marks, and the intent to update a group.
// Of two runs that would each start an update, it lets only one through.
func (r *Run) Apply(ctx context.Context, steps []step) converge.Applied {
	for _, s := range steps {
		if s.Finding.To == "" {
			r.s.mark(s)
		} else {
			s.group.Intent = &intent{Release: s.Finding.To, At: r.s.now, Marks: marks{*s.Marks}}
		}
	}
	stored, errs := r.save(ctx), make([]error, len(steps))
	for i, s := range steps {
		if errs[i] = stored; stored == nil && s.Finding.To != "" {
			errs[i] = r.start(ctx, s.group)
		}
	}
	return converge.Applied{Errs: errs}
}

// start makes the call that a group's intent records.
func (r *Run) start(ctx context.Context, g *group) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	// EKS takes no condition with the call, and knows a group only by its name.
	switch now, err := r.api.Describe(ctx, g.live.Name); {
	case err != nil && !cloud.IsGone(err):
		return err
	case now.ARN != g.live.ARN, now.Kubernetes != g.live.Kubernetes, now.Release != g.live.Release, r.Clock.Now().Sub(r.s.now) > lookTime:
		return converge.ErrReplan // the intent stays, since an earlier try at it may have started
	}
	id, err := r.api.StartUpdate(ctx, g.live, g.Intent.Release, g.token())
	if finding.IsTransient(err) {
		return err // it may have started, so the intent stays
	}
	defer r.save(ctx) //nolint:errcheck // without this, the next look finds the update, or the intent lapses
	if err == nil {
		g.Intent.ID, g.Losing, r.started = id, time.Time{}, id
		return nil
	}
	switch g.Intent = nil; {
	case cloud.IsInUse(err), cloud.IsGone(err):
		g.Losing = cmp.Or(g.Losing, r.s.now)
		return converge.ErrReplan
	case r.s.scope.Command.Verb == rollout.Rollback:
		return finding.Problemf(finding.RollbackRefused, "Make a new group on the earlier release. To keep the other groups off this one:\n"+rollout.Amiferry("deny", string(g.alias())),
			"EKS refused to %w", err)
	case cloud.LacksTemplateRights(err):
		g.LacksRights = true
		return converge.ErrReplan
	case finding.Is(err, finding.UnexpectedError):
		return finding.Problemf(finding.WriteRefused, "Remove the cause, or update the group yourself.", "EKS refused to %w", errors.Unwrap(err))
	}
	return err
}
