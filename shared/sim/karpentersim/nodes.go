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

	"github.com/amiferry/amiferry/shared/client/kube"
)

const (
	// registrationTime is how long a claim may go without a node.
	registrationTime = 15 * time.Minute
	// replacementTime is how long a drifted node waits for its replacement, before the attempt is dropped.
	replacementTime = 10 * time.Minute

	registrationHealthy = "NodeRegistrationHealthy"
)

type poolState struct {
	Pool
	// timedOut says of the last four claims whether each failed to register.
	timedOut []bool
}

type launch struct {
	at   time.Time
	fate Fate
	// replaces is the drifted claim that goes once this one is ready.
	replaces string
}

// pass is one look at one pool. Its changes are made in memory, and then saved.
type pass struct {
	*Cluster
	state  *poolState
	pool   NodePool
	class  NodeClass
	claims map[string]*NodeClaim
}

func (c *Cluster) runPools(ctx context.Context, classes map[string]NodeClass) error {
	pools, poolsErr := kube.List[NodePool](ctx, c.controller, Pools)
	claims, claimsErr := kube.List[NodeClaim](ctx, c.controller, Claims)
	if err := cmp.Or(poolsErr, claimsErr); err != nil {
		return err
	}
	for _, pool := range pools {
		state := c.pools[pool.Name]
		if state == nil || state.AutoMode {
			continue
		}
		p := pass{Cluster: c, state: state, pool: pool, class: classes[state.Class], claims: map[string]*NodeClaim{}}
		stored, poolBefore := map[string]string{}, asJSON(pool.Status)
		for _, claim := range claims {
			if claim.Labels[LabelPool] == pool.Name {
				p.claims[claim.Name], stored[claim.Name] = &claim, asJSON(claim.Status)
			}
		}
		p.followClass()
		p.advance()
		p.provision()
		p.drift()
		p.advance() // with no JoinTime, a launch is a node at once
		if err := p.save(ctx, stored, poolBefore); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) names() []string { return slices.Sorted(maps.Keys(p.claims)) }

func (p *pass) setOnPool(name string, status metav1.ConditionStatus, reason string) {
	p.set(&p.pool.Status.Conditions, p.pool.Generation, name, status, reason)
}

// followClass also forgets the pool's record of launches when the class's spec changes.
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
		if claim == nil || l == nil || claim.Is("Initialized") {
			continue
		}
		age := p.now().Sub(l.at)
		switch {
		case l.fate == NeverRegisters && age >= registrationTime:
			delete(p.claims, name)
			p.record(true)
		case l.fate != NeverRegisters && age >= p.JoinTime && !claim.Is("Registered"):
			p.register(claim, l)
		}
		if age >= replacementTime {
			l.replaces = ""
		}
	}
}

func (p *pass) register(claim *NodeClaim, l *launch) {
	claim.Status.NodeName = "ip-" + claim.Name
	p.set(&claim.Status.Conditions, 1, "Registered", metav1.ConditionTrue, "")
	p.record(false)
	if l.fate == NeverReady {
		p.set(&claim.Status.Conditions, 1, "Initialized", metav1.ConditionUnknown, "NodeNotReady")
		return
	}
	p.set(&claim.Status.Conditions, 1, "Initialized", metav1.ConditionTrue, "")
	p.Nodes[claim.Status.ImageID]++
	delete(p.claims, l.replaces)
	l.replaces = ""
}

func (p *pass) record(timedOut bool) {
	last := append(slices.Clone(p.state.timedOut), timedOut)
	p.state.timedOut = last[max(0, len(last)-4):]
	failures := len(slices.DeleteFunc(slices.Clone(p.state.timedOut), func(failed bool) bool { return !failed }))
	if failures >= 2 {
		p.setOnPool(registrationHealthy, metav1.ConditionFalse, "RegistrationFailed")
	} else if !timedOut {
		p.setOnPool(registrationHealthy, metav1.ConditionTrue, "")
	}
}

// provision follows the workload, and no budget holds it back. A surplus goes from the newest.
func (p *pass) provision() {
	serving := slices.DeleteFunc(p.names(), func(name string) bool { return p.replaces(name) != "" })
	for range p.state.Nodes - len(serving) {
		p.launch("")
	}
	for _, name := range serving[min(len(serving), p.state.Nodes):] {
		if p.claims[name].Is("Initialized") {
			delete(p.claims, name)
		}
	}
}

func (p *pass) replaces(name string) string {
	if l := p.launches[name]; l != nil {
		return l.replaces
	}
	return ""
}

func (p *pass) launch(replaces string) {
	img, exists := p.lookup(p.class.imageFor(p.state.Variant))
	if !exists || !p.class.Ready() {
		return
	}
	p.serial++
	claim, l := &NodeClaim{}, &launch{at: p.now(), replaces: replaces}
	if p.Fate != nil {
		l.fate = p.Fate(img)
	}
	claim.Name, claim.Status.ImageID = fmt.Sprintf("%s-%05d", p.pool.Name, p.serial), img.ID
	p.set(&claim.Status.Conditions, 1, "Launched", metav1.ConditionTrue, "")
	p.set(&claim.Status.Conditions, 1, "Registered", metav1.ConditionUnknown, "NodeNotFound")
	p.set(&claim.Status.Conditions, 1, "Initialized", metav1.ConditionUnknown, "NodeNotFound")
	p.claims[claim.Name], p.launches[claim.Name] = claim, l
}

// drift marks the claims that are not on the class's image, and replaces as many as the budgets allow.
func (p *pass) drift() {
	allowed, underWay := p.budget(), map[string]bool{}
	for name, claim := range p.claims {
		if old := p.replaces(name); old != "" {
			underWay[old] = true
			allowed--
		} else if claim.Is("Registered") && !claim.Is("Initialized") {
			allowed--
		}
	}
	for _, name := range p.names() {
		claim := p.claims[name]
		if len(p.class.Status.AMIs) == 0 || claim.Status.ImageID == p.class.imageFor(p.state.Variant) {
			meta.RemoveStatusCondition(&claim.Status.Conditions, "Drifted")
			continue
		}
		p.set(&claim.Status.Conditions, 1, "Drifted", metav1.ConditionTrue, "AMIDrift")
		switch {
		case claim.Is("Registered") && !claim.Is("Initialized"):
			// It holds no pod, and so goes with no replacement.
			delete(p.claims, name)
		case allowed > 0 && claim.Is("Initialized") && !underWay[name]:
			allowed--
			p.launch(name)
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
			labels := p.state.Variant.labels()
			labels[LabelPool] = p.pool.Name
			err = cmp.Or(err, create(ctx, p.controller, Claims, "NodeClaim", fmt.Sprintf(`{name: %q, labels: %s}`, name, asJSON(labels)),
				fmt.Sprintf(`{nodeClassRef: %s, requirements: []}`, p.state.classRef())))
		}
		if status := asJSON(p.claims[name].Status); status != before {
			err = cmp.Or(err, p.controller.PatchStatus(ctx, Claims, name, object(`status: %s`, status)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if p.claims[name] == nil {
			delete(p.launches, name)
			err = cmp.Or(err, p.controller.Delete(ctx, Claims, name, nil))
		}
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
		if claim.Labels[LabelPool] == pool && claim.Is("Initialized") {
			counts[cmp.Or(c.AWS.AliasOf(claim.Status.ImageID), claim.Status.ImageID)]++
		}
	}
	var parts []string
	for _, release := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", release, counts[release]))
	}
	return strings.Join(parts, ", "), err
}
