// Package editing makes the edits that a visit proposes in a folder of
// manifests. Committing them is left to a person or a CI job.
package editing

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/gitops"
)

// Editor edits one cluster's manifests.
type Editor struct {
	Cluster config.Cluster
	Dir     *os.Root
	// DryRun neither copies nor writes.
	DryRun bool
}

// Visit is the visit whose findings Edit needs. Propose mode copies, and never writes to the cluster.
func (e Editor) Visit() fleet.Visit {
	v := fleet.Visit{Cluster: e.Cluster, DryRun: e.DryRun}
	v.Cluster.Mode = config.Propose
	return v
}

// Edit makes the proposed edits, and returns the findings with what became of each, and a diff.
func (e Editor) Edit(ctx context.Context, proposed []finding.Finding) (findings []finding.Finding, diff string, err error) {
	findings = withRepairs(proposed)
	var wants []gitops.Want
	var live []string
	for i, f := range findings {
		live = append(live, f.Object)
		switch {
		case f.Reason != finding.EditProposed:
		case f.To == "":
			findings[i].Message = "The set's manifest can be edited once the copy is available and has an id."
		case e.Cluster.Mode == config.Repair && f.State != finding.Attention:
			findings[i].Message = "The set can launch, and the cluster's mode is repair, so its manifest was not moved to " + f.To + "."
		default:
			wants = append(wants, gitops.Want{Object: f.Object, From: f.From, To: f.To, Alike: alike(findings, f)})
		}
	}
	if len(wants) == 0 || ctx.Err() != nil {
		return findings, "", nil //nolint:nilerr // after an interrupt the proposals stand, and the caller says why
	}
	tree, err := gitops.Read(e.Dir.FS())
	if err != nil {
		return nil, "", fmt.Errorf("read %s: %w", e.Dir.Name(), err)
	}
	plan, err := tree.Plan(wants, slices.Compact(slices.Sorted(slices.Values(live))))
	if err != nil {
		return nil, "", fmt.Errorf("read %s: %w", e.Dir.Name(), err)
	}
	for _, w := range plan.Writes {
		if !e.DryRun {
			if err := w.Apply(e.Dir); err != nil {
				plan.Fail(w.Path, err)
				continue
			}
		}
		diff += w.Diff
	}
	for i, f := range findings {
		if result, ok := plan.Results[f.Object]; ok && f.Reason == finding.EditProposed {
			findings[i] = e.describe(f, result)
		}
	}
	return findings, diff, nil
}

// withRepairs turns each dead pin that has a way forward into its proposal. One that
// the gates have let through wins over the nearest release, which no gate has seen.
func withRepairs(proposed []finding.Finding) (findings []finding.Finding) {
	for _, f := range proposed {
		if f.To != "" && (f.Reason == finding.PinUnresolved || f.Reason == finding.VariantMissing) {
			if slices.ContainsFunc(proposed, func(g finding.Finding) bool { return g.Object == f.Object && g.Reason == finding.EditProposed }) {
				continue
			}
			f.Reason = finding.EditProposed
		}
		findings = append(findings, f)
	}
	return findings
}

// alike lists the other objects that have f's image.
func alike(findings []finding.Finding, f finding.Finding) (objects []string) {
	for _, other := range findings {
		if other.From == f.From && other.Object != f.Object && !slices.Contains(objects, other.Object) {
			objects = append(objects, other.Object)
		}
	}
	return objects
}

// drift is the part of a proposal that whoever reviews the commit must still see.
var drift = regexp.MustCompile(`(no node|\d+ nodes?) will drift.*?\.( |$)`)

func (e Editor) describe(f finding.Finding, r gitops.Result) finding.Finding {
	if r.Err != nil {
		f.State, f.Reason = finding.Attention, finding.FromError(f.Object, r.Err).Reason
		f.Message = fmt.Sprintf("%s should name %s, and was not edited in %s: %v.", f.Object, f.To, e.Dir.Name(), r.Err)
		if f.Reason == finding.ManifestAmbiguous {
			f.Next = "Run this again on the folder of this cluster alone, or make the edit yourself.\n" + f.Next
		}
		return f
	}
	place, cost := fmt.Sprintf("%s:%d", r.Path, r.Line), strings.TrimSpace(drift.FindString(f.Message))
	f.Reason, f.Next = finding.ManifestEdited, "Commit "+r.Path+", and have it synced."
	switch {
	case r.Was == f.To:
		f.State, f.Message = finding.Warning, fmt.Sprintf("%s already names %s. The cluster still has %s.", place, f.To, f.From)
	case e.DryRun:
		f.State, f.Message, f.Next = finding.Planned, fmt.Sprintf("%s names %s, and would be changed to %s.", place, r.Was, f.To), ""
	default:
		f.State, f.Message = finding.Changed, fmt.Sprintf("%s named %s. amiferry changed it to %s.", place, r.Was, f.To)
	}
	if cost != "" {
		f.Message += " Once that is synced, " + cost
	}
	return f
}
