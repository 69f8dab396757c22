// Package mirroring does at once, for the CLI, what discover, copy and stage do
// between them for a mirror.
package mirroring

import (
	"context"
	"errors"
	"slices"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/app/staging"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Pass is one pass over some mirrors.
type Pass struct {
	Org jobs.Organization
	// Stager is nil to leave Azure out.
	Stager *azure.MirrorStager
	Waiter wait.Waiter

	Depth mirror.Depth
	// Retry grants new attempts to a copy that has run out of them.
	Retry, DryRun bool
	// Named says that a person chose the mirrors, so the leftover grants of all others are left alone.
	Named bool
	// Guest is as in mirror.Service.
	Guest      bool
	Neighbours Neighbours
}

// Run copies, waits, shares, publishes and stages, in each account of the mirrors.
func (p Pass) Run(ctx context.Context, mirrors []config.Mirror) (findings []finding.Finding) {
	p.Waiter.NoWait = p.Waiter.NoWait || p.DryRun
	p.Guest = p.Guest || p.Neighbours.Err != nil
	leftovers := mirror.Selector(mirror.Any)
	if p.Named || p.Guest {
		leftovers = mirror.Only(mirrors)
	} else if len(p.Neighbours.Mirrors) > 0 {
		leftovers = func(name string) bool { return p.Neighbours.FileOf[name] == "" }
	}
	var accounts []account
	var results []copies.Result
	var lent []finding.Finding
	// Each wait is followed by a new plan, for the copies that it made available.
	for {
		accounts = parallel.Map(p.Org.Revoking(leftovers, mirrors...), func(j jobs.Set) account {
			j.Mirrors = p.Neighbours.Beside(j.Mirrors)
			j.Mirrors.Guest = p.Guest
			return account{j, mirror.MakePlan(j.Mirrors.Observe(ctx, p.Depth, j.Config.Mirrors...))}
		})
		var orders []wait.Order
		for _, a := range accounts {
			for i := range a.plans {
				// A failure comes up again with each new plan.
				loans := a.Mirrors.Lend(ctx, &a.plans[i], p.DryRun)
				lent = append(lent, slices.DeleteFunc(loans, func(f finding.Finding) bool { return slices.Contains(lent, f) })...)
			}
			orders = append(orders, wait.Orders(a.Copies, p.unasked(a.plans, results)...)...)
		}
		results = append(results, p.Waiter.Copies(ctx, orders...)...)
		if len(orders) == 0 || p.DryRun || ctx.Err() != nil {
			break
		}
	}
	stopped := ctx.Err() != nil
	if !p.DryRun && !stopped {
		parallel.Each(accounts, func(a account) { a.Mirrors.Apply(ctx, a.plans) })
	}
	for _, a := range accounts {
		for _, plan := range a.plans {
			if !stopped {
				a.Mirrors.EndLeftovers(ctx, &plan, p.DryRun)
			} else if plan.Leftovers() && len(mirrors) > 0 {
				continue // the mirrors say that the pass was stopped
			}
			findings = append(findings, slices.DeleteFunc(slices.Clone(lent), func(f finding.Finding) bool { return f.Account != plan.Account || f.Mirror != plan.Name })...)
			findings = append(findings, p.finish(ctx, plan, results, stopped)...)
		}
	}
	return append(findings, p.Neighbours.unread(findings)...)
}

// account is the plans for one account's mirrors.
type account struct {
	jobs.Set
	plans []mirror.Plan
}

// finish stages a plan's disks, and gives all of its findings.
func (p Pass) finish(ctx context.Context, plan mirror.Plan, results []copies.Result, stopped bool) (findings []finding.Finding) {
	for _, r := range results {
		name, _ := r.For.Mirror()
		if f := r.News(); r.Account == plan.Account && name == plan.Name && f.State != finding.OK {
			findings = append(findings, f)
		}
	}
	if stopped {
		findings = append(findings, finding.FromError("source", finding.Transientf(finding.CopyPending, "stopped before anything was shared, published or staged")))
		return finding.InAccount(plan.Account, finding.InMirror(plan.Name, findings))
	}
	findings = finding.Merge(finding.InMirror(plan.Name, findings), plan.Report())
	for _, d := range plan.Disks {
		if p.Stager != nil {
			findings = append(findings, d.Label(p.stage(ctx, d)))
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
				return slices.ContainsFunc(results, func(r copies.Result) bool {
					return r.Account == plan.Account && r.For == req.Claim && r.Source == req.Source && r.Region == region
				})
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
