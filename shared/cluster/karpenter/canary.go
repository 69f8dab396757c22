package karpenter

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	// canaryLife ends a canary that amiferry never comes back to.
	canaryLife = "12h"

	labelCapacity = "karpenter.sh/capacity-type"
)

// Canary is a copy of a class on another release, and one NodeClaim with no pool. They have one name.
type Canary struct {
	Name    string
	Subject subject
	Attempt rollout.Attempt
	// Copy and NodeClaim are nil before they are made, and once they have gone.
	Copy      *Class
	NodeClaim *NodeClaim
	// Instance is EC2's word on its launch, which outlasts the NodeClaim. It is read until a node has registered.
	Instance cloud.Instance
}

// live reports whether amiferry has yet to delete it. The copy goes first, so that a NodeClaim which is missing beside one was not deleted by amiferry.
func (c Canary) live() bool { return c.Copy != nil && c.Copy.Meta.Deleted.IsZero() }

// nodeClaim is nil unless it has one that is not on its way out.
func (c Canary) nodeClaim() *NodeClaim {
	if c.NodeClaim == nil || !c.NodeClaim.Meta.Deleted.IsZero() {
		return nil
	}
	return c.NodeClaim
}

// image is the one that it has launched, or "".
func (c Canary) image() string {
	if c.NodeClaim == nil {
		return c.Instance.ImageID
	}
	return c.NodeClaim.Status.ImageID
}

// subject is what a canary proves: a verdictKey, "#", and the shape of a class. A copy of one class
// is a copy of any other with the same shape, so those share their canaries.
type subject string

func newSubject(r rollout.Release, shape string) subject { return subject(verdictKey(r) + "#" + shape) }

func (s subject) parts() (key, shape string) {
	key, shape, _ = strings.Cut(string(s), "#")
	return key, shape
}

// rawSpec is a class's whole spec but for its images, with the fields that amiferry does not know.
type rawSpec map[string]json.RawMessage

// shape is a digest of it. A release has other images for each version of Kubernetes, so that counts too.
func (spec rawSpec) shape(kubernetes string) string {
	return fmt.Sprintf("%x", sha256.Sum256(append(asJSON(spec), kubernetes...)))[:10]
}

func asJSON[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // plain data and parsed JSON
	return data
}

// canaryObject takes no label or annotation from the original, since a GitOps tool would prune an object that has its marks.
func canaryObject(apiVersion, kind, ticket string, labels map[string]string, spec json.RawMessage) json.RawMessage {
	labels[rollout.MarkCanary] = "true"
	return fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "labels": %s, "annotations": {%q: %q}}, "spec": %s}`,
		apiVersion, kind, rollout.CanaryName(ticket), asJSON(labels), rollout.MarkCanary, ticket, spec)
}

// canaryClass is a class's spec with another value.
func (s Snapshot) canaryClass(c Class, value, ticket string) json.RawMessage {
	spec := maps.Clone(s.Specs[c.Shape])
	spec["amiSelectorTerms"] = asJSON(termsFor(value))
	// It must use up nothing that the class has reserved.
	delete(spec, "capacityReservationSelectorTerms")
	// With a role, Karpenter would make and delete an instance profile in IAM.
	if c.Status.Profile != "" {
		delete(spec, "role")
		spec["instanceProfile"] = asJSON(c.Status.Profile)
	}
	// The name finds its instance when the cluster can no longer be asked.
	tags := map[string]string{}
	maps.Copy(tags, rollout.FromJSON[map[string]string](string(spec["tags"])))
	tags["Name"] = rollout.CanaryName(ticket)
	spec["tags"] = asJSON(tags)
	return canaryObject(Classes.Group+"/v1", "EC2NodeClass", ticket, map[string]string{}, asJSON(spec))
}

// machine is the kind of node that a canary boots.
type machine struct {
	pool   Pool
	arch   image.Arch
	flavor eksami.Flavor
	// seen says that the pool has such a node, so that its requirements are known to allow one.
	seen bool
}

// machines gives, for each variant that a class runs or could, the cheapest kind of node that boots it.
func (c Class) machines() map[eksami.Variant]machine {
	family, all := c.Alias().Family(), map[eksami.Variant]machine{}
	consider := func(m machine) {
		v := family.Serving(m.arch, m.flavor)
		if rival, contested := all[v]; !contested || rival.flavor != eksami.Standard && m.flavor == eksami.Standard && m.seen == rival.seen {
			all[v] = m
		}
	}
	for _, nodeClaim := range c.NodeClaims {
		if nodeClaim.arch() != "" && nodeClaim.pool() != "" {
			consider(machine{c.poolNamed(nodeClaim.pool()), nodeClaim.arch(), nodeClaim.flavor(), true})
		}
	}
	for _, pool := range c.Pools {
		archs, _ := pool.archs()
		for _, arch := range archs {
			consider(machine{pool: pool, arch: arch, flavor: pool.flavor()})
		}
	}
	for _, v := range c.variants() {
		r := c.Alias().On(v)
		consider(machine{arch: r.Arch, flavor: cmp.Or(eksami.Flavor(r.Variant), eksami.Standard)})
	}
	return all
}

// requirements are its pool's, narrowed to its kind, and on demand: a spot instance could be taken away, and fail the image.
func (m machine) requirements() []requirement {
	list := slices.DeleteFunc(slices.Clone(m.pool.Spec.Template.Spec.Requirements), func(r requirement) bool {
		return r.Key == labelCapacity || r.Key == labelArch || r.Key == cloud.TagNodePool || strings.HasPrefix(r.Key, "karpenter.k8s.aws/capacity-reservation-")
	})
	list = append(list,
		requirement{labelCapacity, "In", []string{"on-demand"}},
		requirement{labelArch, "In", []string{strings.Replace(string(m.arch), "x86_64", "amd64", 1)}})
	gpus, accelerators := labelGPU+"count", labelAccelerator+"count"
	switch m.flavor {
	case eksami.Nvidia:
		return append(list, requirement{Key: gpus, Operator: "Exists"})
	case eksami.Neuron:
		return append(list, requirement{Key: accelerators, Operator: "Exists"})
	default:
		return append(list, requirement{Key: gpus, Operator: "DoesNotExist"}, requirement{Key: accelerators, Operator: "DoesNotExist"})
	}
}

// canaryNodeClaim has no pool's label, with which it would drift at once. It asks for memory, or Karpenter would take
// a type too small to become Ready. The grace period keeps a pod that tolerates the taint from blocking its deletion.
func canaryNodeClaim(m machine, ticket string) json.RawMessage {
	return canaryObject(NodeClaims.Group+"/v1", "NodeClaim", ticket, map[string]string{rollout.LabelNoTraffic: "true"}, fmt.Appendf(nil,
		`{"nodeClassRef": {"group": %q, "kind": "EC2NodeClass", "name": %q}, "requirements": %s, "resources": {"requests": {"memory": "1Gi"}},
"taints": [{"key": %q, "effect": "NoSchedule"}], "expireAfter": %q, "terminationGracePeriod": "1m"}`,
		Classes.Group, rollout.CanaryName(ticket), asJSON(m.requirements()), rollout.MarkCanary, canaryLife))
}
