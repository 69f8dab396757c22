package karpenter

import (
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// readers lists the classes that select the cluster's own parameters.
func (p *planner) readers() (readers []cluster.Reader) {
	for _, c := range p.Classes {
		if !c.readsParameters() {
			continue
		}
		r := cluster.Reader{
			Name: c.Meta.Name, Object: c.Object(), Parameters: c.Mirrored.Parameters, Adopted: c.Marks.Adopted, Ignored: c.ignored(),
			Nodes: map[string]int{}, Served: p.served(c), Unfit: map[string]rollout.Hold{},
		}
		for _, claim := range c.Claims {
			r.Nodes[claim.Status.ImageID]++
		}
		for _, release := range p.offered(c) {
			o := p.withCanaries(c, p.offer(c, release))
			holds := []rollout.Hold{p.sourceHold(c, release), p.ownHold(c, o)}
			if at := slices.IndexFunc(holds, func(h rollout.Hold) bool {
				return h.Stage == rollout.Unfit || h.Finding.Reason == finding.KubernetesMismatch
			}); at >= 0 && c.isAhead(release) {
				r.Unfit[string(release)] = holds[at]
			}
		}
		readers = append(readers, r)
	}
	return readers
}

// prepare is advance for such a class. It records its verdicts and boots its canaries, and leaves the rest to the parameters' driver.
func (p *planner) prepare(c Class) {
	g := p.group(c)
	if p.in.Proposes(g.Object) == 0 {
		p.recordVerdicts(c)
	}
	d := rollout.Decide(p.in, g)
	p.stages.Decided(rollout.Decision{Held: d.Held})
	p.demandCanaries(c, g, d)
}
