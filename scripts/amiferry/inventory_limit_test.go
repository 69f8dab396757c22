package main

import (
	"testing"

	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestALimitDoesNotPassOnNodesThatWereNotFound(t *testing.T) {
	l := withNodes(t)
	l.run(0, "nodes --region us-west-2")
	l.run(2, "nodes --region us-west-2 --max-age 9999d", "The limit was not checked")
	l.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: idle, kind: karpenter, eksCluster: idle}]}")
	l.run(0, "nodes --max-age 9999d")
	l.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: elsewhere.k8s.local, kind: kops}]}")
	l.run(0, "nodes")
	l.run(2, "nodes --max-age 9999d", "The limit was not checked for elsewhere.k8s.local")
}

func TestAnEntryIsNotTakenForAnotherClusterOfItsName(t *testing.T) {
	l := withNodes(t)
	l.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: shop, kind: karpenter, eksCluster: shop-green}]}")
	l.run(1, "nodes --cluster shop --max-age 9999d")
	nodesim.Add(l.EC2, nodesim.Group{Platform: inventory.Karpenter, Region: rig.Region, Cluster: "shop-green", Name: "spot"})
	rigtest.Equal(t, "its own nodes", len(l.nodes(0, "--cluster shop").Nodes), 1)
	l.run(0, "nodes", "65 nodes of 4 clusters")
}

func TestACSVComesWithWhatItLeavesOut(t *testing.T) {
	withNodes(t).run(0, "nodes -o csv", "Only eu-west-1 was asked", "OKD can update a node in place")
}
