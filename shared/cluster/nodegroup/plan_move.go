package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// An update that fails through no fault of the image is tried again.
const (
	maxTries   = 3
	retryAfter = 30 * time.Minute
)

// advance updates at most one group, the smallest that may go, and says what holds the others.
func (p *planner) advance(groups []*group) {
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b *group) int { return cmp.Compare(a.live.Desired, b.live.Desired) })
	decisions, canaries := make([]rollout.Decision, len(groups)), map[rollout.Release]*group{}
	for i, g := range groups {
		in := p.in
		in.Canary = in.Proposes(g.object()) == 0
		decisions[i] = rollout.Decide(in, p.group(g))
		// With MINIMAL, a bad image would cost the group its nodes before EKS noticed.
		if !in.Canary || len(g.instances) == 0 || g.live.Desired == 0 || g.live.Minimal {
			continue
		}
		for _, o := range decisions[i].Held {
			if o.Hold.AtGate() { // it goes first even if it must finish a bake before that
				canaries[o.Releases[0]] = cmp.Or(canaries[o.Releases[0]], g)
			}
		}
	}
	for i, g := range groups {
		d := decisions[i]
		if d.Nearest.Hold.Stage == rollout.Canary {
			d = p.atCanaryGate(g, d, canaries[d.Nearest.Releases[0]])
		}
		p.carryOut(g, d)
	}
}

// atCanaryGate decides on a release that has passed the gates before the canary's, and has given no node here.
func (p *planner) atCanaryGate(g *group, d rollout.Decision, canary *group) rollout.Decision {
	offer, hold := d.Nearest, &d.Nearest.Hold
	switch {
	case canary != g && cmp.Or(canary, p.busy) != nil:
		hold.Finding.Message = fmt.Sprintf("%s waits for %s, which goes first.", offer.Value, cmp.Or(canary, p.busy).ref())
	case canary == nil && len(p.in.RanIn(offer, "")) == 0:
		hold.Stage, hold.Stuck, hold.Finding.Reason = rollout.Untried, true, finding.GateStuck
		hold.Finding.Message = fmt.Sprintf("%s has given no %s node, and %s cannot try it safely, since it has no nodes or its update strategy is MINIMAL.",
			offer.Value, offer.Releases[0].Machine(), g.live.Name)
		hold.Finding.Next = "Adopt a group of that kind that has nodes, or name a cluster that has one in after."
		*hold = p.in.Reassure(p.group(g), *hold)
	default:
		in, view := p.in, p.group(g)
		offer.Hold, in.After = rollout.Hold{}, nil // which it has passed
		view.Offers = slices.Values([]rollout.Offer{offer})
		rest := rollout.Decide(in, view)
		rest.Held = append(d.Held[:len(d.Held)-1], rest.Held...)
		return rest
	}
	d.Held[len(d.Held)-1] = d.Nearest
	return d
}

func (p *planner) carryOut(g *group, d rollout.Decision) {
	if hold := p.startHold(g, d.To); d.Action == rollout.Write && hold.Holds() {
		d.To.Hold = hold
		d = rollout.Decision{Held: append(d.Held, d.To), Nearest: d.To}
	}
	p.stages.Decided(d)
	if hold := d.Nearest.Hold; hold.Holds() && !g.Last.running() {
		if hold.Stage == rollout.Window {
			hold.Finding.Message = fmt.Sprintf("%s will be updated to %s, and then %s %s", g.live.Name, d.Nearest.Value, g.cost(), hold.Finding.Message)
		}
		p.Findings = append(p.Findings, p.in.About(g.object(), hold))
	}
	urgent := p.rejected(g, string(g.alias())) || p.image(g, g.alias()).ID == ""
	switch {
	case d.Action == rollout.Write:
		p.update(g, d, "to")
	case g.Last.running():
	case d.Action == rollout.Propose:
		p.propose(g, d.To, urgent)
	case urgent && p.in.InGit(g.object()):
		if to := p.in.WayOff(p.group(g)); to.Value != "" {
			p.propose(g, to, true)
		} else if p.scope.ForEdit {
			p.say(g, finding.Attention, finding.RollbackRefused, rollout.NoWayOff(g.live.Name, g.live.Release), p.goBack(g))
		}
	}
}

