package kube

import (
	"path"
)

// Resource is a collection in the API. With no Namespace it is cluster-wide.
type Resource struct {
	Group, Version, Plural, Namespace string
}

// In returns the same resource in a namespace.
func (r Resource) In(namespace string) Resource {
	r.Namespace = namespace
	return r
}

// Path is the collection's URL path.
func (r Resource) Path() string {
	root := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		root = path.Join("/api", r.Version)
	}
	if r.Namespace != "" {
		root = path.Join(root, "namespaces", r.Namespace)
	}
	return path.Join(root, r.Plural)
}

// Right is one RBAC rule. Each platform lists those that it uses, and the same
// list is what gets granted and checked.
type Right struct {
	Resource Resource
	// Name limits the right to one object.
	Name  string
	Verbs []string
	// Needs limits the right to the clusters that have a feature.
	Needs Feature
}
