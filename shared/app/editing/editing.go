// Package editing makes the edits that a visit proposes in a folder of
// files. Committing them is left to a person or a CI job.
package editing

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/gitops"
)

// Editor edits one cluster's files.
type Editor struct {
	Cluster config.Cluster
	// Configured lists the config's clusters, which may share those files.
	Configured []config.Cluster
	Dir        *os.Root
	// DryRun neither copies nor writes.
	DryRun    bool
	SkipGates bool
}

// Report is what became of a visit's proposals.
type Report struct {
	Cluster  string
	Findings []finding.Finding
	Changes  []Change
	Diff     string
}

// Change is a proposal that the files now have, or after a dry run would have.
type Change struct {
	cluster.Proposal
	Places []gitops.Place
}

// Visit is the visit whose outcome Edit needs.
func (e Editor) Visit() fleet.Visit {
	return fleet.Visit{Cluster: e.Cluster, ForEdit: true, DryRun: e.DryRun, SkipGates: e.SkipGates}
}

// Edit makes the proposed edits, and checks the files of the objects that are to stay as they are.
func (e Editor) Edit(ctx context.Context, out cluster.Outcome) (Report, error) {
	r := Report{Cluster: e.Cluster.Name, Findings: withRepairs(out.Findings)}
	if len(r.Findings) > 0 {
		r.Cluster = cmp.Or(r.Cluster, r.Findings[0].Cluster)
	}
	proposals, whyNoAdvance := map[string]cluster.Proposal{}, e.whyNoAdvance(out)
	for _, p := range out.Proposals {
		if p.Urgent || whyNoAdvance == "" {
			proposals[p.Object] = p
		}
	}
	target := e.target(r.Cluster, out.Images, proposals)
	// A marker cannot be judged without all the objects that it may name.
	if out.Partial || len(target.Objects) == 0 {
		r.Findings = append(r.Findings, e.notDone(r, out.Partial)...)
		return r, nil
	}
	plan, err := gitops.MakePlan(ctx, e.Dir.FS(), target)
	if ctx.Err() != nil {
		r.Findings = append(r.Findings, e.about(r, "cluster", finding.NotDone, "The run was interrupted, so no file was changed.", "Run the same command again."))
		return r, nil //nolint:nilerr // the finding says it
	} else if err != nil {
		return r, fmt.Errorf("read %s: %w", e.Dir.Name(), err)
	}
	if !e.DryRun {
		plan.Apply(ctx, e.Dir)
	}
	r.Diff = plan.Diff()
	e.describe(&r, target, plan, proposals, whyNoAdvance)
	return r, nil
}

// whyNoAdvance says why objects that work stay as they are, or is "".
func (e Editor) whyNoAdvance(out cluster.Outcome) string {
	switch {
	case e.Cluster.Mode == config.Repair:
		return "the cluster's mode is repair"
	case out.DenyInDoubt:
		return "the new release may be denied"
	}
	return ""
}

func (e Editor) target(name string, images []cluster.Image, proposals map[string]cluster.Proposal) gitops.Cluster {
	c := gitops.Cluster{Name: name}
	if folder, err := filepath.Abs(e.Dir.Name()); err == nil {
		c.Folder, c.Repository = filepath.Base(folder), repositoryAround(folder)
	}
	for _, other := range e.Configured {
		// A cluster that is not in the config has no kind there.
		if other.Name != name && (other.Kind == e.Cluster.Kind || e.Cluster.Kind == "" || kind.Of(other.Kind).EKS && kind.Of(e.Cluster.Kind).EKS) {
			c.Others = append(c.Others, other.Name)
		}
	}
	for _, img := range images {
		if img.ByHand { // a marker may still name it
			c.Objects = append(c.Objects, gitops.Object{Name: img.Object, From: img.Image, Ignored: true})
		} else if gitops.Editable(img.Object) {
			c.Objects = append(c.Objects, gitops.Object{Name: img.Object, From: img.Image, To: proposals[img.Object].To, Ignored: img.Ignored})
		}
	}
	return c
}

// repositoryAround finds the Git work tree that a folder is, or is in.
func repositoryAround(folder string) gitops.Repository {
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	for top, within := folder, "."; top != filepath.Dir(top); top, within = filepath.Dir(top), path.Join(filepath.Base(top), within) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return gitops.Repository{Files: os.DirFS(top), Folder: within}
		}
	}
	return gitops.Repository{}
}

// withRepairs turns each dead pin that has a way forward into its proposal. One that
// the gates have let through wins over the nearest release, which no gate has seen.
func withRepairs(proposed []finding.Finding) (findings []finding.Finding) {
	hasProposal := map[string]bool{}
	for _, f := range proposed {
		hasProposal[f.Object] = hasProposal[f.Object] || f.Reason == finding.EditProposed
	}
	for _, f := range proposed {
		if f.To != "" && (f.Reason == finding.PinUnresolved || f.Reason == finding.VariantMissing) {
			if hasProposal[f.Object] {
				continue
			}
			f.Reason = finding.EditProposed
		}
		findings = append(findings, f)
	}
	return findings
}
