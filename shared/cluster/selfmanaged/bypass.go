package selfmanaged

import (
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// bypassing tells of the groups whose launch template resolves a mirror's own parameter or another cluster's, in a cluster that has gates.
func (p Checker) bypassing(c config.Cluster, subjects []bootcheck.Subject) (findings []finding.Finding) {
	if !mirrorami.Gated(c) {
		return nil
	}
	for _, s := range subjects {
		if mirror := mirrorami.Writer(p.Organization, c, s.Image.Parameter); mirror != "" {
			findings = append(findings, mirrorami.Bypassed(s.Object, "parameter "+s.Image.Parameter, mirror, mirrorami.OwnParameter(c, mirror)))
		}
	}
	return slices.CompactFunc(findings, func(a, b finding.Finding) bool { return a.Object == b.Object }) // a group may have several templates
}
