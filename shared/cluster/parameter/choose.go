package parameter

import (
	"cmp"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// fault is why a parameter should not keep its value. The zero fault is none.
type fault struct {
	Reason finding.Reason
	// Why ends a sentence that starts with the value.
	Why string
	// Leaves says that it goes back whatever the gates say. Its own failure is left to the engine's undo.
	Leaves bool
}

func (s snapshot) faultOf(p parameter, g rollout.Group) fault {
	b, policy := p.buildOf(p.Value), s.policy(p)
	switch earlier, failed := s.failedEarlier(g.Current); {
	case p.Value == "":
	case p.Line.Denies(policy, b), s.Settings.Denies(p.Value):
		return fault{finding.ImageDenied, "is denied.", true}
	case b.Recalled(policy.Archs):
		return fault{finding.ReleaseRecalled, "upstream has taken back.", true}
	case s.gone(p):
		return fault{finding.PublishedImageGone, "is no available image, so launches from it fail.", true}
	case g.Current.Failed():
		return fault{g.Current.Failure.Reason, "gave this cluster no node. " + g.Current.Failure.Cause, false}
	case failed && !g.Current.Joined():
		// A person who skipped the gates knew of that failure, or may have.
		last, _ := g.Marks.Changed.Write("", "")
		own := g.Marks.Advanced == p.Value && last.Reason != finding.GatesSkipped
		// As with the engine's undo, a deny may be why it left its earlier value.
		return fault{finding.FailedEarlier, "has failed in " + earlier + ".", own && s.Settings.RollsBack() && s.Scope.Controls.Err == nil}
	}
	return fault{}
}

func (s snapshot) gone(p parameter) bool {
	img, looked := s.Images[p.Value]
	return looked && img.State != image.Available || !image.IsID(p.Value)
}

func (s snapshot) failedEarlier(o rollout.Offer) (cluster string, failed bool) {
	for _, report := range s.Earlier {
		for _, r := range o.Covers() {
			if slices.ContainsFunc(report.Releases, func(p rollout.Progress) bool {
				return p.Version == r.Version && p.Arch == r.Arch && p.Stage == rollout.Failed
			}) {
				return report.Cluster, true
			}
		}
	}
	return "", false
}

// choose decides on a parameter in a sweep. The engine lets a repair take any offer past the gates, so
// it is offered only what the parameter has held or the cluster's nodes run.
func (s snapshot) choose(p parameter, in rollout.Input, g rollout.Group, f fault) rollout.Decision {
	if p.Value == "" {
		if d := s.seed(p, in, g); d.Action != rollout.Stay {
			return d
		}
	}
	ways := s.waysBack(p, in, g)
	if g.Current.Failed() && len(ways) > 0 {
		g.Previous = ways[0].Value
	}
	if !in.Advances() {
		g.Need = rollout.Keep
	}
	d := rollout.Decide(in, g)
	if !f.Leaves || d.Action == rollout.Write && d.Reason != finding.RolledBack {
		return d
	}
	g.Reason, g.Current.Failure, g.Proven = f.Reason, rollout.Failure{}, nil
	if len(ways) > 0 {
		if g.Need, g.Offers = rollout.Leave, slices.Values(ways); s.gone(p) {
			g.Need = rollout.Repair
		}
	} else {
		g.Offers = s.candidates(p, func(name string) bool { return p.Line.Newer(g.Floor, name) })
	}
	back := rollout.Decide(in, g)
	if back.Action == rollout.Stay {
		return d
	}
	if back.Held, back.Nearest = d.Held, d.Nearest; g.Effect == rollout.ReplacesNodes {
		back.Action, back.Why = rollout.Propose, 0 // working nodes are replaced unasked only by an advance
	}
	return back
}

// waysBack lists what the parameter may go back to without the gates, the best first.
func (s snapshot) waysBack(p parameter, in rollout.Input, g rollout.Group) (ways []rollout.Offer) {
	for _, value := range slices.Concat(slices.Collect(g.Proven), s.running(p)) {
		o := g.Return(value)
		if _, failed := s.failedEarlier(o); in.Fit(g, o) && !failed && (g.Floor == "" || !p.Line.Newer(o.Key, g.Floor)) {
			ways = append(ways, o)
		}
	}
	return ways
}

// running names the builds that the cluster's nodes run: first the one with the most Ready nodes, and of equals the older.
func (s snapshot) running(p parameter) []string {
	uses := s.uses(p)
	return slices.SortedFunc(maps.Keys(uses), func(a, b string) int {
		return cmp.Or(cmp.Compare(uses[b].Ready, uses[a].Ready), cmp.Compare(uses[b].Nodes, uses[a].Nodes), p.Line.Build(a).Created.Compare(p.Line.Build(b).Created), cmp.Compare(a, b))
	})
}

// seed gives an empty parameter the release that the cluster's nodes run. That changes nothing for them, so it passes every gate but a freeze.
func (s snapshot) seed(p parameter, in rollout.Input, g rollout.Group) rollout.Decision {
	if _, frozen := in.Controls.Frozen(); frozen || cmp.Or(in.LedgerErr, in.Controls.Err) != nil || in.DenyInDoubt {
		return rollout.Decision{}
	}
	for _, name := range s.running(p) {
		if o := g.Return(name); in.Fit(g, o) {
			g.Need, g.Reason, g.Offers, g.Proven = rollout.Repair, finding.Published, slices.Values([]rollout.Offer{o}), nil
			return rollout.Decide(in, g)
		}
	}
	return rollout.Decision{}
}
