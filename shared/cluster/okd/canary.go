package okd

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

const labelCluster = "machine.openshift.io/cluster-api-cluster"

// asCanary reports whether amiferry made a Machine as a canary of its image.
func asCanary(meta metadata, imageID string) (attempted time.Time, ok bool) {
	subject, a, ok := rollout.ReadTicket(meta.Name, meta.Labels[LabelCanary], meta.Annotations[AnnotationCanary])
	if !ok || subject != imageID {
		return attempted, false
	}
	return a.At, true
}

// canaryLabels has the one label that the webhook would add anyway, and none of a set's others.
func (s Snapshot) canaryLabels() labels.Set {
	return labels.Set{LabelCanary: "true", labelCluster: s.InfraID}
}

// providerLabels are put on a Machine once it has an instance, or on its twin, so no selector can keep a canary out by them.
var providerLabels = []string{"machine.openshift.io/region", "machine.openshift.io/zone", "machine.openshift.io/instance-type", clusterAPIGroup + "/cluster-name"}

// wouldAdopt names a set whose selector may match a canary. It would take the
// canary for one of its replicas, and delete a real worker.
func (s Snapshot) wouldAdopt() string {
	for set := range s.allSets {
		selector, err := metav1.LabelSelectorAsSelector(&set.Selector)
		if err != nil {
			return set.Object()
		}
		requirements, _ := selector.Requirements()
		rulesOut := func(r labels.Requirement) bool {
			return !slices.Contains(providerLabels, r.Key()) && !r.Matches(s.canaryLabels())
		}
		if !slices.ContainsFunc(requirements, rulesOut) {
			return set.Object()
		}
	}
	return ""
}

// canaryMachine takes only the provider spec from the set's template: its
// labels would get it adopted, and its lifecycle hooks would block its deletion.
func (s Snapshot) canaryMachine(set MachineSet, id string, a rollout.Attempt) json.RawMessage {
	var provider, placement map[string]json.RawMessage
	_ = json.Unmarshal(set.RawSpec, &provider) // it was read before
	provider["ami"] = nest([]string{"id"}, id)
	// It must get no traffic, use up nothing that the set has reserved, and not be
	// interrupted as a spot instance.
	for _, key := range []string{"loadBalancers", "spotMarketOptions", "marketType", "capacityReservationId"} {
		delete(provider, key)
	}
	if json.Unmarshal(provider["placement"], &placement) == nil && (placement["host"] != nil || string(placement["tenancy"]) == `"host"`) {
		delete(placement, "host")
		placement["tenancy"] = json.RawMessage(`"dedicated"`)
		provider["placement"] = nest(nil, placement)
	}
	// The taint evicts a pod that lands before it is applied, so no drain is needed,
	// and no disruption budget can keep the canary alive.
	return fmt.Appendf(nil, `{"apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine",
"metadata": {"name": %q, "labels": %s, "annotations": {%q: %q, "machine.openshift.io/exclude-node-draining": ""}},
"spec": {"metadata": {"labels": {%[5]q: "true", "`+rollout.LabelNoTraffic+`": ""}},
"taints": [{"key": %[5]q, "effect": "NoExecute"}], "providerSpec": {"value": %s}}}`,
		rollout.CanaryName(a.Ticket(id)), nest(nil, s.canaryLabels()), AnnotationCanary, a.Ticket(id), LabelCanary, nest(nil, provider))
}
