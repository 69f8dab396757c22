package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/demo"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func counts(r status.Rollout) map[string]string {
	shares := map[string]string{}
	for _, p := range r.Releases {
		shares[p.Version] = fmt.Sprint(p.Nodes, " of ", p.NodesTotal)
	}
	return shares
}

func TestStatusCountsWorkersInMidRollout(t *testing.T) {
	b := besideAStack(t, "", okdsim.Joins)
	b.run(0, "apply")
	programs.Must(t, errors.Join(b.prod.Scale(t.Context(), "worker", 3), b.Launch(t.Context(), b.prod)))
	b.sweep(ft.Interval)
	var s status.Status
	programs.Must(t, json.Unmarshal([]byte(b.run(0, "status -o json")), &s))
	ft.Equal(t, "nodes", counts(s.Rollouts[0]), map[string]string{"9.0.20250510-0": "1 of 3", nextRelease: "2 of 3"})
	b.run(0, "status", "joined, 2 of 3", "joined, 1 of 3")
	b.run(0, "status -o html", "<!doctype html>", "<b>2</b> of 3", "Nothing needs a person", "a year or more")
	b.run(1, "plan -o html", "use text or json")

	// With no record of the old image, EC2 still knows what it is a copy of.
	b.Ledger.Wipe()
	b.run(0, "status", "joined, 1 of 3")
}

func TestTheFleetDemoStopsInMidDrift(t *testing.T) {
	s, err := demo.Fleet(t.Context())
	programs.Must(t, err)
	shop, nodes := s.Rollouts[1], 0
	if len(shop.Releases) != 2 || shop.Releases[0].Nodes == 0 || shop.Releases[1].Nodes == 0 || shop.NodesOther > 0 || shop.Total() < 120 {
		t.Errorf("%s has %v, and %d others", shop.Cluster, counts(shop), shop.NodesOther)
	}
	for _, r := range s.Rollouts {
		nodes += r.Total()
	}
	for _, a := range s.Ages.Images {
		if nodes -= a.Nodes; a.Built.IsZero() {
			t.Errorf("%+v has no date", a)
		}
	}
	ft.Equal(t, "nodes that are not in the chart", nodes, 0)
	newLaptop(t).run(0, "demo fleet", "<!doctype html>", "shop-prod", "Month-end close")
}

func TestStatusListsTheControlsInForce(t *testing.T) {
	b := besideAStack(t, "", okdsim.Joins)
	read := func() []map[string]any {
		var s struct{ Controls []map[string]any }
		programs.Must(t, json.Unmarshal([]byte(b.run(2, "status -o json")), &s))
		return s.Controls
	}
	ft.Equal(t, "none", read(), []map[string]any{})
	at := b.Clock.Now()
	for lasts, c := range []control.Control{{Kind: control.Freeze, Comment: "<b>Sales\x1b[2J"}, {Kind: control.Freeze, Cluster: "prod", Comment: "Audit"}} {
		_, err := b.Give(t.Context(), c, time.Duration(lasts)*time.Hour)
		programs.Must(t, err)
	}
	want := []map[string]any{
		{"kind": "freeze", "target": "", "cluster": "", "comment": "<b>Sales [2J", "actor": rig.OnCall, "at": at.Format(time.RFC3339Nano), "until": nil},
		{"kind": "freeze", "target": "", "cluster": "prod", "comment": "Audit", "actor": rig.OnCall, "at": at.Format(time.RFC3339Nano), "until": at.Add(time.Hour).Format(time.RFC3339Nano)},
	}
	ft.Equal(t, "both", read(), want)
	b.run(2, "status", "CONTROL", "Audit")
	b.run(2, "status -o html", "<q>&lt;b&gt;Sales [2J</q>")
	b.Clock.Advance(time.Hour)
	ft.Equal(t, "after one has expired", read(), want[:1])

	b.denied = func(action string) bool { return action == "GetItem" }
	b.run(2, "status", "There may be controls that are not listed.")
	b.run(2, "status -o html", "The controls could not be read")
}

func TestThePageFindsInEC2TheNodesOfAClusterThatDoesNotAnswer(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: shop, kind: karpenter, eksCluster: shop}, {name: gone, kind: karpenter, eksCluster: gone}]}")
	old := nodesim.Publish(l.EC2, rig.Region, "amazon-eks-node-al2023-x86_64-standard-1.34-v20260524", l.Clock.Now().AddDate(0, 0, -100))
	nodesim.Add(l.EC2, nodesim.Group{Platform: inventory.Karpenter, Region: rig.Region, Cluster: "shop", Name: "general", Image: old, Count: 7})
	l.run(2, "status -o html", "<td>7</td><td>100</td>", "No nodes were found for gone.", "7 <small>or more</small>")
}

func TestThePageSaysThatEC2CouldNotBeAskedForNodes(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: shop, kind: karpenter, eksCluster: shop}]}")
	l.EC2.Fail("DescribeInstances", "", -1, ec2sim.ErrDenied)
	l.run(2, "status -o html", "region/eu-west-1", "Some nodes are missing from the chart")
}

func TestThePageOfABrokenClusterDoesNotSayThatAllIsWell(t *testing.T) {
	newEstate(t, "").run(2, "status -o html", "planned, and not yet made</h1>", "machineset/worker")
}

func TestThePageDatesTheNodeGroupsBesideKarpenter(t *testing.T) {
	l := newPinnedLaptop(t)
	l.write("amiferry.yaml", "clusters: [{name: shop, kind: karpenter, region: eu-west-1, eksCluster: shop}]")
	old := nodesim.Publish(l.EC2, rig.Region, "amazon-eks-node-al2023-x86_64-standard-1.34-v20250728", l.Clock.Now().AddDate(0, 0, -400))
	nodesim.Add(l.EC2, nodesim.Group{Platform: inventory.NodeGroup, Region: rig.Region, Cluster: "shop", Name: "system", Image: old, Count: 3})
	l.run(0, "status -o html"+l.own, "<td>3</td><td>400</td>", "<dt>Worker nodes</dt><dd>5</dd>")
}
