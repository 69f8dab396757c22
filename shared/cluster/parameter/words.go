package parameter

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

// tense has the verbs for a parameter's value, before or after a write.
type tense struct{ is, has string }

var present, past = tense{"is", "holds"}, tense{"was", "held"}

// clause starts a sentence on the parameter's value. One that is no id is not shown, as it may be a secret.
func (p parameter) clause(t tense) string {
	switch {
	case p.Value == "":
		return p.Name + " " + t.is + " empty"
	case !image.IsID(p.Value):
		return p.Name + " " + t.has + " some text"
	}
	return p.Name + " " + t.has + " " + spell(p.Value, p.buildOf(p.Value).Name)
}

func (p parameter) valueSentence() string { return p.clause(present) + "." }

func spell(id, release string) string { return id + " (" + cmp.Or(release, "not the mirror's") + ")" }

// instancesOn names the instances that a change of the parameter leaves on its present value.
func (s snapshot) instancesOn(p parameter) string {
	const enough = 5
	var ids []string
	for _, i := range s.Instances {
		if i.Image == p.Value {
			ids = append(ids, i.ID)
		}
	}
	switch {
	case len(ids) == 0:
		return ""
	case len(ids) > enough:
		ids = append(ids[:enough], fmt.Sprint("and ", len(ids)-enough, " more"))
	}
	return " These instances keep it until you replace them: " + strings.Join(ids, ", ") + "."
}

// cost is a sentence on what a write does to the nodes.
func (s snapshot) cost(p parameter, to string) string {
	if s.effect(p) == rollout.NewNodesOnly {
		return "No running node changes."
	}
	switch classes := strings.Join(p.classes(), " and "); {
	case classes == "":
		return "That replaces the nodes of any class that selects it."
	case len(p.Presumed) > 0:
		return "Karpenter replaces the nodes of each class that selects it, which may be " + classes + "."
	case len(p.Outsiders) > 0:
		return "That replaces the nodes of " + classes + ", which selects it."
	}
	var nodes int
	for _, reader := range p.Readers {
		for id, n := range reader.Nodes {
			if _, arch, _ := p.Line.Of(id); id != to && cmp.Or(arch, p.Arch) == p.Arch {
				nodes += n
			}
		}
	}
	return fmt.Sprintf("That replaces the nodes of %s, which selects it: %d in all.", strings.Join(p.classes(), " and "), nodes)
}
