package incident

import (
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

// relayedWrites holds the stamps of the writes that the CLI has published. Run with no config,
// it cannot know the cluster's name in the stack, and so cannot write to that cluster's Record.
type relayedWrites []relayedWrite

type relayedWrite struct {
	Object string `json:"object"`
	Told
}

// maxRelayed keeps the ledger's item small.
const maxRelayed = 2000

// relayedSet is the same writes, to look up.
type relayedSet map[relayedWrite]bool

func (list relayedWrites) set() relayedSet {
	set := relayedSet{}
	for _, r := range list {
		set[relayedWrite{r.Object, Told{At: r.At.UTC(), To: r.To}}] = true
	}
	return set
}

func (set relayedSet) has(object string, w finding.Write) bool {
	return set[relayedWrite{object, Told{At: w.At.UTC(), To: w.To}}]
}

func (n Notifier) relayed() ledger.Table[relayedWrites] {
	return ledger.Table[relayedWrites]{Store: n.Ledger, Kind: "relayed"}
}

func (n Notifier) noteRelayed(ctx context.Context, now time.Time, changes []finding.Finding, writes map[string]finding.Write) {
	var fresh relayedWrites
	for _, f := range changes {
		if w, stamped := writes[f.Object]; stamped && w.To == f.To {
			fresh = append(fresh, relayedWrite{f.Object, Told{At: w.At, To: w.To}})
		}
	}
	if len(fresh) == 0 {
		return
	}
	n.relayed().Update(ctx, CLIScope, func(list *relayedWrites) {
		recent := slices.DeleteFunc(*list, func(r relayedWrite) bool { return now.Sub(r.At) > newsFor })
		*list = last(append(recent, fresh...), maxRelayed)
	})
}
