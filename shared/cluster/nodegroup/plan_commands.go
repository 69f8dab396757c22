package nodegroup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// command carries out what a person asks of one group. Only release covers a group that was not named.
func (p *planner) command(g *group) {
	cmd, view := p.scope.Command, p.group(g)
	if cmd.Verb == rollout.Rollback {
		p.rollback(g, view)
		return
	}
	view.Against = p.against(g)
	d := rollout.Decide(p.in, view)
	switch {
	case p.ledgerErr != nil:
		p.Findings = append(p.Findings, finding.FromError(g.ref(), p.ledgerErr))
	case cmd.Verb == rollout.Retry && len(cmd.Names) == 0 && d.Action != rollout.Stay:
		p.say(g, finding.Attention, finding.NotDone, "Nothing was cleared for "+g.live.Name+": each node group must be named.", rollout.TryAgain(g.ref()))
	case d.Action == rollout.Mark && cmd.Verb == rollout.Adopt && g.alias() == "":
		p.tell(g, view.NotAdopted(g.whyUnmovable(), "Update it where it is defined."))
	case d.Action == rollout.Stay && cmd.Verb == rollout.Adopt:
		p.tell(g, d.Finding)
	case d.Action == rollout.Stay, d.Action == rollout.Refuse:
		p.Findings = append(p.Findings, d.Finding)
	default:
		p.mark(g, d)
	}
}

func (g *group) whyUnmovable() string {
	return "its type is " + g.live.AMIType + ", and amiferry updates only groups on AWS's AL2023 and Bottlerocket images"
}

// against lists what keeps a group back: the releases that have failed, and its own last update.
func (p *planner) against(g *group) (list []string) {
	for _, f := range p.Failed {
		if g.isHeldBy(f) {
			list = append(list, f.Of.Version)
		}
	}
	if len(list) == 0 && (g.Last.Failure != "" || g.LacksRights || p.Halt != "") {
		list = append(list, "the updates of "+g.live.Name)
	}
	return slices.Compact(list)
}

// mark moves nothing. An adopted group is updated by a later run, so that a person sees the cost first.
func (p *planner) mark(g *group, d rollout.Decision) {
	s := step{group: g, Change: converge.Change{Finding: d.Finding, Done: d.Done, Effect: rollout.ReplacesNodes, Then: converge.End}}
	if d.Marks.Retried = nil; d.Action == rollout.Mark { // the record drops a failure that is cleared
		s.Marks = &d.Marks
	}
	if p.scope.Command.Verb == rollout.Adopt {
		ahead := " From the next sweep or apply on, amiferry updates it to each release that passes the gates. Each time, " + g.cost()
		s.Finding.Message, s.Done = s.Finding.Message+ahead, s.Done+ahead
	}
	p.steps = append(p.steps, s)
}

func (p *planner) rollback(g *group, view rollout.Group) {
	cmd := p.scope.Command
	refuse := func(why, next string) { p.tell(g, view.NotRolledBack(why, next)) }
	if g.alias() == "" {
		if len(cmd.Names) > 0 {
			refuse(g.whyUnmovable(), "Update it where it is defined.")
		}
		return
	}
	d := rollout.Decide(p.in, view)
	target := cmp.Or(d.To.Value, "VERSION")
	choose := rollout.ChooseEarlier(g.ref(), "VERSION")
	partly := p.partlyOn(g)
	stays := d.Why == rollout.Done && partly != "" && p.known(g, partly, g.Last.Release).In(cmd.From)
	switch hold := p.startHold(g, d.To); {
	case p.ledgerErr != nil:
		refuse(fmt.Sprintf("no update starts unrecorded, and %v", p.ledgerErr), "Remove the cause, or update the group yourself.")
	case stays && g.Last.running():
		refuse("something else is updating it to "+g.Last.Release+", which cannot be stopped", "Run this again once that is over.")
	case stays:
		refuse("it is on "+g.live.Release+", but a failed update left some of its nodes on "+g.Last.Release, "Drain those nodes, and end their instances.")
	case d.Why == rollout.Done:
		p.say(g, finding.OK, finding.RolledBack, fmt.Sprintf("%s is back on %s, or on its way there.", g.live.Name, g.heading()), "")
	case d.Why == rollout.NotOwnChange, len(cmd.Names) == 0 && d.Why == rollout.TargetHeld && cmd.To != "":
		p.tell(g, view.NothingToRollBack())
	case len(cmd.Names) == 0:
		refuse("each node group must be named", rollout.Amiferry("rollback", g.ref()))
	case cmd.From != nil && g.Marks.Adopted == "":
		refuse("it has not been adopted, and whatever pins its release would replace its nodes once more", "Change its release where it is defined. Or name it:\n"+rollout.Amiferry("rollback", g.ref()))
	case d.To.Hold.Holds() && cmd.To != "":
		refuse(d.To.Hold.Finding.Message, choose)
	case d.Action == rollout.Refuse:
		p.tell(g, p.in.Refused(view, d, target, choose))
	case d.Action == rollout.Propose:
		p.tell(g, view.LeftToOwner(editFor(g.live.Name, d.To.Value)))
	case hold.Holds():
		refuse(hold.Finding.Message, cmp.Or(hold.Finding.Next,
			"Run this again once that is over:\n"+rollout.Amiferry("rollback", g.ref(), "--to", target)+"\nMeanwhile, to keep the other groups off the release:\n"+rollout.Amiferry("deny", view.Current.Key)))
	default:
		p.update(g, d, "back to")
	}
}
