//go:build e2e

package clusterapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const (
	region = "eu-west-1"
	// controllersUser is the one whom OpenShift's policies exempt.
	controllersUser = "system:serviceaccount:openshift-cluster-api:capi-controllers"
)

// cluster is an OKD cluster outside us-east-1, on the real clock. Only the test's goroutine uses it.
type cluster struct {
	capisim.Admin
	t   *testing.T
	api *programs.APIServer
	ec2 *ec2sim.Sim
	okd *okdsim.Cluster
	// source is the image that the cluster's stream names.
	source   image.Ref
	operator *capisim.Operator
	// duds are the images whose instances never join. booted has the instances that have.
	duds   []string
	booted map[string]bool
}

var object = okdsim.Object

func start(t *testing.T) *cluster {
	c := &cluster{t: t, ec2: ec2sim.New(clock.Real{}), booted: map[string]bool{}}
	c.ec2.CopyTime, c.ec2.InvisibleFor = 0, 0
	c.api = programs.StartAPIServer(t, "--enable-priority-and-fairness=false")
	c.api.Apply(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: controllers},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: %q}]}`, controllersUser))
	controllers := c.api.AsUser(t, controllersUser, time.Now().AddDate(1, 0, 0))

	c.installMachineAPI()
	c.startControllers(controllers)
	c.installClusterAPI(controllers)
	c.loadPolicies()
	var err error
	c.operator, err = capisim.NewOperator(controllers)
	c.must(err)
	c.operator.InfraID, c.operator.Region = c.InfraID, region
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	programs.Must(c.t, err)
}

// installMachineAPI needs CRDs with authoritativeAPI. Of upstream's at hand only the MachineSet's has it.
func (c *cluster) installMachineAPI() {
	c.api.ApplyFile(c.t, "../testdata/crds.yaml")
	if path, ok := programs.Upstream(c.t, "okd/crds/main-techpreview/machinesets.yaml"); ok {
		c.api.ApplyFile(c.t, path)
	}
	for _, namespace := range []string{okd.Namespace, okd.ConfigMaps.Namespace, capisim.Namespace} {
		c.api.Apply(c.t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
	}
	release := c.publish("10.0.20251103-0")
	var err error
	c.okd, err = okdsim.Install(c.t.Context(), c.api.Admin, c.ec2, okdsim.Options{Region: region, Version: "4.22.0-okd-scos.1", Stream: release.JSON})
	c.must(err)
	c.source, c.Admin = release.Source(image.X86), capisim.Admin{Client: c.okd.Client, InfraID: c.okd.InfraID, Region: region}
}

func (c *cluster) publish(version string) okdsim.Release {
	release, err := okdsim.Publish(c.ec2, okdsim.Stream(version))
	c.must(err)
	return release
}

func awsEnv(t *testing.T, endpoint string, more ...string) []string {
	return programs.Env(t, append(more, "AWS_ENDPOINT_URL="+endpoint, "AWS_REGION="+region, "AWS_ACCESS_KEY_ID="+ec2sim.Account, "AWS_SECRET_ACCESS_KEY=made-up")...)
}

// startControllers returns once they have installed their CRDs and serve their webhooks.
func (c *cluster) startControllers(user *rest.Config) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api", "sigs.k8s.io/cluster-api-provider-aws/v2")
	list.Dir = filepath.Join(programs.Root(c.t), "scripts/e2e/controllers/clusterapi")
	modules, err := list.Output()
	c.must(err)
	core, provider, _ := strings.Cut(strings.TrimSpace(string(modules)), "\n")

	aws, webhooks := httptest.NewServer(c.ec2), programs.Address(c.t)
	c.t.Cleanup(aws.Close)
	cmd := exec.Command(programs.Controllers(c.t, "clusterapi"), programs.Port(webhooks), core, provider)
	cmd.Env = awsEnv(c.t, aws.URL, "KUBECONFIG="+programs.KubeconfigFile(c.t, user), "TMPDIR="+c.t.TempDir())
	_, err = cmd.StdinPipe()
	c.must(err)
	programs.Start(c.t, cmd)
	programs.AwaitPort(c.t, webhooks)
}

// installClusterAPI makes the objects with which OpenShift's operator has a cluster manage itself.
func (c *cluster) installClusterAPI(user *rest.Config) {
	ctx := c.t.Context()
	c.api.Apply(c.t, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: %[1]s-kubeconfig, namespace: %[2]s, labels: {cluster.x-k8s.io/cluster-name: %[1]s}}
stringData: {value: %[3]q}
---
{apiVersion: v1, kind: Secret, metadata: {name: worker-user-data, namespace: %[2]s}, stringData: {format: ignition, value: "{}"}}`,
		c.InfraID, capisim.Namespace, programs.Kubeconfig(c.t, user)))

	identities := kube.Resource{Group: capisim.AWSClusters.Group, Version: "v1beta2", Plural: "awsclustercontrolleridentities"}
	c.create(identities, "AWSClusterControllerIdentity", "{name: default}", "{allowedNamespaces: {}}")
	c.create(capisim.AWSClusters, "AWSCluster", fmt.Sprintf("{name: %s, annotations: {cluster.x-k8s.io/managed-by: openshift}}", c.InfraID),
		fmt.Sprintf("{region: %s, network: {subnets: [{id: subnet-0a, availabilityZone: %[1]sa}]}}", region))
	c.must(c.Client.PatchStatus(ctx, capisim.AWSClusters, c.InfraID, object("status: {ready: true}")))

	// No Machine reports on its Node until the control plane counts as initialized.
	// The pause keeps the Cluster's controller from overwriting that condition.
	c.create(capisim.Clusters, "Cluster", "{name: "+c.InfraID+"}",
		fmt.Sprintf("{paused: true, infrastructureRef: {apiGroup: %s, kind: AWSCluster, name: %s}}", capisim.AWSClusters.Group, c.InfraID))
	c.must(c.Client.PatchStatus(ctx, capisim.Clusters, c.InfraID, object(
		`status: {conditions: [{type: ControlPlaneInitialized, status: "True", reason: Initialized, message: "", lastTransitionTime: %q}]}`, time.Now().Format(time.RFC3339))))
	c.must(c.Client.Patch(ctx, capisim.Clusters, c.InfraID, object("spec: {paused: false}")))
}

