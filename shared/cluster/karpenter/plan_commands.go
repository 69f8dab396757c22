package karpenter

import (
	"fmt"
	"maps"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// command decides on adopt, retry or release, and gives the step that carries it out.
func (p *planner) command(c Class) (rollout.Decision, Step) {
	g := p.group(c)
	g.Current.Value, g.Against, g.Marked = c.value(), p.against(c), codec.Marked(c.Meta.Annotations)
	d := rollout.Decide(p.in, g)
	step := markStep(c, d.Marks, d.Finding, d.Done)
	if p.in.Command.Verb != rollout.Unmark {
		step.Retried, step.RetryTime = g.Against, p.in.RetryTime().UTC()
	}
	return d, step
}

// adopt only marks the class. The pin moves in a later run, so that a person sees the cost first.
func (p *planner) adopt(c Class) {
	switch d, step := p.command(c); {
	case d.Why != rollout.NotNamed && !c.movable():
		p.add(p.object(c).NotAdopted(p.whyUnmovable(c)))
	case d.Action == rollout.Refuse, d.Action == rollout.Stay:
		p.add(d.Finding)
	default:
		if !c.advanced() {
			step.Marks.Applied, step.Marks.Previous = "", ""
		}
		c.Marks = *step.Marks
		ahead := p.afterAdoption(c, step.Retried)
		step.Finding.Message, step.Done = step.Finding.Message+ahead, step.Done+ahead
		p.Steps = append(p.Steps, step)
	}
}

// afterAdoption says what comes next. It always tells the cost, since a later release will have one too.
func (p *planner) afterAdoption(c Class, retried []string) (ahead string) {
	if len(retried) > 0 { // what is stored is left to the step
		defer func(stored Verdicts) { p.Learnt.Verdicts = stored }(p.Learnt.Verdicts)
		p.Learnt.Verdicts = maps.Clone(p.Learnt.Verdicts)
	}
	var cleared []string
	for _, key := range retried {
		r := parseKey(key).AnyVariant()
		cleared = appendNew(cleared, r.Version)
		delete(p.standing, key)
		delete(p.failures, r)
		p.Learnt.Verdicts[key] = rollout.Verdict{Since: p.in.RetryTime()}
	}
	if len(cleared) > 0 {
		ahead = " That clears the failure of " + strings.Join(cleared, " and ") + "."
	}
	d := rollout.Decide(p.in.Sweep(), p.group(c))
	p.stages.Decided(rollout.Decision{Held: d.Held})
	cost := " At each move, " + p.driftTo(c, "")
	switch hold := p.holdOf(c, d, d.Nearest); {
	case d.Action != rollout.Stay:
		return ahead + fmt.Sprintf(" The next sweep or apply moves it to %s, and then %s", d.To.Key, p.driftTo(c, eksami.Alias(d.To.Key)))
	case hold.Stage == rollout.Window: // which tells the cost itself
		return ahead + " " + hold.Finding.Message
	case hold.Holds():
		return ahead + " " + hold.Finding.Message + cost
	}
	return ahead + " It has no newer release to move to." + cost
}

// retryOrUnmark carries out a command that moves nothing.
func (p *planner) retryOrUnmark(c Class) {
	switch d, step := p.command(c); d.Action {
	case rollout.Note:
		step.Marks, step.Then = nil, converge.End
		p.Steps = append(p.Steps, step)
	case rollout.Mark:
		p.Steps = append(p.Steps, step)
	default:
		p.add(d.Finding)
	}
}
