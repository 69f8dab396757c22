package okdsim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Fate is what comes of launching an available image.
type Fate int

// The fates.
const (
	Joins Fate = iota
	// NeverJoins launches, and stays Provisioned with no error.
	NeverJoins
	// NeverReady registers a node that does not become Ready.
	NeverReady
	// KeyUnusable ends at launch, as an image under a key that the cluster may not use does.
	KeyUnusable
	// SpotReclaimed ends soon after launch, through no fault of the image.
	SpotReclaimed
	// OverQuota is refused, which is final.
	OverQuota
	// NoCapacity is refused, and tried again.
	NoCapacity
)

// EC2's words for the launches that it refuses through no fault of the image.
const (
	QuotaMessage    = "You have requested more vCPU capacity than your current vCPU limit of 32 allows for the instance bucket that the specified instance type belongs to."
	CapacityMessage = "We currently do not have sufficient m6i.xlarge capacity in the Availability Zone you requested."
)

// StateReason is why EC2 ends an instance with this fate, or "" if it does not.
func (f Fate) StateReason() string {
	return map[Fate]string{
		KeyUnusable:   "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state",
		SpotReclaimed: "Server.SpotInstanceTermination: Spot instance termination",
	}[f]
}

// The controllers' default limits on a Machine with no node.
const (
	healthCheckTimeout = 10 * time.Minute
	autoscalerTimeout  = 15 * time.Minute
)

// launch is what the provider knows of a Machine that it made.
type launch struct {
	image, instance string
	created, at     time.Time
	fate            Fate
	// settled is set once its status will not change again.
	settled bool
	// registered is set once it has a Node.
	registered, ready bool
}

