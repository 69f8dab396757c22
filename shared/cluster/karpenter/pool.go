package karpenter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	labelArch      = "kubernetes.io/arch"
	labelType      = "node.kubernetes.io/instance-type"
	labelFamily    = "karpenter.k8s.aws/instance-family"
	labelProcessor = "karpenter.k8s.aws/instance-cpu-manufacturer"
	// The labels of instance types that begin so describe their accelerators.
	labelGPU         = "karpenter.k8s.aws/instance-gpu-"
	labelAccelerator = "karpenter.k8s.aws/instance-accelerator-"
)

type classRef struct {
	Group string `json:"group"`
	Name  string `json:"name"`
}

// ref has the group, which tells EKS Auto Mode's classes apart: the same pools and NodeClaims can name those.
func (c Class) ref() classRef { return classRef{Classes.Group, c.Meta.Name} }

type requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

type budget struct {
	Nodes    string   `json:"nodes"`
	Reasons  []string `json:"reasons"`
	Schedule string   `json:"schedule"`
	Duration string   `json:"duration"`
}

type poolSpec struct {
	Template struct {
		Spec struct {
			Class        classRef      `json:"nodeClassRef"`
			Requirements []requirement `json:"requirements"`
		} `json:"spec"`
	} `json:"template"`
	Disruption struct {
		Budgets []budget `json:"budgets"`
	} `json:"disruption"`
}

// Pool is a NodePool.
type Pool struct {
	Meta   metadata `json:"metadata"`
	Spec   poolSpec `json:"spec"`
	Status struct {
		ClassGeneration int64      `json:"nodeClassObservedGeneration"`
		Conditions      conditions `json:"conditions"`
	} `json:"status"`
}

// Object is its name in findings.
func (p Pool) Object() string { return "nodepool/" + p.Meta.Name }

// archs lists the architectures that it may launch, and says whether it names them.
func (p Pool) archs() (archs []image.Arch, named bool) {
	archs = image.Archs()
	for _, r := range p.Spec.Template.Spec.Requirements {
		if r.Key != labelArch || r.Operator != "In" && r.Operator != "NotIn" {
			continue
		}
		named = true
		archs = slices.DeleteFunc(archs, func(arch image.Arch) bool {
			listed := slices.ContainsFunc(r.Values, func(v string) bool { return archOf(v) == arch })
			return listed != (r.Operator == "In")
		})
	}
	if len(archs) > 1 {
		archs = p.impliedArchs()
	}
	return archs, named
}

// armName matches the Arm processors' makers, and the instance families that have them: by AWS's naming, those with a g after the generation.
var armName = regexp.MustCompile(`^(aws$|nvidia$|a1\b|[a-z]+\d+g|p\d+e-gb)`)

// impliedArchs lists the architectures of the instance types, families or processors that it is limited to.
func (p Pool) impliedArchs() []image.Arch {
	for _, r := range p.Spec.Template.Spec.Requirements {
		if r.Operator != "In" || len(r.Values) == 0 || !slices.Contains([]string{labelType, labelFamily, labelProcessor}, r.Key) {
			continue
		}
		switch others := slices.DeleteFunc(slices.Clone(r.Values), armName.MatchString); len(others) {
		case 0:
			return []image.Arch{image.Arm}
		case len(r.Values):
			return []image.Arch{image.X86}
		}
	}
	return image.Archs()
}

// flavor is Standard unless all that the pool may launch has an accelerator.
func (p Pool) flavor() eksami.Flavor {
	for _, r := range p.Spec.Template.Spec.Requirements {
		present := slices.Contains([]string{"In", "Exists", "Gt", "Gte"}, r.Operator)
		listsTypes := r.Operator == "In" && len(r.Values) > 0 && slices.Contains([]string{"karpenter.k8s.aws/instance-category", labelFamily, labelType}, r.Key)
		allBegin := func(prefixes ...string) bool {
			return listsTypes && !slices.ContainsFunc(r.Values, func(value string) bool {
				return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
			})
		}
		switch {
		case present && strings.HasPrefix(r.Key, labelAccelerator), allBegin("inf", "trn"):
			return eksami.Neuron
		case present && strings.HasPrefix(r.Key, labelGPU), allBegin("g", "p", "inf", "trn"):
			return eksami.Nvidia
		}
	}
	return eksami.Standard
}

func archOf(label string) image.Arch {
	arch, _ := image.ParseArch(label) // "" for a NodeClaim that has not launched
	return arch
}

func (p Pool) health() condition { return p.Status.Conditions.get("NodeRegistrationHealthy") }

// types lists the instance types that it is limited to by name.
func (p Pool) types() (names []string) {
	for _, r := range p.Spec.Template.Spec.Requirements {
		if r.Key == labelType && r.Operator == "In" {
			names = append(names, r.Values...)
		}
	}
	return names
}

// poolNamed is the zero Pool if the class has none of that name.
func (c Class) poolNamed(name string) (pool Pool) {
	if i := slices.IndexFunc(c.Pools, func(p Pool) bool { return p.Meta.Name == name }); i >= 0 {
		pool = c.Pools[i]
	}
	return pool
}
