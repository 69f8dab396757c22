package okd

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// withAlternatives names the instance types and images that would fit. That takes a
// dozen calls, which only a failure is worth, and the finding stands without it.
func (r *run) withAlternatives(ctx context.Context, findings []finding.Finding) []finding.Finding {
	checked, _, _ := r.Checker.Check(ctx, r.plan.Misfits)
	type fault struct {
		object string
		reason finding.Reason
	}
	advice := map[fault]string{}
	for _, f := range checked {
		advice[fault{path.Dir(f.Object), f.Reason}] = f.Next // the last part is the type
	}
	for i, f := range findings {
		findings[i].Next = cmp.Or(advice[fault{f.Object, f.Reason}], f.Next)
	}
	return findings
}

// escalate turns the plan of a cluster in report mode into something that is
// notified: nothing will come of it unless a person acts.
func escalate(findings []finding.Finding, plan Plan) []finding.Finding {
	// A health check gives Failed Machines ever new names, and each would be news.
	findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.Reason == finding.FailedMachineDeleted })
	for i := range findings {
		if f := &findings[i]; f.State == finding.Planned {
			f.State, f.Message = finding.Warning, "Report mode, so only a plan: "+f.Message
			if plan.Broken[f.Object] {
				f.State = finding.Attention
			}
			// Whoever only wants nodes again must not be led to move the sets that work.
			mode := config.Follow
			if slices.Contains(plan.Repairs, f.Object) || len(plan.Repairs) > 0 && strings.HasPrefix(f.Object, "copy/") {
				mode = config.Repair
			}
			f.Next = rollout.Amiferry("apply", "--mode", string(mode), "--kubeconfig", "ADMIN_KUBECONFIG")
		}
	}
	return findings
}

func (r *run) pending() (requests []copies.Request) {
	for source, result := range r.s.Copies {
		if result.State == copies.Pending {
			requests = append(requests, r.copyRequest(source))
		}
	}
	slices.SortFunc(requests, func(a, b copies.Request) int { return cmp.Compare(a.Source.ID, b.Source.ID) })
	return requests
}

func (r *run) statuses() (list []cluster.Image) {
	p := newPlanner(r.s)
	deletes := p.Scope.Writes() && p.Settings.DeletesFailedMachines() && !p.Paused
	for set := range r.s.allSets {
		l := p.trace(set.Spec.AMI.ID, p.want(set), set.Marks)
		img := cluster.Image{Object: set.Object(), Image: set.Spec.AMI.String(), Release: cmp.Or(l.version, l.Release()), Override: !l.isDefault(), Ignored: set.Skip != "", ControlPlane: set.ControlPlane}
		if set.TwinImage != "" {
			img.Selects = []string{set.TwinImage}
		}
		if img.ByHand = set.Authority != machineAPI; !set.ControlPlane {
			img.Nodes, img.RolledBack = p.nodes(set), p.rolledBack(set)
			img.Tended = deletes && !img.Ignored && !set.Suspended && !img.RolledBack && !r.plan.Broken[img.Object]
		}
		list = append(list, img)
	}
	return list
}

func (r *run) applied() map[string]string {
	ids := map[string]string{}
	for set := range r.s.allSets {
		// A person's own rollback is no news to them.
		if id := set.Spec.AMI.ID; id != "" && id == set.Marks.Applied && (set.Marks.Pinned == "" || set.pinnedUnasked()) {
			ids[set.Object()] = id
		}
	}
	return ids
}

// unchecked lists the reasons that rest on a look-up which failed without ending the run.
func (s Snapshot) unchecked() (reasons []finding.Reason) {
	if s.UpstreamErr != nil {
		reasons = append(reasons, finding.SourceGone, finding.SourceDeprecated, finding.BootImageBehind, finding.ImageDenied)
	}
	if s.InstancesErr != nil {
		reasons = append(reasons, finding.ImageFailed)
	}
	if s.NodesErr != nil && !s.nodesForbidden() {
		reasons = append(reasons, finding.NodeNotJoined, finding.LaunchBlocked)
	}
	reasons = append(reasons, rollout.Unheard(s.Earlier)...)
	if s.LedgerErr != nil {
		reasons = append(reasons, finding.ImageFailed, finding.NodeNotJoined, finding.EditProposed, finding.CanaryBlocked, finding.FailedEarlier)
	}
	if unlessAbsent(s.Enrolment.Err) != nil {
		reasons = append(reasons, finding.OptOutObsolete)
	}
	return reasons
}

// doubt says why the cluster may have given up a release without its stages showing that.
func (s Snapshot) doubt() error {
	if len(s.Settings.Deny) > 0 {
		return cmp.Or(s.LedgerErr, s.ClusterAPI.outage(), s.UpstreamErr)
	}
	return cmp.Or(s.LedgerErr, s.ClusterAPI.outage())
}
