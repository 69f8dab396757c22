package kubesim

import (
	"encoding/json"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ownChanges gives a manager the spec fields that its write changed. The real
// server also keeps earlier managers' other fields; this keeps the last writer's only.
func ownChanges(old, object *unstructured.Unstructured, manager string, now time.Time) []metav1.ManagedFieldsEntry {
	raw, _ := json.Marshal(fieldSet{"f:spec": changed(old.Object["spec"], object.Object["spec"])})
	return []metav1.ManagedFieldsEntry{{
		Manager: manager, Time: new(metav1.NewTime(now)), Operation: metav1.ManagedFieldsOperationUpdate, FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: raw},
	}}
}

type fieldSet map[string]fieldSet

func changed(before, after any) fieldSet {
	set := fieldSet{}
	old, _ := before.(map[string]any)
	fields, _ := after.(map[string]any)
	for name, value := range fields {
		if !reflect.DeepEqual(old[name], value) {
			set["f:"+name] = changed(old[name], value)
		}
	}
	return set
}
