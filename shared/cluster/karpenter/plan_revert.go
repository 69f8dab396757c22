package karpenter

import (
	"fmt"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// reverted is the alias of amiferry's that something took back, now or since the class was adopted.
func (p *planner) reverted(c Class) eksami.Alias {
	switch written := p.Memory.Written[c.Meta.Name]; {
	case c.Marks.Reverted != "":
		return eksami.Alias(c.Marks.Reverted)
	case c.tookBack(c.applied()):
		return c.applied()
	case written.Adopted == storedAdoption(c.Meta.UID, c.Marks) && c.tookBack(written.Alias) && !c.Marks.Leaves(string(written.Alias.Release()), eksami.Newer):
		return written.Alias // whatever undid it put the old marks back too
	}
	return ""
}

// tookBack reports whether the class has gone back on an alias. A person who moves it further has not.
func (c Class) tookBack(written eksami.Alias) bool {
	left := c.Marks.Leaves(string(written.Release()), eksami.Newer) || written.Same(eksami.Alias(c.Marks.RolledBack)) && written != c.applied()
	return written.Newer(c.Alias()) && !left || written == c.applied() && c.previous().Same(c.Alias())
}

// noteRevert tells of an undone patch, and marks the class so that the stop outlasts it.
func (p *planner) noteRevert(c Class) {
	reverted := p.reverted(c)
	if reverted == "" {
		return
	}
	if c.tookBack(reverted) {
		p.say(c.Object(), finding.Attention, finding.PatchUndone,
			fmt.Sprintf("amiferry gave %s %s, and something changed that to %s. Each such change replaces nodes, so amiferry now only proposes.", c.Meta.Name, reverted, c.Alias()),
			"Make the change where the class is defined. Or stop what undid it, and run:\n"+rollout.Amiferry("adopt", c.Meta.Name)+
				"\nTo keep it as it is:\n"+rollout.Amiferry("release", c.Meta.Name))
	}
	if m := c.Marks; m.Reverted == "" && m.Adopted != "" && p.Scope.Mode == config.Follow && !p.Scope.ForEdit {
		m.Reverted = string(reverted)
		p.Steps = append(p.Steps, markStep(c, m, finding.Finding{}, ""))
	}
}
