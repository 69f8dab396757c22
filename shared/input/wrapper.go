package input

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Wrapper is a kind of object that carries others to a cluster.
type Wrapper struct {
	Kind string
	// Render says how to get its objects as the cluster would.
	Render string
	// Partial is set if an object in it may state only the fields to change.
	Partial bool

	groups []string
	// items is the path to its entries, and object that from an entry to the object.
	items, object string
	// placeholder starts a value that is filled in later.
	placeholder string
}

const (
	policyGroup = "policy.open-cluster-management.io"
	renderLive  = "Check the objects as a cluster has them: oc get machinesets.machine.openshift.io -n openshift-machine-api -o yaml | amiferry check -f -"
)

var wrappers = []Wrapper{
	{
		Kind: "Template", groups: []string{"template.openshift.io", ""}, items: "objects[]", placeholder: "${",
		Render: "Render it first: oc process --local -f FILE -p NAME=VALUE -o yaml | amiferry check -f -",
	},
	{Kind: "Policy", groups: []string{policyGroup}, items: "spec.policy-templates[]", object: "objectDefinition", placeholder: "{{", Render: renderLive},
	{
		Kind: "ConfigurationPolicy", groups: []string{policyGroup}, items: "spec.object-templates[]", object: "objectDefinition",
		placeholder: "{{", Partial: true, Render: renderLive,
	},
	{Kind: "ManifestWork", groups: []string{"work.open-cluster-management.io"}, items: "spec.workload.manifests[]", placeholder: "{{", Render: renderLive},
	{Kind: "SyncSet", groups: []string{"hive.openshift.io"}, items: "spec.resources[]", placeholder: "{{", Render: renderLive},
	{Kind: "SelectorSyncSet", groups: []string{"hive.openshift.io"}, items: "spec.resources[]", placeholder: "{{", Render: renderLive},
}

func wrapperOf(m Manifest) *Wrapper {
	if i := slices.IndexFunc(wrappers, func(w Wrapper) bool { return w.Kind == m.Kind && slices.Contains(w.groups, m.Group) }); i >= 0 {
		return &wrappers[i]
	}
	return nil
}

// objects leaves out those that a policy forbids, since they never launch.
func (w Wrapper) objects(m Manifest) (objects []Document) {
	for _, item := range m.at(w.items) {
		if _, compliance := child(item.node, "complianceType"); compliance == nil || !strings.EqualFold(resolve(compliance).Value, "mustnothave") {
			objects = append(objects, item.at(w.object)...)
		}
	}
	return objects
}

// Unrendered reports whether the object's wrapper has yet to fill in something
// at one of the paths, or below it, or in place of one of its ancestors.
func (m Manifest) Unrendered(paths ...string) bool {
	if m.Wrapper == nil {
		return false
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		for ancestor := path; ancestor != ""; ancestor = ancestor[:max(0, strings.LastIndex(ancestor, "."))] {
			if found := m.at(ancestor); len(found) > 0 {
				node := found[0].node
				return (ancestor == path || node.Kind == yaml.ScalarNode) && holds(node, m.Wrapper.placeholder)
			}
		}
		return false
	})
}

func holds(node *yaml.Node, text string) bool {
	node = resolve(node)
	return strings.Contains(node.Value, text) || slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return holds(n, text) })
}
