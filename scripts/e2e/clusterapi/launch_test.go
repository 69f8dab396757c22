//go:build e2e

package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// The images of the launches.
const (
	missing    = "ami-0000000000000000a"
	joins      = "ami-0000000000000000b"
	neverJoins = "ami-0000000000000000c"
	dies       = "ami-0000000000000000d"
)

// evidence is what a launch leaves for amiferry to read. A condition is its status, and the reason of one that is not True.
type evidence struct {
	Phase, InfrastructureReady, NodeReady string
	// These are the AWSMachine's.
	InstanceReady, Message, FailureReason string
}

func refused(message, failureReason string) evidence {
	const failed = "False InstanceProvisionFailed"
	return evidence{"Pending", failed, "Unknown InspectionFailed", failed, "failed to create AWSMachine instance: " + message, failureReason}
}

func notDescribed(id, apiError string) evidence {
	return refused(fmt.Sprintf("failed to get root volume from image %q: operation error EC2: DescribeImages, https response error StatusCode: 400, api error %s", id, apiError), "")
}

var launches = []struct {
	set  capisim.Set
	want evidence
}{
	{capisim.Set{Name: "empty"}, notDescribed("", "MissingParameter: The request must contain the parameter ImageId")},
	{capisim.Set{Name: "absent", NoID: true}, refused("Either AWSMachine's spec.ami.id or Machine's spec.version must be defined", "CreateError")},
	{capisim.Set{Name: "missing", AMI: missing}, notDescribed(missing, "InvalidAMIID.NotFound: The image id '["+missing+"]' does not exist")},
	{capisim.Set{Name: "dies", AMI: dies}, evidence{"Provisioned", "False InstanceTerminated", "Unknown InspectionFailed", "False InstanceTerminated", "", "UpdateError"}},
	{capisim.Set{Name: "never-joins", AMI: neverJoins}, evidence{"Provisioned", "True", "Unknown InspectionFailed", "True", "", ""}},
	{capisim.Set{Name: "joins", AMI: joins}, evidence{"Running", "True", "True", "True", "", ""}},
}

func addLaunches(t *testing.T, admin capisim.Admin, ec2 *ec2sim.Sim) {
	for _, id := range []string{joins, neverJoins, dies} {
		ec2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: region, ID: id}, Name: id}})
	}
	for _, l := range launches {
		l.set.Replicas = 1
		programs.Must(t, admin.AddSet(t.Context(), l.set))
	}
}

var requestID = regexp.MustCompile(`RequestID: \S*, `)

// shows checks the evidence of a set's one Machine.
func shows(ctx context.Context, client *kube.Client, o capisim.Objects, set string, want evidence) error {
	machines := machinesOf(o, set)
	if len(machines) != 1 {
		return fmt.Errorf("%s has %d Machines", set, len(machines))
	}
	m, aws := statusOf(ctx, client, machines[0].Name), o.AWSMachines[machines[0].Name].Status
	instance := condition(aws.Conditions, "InstanceReady")
	return is(set, evidence{
		m.Phase, brief(condition(m.Conditions, "InfrastructureReady")), brief(condition(m.Conditions, "NodeReady")),
		brief(instance), requestID.ReplaceAllString(instance.Message, ""), aws.FailureReason,
	}, want)
}

// TestControllers checks what amiferry and capisim assume of the real ones.
func TestControllers(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.duds = []string{neverJoins, dies}
	addLaunches(t, c.Admin, c.ec2)

	var doomed capisim.AWSMachine
	c.await("the instance that is to die", func(o capisim.Objects) error {
		for _, m := range machinesOf(o, "dies") {
			if doomed = o.AWSMachines[m.Name]; m.Status.Phase == "Provisioned" {
				return nil
			}
		}
		return errors.New("it does not run")
	})
	c.ec2.Terminate(doomed.Spec.InstanceID, okdsim.KeyUnusable.StateReason())
	// By itself the provider would look again in 10 minutes.
	c.must(c.Client.Patch(t.Context(), capisim.AWSMachines, doomed.Name, object("metadata: {annotations: {look: now}}")))
	for _, l := range launches {
		c.await("a launch", func(o capisim.Objects) error { return shows(t.Context(), c.Client, o, l.set.Name, l.want) })
	}
	if n := c.ec2.TakeCalls().Count("RunInstances", ""); n != 3 {
		t.Errorf("%d calls of RunInstances, want one for each image that exists", n)
	}

	for name, err := range map[string]error{
		"a template":    c.Client.Patch(t.Context(), capisim.Templates, "empty", object("spec: {template: {spec: {ami: {id: %s}}}}", joins)),
		"an AWSMachine": c.Client.Patch(t.Context(), capisim.AWSMachines, doomed.Name, object("spec: {ami: {id: %s}}", joins)),
	} {
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "admission webhook") {
			t.Errorf("a new image for %s gave %v, want a webhook's refusal", name, err)
		}
	}
}

func TestSimulatedLaunchesShowAlike(t *testing.T) {
	ctx, ec2, api := t.Context(), ec2sim.New(clock.Real{}), kubesim.New(clock.Real{})
	okd, err := okdsim.Install(ctx, api.Config(), ec2, okdsim.Options{Region: region})
	programs.Must(t, err)
	okd.Fate = func(img image.Image) okdsim.Fate {
		return map[string]okdsim.Fate{neverJoins: okdsim.NeverJoins, dies: okdsim.KeyUnusable}[img.ID]
	}
	simulated, err := capisim.Install(ctx, okd, api, ec2)
	programs.Must(t, err)
	addLaunches(t, simulated.Admin, ec2)
	_, err = simulated.Run(ctx)
	programs.Must(t, err)
	o, err := simulated.Objects(ctx)
	programs.Must(t, err)
	for _, l := range launches {
		if err := shows(ctx, simulated.Client, o, l.set.Name, l.want); err != nil {
			t.Error(err)
		}
	}
}
