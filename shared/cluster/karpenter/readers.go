package karpenter

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// Selections implements cluster.Selector.
func (Platform) Selections(ctx context.Context, req cluster.Request) (cluster.Selections, error) {
	classes, err := kube.List[Class](ctx, req.Client, Classes)
	return selections(classes), err
}

func selections(classes []Class) cluster.Selections {
	found := cluster.Selections{}
	for _, c := range classes {
		for _, t := range c.Spec.Terms {
			if t.Parameter != "" {
				found[t.Parameter] = cmp.Or(found[t.Parameter], c.Meta.Name)
			}
		}
	}
	return found
}

// readers lists the classes that select the cluster's own parameters.
func (p *planner) readers() (readers []cluster.Reader) {
	for _, c := range p.Classes {
		if !c.readsParameters() {
			// One that selects other images too cannot be adopted, and a write may still replace its nodes.
			if own := p.ownParameters(c); len(own) > 0 {
				readers = append(readers, cluster.Reader{Name: c.Meta.Name, Object: c.Object(), Parameters: own, Ignored: c.ignored(), Nodes: c.nodesByImage(), Served: true})
			}
			continue
		}
		r := cluster.Reader{
			Name: c.Meta.Name, Object: c.Object(), Parameters: c.Mirrored.Parameters, Adopted: c.Marks.Adopted, Ignored: c.ignored(),
			Nodes: c.nodesByImage(), Served: p.served(c), Seen: c.Mirrored.IDs, Progress: p.imageOf(c).Nodes, Unfit: map[string]rollout.Hold{},
		}
		for _, v := range c.variants() {
			on := c.pin().On(v)
			r.Machines = append(r.Machines, rollout.Release{Arch: on.Arch, Variant: on.Variant})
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

func (s Snapshot) ownParameters(c Class) []string {
	return slices.DeleteFunc(s.Settings.Parameters(), func(name string) bool {
		return !slices.ContainsFunc(c.Spec.Terms, func(t Term) bool { return mirrorami.ParameterName(t.Parameter) == name })
	})
}

func (c Class) nodesByImage() map[string]int {
	nodes := map[string]int{}
	for _, nodeClaim := range c.NodeClaims {
		nodes[nodeClaim.Status.ImageID]++
	}
	return nodes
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
