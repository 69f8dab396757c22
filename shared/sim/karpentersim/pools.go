package karpentersim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// replacementTime is how long a drifted node waits for its replacement, before the attempt is dropped.
	replacementTime = 10 * time.Minute

	registrationHealthy = "NodeRegistrationHealthy"
)

type poolState struct {
	Pool
	// timedOut says of the last four claims whether each failed to register.
	timedOut []bool
}

// pass is one look at one pool. Its changes are made in memory, and then saved.
type pass struct {
	*Cluster
	state  *poolState
	pool   NodePool
	class  NodeClass
	claims map[string]*NodeClaim
	// ended lists the claims that it has taken out of claims.
	ended []string
}

func (c *Cluster) runPool(ctx context.Context, pool NodePool, class NodeClass, claims []NodeClaim) error {
	p := pass{Cluster: c, state: c.pools[pool.Name], pool: pool, class: class, claims: map[string]*NodeClaim{}}
	stored, poolBefore := map[string]string{}, asJSON(pool.Status)
	for _, claim := range claims {
		p.claims[claim.Name], stored[claim.Name] = &claim, asJSON(claim.Status)
	}
	p.followClass()
	p.advance()
	p.provision()
	p.advance() // with no JoinTime, a launch is a node at once
	p.drift()
	return p.save(ctx, stored, poolBefore)
}

func (p *pass) names() []string { return slices.Sorted(maps.Keys(p.claims)) }

func (p *pass) setOnPool(name string, status metav1.ConditionStatus, reason string) {
	if name == registrationHealthy && p.NoRegistrationHealth {
		return
	}
	p.set(&p.pool.Status.Conditions, p.pool.Generation, name, status, reason)
}

// followClass also forgets the pool's record of launches when the class's spec changes.
// Claims of the earlier spec that time out afterwards count against the new one.
func (p *pass) followClass() {
	if p.pool.Status.ClassGeneration != p.class.Generation {
		p.pool.Status.ClassGeneration, p.state.timedOut = p.class.Generation, nil
		p.setOnPool(registrationHealthy, metav1.ConditionUnknown, "AwaitingReconciliation")
	}
	if p.class.Ready() {
		p.setOnPool("Ready", metav1.ConditionTrue, "")
	} else {
		p.setOnPool("Ready", metav1.ConditionFalse, "UnhealthyDependents")
	}
}

// advance takes each launch to its fate.
func (p *pass) advance() {
	for _, name := range p.names() {
		claim, l := p.claims[name], p.launches[name]
		if claim == nil || l == nil {
			continue
		}
		switch p.live(claim) {
		case registered:
			p.record("")
			if claim.Is("Initialized") && p.claims[l.replaces] != nil {
				p.end(l.replaces)
			}
		case timedOut:
			p.end(name)
			p.record(map[bool]string{true: "LaunchFailed", false: "RegistrationFailed"}[l.instance == ""])
		case removed:
			p.end(name)
		case unchanged:
		}
		if claim.Is("Initialized") || p.now().Sub(l.at) >= replacementTime {
			l.replaces = ""
		}
	}
}

func (p *pass) end(name string) {
	delete(p.claims, name)
	p.ended = append(p.ended, name)
}

// record takes a registration, or the reason for a time-out.
func (p *pass) record(failure string) {
	timedOut := failure != ""
	last := append(slices.Clone(p.state.timedOut), timedOut)
	p.state.timedOut = last[max(0, len(last)-4):]
	failures := len(slices.DeleteFunc(slices.Clone(p.state.timedOut), func(failed bool) bool { return !failed }))
	if failures >= 2 && timedOut {
		p.setOnPool(registrationHealthy, metav1.ConditionFalse, failure)
	} else if failures < 2 && !timedOut {
		p.setOnPool(registrationHealthy, metav1.ConditionTrue, "")
	}
}

// provision follows the workload, and no budget holds it back. Pending pods wait for
// any claim that is not ready, whatever its image. A surplus goes from the newest.
func (p *pass) provision() {
	serving := slices.DeleteFunc(p.names(), func(name string) bool { return p.replaces(name) != "" || p.lost(name) })
	for range p.state.Nodes - len(serving) {
		p.launch("")
	}
	ready := slices.DeleteFunc(serving, func(name string) bool { return !p.claims[name].Is("Initialized") })
	for _, name := range ready[min(len(ready), p.state.Nodes):] {
		p.end(name)
	}
}

func (c *Cluster) lost(name string) bool { return c.launches[name] != nil && c.launches[name].lost }

