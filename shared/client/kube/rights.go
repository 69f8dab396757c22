package kube

// Right is one RBAC rule. Each platform lists those that it uses, and the same
// list is what gets granted and checked.
type Right struct {
	Resource Resource
	// Name limits the right to one object.
	Name  string
	Verbs []string
}
