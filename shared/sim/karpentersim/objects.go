package karpentersim

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	labelArch = "kubernetes.io/arch"
	// LabelPool names a NodeClaim's pool.
	LabelPool = "karpenter.sh/nodepool"
)

var countLabels = map[string]string{"nvidia": "karpenter.k8s.aws/instance-gpu-count", "neuron": "karpenter.k8s.aws/instance-accelerator-count"}

// Term is an entry of amiSelectorTerms.
type Term struct {
	Alias        string            `json:"alias,omitempty"`
	ID           string            `json:"id,omitempty"`
	Name         string            `json:"name,omitempty"`
	Owner        string            `json:"owner,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
	SSMParameter string            `json:"ssmParameter,omitempty"`
}

// Requirement limits the instance types of an image or a pool.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

func kubeArch(arch image.Arch) string { return strings.Replace(string(arch), "x86_64", "amd64", 1) }

func archIs(arch image.Arch) Requirement {
	return Requirement{Key: labelArch, Operator: "In", Values: []string{kubeArch(arch)}}
}

func (v Variant) labels() map[string]string {
	labels := map[string]string{labelArch: kubeArch(v.Arch)}
	if key := countLabels[v.Flavor]; key != "" {
		labels[key] = "1"
	}
	return labels
}

func (v Variant) requirements() []Requirement {
	requirements := []Requirement{archIs(v.Arch)}
	if key := countLabels[v.Flavor]; key != "" {
		requirements = append(requirements, Requirement{Key: key, Operator: "Exists"})
	}
	return requirements
}

// AMI is an entry of a class's status.amis.
type AMI struct {
	ID           string        `json:"id"`
	Name         string        `json:"name"`
	Deprecated   bool          `json:"deprecated,omitempty"`
	Requirements []Requirement `json:"requirements"`
}

func (a AMI) fits(v Variant) bool {
	labels := v.labels()
	return !slices.ContainsFunc(a.Requirements, func(r Requirement) bool {
		value, has := labels[r.Key]
		return !map[string]bool{"In": slices.Contains(r.Values, value), "Exists": has, "DoesNotExist": !has}[r.Operator]
	})
}

// NodeClass is an EC2NodeClass as the API has it.
type NodeClass struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Terms   []Term            `json:"amiSelectorTerms"`
		Tags    map[string]string `json:"tags"`
		Role    string            `json:"role"`
		Profile string            `json:"instanceProfile"`
	} `json:"spec"`
	Status struct {
		AMIs       []AMI              `json:"amis"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Alias is "" for a class with other terms.
func (n NodeClass) Alias() string { return n.Spec.Terms[0].Alias }

// Ready reports whether the class may launch nodes.
func (n NodeClass) Ready() bool { return meta.IsStatusConditionTrue(n.Status.Conditions, "Ready") }

func (n NodeClass) unfit() bool { return meta.IsStatusConditionFalse(n.Status.Conditions, "Ready") }

func (n NodeClass) imageFor(v Variant) string {
	if i := slices.IndexFunc(n.Status.AMIs, func(a AMI) bool { return a.fits(v) }); i >= 0 {
		return n.Status.AMIs[i].ID
	}
	return ""
}

// NodePool is a NodePool as the API has it.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Disruption struct {
			Budgets []Budget `json:"budgets"`
		} `json:"disruption"`
	} `json:"spec"`
	Status struct {
		ClassGeneration int64              `json:"nodeClassObservedGeneration"`
		Conditions      []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// NodeClaim is a NodeClaim as the API has it.
type NodeClaim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Class struct {
			Name string `json:"name"`
		} `json:"nodeClassRef"`
		Requirements []Requirement `json:"requirements"`
		Taints       []Taint       `json:"taints"`
		ExpireAfter  string        `json:"expireAfter"`
	} `json:"spec"`
	Status struct {
		ProviderID string             `json:"providerID,omitempty"`
		ImageID    string             `json:"imageID,omitempty"`
		NodeName   string             `json:"nodeName,omitempty"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Taint keeps pods off a node.
type Taint struct {
	Key    string `json:"key"`
	Effect string `json:"effect"`
}

// asksFor is the kind of instance that a claim's requirements get.
func (n NodeClaim) asksFor() Variant {
	v := X86
	for _, r := range n.Spec.Requirements {
		if r.Key == labelArch && r.Operator == "In" && !slices.Contains(r.Values, kubeArch(image.X86)) {
			v.Arch = image.Arm
		}
		for flavor, key := range countLabels {
			if r.Key == key && r.Operator != "DoesNotExist" {
				v.Flavor = flavor
			}
		}
	}
	return v
}

// Is reports whether a condition, such as Initialized or Drifted, is true.
func (n NodeClaim) Is(condition string) bool {
	return meta.IsStatusConditionTrue(n.Status.Conditions, condition)
}

// Class reads one EC2NodeClass.
func (c *Cluster) Class(ctx context.Context, name string) (NodeClass, error) {
	return kube.Get[NodeClass](ctx, c.Client, Classes, name)
}

// Claims lists the NodeClaims.
func (c *Cluster) Claims(ctx context.Context) ([]NodeClaim, error) {
	return kube.List[NodeClaim](ctx, c.Client, Claims)
}

// set writes a condition. The reason of a true one is its own name.
func (c *Cluster) set(conditions *[]metav1.Condition, generation int64, name string, status metav1.ConditionStatus, reason string) {
	if reason == "" {
		reason = name
	}
	if c.NoGenerations {
		generation = 0
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(c.now()),
	})
}
