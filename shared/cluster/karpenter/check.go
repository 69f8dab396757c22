package karpenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// CheckUpgrade implements cluster.UpgradeChecker.
func (p Platform) CheckUpgrade(ctx context.Context, req cluster.Request, kubernetes string) ([]finding.Finding, error) {
	s := newSnapshot(p.Clock.Now(), req.Settings)
	s.Kubernetes = kubernetes
	if err := readCluster(ctx, req.Client, &s); err != nil {
		return nil, err
	}
	if err := p.locate(req.Client, &s); err != nil {
		return nil, err
	}
	if len(s.Classes) == 0 {
		return nil, finding.Problemf(finding.NothingChecked, "Check that this is the right cluster.", "the cluster has no EC2NodeClass")
	}
	for i := range s.Classes {
		// That its images resolve is about today's version. And the upgrade does not ignore a class.
		c := &s.Classes[i]
		c.Status.Conditions, c.Meta.Annotations, c.Marks = c.Status.Conditions.unmet(), nil, rollout.Marks{}
	}
	plan, err := p.imageReader(&s, false).plan(ctx, planResolutions)
	for i, c := range s.Classes {
		if err == nil && c.Alias() == "" {
			plan.Findings[i].Message += " Such terms do not follow the control plane, and only a name like those of AWS's images shows which Kubernetes one holds."
		}
	}
	return plan.Findings, err
}

// planResolutions has one finding for each class, from AWS, and from the conditions that it does not meet.
func planResolutions(s Snapshot) Plan {
	p := newPlanner(s)
	for _, c := range s.Classes {
		f := p.resolution(c)
		alias := cmp.Or(c.Alias(), c.pin())
		switch denied, launchesDenied := p.deniedImage(c); {
		case launchesDenied && f.State != finding.Attention:
			f.State, f.Reason, f.Message, f.Next = denied.State, denied.Reason, f.Message+" "+denied.Message, denied.Next
		case f.State != finding.OK:
		case f.Reason == finding.ImageUnchecked:
			f.State = finding.Warning
		case c.current("Ready").Type != "":
			f.State, f.Reason, f.Next = finding.Warning, finding.ClassNotReady, describe(c.Object())
			f.Message += " But its status says that it is not Ready (" + c.whyUnready() + "), so no node launches."
		case p.denies(c, alias):
			f.State, f.Reason, f.Message = finding.Warning, finding.ImageDenied, f.Message+" It is in deny."
		case c.Mirrored == nil && !p.Recommended[alias.Family()].Allows(alias):
			f.State, f.Reason = finding.Warning, finding.PinNotRecommended
			f.Message += fmt.Sprintf(" AWS recommends %s, and may have recalled this release.", p.Recommended[alias.Family()].Current().Version())
		}
		p.add(f)
	}
	return p.Plan
}

func (list conditions) unmet() conditions {
	return slices.DeleteFunc(slices.Clone(list), condition.isTrue)
}

func isClass(m input.Manifest) bool { return m.Group == Classes.Group && m.Kind == "EC2NodeClass" }

// Knows implements cluster.ManifestChecker. A NodePool says what its class must serve.
func (Platform) Knows(m input.Manifest) bool {
	return m.Version == "v1" && (isClass(m) || m.Group == Pools.Group && m.Kind == "NodePool") && !m.Unrendered("spec.amiSelectorTerms")
}

