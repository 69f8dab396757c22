package nodegroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// readTemplates gives each update of a CUSTOM group its image, since EKS names only the version of the launch template.
func (r *Run) readTemplates(ctx context.Context, g *group) error {
	for i, u := range g.updates {
		if !g.isCustom() || u.TemplateVersion == "" || image.IsID(u.Release) {
			continue
		}
		t, _, err := r.Account.Template(ctx, r.s.settings.Region, cloud.TemplateRef{ID: g.live.Template, Version: u.TemplateVersion})
		if err != nil {
			return err
		}
		g.updates[i].Release = t.Image
	}
	return nil
}

// readCustom reads the images of the CUSTOM groups, and the mirrors that they belong to.
func (r *Run) readCustom(ctx context.Context, ids []string) error {
	ids = slices.DeleteFunc(ids, func(id string) bool { return !image.IsID(id) })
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
		// An update is taken in once, so its verdict would be lost.
		for _, u := range g.updates {
			if err := r.s.mirrored.Doubt(u.Release); finding.IsTransient(err) {
				return err
			}
		}
	}
	return nil
}

func (s *snapshot) mirrorPolicy(g *group) mirrorami.Policy {
	return mirrorami.Policy{Lifecycle: s.settings.Lifecycle, Now: s.now, Expedited: s.scope.Controls.Releases(control.Expedite), Archs: g.pin.Archs, Kubernetes: g.live.Kubernetes}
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
	policy := p.mirrorPolicy(g)
	on, in := line.Build(g.pin.Oldest), p.in
	in.Newer = line.Newer
	view := rollout.Group{Object: g.object(), Reason: finding.NewRelease, Current: rollout.Offer{Value: g.live.Release, Key: on.Name, Releases: []rollout.Release{g.release()}}}
	if view.Owner = "its launch template"; in.Advances() {
		view.Need = rollout.Advance
	}
	view.Offers = func(yield func(rollout.Offer) bool) {
		for _, b := range line.Candidates(policy) {
			if !line.Newer(b.Name, on.Name) {
				return
			}
			o := line.Offer(policy, b)
			if p.behind, o.Failure = true, p.failureOf(o.Releases[0]); !yield(o) {
				return
			}
		}
	}
	d := rollout.Decide(in, view)
	p.stages.Decided(d)
	p.stages.Run(g.release(), g.live.Desired > 0 && !g.Empty)
	for _, name := range p.Abandoned {
		if r := (mirrorami.Build{Name: name}).On(g.pin.Archs[0]); r.Line == g.release().Line {
			p.stages.At(rollout.RolledBack, r)
		}
	}
	line.Report(p.stages, policy, p.gates.Followed, func(b mirrorami.Build) []rollout.Release { return []rollout.Release{b.On(g.pin.Archs[0])} })
	if d.Nearest.Hold.Holds() {
		p.Findings = append(p.Findings, in.About(view.Object, d.Nearest.Hold))
	}
	if d.Action != rollout.Propose || g.updating() {
		return
	}
	next := rollout.OrEdit(fmt.Sprintf("Where the launch template of node group %s is defined, set its image to %s", g.live.Name, d.To.Value))
	p.addProposal(g, d.To, d.To.Value+", which is "+d.To.Key, "it writes no launch template", next, cluster.Proposal{
		FromRelease: on.Name, Urgent: line.Rejects(policy, on) || g.custom.State != image.Available, Built: line.Build(d.To.Key).Created,
	})
}

// Usage lists the images that CUSTOM groups name, and those of a mirror that they may move to or go back to.
func (p Groups) Usage(ctx context.Context, req cluster.Request) (u prune.Usage, err error) {
	req.DryRun = true
	r := p.NewRun(req, rollout.Command{})
	if err := r.observe(ctx); err != nil {
		return u, err
	}
	u.Named = map[string]string{}
	for _, g := range r.s.groups {
		for _, id := range []string{g.live.Release, g.Last.Release} {
			if image.IsID(id) {
				u.Named[id] = g.ref()
			}
		}
		if line := g.pin.Line; line != nil {
			u.Fallbacks = append(u.Fallbacks, line.Keep(r.s.mirrorPolicy(g), g.pin.Oldest, func(b mirrorami.Build) bool { return slices.Contains(r.s.Joined, b.On(g.pin.Archs[0])) })...)
			err = cmp.Or(err, line.Err, r.s.ledgerErr)
		}
		err = cmp.Or(err, r.s.mirrored.Doubt(g.live.Release))
	}
	return u, err
}
