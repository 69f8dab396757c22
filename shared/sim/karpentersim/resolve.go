package karpentersim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
)

// aliasCacheTime is how long Karpenter keeps an alias's parameters. It keeps no failure.
const aliasCacheTime = 24 * time.Hour

type cached struct {
	id string
	at time.Time
}

// resolveClasses writes each class's status, and returns the classes by name.
func (c *Cluster) resolveClasses(ctx context.Context) (map[string]NodeClass, error) {
	kubernetes, versionErr := c.controller.Version(ctx)
	list, listErr := kube.List[NodeClass](ctx, c.controller, Classes)
	if err := cmp.Or(versionErr, listErr); err != nil {
		return nil, err
	}
	classes := map[string]NodeClass{}
	for _, class := range list {
		before := asJSON(class.Status)
		c.resolve(&class, kubernetes)
		classes[class.Name] = class
		if asJSON(class.Status) == before {
			continue
		}
		status := object(`status: {amis: %s, conditions: %s, subnets: [{id: subnet-0a1b2c3d, zone: %sa}], instanceProfile: %q}`,
			asJSON(class.Status.AMIs), asJSON(class.Status.Conditions), c.AWS.Region, cmp.Or(class.Spec.Profile, c.Name+"_"+class.Spec.Role))
		if err := c.controller.PatchStatus(ctx, Classes, class.Name, status); err != nil {
			return nil, err
		}
	}
	return classes, nil
}

func (c *Cluster) resolve(class *NodeClass, kubernetes string) {
	status := &class.Status
	set := func(name string, value metav1.ConditionStatus, reason string) {
		c.set(&status.Conditions, class.Generation, name, value, reason)
	}
	if len(status.Conditions) == 0 {
		set("AMIsReady", metav1.ConditionUnknown, "AwaitingReconciliation")
	}
	amis, anyParameter := c.fromTerms(class.Spec.Terms), true
	if class.Alias() != "" {
		amis, anyParameter = c.fromAlias(class.Alias(), kubernetes)
	}
	switch {
	case strings.HasPrefix(class.Alias(), "al2@") && kubernetes >= "1.33":
		set("AMIsReady", metav1.ConditionFalse, "UnsupportedAlias")
	case !anyParameter:
		// Karpenter only logs this. The images and the condition stay as they were.
	case len(amis) == 0:
		status.AMIs = nil
		set("AMIsReady", metav1.ConditionFalse, "AMINotFound")
	default:
		status.AMIs = amis
		set("AMIsReady", metav1.ConditionTrue, "")
	}
	// Karpenter validates a class by dry runs with one of its images.
	denied := false
	if len(status.AMIs) > 0 {
		img, _ := c.lookup(status.AMIs[0].ID)
		denied = img.ID != "" && c.fateOf(img) == Denied
	}
	if denied {
		set("ValidationSucceeded", metav1.ConditionFalse, "RunInstancesAuthCheckFailed")
	} else if len(status.AMIs) > 0 {
		set("ValidationSucceeded", metav1.ConditionTrue, "")
	}
	switch ready := meta.FindStatusCondition(status.Conditions, "AMIsReady"); {
	case ready.Status == metav1.ConditionFalse || denied:
		set("Ready", metav1.ConditionFalse, "UnhealthyDependents")
	case ready.Status == metav1.ConditionTrue && (c.NoGenerations || ready.ObservedGeneration == class.Generation):
		set("Ready", metav1.ConditionTrue, "")
	default:
		set("Ready", metav1.ConditionUnknown, "ReconcilingDependents")
	}
}

// fromAlias passes over a variant that has no parameter or no image, and says nothing of it.
func (c *Cluster) fromAlias(alias, kubernetes string) (amis []AMI, anyParameter bool) {
	family, _, _ := strings.Cut(alias, "@")
	for _, v := range variantsOf(family) {
		parameter, _ := locate(alias, kubernetes, v)
		entry := c.cache[parameter]
		if entry.id == "" || c.now().Sub(entry.at) >= aliasCacheTime {
			entry = cached{c.AWS.EC2.Parameter(c.AWS.Region, parameter), c.now()}
			c.cache[parameter] = entry
		}
		anyParameter = anyParameter || entry.id != ""
		img, ok := c.lookup(entry.id)
		if !ok {
			continue
		}
		amis = append(amis, c.entry(img, v.Flavor))
		if family == "bottlerocket" && v == X86 || family == "al2" && v == X86Nvidia {
			amis = append(amis, c.entry(img, "neuron"))
		}
	}
	return amis, anyParameter
}

func (c *Cluster) lookup(id string) (image.Image, bool) {
	img, ok := c.AWS.EC2.Lookup(c.Account, image.Ref{Region: c.AWS.Region, ID: id})
	return img, ok && img.State == image.Available
}

// entry has no flavor for an image that no alias chose.
func (c *Cluster) entry(img image.Image, flavor string) AMI {
	ami := AMI{ID: img.ID, Name: img.Name, Deprecated: img.Deprecated(c.now()), Requirements: []Requirement{archIs(img.Arch)}}
	switch flavor {
	case "":
	case "standard":
		ami.Requirements = append(ami.Requirements,
			Requirement{Key: countLabels["nvidia"], Operator: "DoesNotExist"}, Requirement{Key: countLabels["neuron"], Operator: "DoesNotExist"})
	default:
		ami.Requirements = append(ami.Requirements, Requirement{Key: countLabels[flavor], Operator: "Exists"})
	}
	return ami
}

// fromTerms gives each architecture its newest image, and one that is not deprecated if it can.
func (c *Cluster) fromTerms(terms []Term) (amis []AMI) {
	if terms[0].Alias != "" {
		return nil
	}
	best := map[image.Arch]image.Image{}
	for _, candidate := range c.AWS.EC2.Images(c.AWS.Region) {
		img, ok := c.lookup(candidate.ID)
		if !ok || !slices.ContainsFunc(terms, func(t Term) bool { return c.matches(t, img) }) {
			continue
		}
		rival, contested := best[img.Arch]
		old, rivalOld := img.Deprecated(c.now()), rival.Deprecated(c.now())
		if !contested || rivalOld && !old || rivalOld == old && image.ByAge(img, rival) > 0 {
			best[img.Arch] = img
		}
	}
	for _, arch := range []image.Arch{image.X86, image.Arm} {
		if img, ok := best[arch]; ok {
			amis = append(amis, c.entry(img, ""))
		}
	}
	return amis
}

func (c *Cluster) matches(t Term, img image.Image) bool {
	if t.SSMParameter != "" {
		return c.AWS.EC2.Parameter(c.AWS.Region, t.SSMParameter) == img.ID
	}
	if t.ID != "" {
		return t.ID == img.ID
	}
	for key, want := range t.Tags {
		if value, has := img.Tags[key]; !has || want != "*" && want != value {
			return false
		}
	}
	owned := t.Name == "" || img.Owner == c.Account || img.Owner == "amazon"
	if t.Owner != "" {
		owned = img.Owner == strings.Replace(t.Owner, "self", c.Account, 1)
	}
	return owned && (t.Name == "" || image.Match(t.Name, img.Name))
}
