//go:build e2e

package clusterapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// pace is the pause between two turns of the simulated parts.
const pace = 250 * time.Millisecond

// play gives each simulated part a turn.
func (c *cluster) play() {
	c.t.Helper()
	c.must(c.operator.Run(c.t.Context()))
	_, err := c.okd.RunMachineAPI(c.t.Context())
	c.must(err)
	c.runKubelets()
}

// runKubelets gives a Ready Node to each instance that the AWS provider has launched.
func (c *cluster) runKubelets() {
	for _, i := range c.ec2.Instances() {
		if i.Tags["sigs.k8s.io/cluster-api-provider-aws/role"] == "" || slices.Contains(c.duds, i.ImageID) || c.booted[i.ID] {
			continue
		}
		c.booted[i.ID] = true
		c.must(c.Client.Create(c.t.Context(), okd.Nodes, object(`{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: "aws:///%s/%[1]s"},
  status: {conditions: [{type: Ready, status: "True", lastTransitionTime: %[3]q}]}}`, i.ID, i.Zone, time.Now().Format(time.RFC3339)), nil))
	}
}

// await plays until check passes.
func (c *cluster) await(what string, check func(capisim.Objects) error) {
	c.t.Helper()
	programs.Eventually(c.t, what, func() error {
		c.play()
		err := check(c.objects())
		if err != nil {
			time.Sleep(pace)
		}
		return err
	})
}

func (c *cluster) objects() capisim.Objects {
	c.t.Helper()
	objects, err := capisim.Read(c.t.Context(), c.Client)
	c.must(err)
	return objects
}

func (c *cluster) twin(name string) okdsim.MachineSet {
	c.t.Helper()
	set, err := c.okd.Set(c.t.Context(), name)
	c.must(err)
	return set
}

// addTwinless adds a set of one Machine that only Cluster API has.
func (c *cluster) addTwinless(set capisim.Set) {
	c.t.Helper()
	set.Replicas = 1
	c.must(c.AddSet(c.t.Context(), set))
}

// addTwins adds a set of one Machine that both APIs have, unless the operator cannot convert it.
func (c *cluster) addTwins(name string, authority okdsim.Authority, ami string) {
	c.t.Helper()
	c.must(c.okd.AddSet(c.t.Context(), okdsim.Set{Name: name, AMI: okd.AMI{ID: ami}, Replicas: 1}))
	if authority == okdsim.ClusterAPI {
		c.must(c.SetAuthority(c.t.Context(), name, authority))
		c.addTwinless(capisim.Set{Name: name, AMI: ami})
	}
}

func is[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %+v, want %+v", what, got, want)
	}
	return nil
}

// machinesOf lists a set's Machines in Cluster API.
func machinesOf(o capisim.Objects, set string) []capisim.Machine {
	return slices.DeleteFunc(slices.Collect(maps.Values(o.Machines)), func(m capisim.Machine) bool { return capisim.SetOf(m.ObjectMeta) != set })
}

func condition(conditions []metav1.Condition, name string) metav1.Condition {
	if found := meta.FindStatusCondition(conditions, name); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func brief(c metav1.Condition) string {
	if c.Status == metav1.ConditionTrue {
		return string(c.Status)
	}
	return string(c.Status) + " " + c.Reason
}

// awaitStuck waits until the AWS provider has failed to launch each set's Machine.
func (c *cluster) awaitStuck(sets ...string) {
	c.t.Helper()
	for _, set := range sets {
		c.await(set+" to be stuck", func(o capisim.Objects) error {
			machines := machinesOf(o, set)
			if len(machines) != 1 {
				return fmt.Errorf("it has %d Machines", len(machines))
			}
			return is("the reason", condition(o.AWSMachines[machines[0].Name].Status.Conditions, "InstanceReady").Reason, "InstanceProvisionFailed")
		})
	}
	c.play() // for the Machines' twins
}

// awaitNodes waits until all Machines of some sets, in both APIs, have Ready nodes, and returns each set's images.
func (c *cluster) awaitNodes(sets ...string) map[string][]string {
	c.t.Helper()
	images := map[string][]string{}
	for _, set := range sets {
		c.await(set+"'s nodes", func(o capisim.Objects) error {
			images[set] = nil
			for _, m := range machinesOf(o, set) {
				if !c.ready(m) {
					return fmt.Errorf("%s is %s, with %+v", m.Name, m.Status.Phase, o.AWSMachines[m.Name].Status)
				}
				images[set] = append(images[set], o.AWSMachines[m.Name].Spec.Image())
			}
			slices.Sort(images[set])
			twins, err := c.okd.Machines(c.t.Context())
			c.must(err)
			for _, m := range twins {
				if capisim.SetOf(m.ObjectMeta) == set && m.Status.NodeRef == nil {
					return fmt.Errorf("the Machine API's %s is %s", m.Name, m.Status.Phase)
				}
			}
			if o.Sets[set].Name == "" {
				return fmt.Errorf("the operator reports %+v", c.twin(set).Status)
			}
			return is("the number of Machines", len(images[set]), o.Sets[set].Spec.Replicas)
		})
	}
	return images
}

// machineStatus has what the Machine controller reports.
type machineStatus struct {
	Phase      string             `json:"phase"`
	Conditions []metav1.Condition `json:"conditions"`
}

// statusOf is empty for a Machine that has gone.
func statusOf(ctx context.Context, client *kube.Client, machine string) machineStatus {
	m, _ := kube.Get[struct {
		Status machineStatus `json:"status"`
	}](ctx, client, capisim.Machines, machine)
	return m.Status
}

// ready asks the Machine's authority.
func (c *cluster) ready(m capisim.Machine) bool {
	if capisim.Paused(m.ObjectMeta) {
		return c.okd.Ready(m.Name)
	}
	return m.DeletionTimestamp == nil && condition(statusOf(c.t.Context(), c.Client, m.Name).Conditions, "NodeReady").Status == metav1.ConditionTrue
}
