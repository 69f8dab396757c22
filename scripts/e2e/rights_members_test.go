//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/app/template/member"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const outsider = "999988887777"

// memberRole is the ARN of a caller's role in a member of the usual hub.
func memberRole(account, caller string) string {
	return "arn:aws:iam::" + account + ":role/amiferry-" + ec2sim.Account + "-" + home + "-" + caller
}

// person has every right that their own account can give.
func person(account, name string) cfn.Role {
	everything := []byte(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}`)
	return cfn.Role{Account: account, Name: name, Inline: []cfn.Policy{{PolicyDocument: everything}}}
}

func allows(t testing.TB, role cfn.Role, access cfn.Access) bool {
	t.Helper()
	allowed, err := cfn.SharedIAM(t).Allows(role, access)
	if err != nil {
		t.Errorf("%s on %s by %s: %v", access.Action, access.Resource, role.ARN(), err)
	}
	return allowed
}

// whoOf names those of the roles that are allowed an access.
func whoOf(t *testing.T, roles map[string]cfn.Role, access cfn.Access) string {
	t.Helper()
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(roles)), func(name string) bool { return !allows(t, roles[name], access) }), " ")
}

func TestRightsInAnOrganization(t *testing.T) {
	hub := synth(t, cfn.Organization)[0]
	functions, inProd := map[string]cfn.Role{}, map[string]cfn.Role{}
	for _, f := range hub.Functions(t) {
		functions[f.Program()] = hub.Role(t, f.Role)
	}
	prod := hub.Member(t, cfn.Prod, home, nil)
	for arn, role := range prod.NamedRoles(t) {
		inProd[strings.TrimPrefix(arn, memberRole(cfn.Prod, ""))] = role
	}
	t.Run("work", func(t *testing.T) { testWork(t, functions, inProd) })
	t.Run("trust", func(t *testing.T) { testTrust(t, hub, functions) })
	t.Run("the bus admits members only", func(t *testing.T) {
		senders := map[string]cfn.Role{"stranger": person(outsider, "admin")}
		for name, account := range map[string]string{"prod": cfn.Prod, "staging": cfn.Staging} {
			senders[name] = hub.Member(t, account, "ap-south-1", nil).Role(t, "ForwardingRole")
		}
		for bus, want := range map[string]string{"amiferry-members": "prod staging", "default": ""} {
			if got := whoOf(t, senders, hub.Sending(t, "arn:aws:events:eu-west-1:111122223333:event-bus/"+bus)); got != want {
				t.Errorf("%q may send to %s, want %q", got, bus, want)
			}
		}
	})
}

func TestBothTemplatesPassCfnLintInEachPartition(t *testing.T) {
	// With over ten members, the members' condition nests.
	const config = `
region: HOME
trail: true
notify: {emails: [ops@example.com], slack: true, paging: true}
copies: {encrypted: false}
accounts: [MORE]
network: {vpcId: vpc-0123456789abcdef1, subnetIds: [subnet-0123456789abcdef1]}
clusters:
  - {name: own, region: AWAY, kubeconfigSecret: amiferry/own}
  - {name: prod, account: "444455556666", kubeconfigSecret: amiferry/prod, prune: {keep: 2},
     network: {vpcId: vpc-0123456789abcdef0, subnetIds: [subnet-0123456789abcdef0]}}
  - {name: shop, account: "777788889999", kind: karpenter, eksCluster: shop}
mirrors:
  - {name: base, source: {owner: self, name: base-*, region: HOME}, regions: [AWAY], accounts: ["444455556666"], shareWith: ["999988887777"], publish: /images/base}
  - {name: scos, source: {stream: "https://example.com/scos.json"}, azure: {container: "https://a.blob.core.windows.net/vhd", credentialsSecret: amiferry/azure}}
`
	var more string
	for i := range 10 {
		more += fmt.Sprintf(`{id: "%012d"}, `, 1000+i)
	}
	for region, away := range map[string]string{home: "ap-south-1", "us-gov-west-1": "us-gov-east-1", "cn-north-1": "cn-northwest-1"} {
		t.Run(region, func(t *testing.T) {
			stacks := synth(t, strings.NewReplacer("HOME", region, "AWAY", away, "MORE", more).Replace(config))
			lint(t, "--regions", region, away, "--ignore-checks", "W3005", "--template", stacks[0].Path, stacks[1].Path)
			lint(t, "--regions", region, away, "--template", stacks[0].MembersPath())
		})
	}
}

func lint(t *testing.T, args ...string) {
	cmd := exec.Command(programs.Path(t, "python"), append([]string{"-c", "from cfnlint.runner import main; main()"}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("cfn-lint %v: %v\n%s", args, err, out)
	}
}

func testWork(t *testing.T, hub, member map[string]cfn.Role) {
	const (
		image, farImage = "arn:aws:ec2:eu-west-1::image/ami-1", "arn:aws:ec2:us-east-1::image/ami-1"
		snapshot        = "arn:aws:ec2:eu-west-1::snapshot/snap-1"
		network         = ":eu-west-1:111122223333:"
	)
	ours := func(tags ...string) keys { return keys{"aws:ResourceTag/amiferry:schema": {"1"}, "aws:TagKeys": tags} }
	for _, tc := range []struct {
		action, resource string
		context          keys
		hub, member      string // who may
	}{
		{"ec2:DescribeImages", "*", nil, "copy discover reconcile", "cli copy discover reconcile"},
		{"ec2:CopyImage", image, nil, "copy", "cli copy reconcile"},
		{"ec2:DeregisterImage", image, ours(), "", "cli reconcile"},
		{"ec2:DeregisterImage", image, nil, "", ""},
		{"ec2:DeleteTags", image, ours("amiferry:for:cluster:old-x7k2p"), "", "cli"},
		{"ec2:DeleteTags", image, ours("amiferry:schema"), "", ""},
		{"ec2:RunInstances", image, ours(), "", ""},
		{"secretsmanager:GetSecretValue", secretARN + "amiferry/prod-Ab12Cd", nil, "reconcile", ""},
		{"ssm:PutParameter", "arn:aws:ssm:eu-west-1:444455556666:parameter/images/base/x86_64", nil, "", "cli discover"},
		{"ssm:PutParameter", "arn:aws:ssm:eu-west-1:444455556666:parameter/other", nil, "", ""},
		{"ssm:PutParameter", "arn:aws:ssm:eu-west-1:111122223333:parameter/images/base/x86_64", nil, "", ""},
		{"ssm:PutParameter", "arn:aws:ssm:eu-west-1:111122223333:parameter/images/al/x86_64", nil, "discover", ""},
		{"ssm:GetParameter", "arn:aws:ssm:us-east-1::parameter/aws/service/al/latest", nil, "copy discover reconcile", "cli reconcile"},

		// The hub lends its own images, which have no tags, to the members that mirror them.
		{"ec2:ModifyImageAttribute", image, nil, "discover", ""},
		{"ec2:ModifyImageAttribute", farImage, nil, "", ""},
		{"ec2:ModifyImageAttribute", farImage, ours(), "discover", "discover"},
		{"ec2:ModifySnapshotAttribute", snapshot, keys{"ec2:Add/userId": {cfn.Prod}}, "discover", ""},
		{"ec2:ModifySnapshotAttribute", snapshot, keys{"ec2:Add/userId": {cfn.Staging}}, "", ""},
		{"ec2:ModifySnapshotAttribute", snapshot, keys{"ec2:Remove/userId": {outsider}}, "discover", ""},
		{"ec2:DescribeImageAttribute", farImage, nil, "discover", ""},
		{"ec2:ModifySnapshotAttribute", snapshot, keys{"ec2:Add/userId": {cfn.Prod}, "ec2:Add/group": {"all"}}, "", ""},

		{"eks:DescribeCluster", "arn:aws:eks:eu-west-1:111122223333:cluster/tools", nil, "reconcile", ""},
		{"eks:DescribeCluster", "arn:aws:eks:eu-west-1:777788889999:cluster/shop-staging", nil, "", "cli reconcile"},
		{"eks:DescribeCluster", "arn:aws:eks:eu-west-1:444455556666:cluster/shop-staging", nil, "", ""},
		{"eks:DescribeAccessEntry", "arn:aws:eks:eu-west-1:444455556666:access-entry/shop/role/444455556666/any/1", nil, "", "cli"},
		{"eks:CreateAccessEntry", "arn:aws:eks:eu-west-1:777788889999:cluster/shop-staging", nil, "", ""},
		{"ssm:GetParameters", "arn:aws:ssm:eu-west-1::parameter/aws/service/eks/optimized-ami/1.34", nil, "reconcile", "cli reconcile"},

		{"iam:GetRole", memberRole(cfn.Prod, "reconcile"), nil, "", "cli"},
		{"iam:GetRole", "arn:aws:iam::444455556666:role/admin", nil, "", ""},
		{"events:DescribeRule", "arn:aws:events:ap-south-1:444455556666:rule/any", nil, "", "cli"},
		{"cloudtrail:GetEventSelectors", "arn:aws:cloudtrail:us-east-1:999988887777:trail/organization", nil, "", "cli"},
		{"ec2:GetEbsDefaultKmsKeyId", "*", nil, "", "cli"},
		{"ec2:DescribeRegions", "*", nil, "", "cli"},
		{"kms:DescribeKey", "arn:aws:kms:eu-west-1:444455556666:key/1", nil, "", "cli"},
		{"kms:Decrypt", "arn:aws:kms:eu-west-1:444455556666:key/1", nil, "", ""},

		{"lambda:InvokeFunction", "arn:aws:lambda" + network + "function:amiferry-Amiferry-B60D2AE5-reconcile-0123abcd", nil, "reconcile", ""},
		{"lambda:InvokeFunction", "arn:aws:lambda" + network + "function:amiferry-AmiferryCopy", nil, "", ""},
		{"sqs:SendMessage", "arn:aws:sqs" + network + "amiferry-Amiferry-B60D2AE5-wakeups-0123abcd.fifo", nil, "triage", ""},
		{"sqs:ReceiveMessage", "arn:aws:sqs" + network + "amiferry-Amiferry-B60D2AE5-wakeups-0123abcd.fifo", nil, "reconcile", ""},
		{"ec2:CreateNetworkInterface", "arn:aws:ec2" + network + "network-interface/eni-1", nil, "reconcile", ""},
	} {
		access := cfn.Access{Action: tc.action, Resource: tc.resource, Context: tc.context}
		if got, want := []string{whoOf(t, hub, access), whoOf(t, member, access)}, []string{tc.hub, tc.member}; !slices.Equal(want, got) {
			t.Errorf("%s on %s with %v: %q may, want %q", tc.action, tc.resource, tc.context, got, want)
		}
	}
}

func testTrust(t *testing.T, hub cfn.Template, functions map[string]cfn.Role) {
	callers := maps.Clone(functions)
	callers["admin"], callers["oncall"], callers["stranger"] = person(ec2sim.Account, "admin"), person(ec2sim.Account, "oncall"), person(outsider, "oncall")
	for name, like := range map[string]cfn.Role{
		"remade":    {Account: ec2sim.Account, Name: "amiferry-AmiferryCopyRole-Zz99Yy88Xx77"},
		"tagged":    {Account: ec2sim.Account, Name: "ci"},
		"elsewhere": {Account: outsider, Name: functions["copy"].Name},
	} {
		like.Tags, like.Inline = functions["copy"].Tags, functions["copy"].Inline
		callers[name] = like
	}
	for _, tc := range []struct{ account, role, cli, want string }{
		{cfn.Prod, "copy", "", "copy remade"},
		{cfn.Prod, "discover", "", "discover"},
		{cfn.Staging, "reconcile", "", "reconcile"},
		{cfn.Prod, "cli", "", "admin oncall"},
		{cfn.Prod, "cli", "arn:aws:iam::*:role/onc*, arn:aws:iam::111122223333:user/*", "oncall"},
	} {
		parameters := map[string]string{}
		if tc.cli != "" {
			parameters[member.CLIPrincipals] = tc.cli
		}
		role := hub.Member(t, tc.account, home, parameters).NamedRoles(t)[memberRole(tc.account, tc.role)]
		if got := whoOf(t, callers, cfn.Assuming(role)); got != tc.want {
			t.Errorf("%+v: %q may assume it", tc, got)
		}
	}

	// STS asks for these too if the caller's session has a source identity or transitive tags.
	roles := hub.Member(t, cfn.Prod, home, nil).NamedRoles(t)
	for _, action := range []string{"sts:SetSourceIdentity", "sts:TagSession"} {
		for role, want := range map[string]string{"cli": "admin oncall", "copy": ""} {
			access := cfn.Assuming(roles[memberRole(cfn.Prod, role)])
			access.Action = action
			if got := whoOf(t, callers, access); got != want {
				t.Errorf("%s on the %s role: %q may, want %q", action, role, got, want)
			}
		}
	}
}

func TestAnUnknownOperatorInATrustPolicyFailsTheTest(t *testing.T) {
	role := cfn.Role{Account: cfn.Prod, Name: "copy", Trust: []byte(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole",
		"Principal": {"AWS": "arn:aws:iam::111122223333:root"}, "Condition": {"ArnResembles": {"aws:PrincipalArn": "*"}}}]}`)}
	if _, err := cfn.SharedIAM(t).Allows(person(ec2sim.Account, "admin"), cfn.Assuming(role)); err == nil || !strings.Contains(err.Error(), "unknown operator ArnResembles") {
		t.Errorf("got %v", err)
	}
}
