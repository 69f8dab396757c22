package okd

import (
	"context"
	"reflect"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
)

// readTrials works out what has come of each image. With remember, it also
// brings the ledger up to date, which holds the Machines that have since gone.
func (p Platform) readTrials(ctx context.Context, s *Snapshot, remember bool) {
	table := ledger.Table[Trials]{Store: p.Ledger, Kind: "trials"}
	stored := table.Get(ctx, s.InfraID)
	s.Instances, s.InstancesErr = p.Account.InstancesByID(ctx, s.Region, s.instancesToAsk(stored)...)
	s.Trials = assess(*s, stored)
	if remember && len(stored)+len(s.Trials) > 0 && !reflect.DeepEqual(stored, s.Trials) {
		table.Update(ctx, s.InfraID, func(latest *Trials) { *latest = assess(*s, *latest) })
	}
}

// readCanaryNodes holds canaries to a Ready node. A nodeRef shows only that a kubelet registered.
func readCanaryNodes(ctx context.Context, c *kube.Client, machines []Machine) {
	type condition struct{ Type, Status string }
	for i, m := range machines {
		if m.Canary && m.HasNode {
			node, err := kube.Get[struct {
				Status struct{ Conditions []condition }
			}](ctx, c, Nodes, m.NodeName)
			machines[i].HasNode, machines[i].NodeErr = slices.Contains(node.Status.Conditions, condition{"Ready", "True"}), unlessAbsent(err)
		}
	}
}
