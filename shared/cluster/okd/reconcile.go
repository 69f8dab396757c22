package okd

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

const (
	// settleTime lets the cluster's controllers react to a patch.
	settleTime = 2 * time.Second
	// maxRounds covers a patch, a revert, the opt-out, the patch again and the deletions.
	maxRounds = 8
)

type run struct {
	Platform
	cluster.Request
	command cluster.Command
	images  *imageReader
	writes  ledger.Table[Writes]
	s       Snapshot

	// changes holds each set's change of image, and done all other writes.
	changes map[string]finding.Finding
	done    []finding.Finding
	// failed holds the writes that were refused, which are not tried again.
	failed map[string]finding.Finding
}

// Command observes, plans and applies until nothing is left that it can do now.
// A fault of the cluster is a finding, never an error.
func (p Platform) Command(ctx context.Context, req cluster.Request, cmd cluster.Command) (cluster.Outcome, error) {
	r := &run{
		Platform: p, Request: req, command: cmd, s: newSnapshot(), changes: map[string]finding.Finding{}, failed: map[string]finding.Finding{},
		images: newImageReader(p.Account),
		writes: ledger.Table[Writes]{Store: p.Ledger, Kind: "writes"},
	}
	r.DryRun = req.DryRun || req.Settings.Mode == config.Report
	plan, err := r.converge(ctx)
	r.addAlternatives(ctx, plan)
	findings := r.findings(plan)
	if err != nil {
		findings = append(findings, finding.FromError("cluster", err))
	} else if req.Settings.Mode == config.Report && !req.DryRun {
		r.escalate(findings, plan)
	}
	return cluster.Outcome{
		Partial: err != nil || r.s.Paused, Pending: r.pending(), Images: r.statuses(), Applied: r.applied(),
		Findings: finding.InCluster(cmp.Or(req.Settings.Name, r.s.InfraID), findings),
	}, nil
}

func (r *run) converge(ctx context.Context) (Plan, error) {
	for round := 1; ; round++ {
		if err := r.observe(ctx); err != nil {
			return Plan{}, err
		}
		if r.s.Paused {
			return Plan{Findings: []finding.Finding{{
				Object: "cluster", Reason: finding.Paused, State: finding.OK, Message: "Infrastructure has the annotation " + AnnotationIgnore + ", so nothing is done.",
			}}}, nil
		}
		if undone := r.dropUndone(); r.command.Verb == cluster.Rollback && len(undone) > 0 {
			// A person's one-off command does not fight whatever undid it.
			return Plan{Findings: undone}, nil
		}
		plan := r.plan(ctx)
		if r.DryRun || round == maxRounds {
			return plan, nil
		}
		if again := r.apply(ctx, &plan); !again && !plan.Settling {
			return plan, nil
		}
		if err := r.Clock.Sleep(ctx, settleTime); err != nil {
			return Plan{}, finding.Transientf(finding.ClusterUnreachable, "stopped before the repair could be confirmed: %w", err)
		}
	}
}

func (r *run) observe(ctx context.Context) (err error) {
	s, first := &r.s, r.s.InfraID == ""
	s.Now = r.Clock.Now()
	if s.Identity, err = Identify(ctx, r.Client); err != nil || s.Paused {
		return err
	}
	if err := readCluster(ctx, r.Client, s); err != nil {
		return err
	}
	if first {
		s.Settings, s.Key = r.Settings, r.Account.Key(s.Region)
		if err := r.images.confirmAccount(ctx, s); err != nil {
			return err
		}
		s.Writes = r.writes.Get(ctx, s.InfraID)
	}
	if err := r.images.read(ctx, s, r.command); err != nil {
		return err
	}
	if r.command.Verb == cluster.Release || newPlanner(*s).sawRevert() {
		refused := s.Enrolment.Err
		s.Enrolment = readEnrolment(ctx, r.Client)
		if r.failed[enrolmentObject].Object != "" {
			s.Enrolment.Err = refused
		}
	}
	return nil
}

// plan makes a plan, asks for the copies that it needs, and plans again with the answers.
func (r *run) plan(ctx context.Context) Plan {
	plan := MakePlan(r.s, r.command)
	for _, source := range plan.Copies {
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
	if len(plan.Copies) > 0 {
		plan = MakePlan(r.s, r.command)
	}
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step Step) bool { return r.failed[step.Finding.Object].Object != "" })
	return plan
}

func (r *run) copyRequest(source image.Ref) copies.Request {
	return copies.Request{Source: source, Regions: []string{r.s.Region}, Claim: image.ClusterClaim(r.s.InfraID)}
}
