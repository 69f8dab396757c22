package controls

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/parameter"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Use is the objects of one cluster that are on a release.
type Use struct {
	Cluster config.Cluster
	Objects []cluster.Image
	// Findings say what the next run does about each. Unread says what could not be read, and so may be on it too.
	Findings, Unread []finding.Finding
}

// Uses reads each cluster once, and changes nothing.
func (r Resolver) Uses(ctx context.Context, rel Release) (uses []Use) {
	visits := fleet.Visits(r.Clusters, true)
	for i, v := range visits {
		// Plain Auto Scaling groups are listed only if their image is denied.
		if _, commanded := fleet.TakesCommands(v.Cluster); !commanded || kind.Of(v.Cluster.Kind).NodeGroups || kind.Of(v.Cluster.Kind).Groups {
			visits[i].Cluster.Deny = slices.Concat(v.Cluster.Deny, rel.List())
		}
	}
	outcomes := r.Fleet.RunAll(ctx, visits)
	on := r.holds(ctx, rel, outcomes)
	for i, out := range outcomes {
		if !kind.Of(r.Clusters[i].Kind).OnAWS() { // it is on no release, even if it cannot be read
			continue
		}
		use, objects := Use{Cluster: r.Clusters[i]}, map[string]bool{}
		for _, img := range out.Images {
			if is, err := on(img); is {
				use.Objects, objects[img.Object] = append(use.Objects, img), true
			} else if err != nil {
				use.Unread = append(use.Unread, finding.InAccount(use.Cluster.Account, finding.InCluster(use.Cluster.Name, []finding.Finding{finding.FromError(img.Object, err)}))...)
			}
		}
		var fine []finding.Finding
		for _, f := range out.Findings {
			switch unread := out.Partial && (f.Object == "cluster" || f.Reason.FailedLook()); {
			case f.State != finding.OK && objects[f.Object]:
				use.Findings = append(use.Findings, f)
			case f.State != finding.OK && unread:
				use.Unread = append(use.Unread, f)
			case objects[f.Object]:
				fine = append(fine, f)
			}
		}
		use.Findings = finding.Merge(use.Findings, fine)
		if len(use.Objects)+len(use.Unread) > 0 {
			uses = append(uses, use)
		}
	}
	return uses
}

// holds tells whether an object's image is of a release. For one of no public line, that takes a look at each id.
func (r Resolver) holds(ctx context.Context, rel Release, outcomes []cluster.Outcome) func(cluster.Image) (bool, error) {
	traced := func(img cluster.Image) []string {
		if !img.Override && img.Release != "" {
			return img.Selects
		}
		return append(strings.Fields(img.Image), img.Selects...) // a class may name several
	}
	var ids []string
	for _, out := range outcomes {
		for _, img := range out.Images {
			ids = append(ids, traced(img)...)
		}
	}
	list, sources := rel.List(), r.Org.Denials.Look(ctx, ids)
	return func(img cluster.Image) (_ bool, doubt error) {
		for _, id := range traced(img) {
			source, name, err := sources.Of(id)
			if doubt = cmp.Or(doubt, err); slices.Contains(list, id) || slices.Contains(list, source) || list.Has(name) {
				return true, nil
			}
		}
		name := release.ParseName(img.Release)
		name.Line = cmp.Or(name.Line, release.ParseName(img.Image).Line) // two lines may share a version
		return slices.Contains(list, img.Image) || !img.Override && list.Has(name) || img.Partly != "" && list.Has(release.ParseName(img.Partly)), doubt
	}
}

// Users says who is on the release of a deny, and what becomes of each. staying counts those that only a person can move.
func (r Resolver) Users(ctx context.Context, denial control.Control) (findings []finding.Finding, staying int) {
	for _, use := range r.Uses(ctx, Named(denial)) {
		findings, staying = slices.Concat(findings, use.Findings, use.Unread), staying+use.staying()
	}
	if denial.Cluster == "" {
		findings = append(findings, r.published(ctx, Named(denial))...)
	}
	return findings, staying
}

// published says what becomes of the mirrors' parameters that hold a denied release.
func (r Resolver) published(ctx context.Context, rel Release) []finding.Finding {
	found := slices.Concat(parallel.Map(r.Org.Mirroring(r.Org.Config.Mirrors...), func(j jobs.Set) (findings []finding.Finding) {
		for _, plan := range mirror.MakePlan(j.Mirrors.Observe(ctx, mirror.Sweep, j.Config.Mirrors...)) {
			findings = append(findings, plan.Report()...)
		}
		return findings
	})...)
	var held []string
	for _, f := range found {
		held = append(held, f.From)
	}
	sources := r.Org.Denials.Look(ctx, held)
	return slices.DeleteFunc(found, func(f finding.Finding) bool {
		source, _, _ := sources.Of(f.From)
		return !f.Reason.FailedLook() && !slices.Contains(rel.List(), source)
	})
}

// staying counts the objects that no run will take off the release unasked.
func (u Use) staying() int {
	leaving := map[string]bool{}
	for _, f := range u.Findings {
		if f.State == finding.Planned && f.To != "" && f.Reason != finding.EditProposed && (u.Cluster.Mode.Writes() || parameter.IsNamed(f.Object) && u.Cluster.Mode != config.Report) {
			leaving[f.Object] = true
		}
	}
	return len(u.Objects) - len(leaving)
}
