package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

// Directory knows which cluster each entry's credential reaches. It asks
// each at most once, so it serves one command and not a long-lived function.
type Directory struct {
	clusters []config.Cluster
	asked    map[string]func() Identity
}

// NewDirectory sends nothing yet.
func NewDirectory(ctx context.Context, clusters []config.Cluster, stored kube.Connector) *Directory {
	d := &Directory{clusters: clusters, asked: map[string]func() Identity{}}
	for _, c := range clusters {
		d.asked[c.Name] = parallel.OnceValue(func() Identity { return identifyEntry(ctx, stored, c) })
	}
	return d
}

// Entry finds an entry by name.
func (d *Directory) Entry(name string) (config.Cluster, bool) {
	return config.Config{Clusters: d.clusters}.Cluster(name)
}

// Of says which cluster a configured entry reaches.
func (d *Directory) Of(c config.Cluster) Identity { return d.asked[c.Name]() }

// Others finds the entries of c's kind, but for c, that reach a cluster, and
// those of which that cannot be told.
func (d *Directory) Others(c config.Cluster, who Identity) (same, unknown []config.Cluster) {
	entries := peers(d.clusters, c)
	for i, reached := range parallel.MapLimit(parallelVisits, entries, d.Of) {
		if reached.Is(who) && !apart(c, entries[i], who) {
			same = append(same, entries[i])
		} else if reached.Err != nil {
			unknown = append(unknown, entries[i])
		}
	}
	return same, unknown
}

// apart reports whether two entries may have one address for two clusters, as private addresses repeat from one VPC to the next.
func apart(c, other config.Cluster, who Identity) bool {
	vpc := func(c config.Cluster) string { return cmp.Or(c.Network, &config.Network{}).VpcID }
	return who.ID == "" && c.Name != "" && vpc(c) != vpc(other)
}

// peers lists the other entries that could be c's cluster.
func peers(clusters []config.Cluster, c config.Cluster) []config.Cluster {
	return slices.DeleteFunc(slices.Clone(clusters), func(other config.Cluster) bool {
		own, others := kind.Of(c.Kind), kind.Of(other.Kind)
		mayBeSame := other.Kind == c.Kind && others.Kubeconfig || own.EKS && others.EKS
		return other.Name == c.Name || !mayBeSame
	})
}

// Recognize finds the entry for the cluster that a person's own kubeconfig
// reaches. found is false if it is shown to have none.
func (d *Directory) Recognize(ctx context.Context, own *kube.Client) (entry config.Cluster, found bool, err error) {
	detected, err := Detect(ctx, own)
	if err != nil {
		return entry, false, err
	}
	if traits := kind.Of(detected.Kind); !traits.Kubeconfig && !traits.EKS { // such an entry has the cluster's own name
		entry, found = d.Entry(detected.Name)
		return entry, found && entry.Kind == detected.Kind, nil
	}
	unnamed := config.Cluster{Kind: detected.Kind}
	who := Identify(ctx, unnamed, own)
	if who.Err != nil {
		return entry, false, who.Err
	}
	switch same, unknown := d.Others(unnamed, who); {
	case len(same) > 0: // a visit finds out if there are several
		return same[0], true, nil
	case len(unknown) == 1 && d.awaitsConnect(unknown[0], detected):
		return unknown[0], true, nil
	case len(unknown) > 0:
		return entry, false, finding.Problemf(finding.ClusterUnrecognized,
			"Say which entry it is with --cluster NAME. If it is none of them, give --config an empty file.",
			"cannot tell whether %s is the configured cluster %s, whose limits would then apply: %w", who, unknown[0].Name, d.Of(unknown[0]).Err)
	}
	return entry, false, nil
}

// awaitsConnect reports whether an entry is what init writes for the detected cluster, and has no stored kubeconfig yet.
func (d *Directory) awaitsConnect(entry, detected config.Cluster) bool {
	return entry.Name == detected.Name && entry.Region == detected.Region && finding.Is(d.Of(entry).Err, finding.SecretUnreadable)
}

// Reaches reports whether a person's own kubeconfig is shown to reach an entry's cluster.
func (d *Directory) Reaches(ctx context.Context, c config.Cluster, own *kube.Client) bool {
	return d.Of(c).Is(Identify(ctx, c, own))
}

// Confirm fails if a person's own kubeconfig is shown not to reach the cluster
// that they named. Where nothing can be shown, their word counts.
func (d *Directory) Confirm(ctx context.Context, c config.Cluster, own *kube.Client) error {
	const next = "Choose the right cluster with --context, or the right entry with --cluster."
	who := Identify(ctx, c, own)
	switch stored := d.Of(c); {
	case stored.Is(who):
		return nil
	case stored.IsNot(who):
		return finding.Problemf(finding.ClusterUnrecognized, next, "your kubeconfig reaches %s, and cluster %s is %s", who, c.Name, stored)
	}
	if same, _ := d.Others(c, who); len(same) > 0 {
		return finding.Problemf(finding.ClusterUnrecognized, next, "your kubeconfig reaches %s, which is cluster %s and not %s", who, same[0].Name, c.Name)
	}
	return nil
}
