package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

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
	if f.byHand() {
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
