package selfmanaged_test

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestATemplateThatResolvesAMirrorsParameterBypassesTheGates(t *testing.T) {
	for _, tc := range []struct {
		keys, parameter string
		bypasses        bool
	}{
		{"soak: 1h", "/images/cis/x86_64", true},
		{"soak: 1h", "/images/build/x86_64", false},
		{"soak: 1h", "/images/staging/x86_64", true},
		{"", "/images/cis/x86_64", false},
		{"soak: 1h", "/images/afar/x86_64", false},
		{"soak: 1h", "arn:aws:ssm:eu-west-1:222233334444:parameter/images/member/x86_64", true},
		{"soak: 1h", "/images/member/x86_64", false},
	} {
		w := rigtest.New(t, `mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1], publish: /images/cis},
  {name: afar, source: {owner: self, name: "afar-*", region: us-east-1}, regions: [eu-central-1], publish: /images/afar},
  {name: members, source: {owner: self, name: "member-*", region: us-east-1}, regions: [eu-west-1], accounts: ["222233334444"], publish: /images/member}]
clusters: [{name: build, kind: kops, region: eu-west-1, publish: {cis: /images/build}, %s}, {name: staging, kind: kops, region: eu-west-1, publish: {cis: /images/staging}}]`, tc.keys)
		template := w.EC2.AddTemplate(ec2sim.LaunchTemplate{Name: "nodes", Region: rigtest.Home, Versions: []cloud.Template{{Image: cloud.SSMPrefix + tc.parameter, InstanceType: "c5.large"}}})
		w.EC2.AddGroup(rigtest.Home, cloud.Group{
			Name: "nodes.build", Zones: []string{rigtest.Home + "a"}, Tags: map[string]string{cloud.TagLegacyCluster: "build", cloud.TagInstanceGroup: "nodes"},
			Launches: []cloud.Launch{{Template: cloud.TemplateRef{ID: template, Version: cloud.Latest}}},
		})
		found := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0], DryRun: true}).Findings
		rigtest.Equal(t, tc.parameter+" with "+tc.keys, slices.Contains(rigtest.Gist(found), "warning GatesBypassed"), tc.bypasses)
	}
}
