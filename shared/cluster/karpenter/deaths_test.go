package karpenter_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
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

func TestACanaryThatDiedIsNotLaunchedAgainWhileEC2IsSilent(t *testing.T) {
	w := following(t, defaultCanary)
	w.shop.InterruptionQueue = true
	w.spoil(w.shop.Cluster, ks.DiesAtLaunch)
	launched := func() (n int) {
		for _, i := range w.EC2.Instances() {
			if w.aws.AliasOf(i.ImageID) == r2 {
				n++
			}
		}
		return n
	}
	w.release(r2)
	w.step(time.Minute)
	rigtest.Equal(t, "canaries", launched(), 1)

	w.loseLedger()
	w.EC2.Fail("DescribeInstances", "", -1, ec2sim.ErrThrottled)
	w.step(time.Minute)
	rigtest.Equal(t, "canaries once the ledger is lost", launched(), 1)
}
