package nodegroup

import (
	"cmp"
	"context"
	"fmt"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// readCustom reads the images of the CUSTOM groups, and the mirrors that they belong to.
func (r *run) readCustom(ctx context.Context, ids []string) error {
	images, err := r.Account.ImagesByID(ctx, r.s.settings.Region, ids...)
	if err != nil {
		return err
	}
	if err := (mirrorami.Reader{Mirrors: r.Mirrors, Remembers: !r.req.DryRun}).Read(ctx, &r.s.mirrored, ids...); err != nil {
		return err
	}
	for _, g := range r.s.groups {
		if g.custom = images[g.live.Release]; g.custom.ID != "" {
			g.origin = r.Mirrors.Denials.SourceOf(g.custom, r.Mirrors.Organization.Mirrors)
		}
		if g.isCustom() {
			g.pin, g.pinErr = r.s.mirrored.Pin(g.live.Release)
		}
	}
	return nil
}

// proposeMirrored offers a CUSTOM group its mirror's next image. That takes a new version of its launch template, which amiferry never writes.
func (p *planner) proposeMirrored(g *group) {
	line, err := g.pin.Line, g.pinErr
	if line != nil {
		err = line.NotServed()
	}
	if err != nil {
		f := finding.FromError(g.ref(), err)
		if f.Reason == finding.MirrorNotFollowed {
			f.State = finding.Warning
		}
		p.Findings = append(p.Findings, f)
	}
	if line == nil || err != nil {
		return
	}
	policy := mirrorami.Policy{Lifecycle: p.settings.Lifecycle, Now: p.now, Expedited: p.scope.Controls.Releases(control.Expedite), Archs: g.pin.Archs, Kubernetes: g.live.Kubernetes}
	on, in := line.Build(g.pin.Oldest), p.in
	in.Newer = line.Newer
	view := rollout.Group{Object: g.object(), Reason: finding.NewRelease, Current: rollout.Offer{Value: g.live.Release, Key: on.Name, Releases: []rollout.Release{g.release()}}}
	if view.Owner = "its launch template"; in.Advances() {
		view.Need = rollout.Advance
	}
	view.Offers = func(yield func(rollout.Offer) bool) {
		for _, b := range line.Candidates(policy) {
			if p.behind = p.behind || line.Newer(b.Name, on.Name); !line.Newer(b.Name, on.Name) || !yield(line.Offer(policy, b)) {
				return
			}
		}
	}
	d := rollout.Decide(in, view)
	p.stages.Decided(d)
	p.stages.Run(g.release(), g.live.Desired > 0 && !g.Empty)
	line.Report(p.stages, policy, p.gates.Followed, func(b mirrorami.Build) []rollout.Release { return []rollout.Release{b.On(g.pin.Archs[0])} })
	if d.Nearest.Hold.Holds() {
		p.Findings = append(p.Findings, in.About(view.Object, d.Nearest.Hold))
	}
	if d.Action != rollout.Propose || g.updating() {
		return
	}
	p.Findings = append(p.Findings, finding.Finding{
		Object: g.ref(), State: finding.Warning, Reason: finding.EditProposed, From: g.live.Release, To: d.To.Value,
		Message: fmt.Sprintf("%s is on %s, and can move to %s, which is %s. Then %s amiferry only proposes this, since it writes no launch template.", g.live.Name, g.live.Release, d.To.Value, d.To.Key, g.cost()),
		Next:    fmt.Sprintf("Where the launch template of node group %s is defined, set its image to %s\nOr have the files edited:\n%s", g.live.Name, d.To.Value, rollout.Amiferry("edit", "DIR")),
	})
	p.Proposals = append(p.Proposals, cluster.Proposal{
		Object: g.ref(), From: g.live.Release, To: d.To.Value, FromRelease: on.Name, ToRelease: d.To.Key, Urgent: line.Rejects(policy, on) || g.custom.State != image.Available,
		Built: line.Build(d.To.Key).Created, Replaces: g.live.Desired, Cost: g.cost(), RanIn: in.RanIn(d.To, cmp.Or(p.settings.Name, "this cluster")),
	})
}

// CustomImages gives the group that names each image of a person's own.
func (p Groups) CustomImages(ctx context.Context, c config.Cluster) (map[string]string, error) {
	api, named := p.Account.NodeGroups(c.Region, c.EKSCluster), map[string]string{}
	names, err := api.Names(ctx)
	for _, name := range names {
		live, err := api.Describe(ctx, name)
		if err != nil && !cloud.IsGone(err) {
			return nil, err
		} else if image.IsID(live.Release) {
			named[live.Release] = Prefix + name
		}
	}
	return named, err
}
