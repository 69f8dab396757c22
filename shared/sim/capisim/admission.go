package capisim

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// validate plays the webhooks of Cluster API and CAPA, and OpenShift's admission policies.
func validate(w kubesim.Write) error {
	spec := []string{"spec"}
	if kind := w.Object.GetKind(); kind == "MachineSet" || kind == "AWSMachineTemplate" {
		spec = []string{"spec", "template", "spec"}
	}
	switch w.Object.GroupVersionKind().GroupKind().String() {
	case "AWSMachineTemplate." + infraGroup:
		return errors.Join(immutable(w, "spec"), supported(w, spec))
	case "AWSMachine." + infraGroup:
		return errors.Join(immutable(w, "spec", "ami"), immutable(w, "spec", "instanceType"), supported(w, spec))
	case "MachineSet." + coreGroup, "Machine." + coreGroup:
		return errors.Join(forbid(w, spec, "version", "readinessGates", "taints"), guardMirror(w))
	case "MachineSet." + okd.MachineSets.Group, "Machine." + okd.MachineSets.Group:
		return guardMirror(w)
	}
	return nil
}

func field(object *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value
}

func immutable(w kubesim.Write, path ...string) error {
	if w.Old != nil && !reflect.DeepEqual(field(w.Old, path...), field(w.Object, path...)) {
		return fmt.Errorf("admission webhook denied the request: %s is immutable", strings.Join(path, "."))
	}
	return nil
}

func supported(w kubesim.Write, spec []string) error {
	if field(w.Object, slices.Concat(spec, []string{"ami"})...) == nil {
		return errors.New("ValidatingAdmissionPolicy denied request: expression resulted in error: no such key: ami")
	}
	return forbid(w, spec, "ami.eksLookupType", "imageLookupFormat", "imageLookupOrg", "imageLookupBaseOS",
		"networkInterfaces", "uncompressedUserData", "ignition.proxy", "ignition.tls", "securityGroupOverrides")
}

func forbid(w kubesim.Write, spec []string, fields ...string) error {
	for _, name := range fields {
		if path := slices.Concat(spec, strings.Split(name, ".")); field(w.Object, path...) != nil {
			return fmt.Errorf("ValidatingAdmissionPolicy denied request: %s is a forbidden field", strings.Join(path, "."))
		}
	}
	return nil
}

// guardMirror protects the twin that is not the authority. Like the policies, it lets
// other annotations through, which the operator then overwrites, and allows all while Migrating.
func guardMirror(w kubesim.Write) error {
	if w.Old == nil || w.Manager == OperatorManager || w.Manager == controllerManager {
		return nil
	}
	machineAPI, clusterAPI := okd.MachineSets, MachineSets
	if w.Object.GetKind() == "Machine" {
		machineAPI, clusterAPI = okd.Machines, Machines
	}
	twin, other := w.Get(machineAPI, w.Object.GetName()), okdsim.ClusterAPI
	if w.Object.GetNamespace() == Namespace {
		other = okdsim.MachineAPI
	}
	if twin == nil || w.Get(clusterAPI, twin.GetName()) == nil || field(twin, "status", "authoritativeAPI") != string(other) {
		return nil
	}
	if !reflect.DeepEqual(guarded(w.Old), guarded(w.Object)) {
		return fmt.Errorf("ValidatingAdmissionPolicy denied request: Changing .spec, or the platform's labels and annotations, is not allowed. This is because status.authoritativeAPI is set to %s", other)
	}
	return nil
}

// guarded is what may not change on a mirror.
func guarded(object *unstructured.Unstructured) []any {
	spec, _, _ := unstructured.NestedMap(object.Object, "spec")
	delete(spec, "authoritativeAPI")
	platforms := func(marks map[string]string) map[string]string {
		kept := map[string]string{}
		maps.Copy(kept, marks)
		maps.DeleteFunc(kept, func(key, _ string) bool {
			return !strings.HasPrefix(key, "machine.openshift.io") && !strings.Contains(key, coreGroup)
		})
		return kept
	}
	return []any{spec, platforms(object.GetLabels()), platforms(object.GetAnnotations())}
}
