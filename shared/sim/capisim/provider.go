package capisim

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// launch is what CAPA knows of an AWSMachine.
type launch struct {
	image, instance string
	at              time.Time
	fate            okdsim.Fate
	// refusal is the last error of a launch, and failure the reason for which CAPA has stopped.
	refusal, failure  string
	registered, ready bool
}

// Ready reports whether a Machine that CAPA launched has a Ready node.
func (c *Cluster) Ready(name string) bool { return c.launches[name] != nil && c.launches[name].ready }

// provide is CAPA and the Machine controller.
func (c *Cluster) provide(ctx context.Context, o Objects) (notFound []string, err error) {
	for _, name := range names(o.AWSMachines) {
		aws := o.AWSMachines[name]
		machine, owned := o.Machines[name]
		switch {
		case Paused(aws.ObjectMeta) || Paused(machine.ObjectMeta):
		case !owned:
			err = errors.Join(err, c.terminate(ctx, name))
		default:
			if c.launches[name] == nil {
				c.launches[name] = &launch{image: aws.Spec.Image()}
			}
			l, before := c.launches[name], *c.launches[name]
			if l.instance == "" && l.failure == "" && c.runInstance(aws, l) {
				notFound = append(notFound, l.image)
			}
			if l.instance != before.instance {
				err = errors.Join(err, c.controllers.RecordInstance(ctx, name, l.instance))
			}
			if err = errors.Join(err, c.follow(ctx, name, l)); *l != before {
				err = errors.Join(err, c.report(ctx, name, l))
			}
		}
	}
	return notFound, err
}

func (c *Cluster) terminate(ctx context.Context, name string) (err error) {
	if l := c.launches[name]; l != nil && l.instance != "" {
		c.ec2.Terminate(l.instance, "Client.UserInitiatedShutdown: User initiated shutdown")
		err = remove(ctx, c.controllers.Client, okd.Nodes, name)
	}
	delete(c.launches, name)
	return errors.Join(err, remove(ctx, c.controllers.Client, AWSMachines, name))
}

// runInstance tries a launch, and reports whether DescribeImages failed with NotFound.
func (c *Cluster) runInstance(aws AWSMachine, l *launch) (notFound bool) {
	refuse := func(call, format string, args ...any) {
		step := "failed to run instance"
		if call == "DescribeImages" {
			step = fmt.Sprintf("failed to get root volume from image %q", l.image)
		}
		l.refusal = fmt.Sprintf("failed to create AWSMachine instance: %s: operation error EC2: %s, https response error StatusCode: 400, RequestID: 1, api error %s",
			step, call, fmt.Sprintf(format, args...))
	}
	// To size a root volume, CAPA describes the image first.
	firstCall := "RunInstances"
	if aws.Spec.RootVolume != nil {
		firstCall = "DescribeImages"
	}
	img, visible := c.ec2.Lookup(c.okd.Account, image.Ref{Region: c.Region, ID: l.image})
	if l.fate = okdsim.Joins; visible && img.State == image.Available && c.okd.Fate != nil {
		l.fate = c.okd.Fate(img)
	}
	switch {
	case aws.Spec.AMI.ID == nil:
		l.failure, l.refusal = "CreateError", "failed to create AWSMachine instance: Either AWSMachine's spec.ami.id or Machine's spec.version must be defined"
	case l.image == "":
		refuse(firstCall, "MissingParameter: The request must contain the parameter ImageId")
	case !visible:
		refuse(firstCall, "InvalidAMIID.NotFound: The image id '[%s]' does not exist", l.image)
		return firstCall == "DescribeImages"
	case img.State != image.Available:
		refuse("RunInstances", "InvalidAMIID.Unavailable: AMI '%s' is %s, and cannot be run", l.image, img.State)
	case l.fate == okdsim.OverQuota:
		refuse("RunInstances", "VcpuLimitExceeded: %s", okdsim.QuotaMessage)
	case l.fate == okdsim.NoCapacity:
		refuse("RunInstances", "InsufficientInstanceCapacity: %s", okdsim.CapacityMessage)
	default:
		l.refusal, l.at = "", c.ec2.Now()
		l.instance = c.ec2.AddInstance(ec2sim.Instance{Account: c.okd.Account, Region: c.Region, ImageID: l.image, Tags: map[string]string{
			"kubernetes.io/cluster/" + c.InfraID: "owned", "sigs.k8s.io/cluster-api-provider-aws/cluster/" + c.InfraID: "owned",
			"sigs.k8s.io/cluster-api-provider-aws/role": "node", "MachineName": Namespace + "/" + aws.Name, "Name": aws.Name,
		}})
		if reason := l.fate.StateReason(); reason != "" {
			c.ec2.Terminate(l.instance, reason)
		}
	}
	return false
}

