package inventory

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
)

// site is where a cluster is, and its name in the tags.
type site struct{ member, region, tag string }

func (n Node) site() site { return site{n.Member, n.Region, n.Tag} }

// Name gives nodes the names of their clusters' entries. An entry is matched by its name, or its
// name in EKS. Where that does not settle it, ask gives the name in its tags, or "" if it cannot.
func (inv Inventory) Name(clusters []config.Cluster, ask func(config.Cluster) string) {
	found, byName := map[site]bool{}, map[site][]site{}
	for _, n := range inv.Nodes {
		if at := n.site(); !found[at] {
			found[at] = true
			short := site{at.member, at.region, n.ShortName()}
			byName[short] = append(byName[short], at)
		}
	}
	entries := map[site]config.Cluster{}
	var unsettled []config.Cluster
	for _, c := range clusters {
		at := site{c.Account, c.Region, cmp.Or(c.EKSCluster, c.Name)}
		switch {
		case !kind.Of(c.Kind).OnAWS():
		case found[at] || c.KubeconfigSecret == "":
			entries[at] = c
		case len(byName[at]) == 1 && kind.Of(c.Kind).Copies:
			entries[byName[at][0]] = c
		default:
			unsettled = append(unsettled, c)
		}
	}
	for i, tag := range parallel.MapLimit(parallelPlaces, unsettled, ask) {
		c := unsettled[i]
		entries[site{c.Account, c.Region, tag}] = c
	}
	for i, n := range inv.Nodes {
		if c, ok := entries[n.site()]; ok {
			inv.Nodes[i].Cluster, inv.Nodes[i].Configured = c.Name, true
			if kind.Of(c.Kind).Copies && n.Platform == SelfManaged && n.machine != "" {
				inv.Nodes[i].setOKD()
			}
		}
	}
	Sort(inv.Nodes)
}

// ShortName is the name that the cluster was made with. OKD's installer adds to it in the tags.
func (n Node) ShortName() string {
	if n.Platform == OKD {
		return randomEnd.ReplaceAllString(n.Tag, "")
	}
	return n.Tag
}

// Configured gives the nodes of each entry, by its name, once Name has run.
func (inv Inventory) Configured() map[string][]Node {
	nodes := map[string][]Node{}
	for _, own := range ByCluster(inv.Nodes) {
		if own[0].Configured {
			nodes[own[0].Cluster] = own
		}
	}
	return nodes
}

// Missed is the failure, if any, that kept an entry's nodes from being listed.
func (inv Inventory) Missed(c config.Cluster) error {
	if i := slices.IndexFunc(inv.Unread, func(u Unread) bool { return u.Member == c.Account && u.Region == c.Region && !u.Listed }); i >= 0 {
		return inv.Unread[i].Err
	}
	return nil
}
