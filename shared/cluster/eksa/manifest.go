package eksa

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/input"
)

// Knows reports whether Parse reads this object.
func Knows(m input.Manifest) bool {
	return m.Group == apiGroup && m.Version == apiVersion && (slices.Contains([]string{kindCluster, kindDatacenter, kindMachineConfig, kindTemplate}, m.Kind) || slices.Contains(otherKinds, m.Kind))
}

const apiVersion = "v1alpha1"

var otherKinds = []string{kindOIDC, kindIAM, "FluxConfig", "GitOpsConfig"}

// Parse reads the EKS Anywhere objects among manifests, and passes over the rest.
func Parse(manifests []input.Manifest) (Objects, error) {
	var o Objects
	var errs []error
	places := map[id]string{}
	for _, m := range manifests {
		if !Knows(m) {
			errs = append(errs, checkMisspelt(m))
			continue
		}
		name := id{m.Kind, cmp.Or(m.Namespace, defaultNamespace), m.Name}
		if m.Name == "" {
			errs = append(errs, m.Errorf("metadata.name", "this %s has no name; add one", m.Kind))
		} else if first, ok := places[name]; ok {
			errs = append(errs, m.Errorf("metadata.name", "%s is already at %s; keep one of them", name, first))
		} else {
			places[name] = m.Place("metadata.name")
			errs = append(errs, o.add(m))
		}
	}
	return o, errors.Join(errs...)
}

// checkMisspelt refuses a kind that Parse reads, with a slip in its apiVersion or
// kind. Passing over it would judge half of the edit and call that safe.
func checkMisspelt(m input.Manifest) error {
	var o struct {
		Spec struct {
			Datacenter   ref               `json:"datacenterRef"`
			TinkerbellIP string            `json:"tinkerbellIP"`
			Selector     map[string]string `json:"hardwareSelector"`
		} `json:"spec"`
	}
	_ = m.DecodeKnown(&o) // another project's object may have any shape
	other, isOther := first(otherKinds, func(kind string) bool { return strings.EqualFold(m.Kind, kind) })
	var kind string
	switch {
	case o.Spec.Datacenter.Kind == kindDatacenter:
		kind = kindCluster
	case o.Spec.TinkerbellIP != "" || strings.EqualFold(m.Kind, kindDatacenter):
		kind = kindDatacenter
	case len(o.Spec.Selector) > 0 && m.Group == apiGroup || strings.EqualFold(m.Kind, kindMachineConfig):
		kind = kindMachineConfig
	case strings.EqualFold(m.Kind, kindTemplate):
		kind = kindTemplate
	case isOther && m.Group == apiGroup:
		kind = other
	default:
		return nil
	}
	return m.Errorf("kind", "this looks like an EKS Anywhere object; write apiVersion: %s/%s and kind: %s", apiGroup, apiVersion, kind)
}

func (o *Objects) add(m input.Manifest) error {
	base := object{values: specValues(m.Fields())}
	if slices.Contains(otherKinds, m.Kind) {
		err := m.DecodeKnown(&base)
		o.others = append(o.others, base)
		return err
	}
	if m.Kind != kindCluster {
		c := tinkerbellConfig{object: base}
		err := m.DecodeKnown(&c)
		o.addConfig(c)
		return err
	}
	c := cluster{object: base}
	err := m.DecodeKnown(&c)
	o.clusters = append(o.clusters, c)
	return cmp.Or(err, checkShape(m, c))
}

var minorVersion = regexp.MustCompile(`^\d+\.\d+$`)

// checkShape refuses a Cluster that cannot be reasoned about at all.
func checkShape(m input.Manifest, c cluster) error {
	if c.Spec.Datacenter.Kind == "" {
		return m.Errorf("spec.datacenterRef", "is missing or has no kind; give the whole Cluster, not a patch")
	} else if !c.bareMetal() {
		return nil
	}
	var errs []error
	version := func(path, v string) {
		if !minorVersion.MatchString(v) {
			errs = append(errs, m.Errorf(path+".kubernetesVersion", `%q is not a minor version; write it like "1.31"`, v))
		}
	}
	group := func(path string, g groupSpec) {
		if g.Count != nil && *g.Count < 0 {
			errs = append(errs, m.Errorf(path+".count", "cannot be below 0"))
		}
		if g.MachineConfig.Name == "" {
			errs = append(errs, m.Errorf(path+".machineGroupRef", "is missing; name a %s", kindMachineConfig))
		}
		if g.KubernetesVersion != "" {
			version(path, g.KubernetesVersion)
		}
	}
	version("spec", c.Spec.KubernetesVersion)
	group("spec.controlPlaneConfiguration", c.Spec.ControlPlane)
	seen := map[string]bool{}
	for i, g := range c.Spec.Workers {
		path, name := fmt.Sprintf("spec.workerNodeGroupConfigurations[%d]", i), workerName(i, g)
		group(path, g)
		if seen[name] {
			errs = append(errs, m.Errorf(path+".name", "an earlier group is also called %s; rename one", name))
		}
		seen[name] = true
	}
	return errors.Join(errs...)
}
