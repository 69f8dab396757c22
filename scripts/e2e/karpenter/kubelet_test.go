//go:build e2e

package karpenter

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

var (
	pods     = kube.Resource{Version: "v1", Plural: "pods", Namespace: "default"}
	bindings = kube.Resource{Version: "v1", Plural: "bindings", Namespace: "default"}
)

// timeToDie spaces the launches of a doomed image, which Karpenter would else repeat without end while the clock stands.
const timeToDie = time.Minute

func (c *cluster) object(format string, args ...any) json.RawMessage {
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	c.must(err)
	return data
}

func (c *cluster) fate(i ec2sim.Instance) karpentersim.Fate {
	return c.w.Fate(image.Image{Ref: image.Ref{Region: i.Region, ID: i.ImageID}})
}

// runInstances takes each instance to its fate.
func (c *cluster) runInstances() {
	for _, i := range c.w.EC2.Instances() {
		switch fate := c.fate(i); {
		case i.Tags["kubernetes.io/cluster/"+c.settings.Name] == "":
		case i.State == "terminated":
			if !c.ended[i.ID] {
				c.ended[i.ID] = true
				c.queue.terminated(i.ID, c.w.Clock.Now())
			}
		case fate == karpentersim.DiesAtLaunch && c.w.Clock.Now().Sub(i.Launched) >= timeToDie:
			c.w.EC2.Terminate(i.ID, karpentersim.DeathAtLaunch)
		case !c.booted[i.ID] && (fate == karpentersim.Joins || fate == karpentersim.NeverReady):
			c.booted[i.ID] = true
			c.register(i, fate == karpentersim.Joins)
		}
	}
}

// register makes a Node, named for its instance. Karpenter adds its claim's labels and taints.
func (c *cluster) register(i ec2sim.Instance, ready bool) {
	status, taint := "True", ""
	if !ready {
		status, taint = "False", "{key: node.kubernetes.io/not-ready, effect: NoSchedule}"
	}
	c.must(c.admin.Create(c.t.Context(), karpentersim.NodeObjects, c.object(`{apiVersion: v1, kind: Node,
  metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, node.kubernetes.io/instance-type: %[2]s}},
  spec: {providerID: "aws:///%[3]s/%[1]s", taints: [{key: karpenter.sh/unregistered, effect: NoExecute}, %[4]s]},
  status: {capacity: %[5]s, allocatable: %[5]s, conditions: [%[6]s]}}`,
		i.ID, i.Type, i.Zone, taint, "{cpu: 2, memory: 4Gi, pods: 20}", c.readyCondition(status)), nil))
}

func (c *cluster) readyCondition(status string) string {
	return fmt.Sprintf("{type: Ready, status: %q, lastTransitionTime: %q}", status, c.w.Clock.Now().Format(time.RFC3339))
}

// Lose does at once what the node controller does within minutes: it marks the Node, and its pod goes.
func (c *cluster) Lose(claim string) {
	ctx := c.t.Context()
	lost, err := kube.Get[object](ctx, c.admin, karpentersim.Claims, claim)
	c.must(err)
	node := path.Base(lost.Status.ProviderID)
	c.must(c.admin.PatchStatus(ctx, karpentersim.NodeObjects, node, c.object("status: {conditions: [%s]}", c.readyCondition("Unknown"))))
	c.must(c.admin.Patch(ctx, karpentersim.NodeObjects, node, c.object("spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]}")))
	for _, pod := range c.list(pods) {
		if pod.Spec.NodeName == node {
			c.must(c.admin.Delete(ctx, pods, pod.Name, nil))
		}
	}
}

func (c *cluster) Scale(pool string, pods int) {
	c.replicas[pool] = pods
	c.runWorkload(c.look())
}

func (c *cluster) Pending(pool string) int {
	return c.replicas[pool] - count(c.list(pods), func(p object) bool { return p.pool() == pool && p.Spec.NodeName != "" })
}

// runWorkload plays a ReplicaSet for each pool, and the scheduler.
func (c *cluster) runWorkload(v view) {
	for pool, want := range c.replicas {
		for range want - count(v.pods, func(p object) bool { return p.pool() == pool }) {
			c.addPod(pool)
		}
	}
	for i := range v.pods {
		pod := &v.pods[i]
		at := slices.IndexFunc(v.nodes, func(n object) bool {
			return n.pool() == pod.pool() && len(n.Spec.Taints) == 0 && n.DeletionTimestamp == nil &&
				!slices.ContainsFunc(v.pods, func(p object) bool { return p.Spec.NodeName == n.Name })
		})
		if pod.Spec.NodeName == "" && at >= 0 {
			pod.Spec.NodeName = v.nodes[at].Name
			err := c.admin.Create(c.t.Context(), bindings, c.object("{apiVersion: v1, kind: Binding, metadata: {name: %s}, target: {name: %s}}", pod.Name, pod.Spec.NodeName), nil)
			if !apierrors.IsNotFound(err) {
				c.must(err)
			}
		}
	}
}

// addPod makes a pod that has found no node. Its host port keeps it from sharing one.
func (c *cluster) addPod(pool string) {
	c.podsMade++
	name := fmt.Sprint(pool, "-", c.podsMade)
	c.must(c.admin.Create(c.t.Context(), pods, c.object(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {%[2]s: %[3]s}},
  spec: {nodeSelector: {%[2]s: %[3]s}, terminationGracePeriodSeconds: 0, containers: [{name: web, image: web, ports: [{containerPort: 80, hostPort: 80}]}]}}`,
		name, karpentersim.LabelPool, pool), nil))
	c.must(c.admin.PatchStatus(c.t.Context(), pods, name, c.object(`status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`)))
}
