package fleet

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// otherRegions lists where a cluster launches besides its own region. The ledger keeps
// that for the day on which the cluster does not answer. The error says that it may be anywhere.
func (f Fleet) otherRegions(ctx context.Context, u prune.Usage) ([]string, error) {
	placements := ledger.Table[[]string]{Store: f.org.Hub.Mirrors.Ledger, Kind: "placements", Lasting: true}
	if u.Err != nil {
		stored, err := placements.Read(ctx, u.Cluster)
		return slices.Concat(u.OtherRegions, stored), err
	}
	var others []string
	for _, region := range slices.Compact(slices.Sorted(slices.Values(u.OtherRegions))) {
		if region != "" && region != u.Region {
			others = append(others, region)
		}
	}
	return placements.Update(ctx, u.Cluster, func(stored *[]string) { *stored = others }), nil
}
