package okd

import (
	"context"
	"reflect"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

func (p Platform) trials() ledger.Table[Trials] {
	return ledger.Table[Trials]{Store: p.Ledger, Kind: "trials", Lasting: true}
}

// readTrials works out what has come of each image. With remember, it also
// brings the ledger up to date, which holds the Machines that have since gone.
func (p Platform) readTrials(ctx context.Context, s *Snapshot, remember bool) {
	var stored Trials
	stored, s.LedgerErr = p.trials().Read(ctx, s.InfraID)
	s.Instances, s.InstancesErr = p.Account.InstancesByID(ctx, s.Region, s.instancesToAsk(stored)...)
	s.Trials = assess(*s, stored)
	s.TrialsStored = s.LedgerErr == nil && (len(stored)+len(s.Trials) == 0 || reflect.DeepEqual(stored, s.Trials))
	if remember && !s.TrialsStored {
		_, s.TrialsStored = p.trials().TryUpdate(ctx, s.InfraID, func(latest *Trials) { *latest = assess(*s, *latest) })
	}
}

// node is what a Node says of itself.
type node struct {
	ready, gone bool
	// since is when it last became Ready, or ceased to be.
	created, since time.Time
}

// readNodes gives the Nodes by name. A Machine's nodeRef shows only that a kubelet registered.
// The Machines were read earlier, so a Node of theirs that is not listed has gone.
func readNodes(ctx context.Context, c *kube.Client, machines []Machine) (map[string]node, error) {
	nodes := map[string]node{}
	err := c.EachNode(ctx, func(n kube.Node) { nodes[n.Name] = node{ready: n.Ready, created: n.Created, since: n.Since} })
	for _, m := range machines {
		if _, listed := nodes[m.NodeName]; err == nil && m.registered() && !listed {
			nodes[m.NodeName] = node{gone: true}
		}
	}
	return nodes, err
}

// linkNodes gives each Machine the state of its Node.
func (s *Snapshot) linkNodes(nodes map[string]node) {
	for i := range s.Machines {
		m := &s.Machines[i]
		n, listed := nodes[m.NodeName]
		switch {
		case m.NodeName == "":
		case !listed:
			m.Node = nodeUnread
		case n.gone:
			m.Node = nodeGone
		case n.ready:
			m.Node = nodeReady
		case n.since.Sub(m.LaunchedAt) > rollout.JoinTime && n.since.Sub(n.created) > rollout.JoinTime:
			m.Node, m.LostAt = nodeLost, n.since
		default:
			m.Node = nodeNotReady
		}
	}
}