// startHold says why no update of a group may start now. Nobody may skip these.
func (p *planner) startHold(g *group, to rollout.Offer) (hold rollout.Hold) {
	waits := func(stage rollout.Stage, state finding.State, reason finding.Reason, why string) rollout.Hold {
		return rollout.NewHold(stage, state, reason, fmt.Sprintf("The update of %s to %s waits%s", g.live.Name, to.Value, why))
	}
	tries, again := g.Tries, g.Last.Ended.Add(retryAfter)
	if g.Last.Release != to.Value || p.scope.Command.Verb == rollout.Rollback {
		tries = 0
	}
	switch {
	case p.Halt != "":
		hold = waits(rollout.Behind, finding.Attention, finding.UpdateFailed, " for a person, as does every other in the cluster. "+p.Halt)
		hold.Finding.Next = rollout.TryAgain(g.ref())
	// A call whose answer was lost may be sent again, since it has the same token.
	case p.busy != nil && (p.busy != g || g.updating() || g.Intent == nil || g.Intent.Release != to.Value):
		hold = waits(rollout.Moving, finding.Waiting, finding.GroupUpdating, " for that of "+p.busy.ref()+", since one group is updated at a time.")
	case g.live.Status != cloud.GroupActive || len(g.live.Issues) > 0:
		hold = waits(rollout.Behind, finding.Waiting, finding.GroupUnhealthy, " until the group is ACTIVE and healthy.")
	case tries >= maxTries:
		hold = waits(rollout.Behind, finding.Attention, finding.CanaryBlocked, fmt.Sprintf(" for a person. It has failed %d times, through no fault of the image.", tries))
		hold.Finding.Next = rollout.TryAgain(g.ref())
	case tries > 0 && p.now.Before(again):
		hold = waits(rollout.Moving, finding.Waiting, finding.CanaryBlocked, " until "+again.Format(rollout.LongTime)+", and is then tried again.")
	}
	return hold
}

func (g *group) cost() string {
	switch g.live.Desired {
	case 0:
		return "no node is replaced, since it has none."
	case 1:
		return "EKS replaces its node, which cannot be stopped."
	}
	return fmt.Sprintf("EKS replaces its %d nodes, which cannot be stopped.", g.live.Desired)
}

func (p *planner) update(g *group, d rollout.Decision, direction string) {
	rest := fmt.Sprintf("%s %s, and %s", direction, d.To.Value, g.cost()) + d.SkipNote()
	p.busy, p.steps = g, append(p.steps, step{group: g, Change: converge.Change{
		Finding: finding.Finding{
			Object: g.ref(), State: finding.Planned, Reason: d.Reason, From: g.live.Release, To: d.To.Value,
			Message: fmt.Sprintf("%s is on %s. amiferry will update it %s", g.live.Name, g.live.Release, rest),
		},
		Done:  fmt.Sprintf("%s was on %s. amiferry started its update %s", g.live.Name, g.live.Release, rest),
		Marks: &d.Marks, Effect: rollout.ReplacesNodes, Then: converge.Look, Losing: g.Losing,
	}})
}

func (p *planner) propose(g *group, to rollout.Offer, urgent bool) {
	why, next := p.in.Proposes(g.object()), rollout.OrEdit(editFor(g.live.Name, to.Value))
	since := map[rollout.Why]string{
		rollout.Owned: g.object().Owner + " owns the group", rollout.Editing: "its files are to be edited", rollout.ModeForbids: "the mode is " + string(p.scope.Mode),
		rollout.NotAdopted: "the group has not been adopted", rollout.WasReverted: "something undid its earlier update",
	}[why]
	if why == rollout.NotAdopted {
		next += "\nOr let amiferry update it from now on:\n" + rollout.Amiferry("adopt", g.ref())
	} else if why == rollout.WasReverted && g.LacksRights {
		since = "EKS wants the caller to have ec2:RunInstances and ec2:CreateTags for the group's launch template"
		next += "\nOr grant those rights for that template alone, and run:\n" + rollout.Amiferry("adopt", g.ref())
	}
	p.addProposal(g, to, to.Value, since, next, cluster.Proposal{FromRelease: string(g.alias()), Urgent: urgent, Built: p.image(g, eksami.Alias(to.Key)).Created})
}

// addProposal completes an edit with what every kind of group has in common, and gives it its finding. named is the offer in words.
func (p *planner) addProposal(g *group, to rollout.Offer, named, since, next string, edit cluster.Proposal) {
	edit.Object, edit.From, edit.To, edit.ToRelease = g.ref(), g.live.Release, to.Value, to.Key
	edit.Replaces, edit.Cost, edit.RanIn = g.live.Desired, g.cost(), p.in.RanIn(to, p.settings.Name)
	p.Proposals = append(p.Proposals, edit)
	p.Findings = append(p.Findings, finding.Finding{
		Object: edit.Object, State: finding.Warning, Reason: finding.EditProposed, From: edit.From, To: edit.To, Next: next,
		Message: fmt.Sprintf("%s is on %s, and can move to %s. Then %s amiferry only proposes this, since %s.", g.live.Name, edit.From, named, edit.Cost, since),
	})
}
