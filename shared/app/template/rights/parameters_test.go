package rights_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

func TestOnlyAClustersOwnParametersMayBeWritten(t *testing.T) {
	at, publish := rights.Place{Partition: "aws", Account: "111122223333"}, func(path string) map[string]string { return map[string]string{"cis": path} }
	cfg := config.Config{Clusters: []config.Cluster{
		{Name: "hub", Kind: config.Kops, Region: "eu-west-1", Mode: config.Propose, Publish: publish("/hub")},
		{Name: "watched", Kind: config.Kops, Region: "eu-west-1", Mode: config.Report, Publish: publish("/watched")},
		{Name: "member", Kind: config.Kops, Region: "us-east-1", Account: "222233334444", Publish: publish("/member")},
	}}
	const hub, member = "arn:aws:ssm:eu-west-1:111122223333:parameter/hub/", "arn:aws:ssm:us-east-1:222233334444:parameter/member/"
	for role, tc := range map[string]struct {
		policy rights.Policy
		want   []string
	}{
		"reconcile":             {at.Work(env.Reconcile, cfg.In("")), []string{hub + "arm64", hub + "x86_64"}},
		"discover":              {at.Work(env.Discover, cfg.In("")), nil},
		"reconcile in a member": {at.InMembers(env.Reconcile, cfg), []string{member + "arm64", member + "x86_64"}},
		"the CLI in a member":   {at.InMembers(env.CLI, cfg), []string{member + "arm64", member + "x86_64"}},
	} {
		var got []string
		for _, s := range tc.policy {
			if slices.Contains(s.Actions, "ssm:PutParameter") {
				got = append(got, s.Resources...)
			}
		}
		if diff := cmp.Diff(tc.want, slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("%s:\n%s", role, diff)
		}
	}
}
