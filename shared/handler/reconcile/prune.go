package reconcile

import (
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// reportsEach is how many reports one sender gets through in the seconds that a
// run leaves if it uses all its time. A small config's thus go out in order.
const reportsEach = 25

func (h Handler) prune(ctx, work context.Context, j jobs.Set) []finding.Finding {
	if !j.Config.Prunes() {
		handler.Ignore(ctx, "nothing has opted in to pruning")
		return nil
	}
	findings := h.Fleet.Prune(work, j, prune.Request{Regions: j.Config.Regions()})
	reports := pruneReports(j.Config, findings)
	parallel.MapLimit(1+len(reports)/reportsEach, reports, func(r incident.Report) struct{} {
		h.send(ctx, j.Account.Member, r)
		return struct{}{}
	})
	return findings
}

// pruneReports has one for every scope, even if it is empty, so that its open alerts can clear.
func pruneReports(cfg config.Config, findings []finding.Finding) (reports []incident.Report) {
	byScope := map[string][]finding.Finding{"": nil}
	for _, c := range cfg.Clusters {
		byScope[incident.ClusterScope(c.Name)] = nil
	}
	for _, m := range cfg.Mirrors {
		byScope[incident.MirrorScope(m.Name)] = nil
	}
	for _, f := range findings {
		byScope[incident.ScopeOf(f)] = append(byScope[incident.ScopeOf(f)], f)
	}
	// A copy that the run did not come to may still have its fault.
	partial := finding.Blinded(byScope[""]) || slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Reason == finding.PruneUnfinished })
	// Naming the regions that were finished lets their own alerts clear all the same.
	for _, region := range cfg.Regions() {
		done := finding.Finding{Object: "region/" + region, Reason: finding.CheckPassed, State: finding.OK, Message: "Pruning has finished in " + region + "."}
		byScope[""] = finding.Merge(byScope[""], []finding.Finding{done})
	}
	for _, scope := range slices.Sorted(maps.Keys(byScope)) {
		reports = append(reports, incident.Report{Scope: pruneScope(scope), Findings: byScope[scope], Partial: partial})
	}
	return reports
}
