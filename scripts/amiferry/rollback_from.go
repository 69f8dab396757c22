package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/finding"
)

// rollbackFrom takes back the objects that are on a release, in every cluster.
func (a *app) rollbackFrom(ctx context.Context, acct account, text string, dryRun, yes bool) error {
	clusters, err := a.targets(ctx, acct, dryRun)
	if err != nil {
		return err
	}
	resolver := controls.Resolver{Org: acct.org, Fleet: acct.fleet, Home: stack.Home(acct.aws, acct.config).Region, Clusters: clusters}
	rel, err := resolver.Resolve(ctx, text)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	uses := resolver.Uses(ctx, rel)
	visits, left := controls.Rollbacks(rel, uses)
	if a.clusterName == "" && !a.ownKubeconfig() {
		left = append(left, acct.unreadClusters(ctx)...)
	}
	for i := range visits {
		if err := a.learnKind(ctx, &visits[i].Cluster); err != nil {
			return a.refuse(err)
		}
	}
	if len(visits)+len(left) == 0 {
		return a.report([]finding.Finding{{Object: "release/" + rel.Name, State: finding.OK, Reason: finding.RolledBack, Message: "No object is on it."}})
	}

	previews, preview := slices.Clone(visits), slices.Clone(left)
	for i := range previews {
		previews[i].DryRun = true
	}
	for _, out := range acct.fleet.RunAll(ctx, previews) {
		preview = append(preview, out.Findings...)
	}
	passed := controls.PassedOver(rel, uses, preview)
	report := func(findings []finding.Finding) error {
		return a.report(append(slices.DeleteFunc(findings, func(f finding.Finding) bool {
			return f.State == finding.OK && slices.ContainsFunc(passed, func(p finding.Finding) bool {
				return p.Object == f.Object && (p.Cluster == "" || p.Cluster == f.Cluster)
			})
		}), passed...))
	}
	if dryRun || len(visits) == 0 {
		return report(preview)
	}
	for _, f := range preview {
		if f.State == finding.Planned {
			fmt.Fprintln(a.stderr, finding.Plain(fmt.Sprintf("%s: %s: %s -> %s. %s", f.Heading(), f.Object, f.From, f.To, f.Message)))
		}
	}
	if a.interactive && !yes && finding.Any(preview, finding.Planned) {
		if err := a.confirm("Roll these back?"); err != nil {
			return err
		}
	}
	findings := left
	for _, out := range acct.fleet.RunAll(ctx, visits) {
		acct.rememberVisit(ctx, out)
		findings = append(findings, out.Findings...)
	}
	return report(findings)
}