// follow notices that an instance has died, or has its kubelet register.
func (c *Cluster) follow(ctx context.Context, name string, l *launch) error {
	switch {
	case l.instance == "" || l.failure != "":
	case !c.ec2.Lives(l.instance):
		l.failure, l.ready = "UpdateError", false
		return remove(ctx, c.controllers.Client, okd.Nodes, name)
	case !l.registered && l.fate != okdsim.NeverJoins && c.ec2.Now().Sub(l.at) >= c.okd.JoinTime:
		l.registered, l.ready = true, l.fate == okdsim.Joins
		if l.ready {
			c.okd.Nodes[l.image]++
		}
		return errors.Join(
			create(ctx, c.Client, okd.Nodes, "Node", &metav1.ObjectMeta{Name: name}, object(`providerID: "aws:///%sa/%s"`, c.Region, l.instance)),
			c.Client.PatchStatus(ctx, okd.Nodes, name, object(`status: {conditions: [%s]}`, c.condition("Ready", conditionStatus(l.ready), "Kubelet", ""))))
	}
	return nil
}

// report writes a launch into both statuses. Only the AWSMachine gets EC2's words, and no phase is Failed.
func (c *Cluster) report(ctx context.Context, name string, l *launch) error {
	ready, reason, phase, fields := metav1.ConditionTrue, "Ready", "Provisioned", "ready: true, instanceState: running"
	switch {
	case l.instance == "":
		// Only a bootstrap provider, which OKD has none of, would take the phase on to Provisioning.
		ready, reason, phase, fields = metav1.ConditionFalse, "InstanceProvisionFailed", "Pending", "ready: null"
		if l.failure != "" {
			fields += fmt.Sprintf(", failureReason: %s, failureMessage: %q", l.failure, l.refusal)
		}
	case l.failure != "":
		ready, reason = metav1.ConditionFalse, "InstanceTerminated"
		fields = fmt.Sprintf(`ready: false, instanceState: terminated, failureReason: %s, failureMessage: 'EC2 instance state "terminated" is unexpected'`, l.failure)
	}
	count, node, nodeReady := "", "null", c.condition("NodeReady", metav1.ConditionUnknown, "InspectionFailed", "")
	if ready == metav1.ConditionFalse {
		count = "0 of 2 completed"
	}
	if l.registered {
		phase, node, nodeReady = "Running", fmt.Sprintf("{name: %q}", name), c.condition("NodeReady", metav1.ConditionFalse, "NodeNotReady", "")
	}
	if l.ready {
		nodeReady = c.condition("NodeReady", metav1.ConditionTrue, "NodeReady", "")
	}
	return errors.Join(
		c.controllers.Client.PatchStatus(ctx, AWSMachines, name, object(`status: {%s, conditions: [%s, %s]}`,
			fields, c.condition("Ready", ready, reason, count), c.condition("InstanceReady", ready, reason, l.refusal))),
		c.controllers.Client.PatchStatus(ctx, Machines, name, object(`status: {phase: %s, nodeRef: %s, conditions: [%s, %s]}`,
			phase, node, c.condition("InfrastructureReady", ready, reason, count), nodeReady)))
}

func (c *Cluster) condition(kind string, status metav1.ConditionStatus, reason, message string) []byte {
	return asJSON(metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(c.ec2.Now())})
}
