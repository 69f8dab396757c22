// Package mirroring does at once, for the CLI, what discover, copy and stage do
// between them for a mirror.
package mirroring

import (
	"context"
	"errors"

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
	plan := func(depth mirror.Depth) []mirror.Plan {
		return mirror.MakePlan(p.Mirrors.Observe(ctx, depth, mirrors...))
	}
	var requests []copies.Request
	for _, first := range plan(mirror.CopiesOnly) {
		for _, req := range first.Copies {
			req.DryRun, req.Retry = p.DryRun, p.Retry
			requests = append(requests, req)
		}
	}
	p.Waiter.NoWait = p.Waiter.NoWait || p.DryRun
	results := p.Waiter.Copies(ctx, p.Copies, requests...)

	// Planned again, for the copies that have become available, whoever started them.
	plans := make([]mirror.Plan, len(mirrors))
	if ctx.Err() == nil {
		plans = plan(p.Depth)
	}
	if !p.DryRun {
		p.Mirrors.Apply(ctx, plans)
	}
	for i, m := range mirrors {
		var copied []finding.Finding
		for _, r := range results {
			if f := r.News(); r.For == image.MirrorClaim(m.Name) && f.State != finding.OK {
				copied = append(copied, f)
			}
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
