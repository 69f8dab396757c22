// Package kopssim plays a kops cluster whose instance group has image: ssm:PARAMETER. As kops
// does, it reads the parameter only in an update, and replaces nodes only in a rolling update.
package kopssim

import (
	"context"
	"errors"
	"slices"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

var nodes = kube.Resource{Version: "v1", Plural: "nodes"}

// Cluster has a control plane node, and one group of workers.
type Cluster struct {
	API *kubesim.Server
	// Joins reports whether an instance of an image becomes a Ready node. If it is nil, all do.
	Joins func(image string) bool

	ec2      *ec2sim.Sim
	client   *kube.Client
	group    nodesim.Group
	template string
	// workers gives the image of each instance.
	workers map[string]string
}

// Install makes a cluster that has one worker on an image.
func Install(ctx context.Context, ec2 *ec2sim.Sim, c clock.Clock, region, name, image string) (*Cluster, error) {
	k := &Cluster{API: kubesim.New(c), ec2: ec2, workers: map[string]string{}, group: nodesim.Group{Platform: inventory.Kops, Region: region, Cluster: name, Name: "nodes", Image: image}}
	var err error
	if k.client, err = kube.New(k.API.Config()); err != nil {
		return nil, err
	}
	k.template = ec2.AddTemplate(ec2sim.LaunchTemplate{Name: "nodes." + name, Region: region, Versions: []cloud.Template{{Image: image, InstanceType: "c5.large"}}})
	ec2.AddGroup(region, cloud.Group{
		Name: "nodes." + name, Zones: []string{region + "a"}, Tags: k.group.TagsOf(0),
		Launches: []cloud.Launch{{Template: cloud.TemplateRef{ID: k.template, Version: cloud.Latest}}},
	})
	settings := okdsim.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kops-controller}, data: {config.yaml: '{"configBase": "s3://state/%s", "server": {"provider": {"aws": {"Region": %q}}}}'}}`, name, region)
	if err := k.client.Create(ctx, kube.Resource{Version: "v1", Plural: "configmaps", Namespace: "kube-system"}, settings, nil); err != nil {
		return nil, err
	}
	control := k.group
	control.Name, control.ControlPlane = "control-plane", true
	_, err = k.launch(ctx, control)
	return k, errors.Join(err, k.Grow(ctx))
}

func (k *Cluster) launch(ctx context.Context, g nodesim.Group) (id string, err error) {
	if id = nodesim.Add(k.ec2, g)[0]; k.Joins != nil && !k.Joins(g.Image) {
		return id, nil
	}
	node := okdsim.Object(`{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: "aws:///%sa/%[1]s"}}`, id, g.Region)
	return id, errors.Join(k.client.Create(ctx, nodes, node, nil), k.client.PatchStatus(ctx, nodes, id, okdsim.Object(`status: {conditions: [{type: Ready, status: "True"}]}`)))
}

// Grow starts one more worker from the launch template.
func (k *Cluster) Grow(ctx context.Context) error {
	id, err := k.launch(ctx, k.group)
	k.workers[id] = k.group.Image
	return err
}

// Update is kops update cluster: it gives the launch template what a parameter holds, if anything.
func (k *Cluster) Update(parameter string) {
	if id := k.ec2.Parameter(k.group.Region, parameter); id != "" && id != k.group.Image {
		k.group.Image = id
		k.ec2.AddTemplateVersion(k.template, cloud.Template{Image: id, InstanceType: "c5.large"})
	}
}

// Roll is kops rolling-update. It stops at a new node that does not join, and leaves the old ones.
func (k *Cluster) Roll(ctx context.Context) (err error) {
	var outdated []string
	for id, image := range k.workers {
		if image != k.group.Image {
			outdated = append(outdated, id)
		}
	}
	if len(outdated) == len(k.workers) {
		err = k.Grow(ctx)
	}
	if k.Joins != nil && !k.Joins(k.group.Image) {
		return err
	}
	for _, id := range slices.Sorted(slices.Values(outdated)) {
		k.ec2.Terminate(id, "Client.UserInitiatedShutdown")
		if k.Joins == nil || k.Joins(k.workers[id]) {
			err = errors.Join(err, k.client.Delete(ctx, nodes, id, nil))
		}
		delete(k.workers, id)
	}
	return err
}
