package parameter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// named gives the parameters that a command concerns. A path stands for all of its parameters, and a class for those that it selects.
func (pl *planner) named() map[string]bool {
	cmd, named := pl.Scope.Command, map[string]bool{}
	cmd.Names = nil
	for _, given := range pl.Scope.Command.Names {
		name, before := nameOf(pl.Settings, given), len(cmd.Names)
		for _, p := range pl.Parameters {
			if name == p.Name || name == p.Path || slices.ContainsFunc(p.Readers, func(r cluster.Reader) bool { return r.Name == name }) {
				cmd.Names = append(cmd.Names, p.Name)
			}
		}
		if len(cmd.Names) == before && IsNamed(given) {
			pl.say(parameter{Object: objectOf(pl.Settings, name)}, finding.Attention, Objects.NoSuch, "It is empty, and the mirror has no image for it, so nothing was done.", Objects.List)
			return nil
		}
	}
	if len(cmd.Names) == 0 && len(pl.Scope.Command.Names) > 0 {
		return nil
	}
	for _, p := range pl.Parameters {
		switch _, skip := p.Named(); {
		case len(cmd.Names) > 0 && !slices.Contains(cmd.Names, p.Name):
		case skip == "" || cmd.Verb == rollout.Unmark:
			named[p.Name] = true
		case len(cmd.Names) > 0:
			pl.Findings = append(pl.Findings, rollout.LeftAlone(p.Object, p.Name, skip))
		}
	}
	return named
}

func (pl *planner) command(p parameter) {
	in, g := pl.input(p), pl.group(p)
	if in.Command.Verb == rollout.Rollback {
		pl.rollback(p, in, g)
		return
	}
	if pl.LedgerErr != nil {
		pl.Findings = append(pl.Findings, finding.FromError(p.Object, pl.LedgerErr))
		return
	}
	rec := p.Record
	if in.Command.Verb == rollout.Retry && rec.Reverts > 0 {
		g.Against = append(g.Against, rec.Reverted)
	}
	if in.Command.Verb == rollout.Unmark { // what the nodes show would only be noted again
		g.Marked = len(codec.Stored(rollout.Marks{Joined: g.Marks.Joined, Failed: g.Marks.Failed})) < len(rec.Marks)
	}
	d := rollout.Decide(in, g)
	if in.Command.Verb == rollout.Adopt && d.Action != rollout.Refuse {
		state := finding.Warning
		if slices.ContainsFunc(in.Command.Names, IsNamed) { // the person asked for the parameter itself, and not only for a class
			state = finding.Attention
		}
		if len(p.Outsiders) > 0 {
			pl.say(p, state, finding.NotDone, p.Name+" does not move while another cluster's class selects it, as a write replaces its nodes.", p.adviceToOutsiders())
			return
		}
		if others := slices.DeleteFunc(p.unadopted(), func(name string) bool { return slices.Contains(in.Command.Names, name) }); len(others) > 0 {
			pl.say(p, state, finding.NotDone, p.Name+" does not move until "+strings.Join(others, " and ")+" is adopted too, as a write replaces its nodes.", rollout.AdoptCommands(others))
			return
		}
		if d.Action == rollout.Mark {
			d.Done += " It moves from the next sweep or apply on. " + pl.cost(p, "")
			d.Finding.Message += " " + pl.cost(p, "")
		}
	}
	if d.Action != rollout.Mark {
		pl.Findings = append(pl.Findings, d.Finding)
		return
	}
	rec.Marks, rec.Reverted, rec.Reverts = codec.Stored(d.Marks), "", 0
	rec.MayReplace = d.Marks.Adopted != "" && (rec.MayReplace || in.Command.Verb == rollout.Adopt && len(p.Presumed) > 0)
	pl.Steps = append(pl.Steps, step{Change: converge.Change{Finding: d.Finding, Done: d.Done, Then: converge.Look}, Record: rec})
}

func (pl *planner) rollback(p parameter, in rollout.Input, g rollout.Group) {
	if pl.Moved[p.Name] {
		return
	}
	choose := rollout.ChooseEarlier(p.Name, "RELEASE")
	d, named := rollout.Decide(in, g), len(in.Command.Names) > 0
	ahead := g.Floor != "" && p.Line.Newer(d.To.Key, g.Floor)
	switch {
	case d.Why == rollout.Done && (in.Command.From != nil || p.Value == ""), d.Why == rollout.NotOwnChange, p.Value == "" && in.Command.To == "",
		!named && (in.Command.To != "" && (d.To.Key == "" || ahead) || d.Why == rollout.NoWayBack && g.Previous == ""):
		pl.Findings = append(pl.Findings, g.NothingToRollBack())
	case d.Why == rollout.Done:
		pl.say(p, finding.OK, finding.RolledBack, p.valueSentence()+" It was rolled back to that.", "")
		if rec := p.Record; d.Action == rollout.Mark {
			rec.Marks = codec.Stored(d.Marks)
			pl.Steps = append(pl.Steps, step{Change: converge.Change{Finding: finding.Finding{Object: p.Object}, Then: converge.Look}, Record: rec})
		}
	case ahead:
		pl.Findings = append(pl.Findings, g.NotRolledBack(d.To.Key+" is later than "+g.Floor+", and must pass the gates", choose))
	case d.Action == rollout.Refuse:
		pl.Findings = append(pl.Findings, in.Refused(g, d, cmp.Or(d.To.Key, d.To.Value), choose))
	case d.To.Value == p.Value:
		pl.say(p, finding.OK, finding.RolledBack, p.valueSentence(), "")
	default:
		s := pl.move(p, d, "."+pl.instancesOn(p))
		const stays = " It stays there until a newer release comes, or it is adopted."
		s.Finding.Message, s.Done, s.Urgent = s.Finding.Message+stays, s.Done+stays, true
		pl.Steps = append(pl.Steps, s)
	}
}
