package okd

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/types"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// Step is one guarded write to the cluster: a patch, a creation or a deletion. Or it
// is a note. One whose finding has no reason only keeps a record, and is optional.
type Step struct {
	converge.Change

	Resource kube.Resource
	Name     string
	Patch    *Patch
	Create   json.RawMessage
	// Template is created first, since the patch names it.
	Template json.RawMessage
	// Twinned says that the patch repoints a set whose twin may begin a migration.
	Twinned bool
	Delete  *metav1.Preconditions
	// Write is the count so far, if the ledger is to count this patch.
	Write *Write
	// Contested says that the MCO wrote what the patch replaces, and may write it again.
	Contested bool
	// Note is made in the ledger, in place of a write to the cluster.
	Note *Note
}

// Note is what a set's marks would hold, where amiferry may mark no set.
type Note struct {
	// Retried lists the images to try again, from At.
	Retried []string
	At      time.Time
	// Attempt follows Replaces as the last at a canary of Image.
	Image             string
	Replaces, Attempt rollout.Attempt
}

// Patch is a JSON merge patch, in which null removes a key.
type Patch struct {
	Metadata PatchMetadata   `json:"metadata"`
	Spec     json.RawMessage `json:"spec,omitempty"`
}

// PatchMetadata is the metadata of a Patch.
type PatchMetadata struct {
	ResourceVersion string        `json:"resourceVersion,omitempty"`
	Labels          rollout.Patch `json:"labels,omitempty"`
	Annotations     rollout.Patch `json:"annotations,omitempty"`
}

func planned(object string, reason finding.Reason, message string) finding.Finding {
	return finding.Finding{Object: object, Reason: reason, State: finding.Planned, Message: message}
}

// markStep patches a set's annotations, and nothing else so far.
func markStep(set MachineSet, marks rollout.Marks, f finding.Finding, done string) Step {
	return Step{Change: converge.Change{Finding: f, Done: done, Marks: &marks}, Resource: set.resource(), Name: set.Name, Patch: &Patch{Metadata: PatchMetadata{
		ResourceVersion: set.ResourceVersion, Annotations: codec.Encode(set.MarksFor, marks),
	}}}
}

// imageStep sets the id, drops filters and ARN, and writes the marks, all in
// one patch: the webhook refuses any write that leaves a set without an id.
// A template cannot be changed, so a Cluster API set is pointed at another.
func (p *planner) imageStep(set MachineSet, marks rollout.Marks, to lineage, f finding.Finding, why, whyPast string) Step {
	where := fmt.Sprintf("to %s, %s.", to.ID, describe(to))
	if f.Reason == finding.RolledBack {
		where = "back " + where
	}
	f.State, f.Message = finding.Planned, why+" amiferry will change the set "+where
	step := markStep(set, marks, f, whyPast+" amiferry changed the set "+where)
	if set.Authority == machineAPI {
		step.Patch.Spec = nest(amiPath(set), rollout.Patch{"id": to.ID, "filters": "", "arn": ""})
		return step
	}
	template := p.ClusterAPI.repoint(set, to.ID)
	p.offered[template.Name], step.Patch.Spec = true, nest(templatePath, template.Name)
	step.Twinned = set.twinned()
	if template.Copy != nil {
		step.Template = p.ClusterAPI.Templates[set.Template].patched(template.Copy)
	}
	step.Finding.Related.Template = template.Name
	step.Finding.Message += " Its template will be " + template.Name + "."
	step.Done += " Its template is now " + template.Name + "."
	return step
}

// amiPath leads from a set's spec to its ami object.
func amiPath(set MachineSet) []string {
	if set.ControlPlane {
		return []string{"template", "machines_v1beta1_machine_openshift_io", "spec", "providerSpec", "value", "ami"}
	}
	return []string{"template", "spec", "providerSpec", "value", "ami"}
}

// nest wraps a value in one object for each key of a path.
func nest(path []string, value any) json.RawMessage {
	data, _ := json.Marshal(value) // only strings and parsed JSON come here
	for _, key := range slices.Backward(path) {
		data = fmt.Appendf(nil, "{%q:%s}", key, data)
	}
	return data
}

func deleteStep(m Machine, f finding.Finding, done string) Step {
	return Step{
		Change:   converge.Change{Finding: f, Done: done, Deletes: true, Then: converge.End},
		Resource: m.resource(), Name: m.Name, Delete: &metav1.Preconditions{UID: new(types.UID(m.UID))},
	}
}
