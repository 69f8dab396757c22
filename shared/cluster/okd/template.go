package okd

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// The marks of amiferry's copy of an AWSMachineTemplate.
const (
	// LabelCopy holds the digest that ends the copy's name.
	LabelCopy            = "amiferry/copy"
	AnnotationCopiedFrom = "amiferry/copied-from"
	copyPrefix           = "amiferry-"
	// labelOperators makes OpenShift's operator take a template for its own, and delete it.
	labelOperators = "machine.openshift.io/cluster-api-machineset"
)

// Template is an AWSMachineTemplate.
type Template struct {
	Metadata setMetadata `json:"metadata"`
	Spec     struct {
		Template struct {
			Spec awsMachineSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	// Raw is the whole object, from which a copy is made.
	Raw json.RawMessage `json:"-"`
}

// templateRef is a Cluster API set's image as the mark "previous" spells it.
type templateRef struct {
	ID       string `json:"id,omitempty"`
	Template string `json:"template"`
}

func templateIn(previous string) string { return rollout.FromJSON[templateRef](previous).Template }

func (s MachineSet) previousTemplate() string { return templateIn(s.Marks.Previous) }

func readTemplate(raw json.RawMessage) (Template, error) {
	t := Template{Raw: raw}
	if err := json.Unmarshal(raw, &t); err != nil {
		return t, fmt.Errorf("read %s %s: %w", templateKind, t.Metadata.Name, err)
	}
	return t, nil
}

func (t Template) imageID() string { return t.Spec.Template.Spec.AMI.ID }

// ours reports whether amiferry made the template. A person's copy of it has the label too, but not the name.
func (t Template) ours() bool {
	name, digest := t.Metadata.Name, t.Metadata.Labels[LabelCopy]
	return digest != "" && strings.HasPrefix(name, copyPrefix) && strings.HasSuffix(name, "-"+digest)
}

func imagePatch(id string) json.RawMessage {
	return nest([]string{"template", "spec", "ami", "id"}, id)
}

// patched is the template with a merge patch applied, which keeps the fields that amiferry does not know.
func (t Template) patched(patch json.RawMessage) json.RawMessage {
	object, _ := jsonpatch.MergePatch(t.Raw, patch) // both are JSON objects
	return object
}

// specWith is the template's spec with another image, and with its keys in order, so that equal specs are equal strings.
func (t Template) specWith(id string) string {
	var object struct {
		Spec any `json:"spec"`
	}
	_ = json.Unmarshal(t.patched(nest([]string{"spec"}, imagePatch(id))), &object)
	return string(nest(nil, object.Spec))
}

// repointing is how a set gets another image: by naming another template.
type repointing struct {
	Name string
	// Copy is the merge patch that makes that template from the set's own, or nil if it exists.
	Copy json.RawMessage
}

// repoint finds the template that differs from a set's only in having an image: the one that
// the set last had, or else a copy. A digest names that, so a run finds what an earlier one made.
func (a ClusterAPI) repoint(set MachineSet, id string) repointing {
	own := a.Templates[set.Template]
	spec := own.specWith(id)
	serves := func(name string) bool {
		t, exists := a.Templates[name]
		return exists && t.Metadata.Deleted == nil && t.imageID() == id && t.specWith(id) == spec
	}
	if earlier := set.previousTemplate(); serves(earlier) {
		return repointing{Name: earlier}
	}
	const longestStem, digestLength = 200, 5
	stem := copyPrefix + strings.TrimRight(set.Name[:min(len(set.Name), longestStem)], ".-")
	for taken := 0; ; taken++ { // by something else, or by a copy that is being deleted
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", taken, spec))
		digest := fmt.Sprintf("%x", sum[:digestLength])
		name := stem + "-" + digest
		if _, exists := a.Templates[name]; !exists {
			return repointing{Name: name, Copy: own.copyPatch(name, digest, id)}
		} else if serves(name) {
			return repointing{Name: name}
		}
	}
}

// copyPatch drops all that ties a template to the API server, to an owner, or to a tool that would delete a copy.
func (t Template) copyPatch(name, digest, id string) json.RawMessage {
	cleared := func(marks map[string]string) rollout.Patch {
		patch := rollout.Patch{}
		for key := range marks {
			if key == labelOperators || key == annotationPaused || kube.TracksBy(key) {
				patch[key] = ""
			}
		}
		return patch
	}
	labels, annotations := cleared(t.Metadata.Labels), cleared(t.Metadata.Annotations)
	labels[LabelCopy], annotations[AnnotationCopiedFrom] = digest, t.Metadata.Name
	meta := map[string]json.RawMessage{"name": nest(nil, name), "labels": nest(nil, labels), "annotations": nest(nil, annotations)}
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences", "finalizers",
	} {
		meta[key] = nil
	}
	return nest(nil, map[string]json.RawMessage{"metadata": nest(nil, meta), "spec": imagePatch(id), "status": nil})
}
