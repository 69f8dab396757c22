package reconcile

import (
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// pruneScope is the scope of what pruning finds about a cluster or mirror, or with "" about neither.
func pruneScope(of string) string { return "prune/" + of }

// scopesOf lists, for every account, the scopes that have reports only because of something in the config.
func scopesOf(cfg config.Config) map[string][]string {
	scopes := map[string][]string{}
	for _, account := range cfg.HubAndMembers() {
		own := cfg.In(account)
		var swept, others []string
		for _, c := range own.Clusters {
			swept = append(swept, incident.ClusterScope(c.Name))
		}
		for _, m := range own.Mirrors {
			swept, others = append(swept, incident.MirrorScope(m.Name)), append(others, incident.CopiesScope(image.MirrorClaim(m.Name)))
			for _, arch := range image.Archs() {
				if m.Azure != nil {
					others = append(others, incident.DiskScope(m.Name, arch))
				}
			}
		}
		if own.Prunes() {
			others = append(others, pruneScope(""))
			for _, scope := range swept {
				others = append(others, pruneScope(scope))
			}
		}
		scopes[account] = append(swept, others...)
	}
	return scopes
}