func (p *pass) replaces(name string) string {
	if l := p.launches[name]; l != nil {
		return l.replaces
	}
	return ""
}

func (p *pass) launch(replaces string) {
	if !p.class.Ready() {
		return
	}
	p.serial++
	claim := &NodeClaim{}
	claim.Name, claim.Labels = fmt.Sprintf("%s-%05d", p.pool.Name, p.serial), p.state.Variant.labels()
	claim.Labels[LabelPool] = p.pool.Name
	if p.start(claim, p.class, p.state.Variant) {
		p.claims[claim.Name], p.launches[claim.Name].replaces = claim, replaces
		p.Launches[claim.Status.ImageID]++
	}
}

// drift marks the claims that are not on the class's image, and replaces as many as the budgets allow. Only
// an initialized one is ever replaced, and no replacement is made while another claim of the pool is not ready.
func (p *pass) drift() {
	allowed := p.budget()
	var drifted []string
	for _, name := range p.names() {
		claim := p.claims[name]
		if p.lost(name) {
			allowed--
		}
		if len(p.class.Status.AMIs) == 0 || claim.Status.ImageID == "" || claim.Status.ImageID == p.class.imageFor(p.state.Variant) {
			meta.RemoveStatusCondition(&claim.Status.Conditions, "Drifted")
			continue
		}
		p.set(&claim.Status.Conditions, 1, "Drifted", metav1.ConditionTrue, "AMIDrift")
		if claim.Is("Initialized") {
			drifted = append(drifted, name)
		}
	}
	starting := func(name string) bool { return !p.claims[name].Is("Initialized") }
	for _, name := range drifted[:max(0, min(allowed, len(drifted)))] {
		if p.lost(name) {
			p.end(name) // its pods have moved, so it needs no replacement
		} else if !slices.ContainsFunc(p.names(), starting) {
			p.launch(name)
			p.advance()
		}
	}
}

// budget is the strictest of those that are active. A percentage is rounded up.
func (p *pass) budget() int {
	allowed := len(p.claims)
	for _, b := range p.pool.Spec.Disruption.Budgets {
		if len(b.Reasons) > 0 && !slices.Contains(b.Reasons, "Drifted") || b.Schedule != "" && !p.InSchedule {
			continue
		}
		nodes, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(b.Nodes)), p.state.Nodes, true) // the CRD checks the form
		allowed = min(allowed, nodes)
	}
	return allowed
}

func (p *pass) save(ctx context.Context, stored map[string]string, poolBefore string) (err error) {
	for _, name := range p.names() {
		before, exists := stored[name]
		if !exists {
			err = cmp.Or(err, create(ctx, p.controller, Claims, "NodeClaim", fmt.Sprintf(`{name: %q, labels: %s}`, name, asJSON(p.claims[name].Labels)),
				fmt.Sprintf(`{nodeClassRef: %s, requirements: []}`, p.state.classRef())))
		}
		err = cmp.Or(err, p.saveStatus(ctx, p.claims[name], before))
	}
	for _, name := range p.ended {
		err = cmp.Or(err, p.remove(ctx, name))
	}
	if status := asJSON(p.pool.Status); status != poolBefore {
		err = cmp.Or(err, p.controller.PatchStatus(ctx, Pools, p.pool.Name, object(`status: %s`, status)))
	}
	return err
}

// Fleet counts a pool's ready nodes by their release, as "al2023@v20260707: 2, al2023@v20260714: 1".
func (c *Cluster) Fleet(ctx context.Context, pool string) (string, error) {
	claims, err := c.Claims(ctx)
	counts := map[string]int{}
	for _, claim := range claims {
		if claim.Labels[LabelPool] == pool && claim.Is("Initialized") && !c.lost(claim.Name) {
			counts[cmp.Or(c.AWS.AliasOf(claim.Status.ImageID), claim.Status.ImageID)]++
		}
	}
	var parts []string
	for _, release := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", release, counts[release]))
	}
	return strings.Join(parts, ", "), err
}

// Pending counts the nodes' worth of a pool's pods that have no ready node to run on.
func (c *Cluster) Pending(ctx context.Context, pool string) (int, error) {
	claims, err := c.Claims(ctx)
	ready := slices.DeleteFunc(claims, func(claim NodeClaim) bool {
		return claim.Labels[LabelPool] != pool || !claim.Is("Initialized") || c.lost(claim.Name)
	})
	return max(0, c.pools[pool].Nodes-len(ready)), err
}
