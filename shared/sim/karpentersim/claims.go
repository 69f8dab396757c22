package karpentersim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

const (
	// launchTime is how long a claim may go without an instance, and registrationTime without a node.
	launchTime       = 5 * time.Minute
	registrationTime = 15 * time.Minute

	// DeathAtLaunch is EC2's state reason for an instance whose fate is DiesAtLaunch.
	DeathAtLaunch = "Client.InternalError: Client error on launch"
	terminated    = "Client.UserInitiatedShutdown: User initiated shutdown"
)

// launch is what the simulation knows of a claim beyond its object.
type launch struct {
	at       time.Time
	fate     Fate
	instance string
	// node is set once the Node exists. lost says that it has ceased to be Ready.
	node, lost bool
	// replaces is the drifted claim that goes once this one is ready.
	replaces string
}

// outcome is how a claim's life has just turned.
type outcome int

const (
	unchanged outcome = iota
	registered
	// timedOut counts against the claim's pool, and removed does not. Both end the claim.
	timedOut
	removed
)

func (c *Cluster) fateOf(img image.Image) Fate {
	if c.Fate == nil {
		return Joins
	}
	return c.Fate(img)
}

// start asks EC2 for a claim's instance. It reports false if there is no capacity, and the claim then goes at once.
func (c *Cluster) start(claim *NodeClaim, class NodeClass, v Variant) bool {
	img, exists := c.lookup(class.imageFor(v))
	l := &launch{at: c.now(), fate: LaunchFails}
	if exists {
		l.fate = c.fateOf(img)
	}
	if l.fate == NoCapacity {
		return false
	}
	c.launches[claim.Name] = l
	set := func(name string, status metav1.ConditionStatus, reason string) {
		c.set(&claim.Status.Conditions, 1, name, status, reason)
	}
	set("Registered", metav1.ConditionUnknown, "NodeNotFound")
	set("Initialized", metav1.ConditionUnknown, "NodeNotFound")
	if l.fate == LaunchFails || l.fate == Denied {
		set("Launched", metav1.ConditionUnknown, "LaunchFailed")
		return true
	}
	tags := map[string]string{
		LabelPool: claim.Labels[LabelPool], "karpenter.k8s.aws/ec2nodeclass": class.Name,
		"eks:eks-cluster-name": c.Name, "kubernetes.io/cluster/" + c.Name: "owned",
	}
	maps.Copy(tags, class.Spec.Tags)
	l.instance = c.AWS.EC2.AddInstance(ec2sim.Instance{Region: c.AWS.Region, Account: c.Account, ImageID: img.ID, Tags: tags})
	c.Booted[claim.Name] = true
	if l.fate == DiesAtLaunch {
		c.AWS.EC2.Terminate(l.instance, DeathAtLaunch)
	}
	claim.Status.ImageID, claim.Status.ProviderID = img.ID, fmt.Sprintf("aws:///%sa/%s", c.AWS.Region, l.instance)
	set("Launched", metav1.ConditionTrue, "")
	return true
}

// live takes a claim that has been started towards its fate.
func (c *Cluster) live(claim *NodeClaim) outcome {
	l := c.launches[claim.Name]
	if l == nil || claim.Is("Registered") {
		return unchanged
	}
	switch age := c.now().Sub(l.at); {
	case l.fate == DiesAtLaunch && c.InterruptionQueue:
		return removed
	case l.instance == "" && age >= launchTime:
		return timedOut
	case l.fate != Joins && l.fate != NeverReady:
		if age >= registrationTime {
			return timedOut
		}
		return unchanged
	case age < c.JoinTime:
		return unchanged
	}
	claim.Status.NodeName = "ip-" + claim.Name
	c.set(&claim.Status.Conditions, 1, "Registered", metav1.ConditionTrue, "")
	if l.fate == NeverReady {
		c.set(&claim.Status.Conditions, 1, "Initialized", metav1.ConditionUnknown, "NodeNotReady")
	} else {
		c.set(&claim.Status.Conditions, 1, "Initialized", metav1.ConditionTrue, "")
		c.Nodes[claim.Status.ImageID]++
	}
	return registered
}

