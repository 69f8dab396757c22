package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

// selectionRecord says which parameters a cluster's classes selected when they were last read.
type selectionRecord struct {
	Cluster string             `json:"cluster"`
	Classes cluster.Selections `json:"classes"`
}

func (f Fleet) selectionRecords() ledger.Table[selectionRecord] {
	return ledger.Table[selectionRecord]{Store: f.org.Hub.Ledger, Kind: "selections", Lasting: true}
}

// maySelect reports whether a cluster can have a class that selects a parameter of another.
func maySelect(c, other config.Cluster) bool {
	return len(other.Publish) > 0 && c.Name != other.Name && c.Region == other.Region && kind.Of(c.Kind).Pins
}

func (f Fleet) saveSelections(ctx context.Context, v Visit, classes cluster.Selections) {
	c := v.Cluster
	if !v.DryRun && classes != nil && c.Name != "" && slices.ContainsFunc(f.clusters, func(other config.Cluster) bool { return maySelect(c, other) }) {
		f.selectionRecords().Update(ctx, c.Name, func(r *selectionRecord) { *r = selectionRecord{c.Name, classes} })
	}
}

// selections reads what the clusters' classes select, once for a round of visits, and only if one needs it.
type selections struct {
	Fleet
	saved func() (map[string]cluster.Selections, error)
	asked map[string]func() (cluster.Selections, error)
}

func (f Fleet) newSelections(ctx context.Context) selections {
	s := selections{Fleet: f, asked: map[string]func() (cluster.Selections, error){}}
	s.saved = parallel.OnceValues(func() (map[string]cluster.Selections, error) {
		records, err := f.selectionRecords().ReadAll(ctx)
		saved := map[string]cluster.Selections{}
		for _, r := range records {
			saved[r.Cluster] = r.Classes
		}
		return saved, err
	})
	for _, c := range f.clusters {
		s.asked[c.Name] = parallel.OnceValues(func() (cluster.Selections, error) { return f.askSelections(ctx, c) })
	}
	return s
}

func (f Fleet) askSelections(ctx context.Context, c config.Cluster) (_ cluster.Selections, err error) {
	req := cluster.Request{Settings: c, Connect: f.connect, DryRun: true}
	if kind.Of(c.Kind).Kubeconfig {
		if req.Client, _, err = f.connect(ctx, c); err != nil {
			return nil, err
		}
		defer req.Client.Close()
	}
	return f.platformOf(c).(cluster.Selector).Selections(ctx, req)
}

// of lists the other clusters' classes that select a cluster's parameters. A cluster in another
// account reaches them only if a person has shared them, so it counts only by its record.
func (s selections) of(c config.Cluster) (found []cluster.Outsider, doubt error) {
	others := slices.DeleteFunc(slices.Clone(s.clusters), func(other config.Cluster) bool { return !maySelect(other, c) })
	if len(others) == 0 {
		return nil, nil
	}
	saved, doubt := s.saved()
	known := parallel.MapLimit(parallelVisits, others, func(other config.Cluster) cluster.Selections {
		if s.byHand() && other.Account == c.Account { // the stack goes by the ledger, so that a cluster which hangs holds up no other
			if classes, err := s.asked[other.Name](); err == nil {
				return classes
			}
		}
		return saved[other.Name]
	})
	for i, other := range others {
		if known[i] == nil && other.Account == c.Account {
			doubt = cmp.Or[error](doubt, finding.Transientf(finding.AwaitingCluster, "the classes of cluster %s, which may select this parameter, have not been read", other.Name))
		}
		for _, term := range slices.Sorted(maps.Keys(known[i])) {
			if name := mirrorami.ParameterName(term); slices.Contains(c.Parameters(), name) && mirrorami.AccountOf(s.org.Config, other, term) == c.Account {
				found = append(found, cluster.Outsider{Cluster: other, Class: known[i][term], Parameter: name})
			}
		}
	}
	return found, doubt
}
