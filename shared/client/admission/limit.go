// Package admission narrows what amiferry may write in a cluster, where RBAC
// cannot: to some fields of an object, or to some objects of a kind. It turns a
// platform's limits into ValidatingAdmissionPolicies, and leaves installing them to connect.
//
// Expressions must keep to the CEL of Kubernetes 1.30, the first to serve that API.
package admission

import (
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/client/kube"
)

// Verb is a right to write, as RBAC spells it.
type Verb string

// The verbs that a Limit can narrow.
const (
	Create Verb = "create"
	Patch  Verb = "patch"
	Delete Verb = "delete"
)

// Limit narrows one verb on one resource. A write must pass all of its checks.
type Limit struct {
	// Name is the policy's, after "amiferry-".
	Name      string
	Resource  kube.Resource
	Verb      Verb
	Variables []Variable
	Checks    []Check
	// Against, if set, has the checks run once for each of some other objects, which they see as params.
	Against *Others
	// Needs is that of the right which it narrows.
	Needs kube.Feature
}

// Variable is a CEL value that later expressions read as variables.NAME.
type Variable struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
}

// Check is a CEL expression that must hold, and what a refusal then says.
type Check struct {
	Expression string `json:"expression"`
	Message    string `json:"message"`
}

// Others selects objects that the API server reads at the time of a write. If there are none, the write passes.
type Others struct {
	Resource kube.Resource
	Kind     string
	Labels   map[string]string
	// OnlyWith is a label that the written object must have for the limit to apply, and
	// that another limit must demand. The API server looks for the others before it asks
	// who is writing, so without it a failed look-up would refuse everyone's writes.
	OnlyWith string
}

// IsMark is the CEL test of whether the key k is one of amiferry's own labels
// or annotations. amiferry/ignore is for people to set, and amiferry only reads it.
const IsMark = "k.startsWith('amiferry/') && k != 'amiferry/ignore'"

// PatchOnly lets a patch change amiferry's marks on the object itself, and the field at a dotted path.
func PatchOnly(r kube.Resource, path string) Limit {
	l := Limit{Name: r.Plural, Resource: r, Verb: Patch}
	// compare names one map before and after the write, and holds all of it still but the keys that are free.
	compare := func(name, before, after, free string) {
		l.Variables = append(l.Variables, Variable{"old" + name, before}, Variable{"new" + name, after})
		l.Checks = append(l.Checks, Check{
			Expression: SameBut("variables.old"+name, "variables.new"+name, free),
			Message:    "amiferry may change only its own marks and " + path,
		})
	}
	descend := func(name, parent, key, free string) {
		compare(name, "variables.old"+parent+".?"+key+".orValue({})", "variables.new"+parent+".?"+key+".orValue({})", free)
	}
	steps := strings.Split(path, ".")
	compare("0", "dyn(oldObject)", "dyn(object)", "k in "+List("metadata", steps[0]))
	// The API server itself changes generation and managedFields.
	descend("Metadata", "0", "metadata", "k in "+List("labels", "annotations", "generation", "managedFields"))
	descend("Labels", "Metadata", "labels", IsMark)
	descend("Annotations", "Metadata", "annotations", IsMark)
	for i, key := range steps[:len(steps)-1] {
		descend(fmt.Sprint(i+1), fmt.Sprint(i), key, "k == '"+steps[i+1]+"'")
	}
	return l
}

// SameBut is the CEL test of whether two maps are equal, but for the keys k of which free is true.
func SameBut(before, after, free string) string {
	return fmt.Sprintf("%[2]s.all(k, %[3]s || k in %[1]s && %[1]s[k] == %[2]s[k]) && %[1]s.all(k, %[3]s || k in %[2]s)", before, after, free)
}

// List is a CEL list of strings, none of which may hold a quote.
func List(words ...string) string { return "['" + strings.Join(words, "', '") + "']" }

// All is the CEL that holds if each of the conditions does.
func All(conditions ...string) string { return strings.Join(conditions, " &&\n") }
