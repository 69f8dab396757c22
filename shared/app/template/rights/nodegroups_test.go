package rights_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

func TestOnlyTheGroupsOfAClusterInFollowModeMayBeUpdated(t *testing.T) {
	at := rights.Place{Partition: "aws", Account: "111122223333"}
	cfg := config.Config{Clusters: []config.Cluster{
		{Name: "hub", EKSCluster: "hub", Kind: config.EKS, Region: "eu-west-1", Mode: config.Follow},
		{Name: "proposed", EKSCluster: "proposed", Kind: config.EKS, Region: "eu-west-1", Mode: config.Propose},
		{Name: "classes", EKSCluster: "classes", Kind: config.Karpenter, Region: "eu-west-1", Mode: config.Follow},
		{Name: "member", EKSCluster: "member", Kind: config.EKS, Region: "us-east-1", Account: "222233334444", Mode: config.Follow},
	}}
	const hub, member = "arn:aws:eks:eu-west-1:111122223333:nodegroup/hub/*", "arn:aws:eks:us-east-1:222233334444:nodegroup/member/*"
	for role, tc := range map[string]struct {
		policy rights.Policy
		want   []string
	}{
		"reconcile":             {at.Work(env.Reconcile, cfg.In("")), []string{hub}},
		"discover":              {at.Work(env.Discover, cfg.In("")), nil},
		"reconcile in a member": {at.InMembers(env.Reconcile, cfg), []string{member}},
		"the CLI in a member":   {at.InMembers(env.CLI, cfg), []string{member}},
	} {
		var got, actions []string
		for _, s := range tc.policy {
			if actions = append(actions, s.Actions...); slices.Contains(s.Actions, "eks:UpdateNodegroupVersion") {
				got = append(got, s.Resources...)
			}
		}
		if diff := cmp.Diff(tc.want, got); diff != "" || slices.Contains(actions, "ec2:RunInstances") {
			t.Errorf("%s may %v:\n%s", role, actions, diff)
		}
		for _, read := range []string{"eks:ListNodegroups", "autoscaling:DescribeScalingActivities", "ec2:DescribeLaunchTemplateVersions", "ssm:GetParameters"} {
			if tc.want != nil && !slices.Contains(actions, read) {
				t.Errorf("%s lacks %s", role, read)
			}
		}
	}
}
