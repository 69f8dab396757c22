package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/app/template/member"
	"github.com/amiferry/amiferry/shared/app/template/rules"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const (
	memberA, memberB = "444455556666", "777788889999"
	hubRole          = "arn:aws:iam::111122223333:role/amiferry-Reconcile"
)

var theHub = env.Hub{Stack: "amiferry", Account: ec2sim.Account, Region: rig.Region}

func memberRole(account string, caller env.Caller) string {
	return "arn:aws:iam::" + account + ":role/" + theHub.MemberRole(caller)
}

// organization answers for a deployed hub, and for members that hold what the members' template says.
type organization struct {
	stack    *stackLaptop
	deployed bool
	// edit, if set, changes an answer of an account's service.
	edit func(account, service, answer string) string
	// network is the id of the one that has a function.
	network string
	// membersConfig is what the members' stacks were made from.
	membersConfig config.Config

	mu                sync.Mutex
	stored, published []string
}

func newOrganization(l *laptop) *organization {
	o := &organization{stack: &stackLaptop{laptop: l}, deployed: true, membersConfig: config.Config{Accounts: []config.Account{{ID: memberA}, {ID: memberB}}}}
	l.services = o
	l.EC2.Trust(memberA, true)
	l.EC2.Trust(memberB, true)
	return o
}

func (o *organization) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	account, _, service := ec2sim.Scope(r)
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	answer := o.answer(service, r.Header.Get("X-Amz-Target")+r.URL.Path, string(body))
	if answer == "" {
		o.stack.ServeHTTP(w, r)
		return
	}
	if o.edit != nil {
		answer = o.edit(account, service, answer)
	}
	if strings.HasPrefix(answer, "<ErrorResponse>") {
		w.WriteHeader(http.StatusBadRequest)
	}
	fmt.Fprint(w, answer)
}

func (o *organization) answer(service, call, body string) string {
	form, _ := url.ParseQuery(body)
	switch action := form.Get("Action"); {
	case action == "DescribeStacks" && o.deployed:
		var outputs string
		for key, value := range map[string]string{"TableName": "ledger", "ReconcileRoleArn": hubRole, "TopicArn": "arn:aws:sns:eu-west-1:111122223333:topic", "TriageFunctionArn": "arn:aws:lambda:eu-west-1:111122223333:function:triage"} {
			outputs += "<member><OutputKey>" + key + "</OutputKey><OutputValue>" + value + "</OutputValue></member>"
		}
		return "<R><DescribeStacksResult><Stacks><member><Outputs>" + outputs + "</Outputs></member></Stacks></DescribeStacksResult></R>"
	case action == "ListStackResources":
		return "<R><ListStackResourcesResult><StackResourceSummaries><member><ResourceType>AWS::Lambda::Function</ResourceType><PhysicalResourceId>amiferry-reconcile-" +
			o.network + "</PhysicalResourceId></member></StackResourceSummaries></ListStackResourcesResult></R>"
	case action == "Publish":
		o.mu.Lock()
		defer o.mu.Unlock()
		o.published = append(o.published, form.Get("Message"))
		return "<R><PublishResult/></R>"
	case action == "GetRole":
		return "<R><GetRoleResult><Role>" + roleInTemplate(o.stack.t, o.membersConfig, form.Get("RoleName")) + "</Role></GetRoleResult></R>"
	case service == "lambda":
		return `{"State": "Active", "EventSourceMappings": [{"State": "Enabled"}]}`
	case service == "events":
		var names []string
		for _, r := range rules.AWS() {
			if names = append(names, theHub.MemberRule(r.Suffix)); strings.Contains(body, names[len(names)-1]) {
				pattern, _ := json.Marshal(r.Pattern)
				return fmt.Sprintf(`{"State": %q, "EventPattern": %q}`, r.State(), pattern)
			}
		}
		if !strings.Contains(body, theHub.Bus()) {
			names = nil
		}
		list, _ := json.Marshal(names)
		return `{"RuleNames": ` + string(list) + `}`
	case strings.Contains(call, "PutItem"):
		o.mu.Lock()
		defer o.mu.Unlock()
		o.stored = append(o.stored, body)
	}
	return ""
}

