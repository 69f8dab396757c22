package capisim

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const controllerManager = "capi-controllers"

// Cluster is the Cluster API of a simulated OKD cluster. That cluster's Fate,
// JoinTime and HealthCheck apply to these Machines too, and its Nodes counts theirs.
type Cluster struct {
	Admin
	Operator *Operator

	okd         *okdsim.Cluster
	api         *kubesim.Server
	ec2         *ec2sim.Sim
	controllers Admin
	launches    map[string]*launch
	serial      int
	uid         types.UID

	// The server's versions at the operator's last pass and at the last reading, which spare idle work.
	syncedAt, readAt int
	objects          Objects
	paused           bool
}

// Install has a cluster serve the API, under OpenShift's policies. Until then it answers 404.
func Install(ctx context.Context, cluster *okdsim.Cluster, api *kubesim.Server, ec2 *ec2sim.Sim) (*Cluster, error) {
	operator, operatorErr := NewOperator(api.Config())
	client, clientErr := okdsim.ClientAs(api.Config(), controllerManager)
	if err := errors.Join(operatorErr, clientErr); err != nil {
		return nil, err
	}
	id, region := cluster.InfraID, cluster.Region
	operator.InfraID, operator.Region, api.Validate = id, region, validate
	c := &Cluster{
		Admin: Admin{cluster.Client, id, region}, Operator: operator, controllers: Admin{client, id, region},
		okd: cluster, api: api, ec2: ec2, launches: map[string]*launch{},
	}
	meta := metav1.ObjectMeta{Name: id}
	err := errors.Join(
		create(ctx, c.Client, kube.Resource{Version: "v1", Plural: "namespaces"}, "Namespace", &metav1.ObjectMeta{Name: Namespace}, object(`{}`)),
		create(ctx, c.Client, AWSClusters, "AWSCluster", &metav1.ObjectMeta{Name: id}, object(`region: %s`, region)),
		create(ctx, c.Client, Clusters, "Cluster", &meta, object(`infrastructureRef: {apiGroup: %s, kind: AWSCluster, name: %q}`, infraGroup, id)))
	c.uid = meta.UID
	return c, err
}

// PauseCluster sets the Cluster's spec.paused, which stops the controllers of all its objects.
func (c *Cluster) PauseCluster(ctx context.Context, paused bool) error {
	return c.Client.Patch(ctx, Clusters, c.InfraID, object(`spec: {paused: %t}`, paused))
}

// Objects reads the namespace. The caller must not change the result.
func (c *Cluster) Objects(ctx context.Context) (Objects, error) {
	version := c.api.Version()
	if version == c.readAt {
		return c.objects, nil
	}
	objects, err := Read(ctx, c.Client)
	cluster, clusterErr := kube.Get[struct {
		Spec struct {
			Paused bool `json:"paused"`
		} `json:"spec"`
	}](ctx, c.Client, Clusters, c.InfraID)
	if err = errors.Join(err, clusterErr); err == nil {
		c.objects, c.paused, c.readAt = objects, cluster.Spec.Paused, version
	}
	return objects, err
}

// Sync runs the operator until it has nothing left to do, which finishes any migration.
// Operator.Run takes a single step.
func (c *Cluster) Sync(ctx context.Context) error {
	for range 10 {
		version := c.api.Version()
		if version == c.syncedAt {
			return nil
		}
		if err := c.Operator.Run(ctx); err != nil {
			return err
		}
		if !c.Operator.Stalled {
			c.syncedAt = version
		} else if version == c.api.Version() {
			return nil
		}
	}
	return errors.New("the operator does not come to rest")
}

// Run lets the controllers of both APIs act, and the operator between them.
// It returns the ids for which a provider's DescribeImages failed with NotFound.
func (c *Cluster) Run(ctx context.Context) (notFound []string, err error) {
	provide := func(ctx context.Context, o Objects) error {
		missing, err := c.provide(ctx, o)
		notFound = append(notFound, missing...)
		return err
	}
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	notFound, err = c.okd.RunMachineAPI(ctx)
	if err := errors.Join(err, c.Sync(ctx)); err != nil {
		return nil, err
	}
	for _, controller := range []func(context.Context, Objects) error{c.checkHealth, c.scaleSets, provide} {
		objects, err := c.Objects(ctx)
		if err == nil && !c.paused {
			err = controller(ctx, objects)
		}
		if err != nil {
			return nil, err
		}
	}
	return notFound, c.Sync(ctx)
}
