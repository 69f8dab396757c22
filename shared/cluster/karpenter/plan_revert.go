package karpenter

import (
	"fmt"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// reverted is the value of amiferry's that something took back, now or since the class was adopted.
func (p *planner) reverted(c Class) string {
	switch written := p.Memory.Written[c.Meta.Name]; {
	case c.Marks.Reverted != "":
		return c.Marks.Reverted
	case p.tookBack(c, c.Marks.Applied):
		return c.Marks.Applied
	case written.Adopted == storedAdoption(c.Meta.UID, c.Marks) && p.tookBack(c, written.Alias) && !c.Marks.Leaves(string(c.releaseFor(written.Alias)), p.newer):
		return written.Alias // whatever undid it put the old marks back too
	}
	return ""
}

func (p *planner) tookBack(c Class, value string) bool {
	return c.Marks.TookBack(value, string(c.pin()), func(v string) string { return string(c.releaseFor(v)) }, p.newer)
}

// noteRevert reports a reverted patch, and marks the class so that the stop outlasts it.
func (p *planner) noteRevert(c Class) {
	reverted := p.reverted(c)
	if reverted == "" {
		return
	}
	if p.tookBack(c, reverted) {
		p.say(c.Object(), finding.Attention, finding.PatchUndone,
			fmt.Sprintf("amiferry gave %s %s, and something changed that to %s. Each such change replaces nodes, so amiferry now only proposes.", c.Meta.Name, c.word(reverted), c.word(c.value())),
			"Make the change where the class is defined. Or stop what undid it, and run:\n"+rollout.Amiferry("adopt", c.Meta.Name)+
				"\nTo keep it as it is:\n"+rollout.Amiferry("release", c.Meta.Name))
	}
	if m := c.Marks; m.Reverted == "" && m.Adopted != "" && p.Scope.Mode == config.Follow && !p.Scope.ForEdit {
		m.Reverted = reverted
		p.Steps = append(p.Steps, markStep(c, m, finding.Finding{}, ""))
	}
}