func roleInTemplate(t testing.TB, cfg config.Config, role string) string {
	template, err := member.New(cfg, theHub)
	programs.Must(t, err)
	for _, resource := range template.Resources {
		var properties struct {
			RoleName                 string
			AssumeRolePolicyDocument json.RawMessage
			Tags                     []struct{ Key, Value string }
		}
		if text, _ := json.Marshal(resource.Properties); json.Unmarshal(text, &properties) == nil && properties.RoleName == role {
			// IAM drops the brackets of a list of one.
			trust := strings.ReplaceAll(string(properties.AssumeRolePolicyDocument), `["sts:AssumeRole"]`, `"sts:AssumeRole"`)
			return fmt.Sprintf("<AssumeRolePolicyDocument>%s</AssumeRolePolicyDocument><Tags><member><Key>%s</Key><Value>%s</Value></member></Tags>",
				url.QueryEscape(trust), properties.Tags[0].Key, properties.Tags[0].Value)
		}
	}
	return ""
}

const twoMembers = `region: eu-west-1
clusters:
- {name: a, account: "444455556666", kubeconfigSecret: a, network: {vpcId: vpc-0a1b2c3d, subnetIds: [subnet-0a1b2c3d]}}
- {name: b, account: "777788889999", kind: kops}`

func TestDoctorChecksEachMember(t *testing.T) {
	l := newLaptop(t)
	o := newOrganization(l)
	l.write("amiferry.yaml", twoMembers)
	cfg, err := config.Load("amiferry.yaml")
	programs.Must(t, err)
	o.network, o.membersConfig = cfg.NetworkOf(cfg.Clusters[0]), cfg
	finds := func(flags string, wants ...string) (lines []string) {
		t.Helper()
		var doc finding.Document
		programs.Must(t, json.Unmarshal([]byte(l.run(2, "doctor -o json "+flags)), &doc))
		for _, f := range doc.Findings {
			lines = append(lines, fmt.Sprint(f.Account, " ", strings.Replace(f.Object, theHub.MemberRole(""), "", 1), " ", f.Reason))
		}
		for _, want := range wants {
			if !slices.Contains(lines, want) {
				t.Errorf("%q is not in:\n%s", want, strings.Join(lines, "\n"))
			}
		}
		return lines
	}
	network, otherIsFine := " network/vpc-0a1b2c3d/"+o.network, []string{memberB + " roles CheckPassed", memberB + " rules/eu-west-1 CheckPassed"}
	finds("", memberA+" role/cli CheckPassed", memberA+" roles CheckPassed", memberA+" rules/eu-west-1 CheckPassed", memberA+" trail/eu-west-1 TrailMissing", network+" CheckPassed")
	if lines := strings.Join(finds("--account "+memberB, otherIsFine...), "\n"); strings.Contains(lines, memberA) {
		t.Errorf("another member is in:\n%s", lines)
	}

	refusal := func(code string) string {
		return "<ErrorResponse><Error><Code>" + code + "</Code></Error></ErrorResponse><R>"
	}
	for _, tc := range []struct{ service, from, to, want string }{
		{"iam", "<R>", refusal("NoSuchEntity"), memberA + " role/copy MemberStackDiffers"},
		{"iam", "<R>", refusal("AccessDenied"), memberA + " roles NotChecked"},
		{"iam", ec2sim.Account + "%3Aroot", memberB + "%3Aroot", memberA + " role/reconcile MemberStackDiffers"},
		{"iam", "-discover", "-copy", memberA + " role/discover MemberStackDiffers"},
		{"events", "RuleNames", "None", memberA + " rules/eu-west-1 MemberStackDiffers"},
		{"events", "ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS", "ENABLED", memberA + " rule/eu-west-1/describe MemberStackDiffers"},
		{"events", "aws.autoscaling", "aws.other", memberA + " rule/eu-west-1/group MemberStackDiffers"},
		{"lambda", "Active", "Inactive", network + " NetworkFunctionDown"},
		{"lambda", "Enabled", "Disabled", network + " NetworkFunctionDown"},
		{"cloudformation", "-reconcile-", "-other-", network + " NetworkFunctionDown"},
	} {
		o.edit = func(account, service, answer string) string {
			if account == memberB || service != tc.service {
				return answer
			}
			return strings.Replace(answer, tc.from, tc.to, 1)
		}
		finds("", append(otherIsFine, tc.want)...)
	}

	o.edit = nil
	l.EC2.TakeCalls()
	finds("--drill --timeout 1s --account "+memberA, " drill/eu-west-1/rules CheckPassed", memberA+" drill/eu-west-1/call CheckPassed")
	for _, call := range l.EC2.TakeCalls() {
		if call.Action == "DescribeImages" && call.Account != memberA {
			t.Errorf("the drill called in %s", call.Account)
		}
	}
	if !strings.Contains(o.stored[0], memberA) {
		t.Errorf("the drill's record names no member: %s", o.stored[0])
	}

	l.EC2.Trust(memberA, false)
	finds("", append(otherIsFine, memberA+" role/cli MemberRefused")...)
	l.run(1, "doctor --account 444455556667", memberA)
	l.run(1, "doctor --account "+memberA+" --cluster b", "is not in account")

	// A mirror needs more of one role, and the members' stacks have not been deployed again.
	l.write("amiferry.yaml", `region: eu-west-1
clusters: [{name: a, account: "444455556666", kubeconfigSecret: a}]
mirrors: [{name: m, source: {owner: self, name: m-*, region: eu-west-1}, regions: eu-west-1, publish: /m, accounts: "777788889999"}]`)
	if lines := finds("", memberB+" role/discover MemberStackDiffers", memberB+" rules/eu-west-1 CheckPassed"); slices.Contains(lines, memberB+" role/copy MemberStackDiffers") {
		t.Error("copy's rights are the same, and its role is said to differ")
	}

	// Only the CLI's role loses a right when an organization leaves shareWith.
	const mirror = `{region: eu-west-1, copies: {encrypted: false},
mirrors: [{name: m, source: {owner: self, name: m-*, region: eu-west-1}, regions: eu-west-1, accounts: "777788889999", %s}]}`
	o.membersConfig, err = config.Parse("deployed.yaml", fmt.Appendf(nil, mirror, `shareWith: "arn:aws:organizations::111122223333:organization/o-abcdefghij"`))
	programs.Must(t, err)
	l.write("amiferry.yaml", fmt.Sprintf(mirror, ""))
	finds("", memberB+" role/cli MemberStackDiffers")
}

