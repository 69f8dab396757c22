// Package connect gives amiferry its own identity in a cluster: the least RBAC, for
// a ServiceAccount whose kubeconfig is stored, or for the IAM roles of EKS access entries,
// and the admission policies that narrow it.
package connect

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
)

// Namespace holds the ServiceAccount and its token, and nothing else.
const Namespace = "amiferry-access"

const (
	name      = "amiferry"
	tokenName = "amiferry-token"
	tokenType = "kubernetes.io/service-account-token"
	rbacGroup = "rbac.authorization.k8s.io"

	// User is the ServiceAccount as RBAC and audit logs name it.
	User = "system:serviceaccount:" + Namespace + ":" + name
)

var (
	serviceAccounts = kube.Resource{Version: "v1", Plural: "serviceaccounts", Namespace: Namespace}
	secrets         = kube.Resource{Version: "v1", Plural: "secrets", Namespace: Namespace}
)

// Whom a binding names.
var (
	accountSubject = reference{Kind: "ServiceAccount", Name: name, Namespace: Namespace}
	groupSubject   = reference{APIGroup: rbacGroup, Kind: "Group", Name: eks.Group}
)

// header is what every object has.
type header struct {
	resource kube.Resource

	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
}

func (h header) place() (kube.Resource, string) { return h.resource, h.Metadata.Name }

// object has the fields of every kind that is made here, but for policies.
type object struct {
	header
	Spec      question    `json:"spec,omitzero"`
	Type      string      `json:"type,omitempty"`
	Automount *bool       `json:"automountServiceAccountToken,omitempty"`
	Rules     []rule      `json:"rules,omitempty"`
	RoleRef   *reference  `json:"roleRef,omitempty"`
	Subjects  []reference `json:"subjects,omitempty"`
}

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type rule struct {
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames,omitempty"`
	Verbs         []string `json:"verbs"`
}

type reference struct {
	APIGroup  string `json:"apiGroup,omitempty"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

func newObject(r kube.Resource, kind, name string) object {
	return object{header: newHeader(r, kind, name)}
}

func newHeader(r kube.Resource, kind, name string) header {
	return header{resource: r, APIVersion: path.Join(r.Group, r.Version), Kind: kind, Metadata: metadata{Name: name, Namespace: r.Namespace}}
}

// identity is the ServiceAccount and its RBAC.
func identity(rights []kube.Right) []object {
	account := newObject(serviceAccounts, "ServiceAccount", name)
	account.Automount = new(false)
	return append([]object{newObject(kube.Namespaces, "Namespace", Namespace), account}, roles(name, rights, accountSubject)...)
}

// roles is a role and binding for each namespace that rights name.
func roles(name string, rights []kube.Right, subject reference) (objects []object) {
	rules := map[string][]rule{}
	for _, r := range rights {
		granted := rule{APIGroups: []string{r.Resource.Group}, Resources: []string{r.Resource.Plural}, Verbs: r.Verbs}
		if r.Name != "" {
			granted.ResourceNames = []string{r.Name}
		}
		rules[r.Resource.Namespace] = append(rules[r.Resource.Namespace], granted)
	}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole"
		}
		rbac := func(kind string) object {
			return newObject(kube.Resource{Group: rbacGroup, Version: "v1", Plural: strings.ToLower(kind) + "s", Namespace: namespace}, kind, name)
		}
		role, binding := rbac(kind), rbac(kind+"Binding")
		role.Rules = rules[namespace]
		binding.RoleRef = &reference{APIGroup: rbacGroup, Kind: kind, Name: name}
		binding.Subjects = []reference{subject}
		objects = append(objects, role, binding)
	}
	return objects
}

// tokenSecret asks the cluster for a token that lasts until the Secret is deleted.
func tokenSecret(secretName string) object {
	secret := newObject(secrets, "Secret", secretName)
	secret.Type, secret.Metadata.Annotations = tokenType, map[string]string{"kubernetes.io/service-account.name": name}
	return secret
}

// Manifests is the ServiceAccount, its RBAC and a token, as YAML. It leaves out the
// rights that need an optional API, whose namespace may not exist.
func Manifests(rights []kube.Right) ([]byte, error) { return manifests(features{}.rights(rights)) }

func manifests(rights []kube.Right) ([]byte, error) {
	return asYAML(append(identity(rights), tokenSecret(tokenName)))
}

func asYAML[T any](objects []T) ([]byte, error) {
	var documents [][]byte
	for _, o := range objects {
		document, err := yaml.Marshal(o)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
