package kops

import (
	"errors"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

const (
	kindCluster = "Cluster"
	kindGroup   = "InstanceGroup"

	v1alpha2 = "v1alpha2"
	v1alpha3 = "v1alpha3"
)

// Knows reports whether m is a kops Cluster or InstanceGroup, of a version that kops reads.
func (Platform) Knows(m input.Manifest) bool {
	versions := []string{"kops.k8s.io/" + v1alpha2, "kops/" + v1alpha2, "kops.k8s.io/" + v1alpha3}
	return slices.Contains(versions, m.Group+"/"+m.Version) && (m.Kind == kindCluster || m.Kind == kindGroup) && !m.Unrendered("spec")
}

// Subjects reads the InstanceGroups among manifests, and says what is plain
// from their text alone. region serves a group whose Cluster is not among them.
func (p Platform) Subjects(manifests []input.Manifest, region string) (subjects []bootcheck.Subject, findings []finding.Finding, err error) {
	var clusters []topology
	for _, m := range manifests {
		if p.Knows(m) && m.Kind == kindCluster {
			c, err := readCluster(m)
			if err != nil {
				return nil, nil, err
			}
			clusters, findings = append(clusters, c), append(findings, finding.InCluster(c.name, c.droppedFields(m))...)
		}
	}
	var errs []error
	for _, m := range manifests {
		if !p.Knows(m) || m.Kind != kindGroup {
			continue
		}
		g, err := readGroup(m)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		s, err := g.subject(m, g.clusterAmong(clusters, region))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		subjects = append(subjects, s)
		findings = slices.Concat(findings, finding.InCluster(s.Cluster, g.droppedFields(m, s.Object)), g.upgradeWarning(s))
	}
	return subjects, findings, errors.Join(errs...)
}