func TestAMembersCopiesAndChangesAreItsOwn(t *testing.T) {
	l := newLaptop(t)
	o := newOrganization(l)
	l.write("amiferry.yaml", `region: eu-west-1
mirrors: [{name: scos, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: amd64}, regions: eu-west-1, publish: /scos, accounts: "444455556666"}]`)
	read := func(exit int) (s status.Status) {
		programs.Must(t, json.Unmarshal([]byte(l.run(exit, "status -o json")), &s))
		return s
	}
	l.run(0, "copy "+l.source+" --from us-east-1 --to eu-west-1 --no-wait --account "+memberA)
	if s := read(2); len(s.Copies) != 1 || s.Copies[0].Account != memberA {
		t.Errorf("in flight: %+v", s.Copies)
	}
	l.run(0, "mirror")
	// What release an id holds is the hub's to know, as deny spans the accounts. So is the history, which outlasts a member.
	o.stored = slices.DeleteFunc(o.stored, func(item string) bool {
		return strings.Contains(item, `"kind":{"S":"denied"}`) || strings.Contains(item, `"kind":{"S":"history`)
	})
	if len(o.stored) == 0 || slices.ContainsFunc(o.stored, func(item string) bool { return !strings.Contains(item, `"S":"account/`+memberA+"/") }) {
		t.Errorf("the stack's ledger got %v, want items of the member's kinds", o.stored)
	}
	if len(o.published) != 1 || !strings.Contains(o.published[0], "account "+memberA) {
		t.Errorf("the topic got %q, want one message that names the member", o.published)
	}
	if s := read(0); len(s.Changes) == 0 || s.Changes[0].Account != memberA {
		t.Errorf("changes: %+v", s.Changes)
	}
	l.run(0, "status", "ACCOUNT", memberA)
}
