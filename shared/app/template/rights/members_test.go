package rights_test

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

func TestAMembersCopiesMayGetTheirSourcesTags(t *testing.T) {
	const member = "222233334444"
	cfg := config.Config{
		Copies:   config.Copies{SourceTags: []string{"commit"}},
		Mirrors:  []config.Mirror{{Name: "cis", Regions: []string{"eu-west-1"}, Accounts: []string{member}}},
		Clusters: []config.Cluster{{Name: "prod", Kind: config.OKD, Region: "eu-west-1", Account: member}},
	}
	for _, caller := range []env.Caller{env.Copy, env.Discover, env.Reconcile, env.CLI} {
		if !slices.ContainsFunc(rights.Place{Partition: "aws", Account: member}.InMembers(caller, cfg), func(s rights.Statement) bool {
			return slices.Contains(s.Actions, "ec2:CreateTags") && slices.Contains(s.When["ForAllValues:StringLike"]["aws:TagKeys"], "commit")
		}) {
			t.Errorf("%s may not set the tag", caller)
		}
	}
}
