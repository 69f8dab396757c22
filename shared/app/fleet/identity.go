package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

// lookTimeout bounds a look at a cluster that is not the one being visited.
const lookTimeout = 5 * time.Second

// Identity tells one cluster from another, whatever kubeconfig reaches it.
type Identity struct {
	// ID is "" if the cluster could not be asked, or its platform has none.
	ID string
	// Server is "" if the kubeconfig could not be read.
	Server string
	// Err is why the cluster could not be asked.
	Err error
}

// Is goes by address only where an id is missing: one cluster may have several
// addresses, and a tunnel's address serves several clusters.
func (i Identity) Is(other Identity) bool {
	if i.ID != "" && other.ID != "" {
		return i.ID == other.ID
	}
	return i.Server != "" && i.Server == other.Server
}

// IsNot reports whether both clusters gave an id, and those differ.
func (i Identity) IsNot(other Identity) bool { return i.ID != "" && other.ID != "" && i.ID != other.ID }

func (i Identity) String() string { return cmp.Or(i.ID, i.Server) }

// Identify asks a cluster of c's kind who it is.
func Identify(ctx context.Context, c config.Cluster, client *kube.Client) Identity {
	who := Identity{Server: client.Host()}
	if p, ok := unwired.platformOf(c).(cluster.Identifier); ok {
		who.ID, who.Err = p.ID(ctx, client)
	}
	return who
}

func identifyEntry(ctx context.Context, connect kube.Connector, c config.Cluster) Identity {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	client, _, err := connect(ctx, c)
	if err != nil {
		return Identity{Err: err}
	}
	defer client.Close()
	return Identify(ctx, c, client)
}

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
		d.asked[c.Name] = sync.OnceValue(func() Identity { return identifyEntry(ctx, stored, c) })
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
		return other.Name == c.Name || other.Kind != c.Kind || !kind.Of(other.Kind).Kubeconfig
	})
}

// Recognize finds the entry for the cluster that a person's own kubeconfig
// reaches. found is false if it is shown to have none.
func (d *Directory) Recognize(ctx context.Context, own *kube.Client) (entry config.Cluster, found bool, err error) {
	detected, err := Detect(ctx, own)
	if err != nil {
		return entry, false, err
	}
	if !kind.Of(detected.Kind).Kubeconfig { // such an entry has the cluster's own name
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
	case len(unknown) > 0:
		return entry, false, finding.Problemf(finding.ClusterUnrecognized,
			"Say which entry it is with --cluster NAME. If it is none of them, give --config an empty file.",
			"cannot tell whether %s is the configured cluster %s, whose limits would then apply: %w", who, unknown[0].Name, d.Of(unknown[0]).Err)
	}
	return entry, false, nil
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

// reach is the ledger's record of the entries that have reached one cluster.
type reach struct {
	Entries []string `json:"entries"`
}

// lastReach is the ledger's record of the cluster that an entry reached last, for the functions in other networks.
type lastReach struct {
	Cluster string `json:"cluster"`
}

// duplicate returns a finding if another entry reaches the visited cluster too.
func (f Fleet) duplicate(ctx context.Context, c config.Cluster, client *kube.Client) ([]finding.Finding, error) {
	if c.Name == "" || len(peers(f.clusters, c)) == 0 {
		return nil, nil
	}
	who := Identify(ctx, c, client)
	if who.Err != nil {
		return nil, who.Err
	}
	other, found := f.otherEntry(ctx, c, who)
	if !found {
		return nil, nil
	}
	return listedTwice(c, other, who), nil
}

// Duplicate returns a finding if another entry reaches an entry's cluster too.
func (d *Directory) Duplicate(c config.Cluster) ([]finding.Finding, error) {
	if len(peers(d.clusters, c)) == 0 {
		return nil, nil
	}
	who := d.Of(c)
	if who.Err != nil {
		return nil, who.Err
	}
	if same, _ := d.Others(c, who); len(same) > 0 {
		return listedTwice(c, same[0], who), nil
	}
	return nil, nil
}

func listedTwice(c, other config.Cluster, who Identity) []finding.Finding {
	return []finding.Finding{{
		Object: kube.CredentialOf(c), Reason: finding.ClusterListedTwice, State: finding.Attention,
		Message: fmt.Sprintf("This entry reaches %s, as that of cluster %s does. Nothing is changed there while two entries claim it.", who, other.Name),
		Next:    "Remove one of the entries. Or, for the one that is wrong, store the right cluster with connect --replace.",
	}}
}

// otherEntry asks every peer if there is a directory. A function cannot afford
// that on each sweep, and asks only those that the ledger has seen there.
func (f Fleet) otherEntry(ctx context.Context, c config.Cluster, who Identity) (config.Cluster, bool) {
	if f.directory != nil {
		same, _ := f.directory.Others(c, who)
		if len(same) == 0 {
			return config.Cluster{}, false
		}
		return same[0], true
	}
	seen := f.reached.Update(ctx, who.String(), func(r *reach) {
		if !slices.Contains(r.Entries, c.Name) {
			r.Entries = append(r.Entries, c.Name)
		}
	})
	if len(f.org.Config.Networks()) > 0 {
		f.lastReached.Update(ctx, c.Name, func(r *lastReach) { r.Cluster = who.String() })
	}
	for _, other := range peers(f.clusters, c) {
		if !slices.Contains(seen.Entries, other.Name) || apart(c, other, who) {
			continue
		}
		if f.stillReaches(ctx, c, other, who) {
			return other, true
		}
		f.reached.Update(ctx, who.String(), func(r *reach) {
			r.Entries = slices.DeleteFunc(r.Entries, func(name string) bool { return name == other.Name })
		})
	}
	return config.Cluster{}, false
}

// stillReaches says yes when in doubt: an entry's limits do not end when its token does.
func (f Fleet) stillReaches(ctx context.Context, c, other config.Cluster, who Identity) bool {
	if cfg := f.org.Config; cfg.NetworkOf(c) != cfg.NetworkOf(other) { // there may be no route from here
		last := f.lastReached.Get(ctx, other.Name).Cluster
		return last == "" || last == who.String()
	}
	now := identifyEntry(ctx, f.connect, other)
	return now.Err != nil || now.Is(who)
}
