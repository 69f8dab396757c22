package doctor

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

func TestNodeGroupsNeedAWayInOnlyBesideKarpenter(t *testing.T) {
	a, c := newAccount(t), config.Cluster{Name: "shop", Kind: config.EKS, EKSCluster: "shop", Region: "eu-west-1"}
	eks := groupsim.New(&karpentersim.AWS{EC2: a.ec2, Region: c.Region})
	a.ec2.Beside, a.Access = eks.Answer, accounts.New(a.Config, a.ec2.Config(ec2sim.Account, c.Region), env.CLI, a.Clock)
	a.EKS.AWS, a.errs["secrets"] = a.Access.AWS, finding.Problemf(finding.ClusterUnreachable, "", "no route")
	check := func(when string, want ...string) {
		t.Helper()
		var got []string
		for _, f := range a.access(t.Context(), c, &fleet.Directory{}) {
			got = append(got, string(f.State)+" "+string(f.Reason))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", when, diff)
		}
	}
	check("with no such cluster", "attention EKSClusterMissing")
	eks.Add(groupsim.Cluster{Name: "shop"})
	check("with no Karpenter", "ok CheckPassed")
	a.ec2.AddInstance(ec2sim.Instance{Region: c.Region, Tags: map[string]string{"kubernetes.io/cluster/shop": "owned", "karpenter.k8s.aws/ec2nodeclass": "default"}})
	check("with Karpenter, and no way in", "ok CheckPassed", "attention ClusterUnreachable")
}
