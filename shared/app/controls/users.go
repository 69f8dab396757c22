package controls

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/nodegroup"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Use is the objects of one cluster that are on a release.
type Use struct {
	Cluster config.Cluster
	Objects []cluster.Image
	// Findings say what the next run does about each, and what could not be read.
	Findings []finding.Finding
}

// Uses reads each cluster once, and changes nothing.
func (r Resolver) Uses(ctx context.Context, rel Release) (uses []Use) {
	visits := fleet.Visits(r.Clusters, true)
	for i, v := range visits {
		// Plain Auto Scaling groups are listed only if their image is denied.
		if _, commanded := fleet.TakesCommands(v.Cluster); !commanded || kind.Of(v.Cluster.Kind).NodeGroups {
			visits[i].Cluster.Deny = slices.Concat(v.Cluster.Deny, rel.List())
		}
	}
	outcomes := r.Fleet.RunAll(ctx, visits)
	on := r.holds(ctx, rel, outcomes)
	for i, out := range outcomes {
		use, objects := Use{Cluster: r.Clusters[i]}, map[string]bool{}
		for _, img := range out.Images {
			if on(img) {
				use.Objects, objects[img.Object] = append(use.Objects, img), true
			}
		}
		var fine []finding.Finding
		for _, f := range out.Findings {
			switch unread := out.Partial && (f.Object == "cluster" || f.Reason.FailedLook()); {
			case f.State != finding.OK && (objects[f.Object] || unread):
				use.Findings = append(use.Findings, f)
			case objects[f.Object]:
				fine = append(fine, f)
			}
		}
		use.Findings = finding.Merge(use.Findings, fine)
		if len(use.Objects)+len(use.Findings) > 0 {
			uses = append(uses, use)
		}
	}
	return uses
}

// holds tells whether an object's image is of a release. For one of no public line, that takes a look at each id.
func (r Resolver) holds(ctx context.Context, rel Release, outcomes []cluster.Outcome) func(cluster.Image) bool {
	var ids []string
	for _, out := range outcomes {
		for _, img := range out.Images {
			if img.Override || img.Release == "" {
				ids = append(ids, img.Image)
			}
		}
	}
	list, sources := rel.List(), r.Org.Denials.Look(ctx, ids)
	return func(img cluster.Image) bool {
		source, name, _ := sources.Of(img.Image)
		return slices.Contains(list, img.Image) || slices.Contains(list, source) || list.Has(name) || !img.Override && list.Has(release.ParseName(img.Release))
	}
}

// Rollbacks gives the visits that take the objects back, and a finding for what no visit can.
// A visit passes over an object that has left the release since it was seen.
func Rollbacks(rel Release, uses []Use) (visits []fleet.Visit, left []finding.Finding) {
	for _, u := range uses {
		if _, commanded := fleet.TakesCommands(u.Cluster); !commanded || len(u.Objects) == 0 {
			left = append(left, u.notTakenBack(rel)...)
			continue
		}
		cmd := rollout.Command{Verb: rollout.Rollback, From: rel.List()}
		for _, img := range u.Objects {
			if strings.HasPrefix(img.Object, bootcheck.GroupObject("")) {
				left = append(left, Use{Cluster: u.Cluster, Objects: []cluster.Image{img}}.notTakenBack(rel)...)
				continue
			}
			name := path.Base(img.Object)
			if strings.HasPrefix(img.Object, nodegroup.Prefix) {
				name = img.Object
			}
			cmd.Names = append(cmd.Names, name)
			if image.IsID(img.Image) && !slices.Contains(cmd.From, img.Image) {
				cmd.From = append(cmd.From, img.Image)
			}
		}
		if len(cmd.Names) > 0 {
			visits = append(visits, fleet.Visit{Cluster: u.Cluster, Command: cmd})
		}
	}
	return visits, left
}

func (u Use) notTakenBack(rel Release) (findings []finding.Finding) {
	for _, img := range u.Objects {
		findings = append(findings, finding.Finding{
			Account: u.Cluster.Account, Cluster: u.Cluster.Name, Object: img.Object, State: finding.Attention, Reason: finding.RollbackRefused,
			Message: fmt.Sprintf("It is on %s, and amiferry does not write to such an object.", rel.Name), Next: "Give it an earlier image where it is defined.",
		})
	}
	if len(findings) == 0 { // it could not be read, so it may be on the release
		for _, f := range u.Findings {
			f.State = finding.Attention
			findings = append(findings, f)
		}
	}
	return findings
}

// Users says who is on the release of a deny, and what becomes of each. staying counts those that only a person can move.
func (r Resolver) Users(ctx context.Context, denial control.Control) (findings []finding.Finding, staying int) {
	for _, use := range r.Uses(ctx, Named(denial)) {
		findings, staying = append(findings, use.Findings...), staying+use.staying()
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
		if f.State == finding.Planned && f.To != "" && f.Reason != finding.EditProposed && u.Cluster.Mode.Writes() {
			leaving[f.Object] = true
		}
	}
	return len(u.Objects) - len(leaving)
}
