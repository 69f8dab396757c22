//go:build e2e

package karpenter

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// object has the fields that are read here of a class, pool, claim, Node or pod.
type object struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeName string               `json:"nodeName"`
		Taints   []karpentersim.Taint `json:"taints"`
		Class    struct {
			Name string `json:"name"`
		} `json:"nodeClassRef"`
	} `json:"spec"`
	Status struct {
		ProviderID string             `json:"providerID"`
		ImageID    string             `json:"imageID"`
		AMIs       []karpentersim.AMI `json:"amis"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (o object) pool() string { return o.Labels[karpentersim.LabelPool] }

func (o object) is(condition string) bool {
	return meta.IsStatusConditionTrue(o.Status.Conditions, condition)
}

func (o object) condition(name string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(o.Status.Conditions, name), &metav1.Condition{Status: metav1.ConditionUnknown})
}

func (c *cluster) list(r kube.Resource) []object {
	list, err := kube.List[object](c.t.Context(), c.admin, r)
	c.must(err)
	return list
}

func count(objects []object, match func(object) bool) (n int) {
	for _, o := range objects {
		if match(o) {
			n++
		}
	}
	return n
}

// named finds an object. The result has no name if there is none.
func named(objects []object, name string) object {
	if at := slices.IndexFunc(objects, func(o object) bool { return o.Name == name }); at >= 0 {
		return objects[at]
	}
	return object{}
}

// view is the cluster at about one moment.
type view struct{ classes, pools, claims, nodes, pods []object }

func (c *cluster) look() view {
	return view{c.list(karpentersim.Classes), c.list(karpentersim.Pools), c.list(karpentersim.Claims), c.list(karpentersim.NodeObjects), c.list(pods)}
}

func (v view) nodeOf(claim object) object { return named(v.nodes, path.Base(claim.Status.ProviderID)) }

// version changes whenever an object or the time does.
func (c *cluster) version(v view) string {
	versions := []string{c.w.Clock.Now().String()}
	for _, o := range slices.Concat(v.classes, v.pools, v.claims, v.nodes, v.pods) {
		versions = append(versions, o.ResourceVersion)
	}
	return strings.Join(versions, " ")
}

// errNeedsSeconds marks work that waits for a few seconds of the clock, as a drain does.
var errNeedsSeconds = errors.New("a few seconds must pass")

// Rest waits for all that Karpenter is known to owe, so that a busy machine changes
// no story, and then for a quiet spell, so that what nobody expected shows too.
func (c *cluster) Rest() {
	const quietSpell, pause = 750 * time.Millisecond, 150 * time.Millisecond
	c.checkPolicies.Do(c.awaitConfined)
	var last string
	var since time.Time
	programs.Eventually(c.t, "Karpenter", func() error {
		c.runInstances()
		v := c.look()
		version := c.version(v)
		if version == c.rested {
			return nil
		} else if version != last {
			last, since = version, time.Now()
		}
		c.runWorkload(v)
		owed, quiet := c.owed(v), time.Since(since) >= quietSpell
		switch {
		case quiet && owed == nil:
			c.rested = version
			return nil
		case quiet && errors.Is(owed, errNeedsSeconds):
			c.w.Clock.Advance(6 * time.Second)
		}
		time.Sleep(pause)
		return cmp.Or(owed, errors.New("objects keep changing"))
	})
}

func (c *cluster) awaitClasses() {
	programs.Eventually(c.t, "the classes", func() error { return unanswered(c.list(karpentersim.Classes)) })
}

func unanswered(classes []object) error {
	for _, class := range classes {
		ready := class.condition("Ready")
		if class.DeletionTimestamp == nil && (ready.Status == metav1.ConditionUnknown || ready.ObservedGeneration != class.Generation) {
			return fmt.Errorf("the class %s has no answer: %+v", class.Name, class.Status.Conditions)
		}
	}
	return nil
}

// owed names something that Karpenter will do before the next sweep.
func (c *cluster) owed(v view) error {
	err := unanswered(v.classes)
	for _, claim := range v.claims {
		if owed := c.owedTo(claim, v); owed != nil {
			err = cmp.Or(err, fmt.Errorf("the claim %s: %w: %+v", claim.Name, owed, claim.Status.Conditions))
		}
	}
	for _, class := range v.classes {
		if class.DeletionTimestamp != nil && count(v.claims, func(claim object) bool { return claim.Spec.Class.Name == class.Name }) == 0 {
			err = cmp.Or(err, fmt.Errorf("the class %s has not gone", class.Name))
		}
	}
	for pool := range c.replicas {
		err = cmp.Or(err, c.owedToPool(pool, v))
	}
	return err
}

func (c *cluster) owedTo(claim object, v view) error {
	const registrationTime = 15 * time.Minute
	node, registered := v.nodeOf(claim), claim.condition("Registered")
	switch {
	case claim.DeletionTimestamp != nil:
		return fmt.Errorf("it has not gone, and %w", errNeedsSeconds)
	case !claim.is("Launched") && (len(claim.Status.Conditions) == 0 || named(v.classes, claim.Spec.Class.Name).is("Ready")):
		return errors.New("it has not launched")
	case node.Name != "" && !claim.is("Registered"), node.is("Ready") && !claim.is("Initialized"):
		return errors.New("it is behind its Node")
	case claim.is("Launched") && c.w.Story.InterruptionQueue && !c.w.EC2.Lives(path.Base(claim.Status.ProviderID)):
		return errors.New("its instance has ended")
	case !claim.is("Registered") && c.w.Clock.Now().Sub(registered.LastTransitionTime.Time) >= registrationTime:
		return errors.New("it has not timed out")
	}
	return nil
}

func (c *cluster) owedToPool(pool string, v view) error {
	var starting, lost, drifted bool
	for _, claim := range v.claims {
		if claim.pool() == pool {
			class := named(v.classes, claim.Spec.Class.Name)
			starting = starting || !claim.is("Initialized")
			lost = lost || !v.nodeOf(claim).is("Ready")
			drifted = drifted || !slices.ContainsFunc(class.Status.AMIs, func(a karpentersim.AMI) bool { return a.ID == claim.Status.ImageID })
		}
	}
	ready := named(v.pools, pool).condition("Ready")
	switch {
	case ready.Status == metav1.ConditionUnknown:
		return fmt.Errorf("the pool %s has no answer", pool)
	case ready.Status == metav1.ConditionFalse, starting:
		return nil
	case count(v.pods, func(p object) bool { return p.pool() == pool && p.Spec.NodeName != "" }) < c.replicas[pool]:
		return fmt.Errorf("a pod of the pool %s has no claim", pool)
	case drifted && !lost:
		return fmt.Errorf("the pool %s has a node to replace, and %w", pool, errNeedsSeconds)
	}
	return nil
}
