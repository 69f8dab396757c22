package eksa

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type affinity struct {
	Required  []term          `json:"required"`
	Preferred []preferredTerm `json:"preferred"`
}

type term struct {
	Labels metav1.LabelSelector `json:"labelSelector"`
}

// preferredTerm only orders the hosts that the required terms allow.
type preferredTerm struct {
	Weight int  `json:"weight"`
	Term   term `json:"hardwareAffinityTerm"`
}

func termOf(pairs map[string]string) term { return term{metav1.LabelSelector{MatchLabels: pairs}} }

// selector matches a host that satisfies any of its terms.
type selector struct {
	text  string
	terms []labels.Selector
}

// anyOf lets a term that is not valid match nothing. specRules reports it.
func anyOf(terms ...term) selector {
	var s selector
	var texts []string
	for _, t := range terms {
		if parsed, err := metav1.LabelSelectorAsSelector(&t.Labels); err == nil {
			s.terms, texts = append(s.terms, parsed), appendNew(texts, cmp.Or(parsed.String(), "any hardware"))
		}
	}
	s.text = cmp.Or(strings.Join(texts, " or "), "no hardware")
	return s
}

func (s selector) String() string { return s.text }

func (s selector) equal(other selector) bool { return s.text == other.text }

func (s selector) matches(h Host) bool {
	return slices.ContainsFunc(s.terms, func(t labels.Selector) bool { return t.Matches(labels.Set(h.Labels)) })
}

func distinct(all []selector) []selector {
	var kept []selector
	for _, s := range all {
		if !slices.ContainsFunc(kept, s.equal) {
			kept = append(kept, s)
		}
	}
	return kept
}

// required reads a hardwareSelector as the one term that EKS Anywhere makes of it.
func (m tinkerbellConfig) required() []term {
	switch {
	case m.Spec.Affinity != nil:
		return slices.Clone(m.Spec.Affinity.Required)
	case len(m.Spec.Selector) > 0:
		return []term{termOf(m.Spec.Selector)}
	}
	return nil
}

func (m tinkerbellConfig) preferred() []preferredTerm {
	return cmp.Or(m.Spec.Affinity, &affinity{}).Preferred
}

// hardwareChoice is all that the machine template says about hardware.
func (m tinkerbellConfig) hardwareChoice() string {
	preferences := collect(m.preferred(), func(t preferredTerm) string { return fmt.Sprint(t.Weight, " ", anyOf(t.Term)) })
	return lines(append(preferences, anyOf(m.required()...).String())...)
}

// selector is the hardware that Cluster API's Tinkerbell provider may give the group.
func (g group) selector() selector { return anyOf(g.config.required()...) }

// checkedSelectors are those that EKS Anywhere's own checks use: the matchLabels
// of each required term, without its expressions.
func (g group) checkedSelectors() []selector {
	terms := filter(g.config.required(), func(t term) bool { return len(t.Labels.MatchLabels) > 0 })
	return distinct(collect(terms, func(t term) selector { return anyOf(termOf(t.Labels.MatchLabels)) }))
}
