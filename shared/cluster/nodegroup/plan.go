package nodegroup

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// plan is what to write, and what to say.
type plan struct {
	cluster.Outcome
	steps []step
	// lookups are what the snapshot lacks. A plan that has any must be made again.
	lookups []lookup
	// behind says that some group has a release to move to, so that the earlier clusters matter.
	behind bool
}

type planner struct {
	snapshot
	plan
	in     rollout.Input
	stages rollout.Stages
	// busy is a group that is being updated, or may be.
	busy *group
}

// makePlan decides everything, and calls nothing.
func makePlan(s snapshot) plan {
	p := &planner{snapshot: s, stages: rollout.Stages{}}
	p.Broken, p.Applied = map[string]bool{}, map[string]string{}
	p.in = s.gates.Input(s.settings, s.scope, s.earlier, s.now)
	p.in.Objects, p.in.Newer, p.in.LedgerErr = objects, eksami.Newer, s.doubt()
	p.in.Objects.List = finding.Command("aws", "eks", "list-nodegroups", "--cluster-name", s.settings.EKSCluster, "--region", s.settings.Region)
	// A class's own user data may be why it failed, so a group's working nodes outweigh that.
	p.in.Siblings, p.in.Siblings.Disproved = s.classes, s.Joined
	for _, release := range s.Abandoned {
		p.in.Rollbacks.AddAbandoned(release)
	}
	for _, g := range s.groups {
		if p.in.Rollbacks.AddMarks(g.ref(), g.Marks.Marks); g.updating() || g.Intent != nil {
			p.busy = g
		}
	}
	picked, refusals := rollout.Select(s.scope.Command, p.in.Objects, s.groups)
	p.Findings = refusals
	var followed []*group
	for _, g := range picked {
		switch _, skip := g.Named(); {
		case skip != "" && s.scope.Command.Verb != rollout.Unmark:
			p.say(g, finding.OK, finding.Ignored, skip, "")
			p.Images = append(p.Images, cluster.Image{Object: g.ref(), Image: g.live.Release, Release: g.alias().Version(), Ignored: true})
		case s.scope.Command.Verb != "":
			p.command(g)
		default:
			if p.judge(g); g.alias() != "" {
				followed = append(followed, g)
			} else {
				p.proposeMirrored(g)
			}
		}
	}
	p.advance(followed)
	p.Releases, p.Workers = p.releases(), s.workers()
	return p.plan
}

func (p *planner) say(g *group, state finding.State, reason finding.Reason, message, next string) {
	p.tell(g, finding.Finding{State: state, Reason: reason, Message: message, Next: next})
}

// tell adds a finding about a group, with the release that it is on.
func (p *planner) tell(g *group, f finding.Finding) {
	f.Object, f.From = g.ref(), g.live.Release
	p.Findings = append(p.Findings, f)
}

// group is a node group as the engine sees it. Its values are releaseVersions, and its keys aliases.
func (p *planner) group(g *group) rollout.Group {
	view := rollout.Group{Object: g.object(), Reason: finding.NewRelease, Current: rollout.Offer{Value: g.heading()}, Stored: g.heading()}
	on := g.kind.Alias(g.heading())
	if on == "" {
		return view
	}
	if p.in.Advances() {
		view.Need = rollout.Advance
	}
	if g.Marks.Applied == g.heading() {
		view.Previous = g.Marks.Previous
	}
	view.Current, view.Floor = p.known(g, on, g.heading()), string(on)
	view.Return = func(value string) rollout.Offer { return p.wayBack(g, on, value) }
	view.Offers = func(yield func(rollout.Offer) bool) {
		for _, release := range p.recommended(g).Releases() {
			if !release.Newer(on) || g.Marks.Leaves(string(release), eksami.Newer) {
				return
			}
			o := p.offer(g, release)
			if p.behind, o.Hold = true, p.catalog(g).Hold(p.policy(g), on, release, ""); o.Value == "" && !o.Hold.Holds() {
				o.Hold = rollout.NewHold(rollout.Incomplete, finding.Waiting, finding.ReleaseIncomplete, string(release)+" is held: AWS has published no release version for it.")
			}
			if !yield(o) {
				return
			}
		}
	}
	var proven, others []string
	for _, r := range p.Joined {
		if a := eksami.Alias(r.Version); r == g.kind.Release(a) && on.Newer(a) {
			proven = append(proven, a.Version())
		}
	}
	slices.SortFunc(proven, func(a, b string) int { return eksami.Compare(g.kind.Alias(b), g.kind.Alias(a)) })
	for _, a := range p.recommended(g).Releases() {
		others = append(others, a.Version())
	}
	view.Proven, view.Others = slices.Values(proven), slices.Values(others)
	return view
}

// known is a release with what the cluster knows of it.
func (p *planner) known(g *group, a eksami.Alias, value string) rollout.Offer {
	r := g.kind.Release(a)
	o := rollout.Offer{Value: value, Key: string(a), Releases: []rollout.Release{r}, Failure: p.failureOf(r)}
	if slices.Contains(p.Joined, r) {
		o.Ready = o.Releases
	}
	return o
}

// offer asks for a release that has not been looked up yet.
func (p *planner) offer(g *group, a eksami.Alias) rollout.Offer {
	value, lookedUp := p.versions[p.catalog(g).VersionParameter(a, g.kind.Variant)]
	if !lookedUp {
		p.lookups = append(p.lookups, lookup{g, a, true})
	}
	if g.kind.Alias(value) != a {
		value = ""
	}
	return p.known(g, a, value)
}

// wayBack is the offer of going back to a version.
func (p *planner) wayBack(g *group, from eksami.Alias, version string) rollout.Offer {
	to := g.kind.Alias(version)
	o, why := p.offer(g, to), p.catalog(g).WhyNoReturn(p.policy(g), to)
	if o.Value == "" && g.kind.Alias(g.Marks.Previous) == to {
		o.Value = g.Marks.Previous
	}
	switch {
	case !from.Newer(to):
		why = fmt.Sprintf("%s is not a release before %s", version, from)
	case o.Value == "" || p.image(g, to).ID == "":
		why = fmt.Sprintf("%s has no image of type %s for Kubernetes %s in %s", to, g.live.AMIType, g.live.Kubernetes, p.settings.Region)
	case why == "":
		return o
	}
	o.Hold = rollout.NewHold(rollout.Unfit, finding.Attention, finding.RollbackRefused, why)
	return o
}

// releases says where each release stands that the cluster wants, boots or has left.
func (p *planner) releases() []rollout.Progress {
	p.stages.At(rollout.Joined, p.Joined...)
	for _, f := range p.Failed {
		p.stages.Note(rollout.Standing{Stage: rollout.Failed, Cause: f.Failure.Cause}, f.Of)
	}
	for _, g := range p.groups {
		if _, skip := g.Named(); skip != "" || g.alias() == "" {
			continue
		}
		p.stages.Run(g.kind.Release(g.alias()), g.live.Desired > 0 && !g.Empty)
		if g.Last.running() {
			p.stages.At(rollout.Starting, g.kind.Release(g.kind.Alias(g.Last.Release)))
		}
		for _, release := range p.in.Rollbacks.Releases() {
			if a := eksami.Alias(release); a.Family() == g.kind.Family {
				p.stages.At(rollout.RolledBack, g.kind.Release(a))
			}
		}
		p.catalog(g).Report(p.stages, p.policy(g), g.kind.Family, p.gates.Followed, g.kind.Release)
	}
	return p.stages.List()
}
