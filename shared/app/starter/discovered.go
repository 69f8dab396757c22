package starter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// FromNodes is a first config for the nodes' clusters, all in report mode, with the stack in the
// region home. A cluster that can have no entry becomes a comment, and so does each note.
func FromNodes(home string, nodes []inventory.Node, notes []string) []byte {
	text := header(config.Cluster{Region: home})
	comment := func(line string) { text = append(text, "  # "+finding.Plain(line)+"\n"...) }
	for _, d := range discoveredClusters(nodes) {
		if d.whyNot != "" {
			comment(fmt.Sprintf("%s in %s is left out: %s.", d.tag, d.Region, d.whyNot))
			continue
		}
		switch connect := finding.Command("amiferry", "connect", "--cluster", d.Name); {
		case d.karpenter && d.EKSCluster != "":
			comment("After cdk deploy, this one needs: " + connect)
		case kind.Of(d.Kind).Kubeconfig:
			comment("This one needs: " + connect)
		}
		e := entryOf(d.Cluster)
		if !kind.Of(d.Kind).Advances() { // its mode changes nothing, but the default would read as if it did
			e = append(e, field{"mode", string(d.Mode), ""})
		}
		text = append(text, e.block("  ")...)
	}
	for _, note := range notes {
		comment(note)
	}
	return text
}

// discovered is a cluster's entry. One that cannot have an entry says whyNot.
type discovered struct {
	config.Cluster
	tag, whyNot string
	// karpenter says that it has nodes of Karpenter's, without which amiferry does not sign in to an EKS cluster.
	karpenter bool
}

// servedBy gives the kind for a cluster's platforms. The first that a cluster has decides.
var servedBy = []struct {
	platform inventory.Platform
	kind     config.Kind
}{{inventory.OKD, config.OKD}, {inventory.Kops, config.Kops}, {inventory.NodeGroup, config.EKS}, {inventory.Karpenter, config.Karpenter}}

func discoveredClusters(nodes []inventory.Node) (list []discovered) {
	uses := map[string]int{}
	for _, own := range inventory.ByCluster(nodes) {
		d := entryFor(own)
		if list = append(list, d); d.whyNot == "" {
			uses[d.Name]++
		}
	}
	taken := map[string]bool{}
	for i := range list {
		d := &list[i]
		switch {
		case d.whyNot != "":
			continue
		case uses[d.Name] == 1 || d.Kind == config.Kops: // which goes by its own name
		case d.Name != d.tag:
			d.Name = d.tag
		default:
			d.Name += "-" + d.Region
		}
		// Tags are anyone's text.
		if _, err := config.Parse("", New(d.Cluster)); err != nil {
			d.whyNot = "its name is not one that an entry can have"
		} else if taken[d.Name] {
			d.whyNot = "another entry has its name"
		}
		taken[d.Name] = true
	}
	return list
}

func entryFor(nodes []inventory.Node) discovered {
	d := discovered{Cluster: config.Cluster{Name: nodes[0].Tag, Region: nodes[0].Region, Mode: config.Report}, tag: nodes[0].Tag}
	d.karpenter = slices.ContainsFunc(nodes, func(n inventory.Node) bool { return n.Platform == inventory.Karpenter })
	for _, s := range servedBy {
		if i := slices.IndexFunc(nodes, func(n inventory.Node) bool {
			return n.Platform == s.platform || s.kind == config.EKS && n.InOwnEKSGroup()
		}); i >= 0 {
			d.Name, d.Kind = nodes[i].ShortName(), s.kind
			if kind.Of(d.Kind).EKS {
				d.EKSCluster = d.tag
			}
			return d
		}
	}
	var platforms []string
	for _, n := range nodes {
		platforms = append(platforms, string(n.Platform))
	}
	slices.Sort(platforms)
	d.whyNot = "no kind serves " + strings.Join(slices.Compact(platforms), " or ")
	return d
}
