// Package eksa keeps an osImageURL change from wedging an EKS Anywhere cluster
// on bare metal. It judges an edit before it is applied, makes a guarded URL
// change, and explains a cluster that is already stuck. Replacing machines is
// left to EKS Anywhere's controller, and printing to the caller.
package eksa

import (
	"cmp"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/input"
)

const (
	apiGroup = "anywhere.eks.amazonaws.com"

	kindCluster       = "Cluster"
	kindDatacenter    = "TinkerbellDatacenterConfig"
	kindMachineConfig = "TinkerbellMachineConfig"
	kindTemplate      = "TinkerbellTemplateConfig"
	kindOIDC          = "OIDCConfig"
	kindIAM           = "AWSIamConfig"

	bottlerocket = "bottlerocket"

	defaultNamespace = "default"
	systemNamespace  = "eksa-system"
)

// The structs below hold only the fields that amiferry reads.

type meta struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace"`
	ResourceVersion   string            `json:"resourceVersion"`
	Generation        int64             `json:"generation"`
	DeletionTimestamp string            `json:"deletionTimestamp"`
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
}

// object is what the EKS Anywhere kinds share.
type object struct {
	Kind string `json:"kind"`
	Meta meta   `json:"metadata"`
	// values are the whole spec, of which the structs hold only a part.
	values input.Fields
}

// id names an object.
type id struct{ kind, namespace, name string }

func (o object) id() id { return id{o.Kind, cmp.Or(o.Meta.Namespace, defaultNamespace), o.Meta.Name} }

// short leaves out the namespace that nearly every cluster is in.
func (i id) short() string {
	if i.namespace == defaultNamespace {
		return i.name
	}
	return i.namespace + "/" + i.name
}

func (i id) String() string { return i.kind + "/" + i.short() }

type identified interface{ id() id }

func find[T identified](objects []T, want id) (T, bool) {
	return first(objects, func(o T) bool { return o.id() == want })
}

func has[T identified](objects []T, want id) bool {
	_, ok := find(objects, want)
	return ok
}

type ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type condition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Message string    `json:"message"`
	Since   time.Time `json:"lastTransitionTime"`
}

type conditions []condition

func (cs conditions) get(name string) condition {
	found, _ := first(cs, func(c condition) bool { return c.Type == name })
	return found
}

type cluster struct {
	object
	Spec struct {
		KubernetesVersion string      `json:"kubernetesVersion"`
		EksaVersion       string      `json:"eksaVersion"`
		Bundles           ref         `json:"bundlesRef"`
		Datacenter        ref         `json:"datacenterRef"`
		Management        ref         `json:"managementCluster"`
		GitOps            ref         `json:"gitOpsRef"`
		IdentityProviders []ref       `json:"identityProviderRefs"`
		ControlPlane      groupSpec   `json:"controlPlaneConfiguration"`
		Etcd              *groupSpec  `json:"externalEtcdConfiguration"`
		Workers           []groupSpec `json:"workerNodeGroupConfigurations"`
		Proxy             *struct{}   `json:"proxyConfiguration"`
		Encryption        []struct{}  `json:"etcdEncryption"`
		Network           struct {
			CNI    string `json:"cni"`
			Config struct {
				Cilium   *struct{} `json:"cilium"`
				Kindnetd *struct{} `json:"kindnetd"`
			} `json:"cniConfig"`
		} `json:"clusterNetwork"`
	} `json:"spec"`
	Status struct {
		FailureReason      string     `json:"failureReason"`
		FailureMessage     string     `json:"failureMessage"`
		Reconciled         int64      `json:"reconciledGeneration"`
		ChildrenReconciled int64      `json:"childrenReconciledGeneration"`
		Conditions         conditions `json:"conditions"`
	} `json:"status"`
}

func (c cluster) bareMetal() bool { return c.Spec.Datacenter.Kind == kindDatacenter }

func (c cluster) failure() string { return cmp.Or(c.Status.FailureMessage, c.Status.FailureReason) }

func (c cluster) managedBy() string { return cmp.Or(c.Spec.Management.Name, c.Meta.Name) }

func (c cluster) selfManaged() bool { return c.managedBy() == c.Meta.Name }

func (c cluster) iamName() string {
	r, _ := first(c.Spec.IdentityProviders, func(r ref) bool { return r.Kind == kindIAM })
	return r.Name
}

