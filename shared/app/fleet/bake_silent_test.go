package fleet_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// silentBakes counts the reads that time out.
type silentBakes struct {
	ledger.Store
	reads atomic.Int32
}

func (s *silentBakes) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	if kind != "bakes" {
		return s.Store.Get(ctx, kind, name)
	}
	s.reads.Add(1)
	return ledger.Item{}, context.DeadlineExceeded
}

func TestASilentLedgerCostsOneTimeoutForAllBakes(t *testing.T) {
	clusters := "clusters:\n- {name: staging, kind: karpenter, region: eu-west-1, eksCluster: staging, mode: follow}"
	for i := range 40 {
		clusters += fmt.Sprintf("\n- {name: p%d, kind: karpenter, region: eu-west-1, eksCluster: p%[1]d, mode: follow, after: [staging], bake: 4h}", i)
	}
	w := ft.New(t, "%s", clusters)
	org, store := w.Organization(env.CLI), &silentBakes{Store: w.Ledger}
	org.Hub.Ledger = store
	out := fleet.New(org, w.Connect, nil).Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
	ft.Says(t, out.Findings, "attention LedgerUnreadable", "")
	ft.Equal(t, "reads, which are made side by side", store.reads.Load(), 16)
}
