// Package mirroring does at once, for the CLI, what discover, copy and stage do
// between them for a mirror.
package mirroring

import (
	"context"
	"errors"
	"slices"

	"github.com/amiferry/amiferry/shared/app/staging"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Pass is one pass over some mirrors.
type Pass struct {
	Mirrors mirror.Service
	Copies  *copies.Service
	// Stager is nil to leave Azure out.
	Stager *azure.MirrorStager
	Waiter wait.Waiter

	Depth mirror.Depth
	// Retry grants new attempts to a copy that has run out of them.
	Retry, DryRun bool
}

// Run copies, waits, shares, publishes and stages.
func (p Pass) Run(ctx context.Context, mirrors []config.Mirror) (findings []finding.Finding) {
	p.Waiter.NoWait = p.Waiter.NoWait || p.DryRun
	var plans []mirror.Plan
	var results []copies.Result
	// Each wait is followed by a new plan, for the copies that it made available.
	for ctx.Err() == nil {
		plans = mirror.MakePlan(p.Mirrors.Observe(ctx, p.Depth, mirrors...))
		requests := p.unasked(plans, results)
		results = append(results, p.Waiter.Copies(ctx, p.Copies, requests...)...)
		if len(requests) == 0 || p.DryRun {
			break
		}
	}
	stopped := ctx.Err() != nil
	if !p.DryRun && !stopped {
		p.Mirrors.Apply(ctx, plans)
	}
	for i, m := range mirrors {
		var copied []finding.Finding
		for _, r := range results {
			if f := r.News(); r.For.Plain() == image.MirrorClaim(m.Name) && f.State != finding.OK {
				copied = append(copied, f)
			}
		}
		if stopped {
			copied = append(copied, finding.FromError("source", finding.Transientf(finding.CopyPending, "stopped before anything was shared, published or staged")))
			findings = append(findings, finding.InMirror(m.Name, copied)...)
			continue
		}
		findings = append(findings, finding.Merge(finding.InMirror(m.Name, copied), plans[i].Report())...)
		for _, d := range plans[i].Disks {
			if p.Stager != nil {
				findings = append(findings, d.Label(p.stage(ctx, d)))
			}
		}
	}
	return findings
}

// unasked lists the copies that the plans want, and that have no result yet.
func (p Pass) unasked(plans []mirror.Plan, results []copies.Result) (requests []copies.Request) {
	for _, plan := range plans {
		for _, req := range plan.Copies {
			req.DryRun, req.Retry = p.DryRun, p.Retry
			req.Regions = slices.DeleteFunc(slices.Clone(req.Regions), func(region string) bool {
				return slices.ContainsFunc(results, func(r copies.Result) bool { return r.For == req.Claim && r.Source == req.Source && r.Region == region })
			})
			if len(req.Regions) > 0 {
				requests = append(requests, req)
			}
		}
	}
	return requests
}

// stage only looks if it may not wait: the bytes pass through this process, so
// there is no work to leave running.
func (p Pass) stage(ctx context.Context, d staged.Disk) finding.Finding {
	p.Stager.Progress = p.Waiter.Show
	result, err := staging.Run(ctx, p.Waiter, func(ctx context.Context) (azure.Result, error) { return p.Stager.StageDisk(ctx, d, p.Waiter.NoWait) })
	switch {
	case errors.Is(err, azure.ErrNotStaged):
		return finding.Finding{
			Reason: finding.Staged, State: finding.Planned, Message: "Release " + d.Release + " is not staged yet.",
			Next: "Run the command without --dry-run or --no-wait.",
		}
	case err != nil:
		return finding.FromError("", err)
	}
	return result.Finding()
}
