package okd

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/kube"
)

type managedFields struct {
	Manager string          `json:"manager"`
	Fields  json.RawMessage `json:"fieldsV1"`
}

// writtenByMCO looks for the manager that owns the most of the path to ami.id.
// A former writer keeps the enclosing objects, so owning those is not enough.
func writtenByMCO(entries []managedFields) bool {
	isMCO := func(e managedFields) bool { return strings.Contains(e.Manager, "machine-config") }
	if !slices.ContainsFunc(entries, isMCO) {
		return false
	}
	const providerSpecDepth = 4
	mco, others := 0, 0
	for _, e := range entries {
		depth := ownedDepth(e.Fields, "f:spec", "f:template", "f:spec", "f:providerSpec", "f:value", "f:ami", "f:id")
		if isMCO(e) {
			mco = max(mco, depth)
		} else {
			others = max(others, depth)
		}
	}
	return mco >= providerSpecDepth && mco >= others
}

func ownedDepth(fields json.RawMessage, path ...string) int {
	for depth, step := range path {
		var children map[string]json.RawMessage
		if json.Unmarshal(fields, &children) != nil || children[step] == nil {
			return depth
		}
		fields = children[step]
	}
	return len(path)
}

// tracker names the tool that would undo a patch of a set, or "".
func tracker(meta setMetadata) string {
	var managers []string
	for _, e := range meta.ManagedFields {
		managers = append(managers, e.Manager)
	}
	return kube.Owner(meta.Labels, meta.Annotations, managers)
}