func manifest(r kube.Resource, kind, metadata, spec string) json.RawMessage {
	return object("{apiVersion: %s/%s, kind: %s, metadata: %s, spec: %s}", r.Group, r.Version, kind, metadata, spec)
}

func (c *cluster) create(r kube.Resource, kind, metadata, spec string) {
	c.t.Helper()
	c.must(c.Client.Create(c.t.Context(), r, manifest(r, kind, metadata, spec), nil))
}

// loadPolicies loads OpenShift's admission policies, or a stand-in if they are not at hand.
func (c *cluster) loadPolicies() {
	files := []string{"testdata/policies.yaml"}
	if dir, ok := programs.Upstream(c.t, "cluster-api/openshift"); ok {
		files, _ = filepath.Glob(dir + "/*.yaml")
	}
	c.t.Log("policies from", filepath.Dir(files[0]))
	for _, file := range files {
		c.api.ApplyFile(c.t, file)
	}
}

// awaitPolicies waits until only a set's authority can be edited.
func (c *cluster) awaitPolicies(set string, authority okdsim.Authority) {
	edits := map[okdsim.Authority]func() error{
		okdsim.MachineAPI: func() error {
			return c.Client.TryPatch(c.t.Context(), okd.MachineSets, set, object("spec: {template: {spec: {providerSpec: {value: {ami: {id: ami-1}}}}}}"))
		},
		okdsim.ClusterAPI: func() error {
			return c.Client.TryPatch(c.t.Context(), capisim.MachineSets, set, object("spec: {template: {spec: {infrastructureRef: {name: other}}}}"))
		},
	}
	c.await("OpenShift's policies", func(capisim.Objects) error {
		for api, edit := range edits {
			if err := edit(); api == authority && err != nil {
				return err
			} else if api != authority && err == nil {
				return errors.New("the mirror takes edits")
			}
		}
		return nil
	})
}
