// Package okd keeps the MachineSets of an OKD cluster on AWS able to launch. It
// observes the cluster and EC2, plans with a pure function, and applies the
// plan. Copying is left to job/copies, and telling people to notify.
package okd

import (
	"context"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Namespace holds the Machine API's objects.
const Namespace = "openshift-machine-api"

// The resources that amiferry reads.
var (
	MachineSets           = kube.Resource{Group: "machine.openshift.io", Version: "v1beta1", Plural: "machinesets", Namespace: Namespace}
	Machines              = kube.Resource{Group: "machine.openshift.io", Version: "v1beta1", Plural: "machines", Namespace: Namespace}
	ControlPlaneSets      = kube.Resource{Group: "machine.openshift.io", Version: "v1", Plural: "controlplanemachinesets", Namespace: Namespace}
	Nodes                 = kube.Nodes
	ConfigMaps            = kube.Resource{Version: "v1", Plural: "configmaps", Namespace: "openshift-machine-config-operator"}
	Infrastructures       = kube.Resource{Group: "config.openshift.io", Version: "v1", Plural: "infrastructures"}
	ClusterVersions       = kube.Resource{Group: "config.openshift.io", Version: "v1", Plural: "clusterversions"}
	MachineConfigurations = kube.Resource{Group: "operator.openshift.io", Version: "v1", Plural: "machineconfigurations"}
)

const (
	singleton   = "cluster"
	versionName = "version"
	bootImages  = "coreos-bootimages"
)

// The marks that only OKD's objects have. See rollout for the others.
const (
	AnnotationSource      = "amiferry/source"
	AnnotationPinned      = "amiferry/pinned"
	AnnotationAdvanced    = "amiferry/advanced"
	AnnotationRolledBack  = "amiferry/undone"
	AnnotationCanary      = rollout.MarkCanary
	LabelCanary           = rollout.MarkCanary
	AnnotationHeldVersion = "amiferry/held-version"
	AnnotationNewlyHeld   = "amiferry/newly-held"
	LabelHeld             = "amiferry/held"
)

// Platform is OKD or OpenShift on AWS.
type Platform struct {
	Account cloud.Account
	Copies  *copies.Service
	Checker bootcheck.Checker
	Ledger  ledger.Store
	Clock   clock.Clock
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.OKD }

// The installer makes an infrastructure id from the name and five random characters.
var infraSuffix = regexp.MustCompile(`-[a-z0-9]{5}$`)

// Detect implements cluster.Platform. A narrow token for another kind of cluster is forbidden to ask.
func (Platform) Detect(ctx context.Context, c *kube.Client) (config.Cluster, bool, error) {
	identity, err := Identify(ctx, c)
	found := !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
	return config.Cluster{Name: infraSuffix.ReplaceAllString(identity.InfraID, ""), Region: identity.Region}, found, unlessAbsent(err)
}

// ID implements cluster.Identifier.
func (Platform) ID(ctx context.Context, c *kube.Client) (string, error) {
	identity, err := Identify(ctx, c)
	return identity.InfraID, err
}

// Run implements cluster.Platform.
func (p Platform) Run(ctx context.Context, req cluster.Request) (cluster.Outcome, error) {
	return p.Command(ctx, req, rollout.Command{})
}

// Objects implements cluster.Commander.
func (Platform) Objects() rollout.Objects { return objects }

var objects = rollout.Objects{
	Kind: "machineset", Singular: "MachineSet", Plural: "MachineSets", WritingModes: "repair or follow",
	NoSuch: finding.NoSuchMachineSet, List: finding.Command("oc", "get", "machinesets", "-n", Namespace),
}

// ParseTarget implements cluster.Commander.
func (Platform) ParseTarget(s string) (string, error) { return image.ParseID(s) }

// Rights implements cluster.Platform.
func (Platform) Rights(c config.Cluster) []kube.Right {
	also := func(read []string, verb string, needed bool) []string {
		if needed && c.Mode.Writes() {
			return append(read, verb)
		}
		return read
	}
	onMachines := also([]string{"list"}, "delete", c.DeletesFailedMachines())
	if rollout.AwaitsCanary(c) {
		onMachines = []string{"list", "delete", "create"}
	}
	return []kube.Right{
		{Resource: MachineSets, Verbs: also([]string{"list"}, "patch", true)},
		{Resource: Machines, Verbs: onMachines},
		{Resource: Nodes, Verbs: []string{"list"}},
		{Resource: ControlPlaneSets, Name: singleton, Verbs: also([]string{"get"}, "patch", c.ControlPlane)},
		{Resource: ConfigMaps, Name: bootImages, Verbs: []string{"get"}},
		{Resource: Infrastructures, Name: singleton, Verbs: []string{"get"}},
		{Resource: ClusterVersions, Name: versionName, Verbs: []string{"get"}},
		{Resource: MachineConfigurations, Name: singleton, Verbs: also([]string{"get"}, "patch", c.OptsOut())},

		{Resource: kube.Namespaces, Name: ClusterAPINamespace, Verbs: []string{"get"}, Needs: kube.Feature{Group: clusterAPIGroup}},
		{Resource: ClusterAPIClusters, Verbs: []string{"list"}, Needs: withClusterAPI},
		{Resource: ClusterAPISets, Verbs: also([]string{"list"}, "patch", true), Needs: withClusterAPI},
		{Resource: ClusterAPIMachines, Verbs: also([]string{"list"}, "delete", c.DeletesFailedMachines()), Needs: withClusterAPI},
		{Resource: AWSMachineTemplates, Verbs: also(also([]string{"list"}, "create", true), "delete", true), Needs: withClusterAPI},
		{Resource: AWSMachines, Verbs: []string{"list"}, Needs: withClusterAPI},
	}
}
