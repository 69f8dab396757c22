package karpenter_test

import (
	"testing"

	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
)

func TestAPoolWithWorkingNodesWhoseNewInstancesDieIsNotOK(t *testing.T) {
	w := following(t, "")
	w.shop.InterruptionQueue = true
	w.release(r2)
	w.saysOnly(w.sweeps(6), "ok NodeJoined")

	w.spoil(w.shop.Cluster, ks.DiesAtLaunch)
	w.shop.Scale("general", 5)
	w.says(w.sweeps(2), "warning NodesNotJoining", "die at launch")
	w.isOn(r2)

	w.shop.Fate = nil
	w.saysOnly(w.sweeps(2), "ok NodeJoined")
}
