package okd

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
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

// Request is one run on one cluster.
type Request struct {
	Client   *kube.Client
	Settings config.Cluster
	Intent   Intent
	// DryRun plans, and neither copies nor writes.
	DryRun bool
}

// Outcome is what a run found and did.
type Outcome struct {
	InfraID  string
	Findings []finding.Finding
	// Partial says that the run did not get to see the whole cluster.
	Partial bool
	// Pending lists the copies that a later run can use.
	Pending []copies.Request
	Sets    []SetStatus
	// Applied gives, by object, the id of amiferry's that a set still names.
	Applied map[string]string
}

// SetStatus says what a set boots.
type SetStatus struct {
	Object  string `json:"object"`
	Image   string `json:"image"`
	Release string `json:"release,omitempty"`
}

type run struct {
	Request
	ferry  *copies.Service
	images imageReader
	writes ledger.Table[Writes]
	s      Snapshot

	// changes holds each set's change of image, and done all other writes.
	changes map[string]finding.Finding
	done    []finding.Finding
	// failed holds the writes that were refused, which are not tried again.
	failed map[string]finding.Finding
}

// Run observes, plans and applies until nothing is left that it can do now. A
// fault of the cluster is a finding, never an error.
func Run(ctx context.Context, f *copies.Service, req Request) Outcome {
	r := &run{
		Request: req, ferry: f, s: newSnapshot(), changes: map[string]finding.Finding{}, failed: map[string]finding.Finding{},
		images: imageReader{cloud: f.Cloud, asked: map[question]bool{}},
		writes: ledger.Table[Writes]{Store: f.Ledger, Kind: "writes"},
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
	return Outcome{
		InfraID: r.s.InfraID, Partial: err != nil || r.s.Paused, Pending: r.pending(), Sets: r.statuses(), Applied: r.applied(),
		Findings: finding.InCluster(cmp.Or(req.Settings.Name, r.s.InfraID), findings),
	}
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
		if undone := r.dropUndone(); r.Intent.Verb == Rollback && len(undone) > 0 {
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
		if err := r.ferry.Clock.Sleep(ctx, settleTime); err != nil {
			return Plan{}, finding.Transientf(finding.ClusterUnreachable, "stopped before the repair could be confirmed: %w", err)
		}
	}
}

func (r *run) observe(ctx context.Context) (err error) {
	s, first := &r.s, r.s.InfraID == ""
	s.Now = r.ferry.Clock.Now()
	if s.Identity, err = Identify(ctx, r.Client); err != nil || s.Paused {
		return err
	}
	if err := readCluster(ctx, r.Client, s); err != nil {
		return err
	}
	if first {
		s.Settings, s.Key = r.Settings, r.ferry.Config.Copies.Key(s.Region)
		if err := r.images.confirmAccount(ctx, s); err != nil {
			return err
		}
		s.Writes = r.writes.Get(ctx, s.InfraID)
	}
	if err := r.images.read(ctx, s, r.Intent); err != nil {
		return err
	}
	if r.Intent.Verb == Release || newPlanner(*s).sawRevert() {
		refused := s.Enrolment.Err
		if s.Enrolment = readEnrolment(ctx, r.Client); r.failed[enrolmentObject].Object != "" {
			s.Enrolment.Err = refused
		}
	}
	return nil
}

// plan makes a plan, asks for the copies that it needs, and plans again with the answers.
func (r *run) plan(ctx context.Context) Plan {
	plan := MakePlan(r.s, r.Intent)
	for _, source := range plan.Copies {
		req := r.copyRequest(source)
		req.DryRun = r.DryRun
		if r.images.stock != nil {
			req.Listings = map[string]copies.Listing{r.s.Region: *r.images.stock}
		}
		if img, ok := r.s.Upstream[source.ID]; ok {
			req.Image = &img
		}
		r.s.Copies[source] = r.ferry.Ensure(ctx, req)[0]
	}
	if len(plan.Copies) > 0 {
		plan = MakePlan(r.s, r.Intent)
	}
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step Step) bool { return r.failed[step.Finding.Object].Object != "" })
	return plan
}

func (r *run) copyRequest(source image.Ref) copies.Request {
	return copies.Request{Source: source, Regions: []string{r.s.Region}, Claim: image.ClusterClaim(r.s.InfraID)}
}