// CheckManifests implements cluster.ManifestChecker.
func (p Platform) CheckManifests(ctx context.Context, manifests []input.Manifest, target cluster.Target) (findings []finding.Finding, err error) {
	s := newSnapshot(p.Clock.Now(), config.Cluster{Region: target.Region, Lifecycle: config.Lifecycle{Deny: target.Deny}})
	s.Kubernetes = target.Kubernetes
	var pools []Pool
	var places, poolPlaces []string
	for _, m := range manifests {
		switch {
		case !p.Knows(m):
		case !isClass(m):
			pool, poolErr := readPool(m)
			pools, poolPlaces, err = append(pools, pool), append(poolPlaces, m.Place("")), errors.Join(err, poolErr)
		default:
			c, classErr := readClass(m)
			place := m.Place("spec.amiSelectorTerms")
			err = errors.Join(err, classErr)
			if f, skipped := unanswerable(c, target); skipped {
				f.Message = place + ": " + f.Message
				findings = append(findings, f)
			} else {
				s.Classes, places = append(s.Classes, c), append(places, place)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	s.Classes = withPools(s.Classes, pools)
	plan, err := p.imageReader(&s, false).plan(ctx, planResolutions)
	for i, f := range plan.Findings {
		if f.Message = places[i] + ": " + f.Message; target.Kubernetes == "" {
			f.Message += " Whether that fits a version of Kubernetes was not checked: give --kubernetes-version, or --cluster."
		}
		findings = append(findings, f)
	}
	for i, pool := range pools {
		if !slices.ContainsFunc(s.Classes, func(c Class) bool { return c.ref() == pool.Spec.Template.Spec.Class }) {
			findings = append(findings, finding.Finding{
				Object: pool.Object(), State: finding.Warning, Reason: finding.DocumentSkipped,
				Message: poolPlaces[i] + ": Skipped: a NodePool names no image, and its EC2NodeClass was not checked.",
			})
		}
	}
	return findings, err
}

// unanswerable says what a class cannot be checked without.
func unanswerable(c Class, target cluster.Target) (finding.Finding, bool) {
	f := finding.Finding{Object: c.Object(), State: finding.Warning, Reason: finding.DocumentSkipped}
	switch {
	case c.Alias() != "" && target.Kubernetes == "":
		f.Message, f.Next = fmt.Sprintf("Skipped: what %s stands for depends on the version of Kubernetes.", c.Alias()), "Give --kubernetes-version, or --cluster."
	case target.Region == "":
		f.Message, f.Next = "Skipped: images are regional, and a class does not state its region.", "Give --region, or --cluster."
	}
	return f, f.Message != ""
}

func readPool(m input.Manifest) (Pool, error) {
	var object struct {
		Spec poolSpec `json:"spec"`
	}
	err := m.DecodeKnown(&object)
	return Pool{Meta: metadata{Name: m.Name}, Spec: object.Spec}, err
}

// readClass refuses the terms that the CRD would.
func readClass(m input.Manifest) (Class, error) {
	var object struct {
		Spec struct {
			Terms  []Term `json:"amiSelectorTerms"`
			Family string `json:"amiFamily"`
		} `json:"spec"`
		// What kubectl prints has these.
		Meta struct {
			Generation int64 `json:"generation"`
		} `json:"metadata"`
		Status struct {
			Conditions conditions `json:"conditions"`
		} `json:"status"`
	}
	if err := m.DecodeKnown(&object); err != nil {
		return Class{}, err
	}
	c := Class{Meta: metadata{Name: m.Name, Generation: object.Meta.Generation}, Spec: classSpec{Terms: object.Spec.Terms, Family: object.Spec.Family}}
	c.Status.Conditions = object.Status.Conditions.unmet()
	if !m.Unrendered("spec.blockDeviceMappings") {
		var volumes struct {
			Spec struct {
				Mappings []mapping `json:"blockDeviceMappings"`
			} `json:"spec"`
		}
		if err := m.DecodeKnown(&volumes); err != nil {
			return c, err
		}
		c.Spec.Mappings = volumes.Spec.Mappings
	}
	if m.Name == "" {
		return c, m.Errorf("metadata.name", "missing; give the class the name that its NodePools use")
	}
	if len(c.Spec.Terms) == 0 {
		return c, m.Errorf("spec.amiSelectorTerms", "missing; add a term, such as alias: al2023@v20260714")
	}
	for i, t := range c.Spec.Terms {
		path := fmt.Sprintf("spec.amiSelectorTerms[%d]", i)
		switch {
		case variable.MatchString(t.String()):
			return c, m.Errorf(path, "%s has a variable; fill it in first, such as with envsubst or helm template, and give the output to check -f -", t)
		case t.Alias != "" && (len(c.Spec.Terms) > 1 || t.String() != string(t.Alias)):
			return c, m.Errorf(path, "an alias must be the only term, with no other key; remove the rest")
		case t.Alias != "" && !aliasForm.MatchString(string(t.Alias)):
			return c, m.Errorf(path+".alias", "%q is not an alias; write it like al2023@v20260714, bottlerocket@v1.46.0 or windows2022@latest", t.Alias)
		case t.ID != "" && t.String() != t.ID:
			return c, m.Errorf(path, "an id takes no other key; remove the rest")
		case t.String() == (Term{Owner: t.Owner}).String():
			return c, m.Errorf(path, "selects nothing; give it an alias, id, name, tags or ssmParameter")
		}
	}
	for i, volume := range c.Spec.Mappings {
		if _, err := volume.gib(); err != nil {
			return c, m.Errorf(fmt.Sprintf("spec.blockDeviceMappings[%d].ebs.volumeSize", i), "%q is not a size; write it like 20Gi", volume.EBS.Size)
		}
	}
	if family := object.Spec.Family; c.Alias() != "" && family != "" && family != "Custom" && !strings.EqualFold(family, string(c.Alias().Family())) {
		return c, m.Errorf("spec.amiFamily", "%s is not the family of %s; remove this key, or change the alias", family, c.Alias())
	}
	return c, nil
}

var (
	aliasForm = regexp.MustCompile(`^((al2|al2023|bottlerocket)@.+|windows20(19|22|25)@latest)$`)
	// Karpenter's own guide writes al2023@${ALIAS_VERSION}.
	variable = regexp.MustCompile(`\$[{(A-Z]|\{\{`)
)