// RunMachineAPI lets the MachineSet controller, the provider, the health check and
// the autoscaler act. It returns the ids for which the provider's DescribeImages failed.
func (c *Cluster) RunMachineAPI(ctx context.Context) (notFound []string, err error) {
	sets, setsErr := c.Sets(ctx)
	machines, machinesErr := c.Machines(ctx)
	if err := errors.Join(setsErr, machinesErr); err != nil {
		return nil, err
	}
	if err := c.takeUp(ctx, sets, machines); err != nil {
		return nil, err
	}
	bySet, present := map[string][]Machine{}, map[string]bool{}
	for _, m := range machines {
		bySet[m.Labels["set"]], present[m.Name] = append(bySet[m.Labels["set"]], m), true // a Failed Machine counts too
	}
	for name := range c.launches {
		if !present[name] {
			if err := c.forget(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	for _, set := range sets {
		left, err := c.tend(ctx, &set, bySet[set.Name])
		// Without an id the webhook refuses the Machine, and no launch is tried.
		for ; err == nil && !set.Paused() && left < set.Spec.Replicas && set.AMI().ID != ""; left++ {
			var name string
			if name, err = c.addMachine(ctx, set); err == nil && set.Spec.Template.Spec.Authority != ClusterAPI {
				c.launches[name] = &launch{image: set.AMI().ID, created: c.ec2.Now()}
				err = c.provide(ctx, name)
			}
			if l := c.launches[name]; err == nil && l != nil && l.settled && l.instance == "" && l.fate == Joins {
				notFound = append(notFound, l.image)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return notFound, nil
}

// tend takes a set's Machines further, removes those that must go, and counts the rest.
func (c *Cluster) tend(ctx context.Context, set *MachineSet, machines []Machine) (left int, err error) {
	// Scaling down takes the Machines with no node first.
	slices.SortStableFunc(machines, func(a, b Machine) int { return cmp.Compare(b.Status.Phase, a.Status.Phase) })
	for _, m := range machines {
		l, remove := c.launches[m.Name], left >= set.Spec.Replicas && !set.Paused()
		if l != nil && !remove {
			if err := c.provide(ctx, m.Name); err != nil {
				return 0, err
			}
			age, hasNode := c.ec2.Now().Sub(l.created), l.settled && l.fate == Joins && l.instance != ""
			remove = c.HealthCheck && (m.Status.Phase == "Failed" || !hasNode && age >= healthCheckTimeout)
			if c.Autoscaler && !set.Paused() && !remove && !hasNode && age >= autoscalerTimeout {
				remove, set.Spec.Replicas = true, set.Spec.Replicas-1
				err = c.Scale(ctx, set.Name, set.Spec.Replicas)
			}
		}
		if !remove {
			left++
			continue
		}
		if err := errors.Join(err, c.forget(ctx, m.Name), c.Client.Delete(ctx, okd.Machines, m.Name, nil)); err != nil && !apierrors.IsNotFound(err) {
			return 0, err
		}
	}
	return left, nil
}

// forget ends the instance of a Machine that has gone, and removes its Node.
func (c *Cluster) forget(ctx context.Context, name string) error {
	l := c.launches[name]
	delete(c.launches, name)
	if l == nil || l.instance == "" {
		return nil
	}
	c.ec2.Terminate(l.instance, "Client.UserInitiatedShutdown: User initiated shutdown")
	if !l.registered {
		return nil
	}
	return c.Client.Delete(ctx, okd.Nodes, name, nil)
}

// AddFrozenMachine makes a Machine of a set with no image id, which got past the
// webhook. The controller's first write is denied, so it never has a status.
func (c *Cluster) AddFrozenMachine(ctx context.Context, setName string) error {
	set, err := c.Set(ctx, setName)
	if err == nil {
		_, err = c.addMachine(ctx, set)
	}
	return err
}

func (c *Cluster) addMachine(ctx context.Context, set MachineSet) (name string, err error) {
	c.serial++
	name = fmt.Sprintf("%s-%05d", set.Name, c.serial)
	var authority string
	if a := set.Spec.Template.Spec.Authority; a != "" {
		authority = fmt.Sprintf("authoritativeAPI: %s, ", a)
	}
	return name, c.create(ctx, okd.Machines, "Machine", fmt.Sprintf(
		`{name: %s, labels: {set: %q, machine.openshift.io/cluster-api-machine-role: worker},
  ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: %[2]q, uid: %q, controller: true}]}`, name, set.Name, set.UID),
		fmt.Sprintf(`spec: {%sproviderSpec: {value: %s}}`, authority, ProviderSpec(c.Region, set.AMI(), set.Spec.Template.Spec.ProviderSpec.Value.InstanceType)))
}

// provide is the AWS provider's reconcile of one Machine.
func (c *Cluster) provide(ctx context.Context, name string) error {
	l := c.launches[name]
	if l.settled {
		return nil
	}
	status := ""
	if l.instance == "" {
		status = c.runInstance(name, l)
		if l.instance != "" {
			if err := c.Client.Patch(ctx, okd.Machines, name, Object(`spec: {providerID: "aws:///%sa/%s"}`, c.Region, l.instance)); err != nil {
				return err
			}
		}
	}
	if l.instance != "" && (l.fate == Joins || l.fate == NeverReady) && c.ec2.Now().Sub(l.at) >= c.JoinTime {
		l.settled = true
		if err := c.register(ctx, name, l); err != nil {
			return err
		}
		status = fmt.Sprintf(`phase: Running, nodeRef: {kind: Node, name: %s}, %s`, name, l.providerStatus())
	}
	if status == "" {
		return nil
	}
	return c.Client.PatchStatus(ctx, okd.Machines, name, Object("status: {%s}", status))
}

func (l *launch) providerStatus() string {
	return fmt.Sprintf(`providerStatus: {instanceId: %s, conditions: [{type: MachineCreation, status: "True", reason: MachineCreationSucceeded, lastTransitionTime: %q}]}`,
		l.instance, l.at.UTC().Format(time.RFC3339))
}

// runInstance tries a launch, and returns the fields of the status that follows.
func (c *Cluster) runInstance(name string, l *launch) string {
	refused := func(message string) string {
		return fmt.Sprintf(`providerStatus: {conditions: [{type: MachineCreation, status: "False", reason: MachineCreationFailed, message: %q}]}`, message)
	}
	failed := func(format string, args ...any) string {
		l.settled = true
		return fmt.Sprintf(`phase: Failed, errorReason: InvalidConfiguration, errorMessage: %q, %s`, fmt.Sprintf(format, args...), refused(fmt.Sprintf(format, args...)))
	}
	l.fate = Joins
	img, visible := c.ec2.Lookup(c.Account, image.Ref{Region: c.Region, ID: l.image})
	switch {
	case !visible:
		return failed("error getting blockDeviceMappings: error describing AMI: InvalidAMIID.NotFound: The image id '[%s]' does not exist", l.image)
	case img.State != image.Available:
		return failed("error launching instance: AMI '%s' is %s, and cannot be run", l.image, img.State)
	case c.Fate != nil:
		l.fate = c.Fate(img)
	}
	switch l.fate {
	case OverQuota:
		return failed("error launching instance: %s", QuotaMessage)
	case NoCapacity:
		return "phase: Provisioning, " + refused("error creating EC2 instance: InsufficientInstanceCapacity: "+CapacityMessage)
	}
	tags := c.tags()
	tags["Name"] = name
	l.instance, l.at = c.ec2.AddInstance(ec2sim.Instance{Account: c.Account, Region: c.Region, ImageID: l.image, Tags: tags}), c.ec2.Now()
	reason := l.fate.StateReason()
	if reason == "" {
		return "phase: Provisioned, " + l.providerStatus()
	}
	c.ec2.Terminate(l.instance, reason)
	l.settled = true
	return `phase: Failed, errorMessage: "can't find created instance", ` + l.providerStatus()
}