// runAlone looks after a claim with no pool. It never drifts, and nothing replaces it.
func (c *Cluster) runAlone(ctx context.Context, claim NodeClaim, classes map[string]NodeClass) error {
	before, class := asJSON(claim.Status), classes[claim.Spec.Class.Name]
	life, err := time.ParseDuration(claim.Spec.ExpireAfter)
	gone := err == nil && c.now().Sub(claim.CreationTimestamp.Time) >= life
	switch {
	case gone, c.launches[claim.Name] != nil:
	case class.Name == "" || class.unfit():
		gone = true
	case !class.Ready():
		c.set(&claim.Status.Conditions, 1, "Launched", metav1.ConditionUnknown, "NodeClassReadinessUnknown")
	default:
		gone = !c.start(&claim, class, claim.asksFor())
		labels := object(`metadata: {labels: %s}`, asJSON(claim.asksFor().labels()))
		if err := c.controller.Patch(ctx, Claims, claim.Name, labels); err != nil {
			return err
		}
	}
	if gone || c.live(&claim) >= timedOut {
		return c.remove(ctx, claim.Name)
	}
	return c.saveStatus(ctx, &claim, before)
}

// saveStatus makes a claim's Node first, as its kubelet would have.
func (c *Cluster) saveStatus(ctx context.Context, claim *NodeClaim, before string) error {
	if l := c.launches[claim.Name]; l != nil && !l.node && claim.Is("Registered") {
		l.node = true
		name := claim.Status.NodeName
		err := create(ctx, c.controller, NodeObjects, "Node", fmt.Sprintf(`{name: %q, labels: %s}`, name, asJSON(claim.Labels)),
			fmt.Sprintf(`{providerID: %q, taints: %s}`, claim.Status.ProviderID, asJSON(claim.Spec.Taints)))
		ready := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[l.fate == Joins]
		if err := cmp.Or(err, c.setReady(ctx, name, ready)); err != nil {
			return err
		}
	}
	if status := asJSON(claim.Status); status != before {
		return c.controller.PatchStatus(ctx, Claims, claim.Name, object(`status: %s`, status))
	}
	return nil
}

func (c *Cluster) setReady(ctx context.Context, node string, status metav1.ConditionStatus) error {
	return c.controller.PatchStatus(ctx, NodeObjects, node,
		object(`status: {conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}`, status, c.now().UTC().Format(time.RFC3339)))
}

// Lose has a claim's node stop answering while its instance runs. The claim goes on saying Initialized.
func (c *Cluster) Lose(ctx context.Context, claim string) error {
	l := c.launches[claim]
	if l == nil || !l.node {
		return fmt.Errorf("the claim %s has no node", claim)
	}
	l.lost = true
	return c.setReady(ctx, "ip-"+claim, metav1.ConditionUnknown)
}

// remove ends a claim, its instance and its Node. Any of them may have gone already.
func (c *Cluster) remove(ctx context.Context, name string) error {
	drop := func(r kube.Resource, name string) error {
		if err := c.controller.Delete(ctx, r, name, nil); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	}
	l := cmp.Or(c.launches[name], &launch{})
	delete(c.launches, name)
	if l.instance != "" {
		c.AWS.EC2.Terminate(l.instance, terminated)
	}
	if err := drop(Claims, name); err != nil || !l.node {
		return err
	}
	return drop(NodeObjects, "ip-"+name)
}

// runClaims finishes the claims that someone has deleted, and then runs those with no pool and those of each pool.
func (c *Cluster) runClaims(ctx context.Context, classes map[string]NodeClass) error {
	pools, poolsErr := kube.List[NodePool](ctx, c.controller, Pools)
	claims, claimsErr := kube.List[NodeClaim](ctx, c.controller, Claims)
	err := cmp.Or(poolsErr, claimsErr)
	if err != nil {
		return err
	}
	byPool, deleted := map[string][]NodeClaim{}, maps.Clone(c.launches)
	for _, claim := range claims {
		byPool[claim.Labels[LabelPool]] = append(byPool[claim.Labels[LabelPool]], claim)
		delete(deleted, claim.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(deleted)) {
		err = cmp.Or(err, c.remove(ctx, name))
	}
	for _, claim := range byPool[""] {
		err = cmp.Or(err, c.runAlone(ctx, claim, classes))
	}
	for _, pool := range pools {
		if state := c.pools[pool.Name]; state != nil && !state.AutoMode {
			err = cmp.Or(err, c.runPool(ctx, pool, classes[state.Class], byPool[pool.Name]))
		}
	}
	return err
}
