package main

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func TestAClusterAPISetFromTheCommandLine(t *testing.T) {
	l := newLaptop(t)
	programs.Must(t, l.ServeClusterAPI(t.Context(), l.cluster))
	programs.Must(t, l.cluster.CAPI.AddSet(t.Context(), capisim.Set{Name: "lone", Replicas: 1}))
	programs.Must(t, l.Launch(t.Context(), l.cluster))
	l.runMachineAPI(l.cluster)
	l.run(2, "plan", "lone names no image")
	l.run(0, "apply --mode repair --wait-for-nodes", "machineset/lone", "amiferry-lone-")
	l.run(0, "status", "machineset/lone")
	l.run(0, "nodes --region eu-west-1", "lone")

	next, err := okdsim.Publish(l.EC2, okdsim.Stream("9.0.20250610-0"))
	programs.Must(t, err)
	programs.Must(t, l.cluster.SetStream(t.Context(), next.JSON))
	l.run(0, "apply", "EditProposed", "oc create -f amiferry-lone-")
	l.run(2, "edit .", "EditByHand", "oc create -f amiferry-lone-")
}

func TestClusterAPIsRightsArePrintedOnlyOnRequest(t *testing.T) {
	l := newLaptop(t)
	l.run(0, "init")
	if out := l.run(0, "connect --print"); strings.Contains(out, okd.ClusterAPINamespace) {
		t.Errorf("a cluster without that namespace would refuse:\n%s", out)
	}
	l.run(0, "connect --print --cluster-api", "namespace: "+okd.ClusterAPINamespace, "amiferry-template-copy", "coreos-bootimages")
	l.run(1, "connect --cluster-api", "--print")
}