func (c cluster) cni() string {
	switch n := c.Spec.Network; {
	case n.Config.Kindnetd != nil:
		return "kindnetd"
	case n.Config.Cilium != nil || n.CNI == "cilium-enterprise":
		return "cilium"
	default:
		return n.CNI
	}
}

// child names an object that the cluster refers to.
func (c cluster) child(kind, name string) id { return id{kind, c.id().namespace, name} }

// otherChildren have no say in images, but count towards the children's generation.
func (c cluster) otherChildren() []id {
	refs := filter(append([]ref{c.Spec.GitOps}, c.Spec.IdentityProviders...), func(r ref) bool { return r.Name != "" })
	return collect(refs, func(r ref) id { return c.child(r.Kind, r.Name) })
}

type groupSpec struct {
	Name              string `json:"name"`
	Count             *int   `json:"count"`
	KubernetesVersion string `json:"kubernetesVersion"`
	MachineConfig     ref    `json:"machineGroupRef"`
	Endpoint          struct {
		Host string `json:"host"`
	} `json:"endpoint"`
	Taints      []taint   `json:"taints"`
	Strategy    *strategy `json:"upgradeRolloutStrategy"`
	Autoscaling *struct {
		Min int `json:"minCount"`
		Max int `json:"maxCount"`
	} `json:"autoscalingConfiguration"`
}

type taint struct {
	Effect string `json:"effect"`
}

const (
	rollingUpdate = "RollingUpdate"
	inPlace       = "InPlace"
)

type strategy struct {
	Type    string `json:"type"`
	Rolling *struct {
		MaxSurge       int `json:"maxSurge"`
		MaxUnavailable int `json:"maxUnavailable"`
	} `json:"rollingUpdate"`
}

// tinkerbellConfig is a datacenter, machine or template config.
type tinkerbellConfig struct {
	object
	Spec struct {
		URL string `json:"osImageURL"`

		IP         string `json:"tinkerbellIP"`
		ISOBoot    bool   `json:"isoBoot"`
		HookISO    string `json:"hookIsoURL"`
		HookImages string `json:"hookImagesURLPath"`

		OSFamily string            `json:"osFamily"`
		Template ref               `json:"templateRef"`
		Selector map[string]string `json:"hardwareSelector"`
		Affinity *affinity         `json:"hardwareAffinity"`
		Users    []struct {
			Name string   `json:"name"`
			Keys []string `json:"sshAuthorizedKeys"`
		} `json:"users"`

		Workflow struct {
			Tasks []struct {
				Actions []struct {
					Environment struct {
						URL string `json:"IMG_URL"`
					} `json:"environment"`
				} `json:"actions"`
			} `json:"tasks"`
		} `json:"template"`
	} `json:"spec"`
}

// osFamily applies EKS Anywhere's default.
func (m tinkerbellConfig) osFamily() string { return cmp.Or(m.Spec.OSFamily, bottlerocket) }

// workflowURL is the image that a template installs.
func (m tinkerbellConfig) workflowURL() string {
	for _, task := range m.Spec.Workflow.Tasks {
		for _, action := range task.Actions {
			if action.Environment.URL != "" {
				return action.Environment.URL
			}
		}
	}
	return ""
}

// Objects are clusters and their configs, from files or from an API server.
type Objects struct {
	clusters []cluster
	configs  []tinkerbellConfig
	// others are those identity and GitOps configs that were given, or could be read.
	others []object
}

// children are all but the clusters.
func (o Objects) children() []object {
	return append(collect(o.configs, func(c tinkerbellConfig) object { return c.object }), o.others...)
}

func (o *Objects) addConfig(c tinkerbellConfig) { o.configs = append(o.configs, c) }

// with returns the objects as they would be once an edit is applied.
func (o Objects) with(edit Objects) Objects {
	return Objects{clusters: overlay(o.clusters, edit.clusters), configs: overlay(o.configs, edit.configs), others: overlay(o.others, edit.others)}
}

func overlay[T identified](base, edit []T) []T {
	return slices.Concat(edit, filter(base, func(o T) bool { return !has(edit, o.id()) }))
}

func (o Objects) clusterNames() []string {
	return collect(filter(o.clusters, cluster.bareMetal), func(c cluster) string { return c.id().short() })
}
