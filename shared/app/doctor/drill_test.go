package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
)

// drilled is an account whose functions write what a case tells them to.
type drilled struct {
	*account
	rules map[string]rule
	// progress is what the functions have recorded, 10 seconds after the call.
	progress ledger.Drill
}

func newDrilled(t *testing.T) *drilled {
	start := time.Date(2026, 9, 1, 12, 0, 0, 0, time.UTC)
	clock := sim.NewClock(start)
	a := &drilled{
		account: newAccount(t),
		rules: map[string]rule{
			"describe": {pattern: `{"detail": {"eventName": ["DescribeImages"]}}`, state: types.RuleStateEnabledWithAllCloudtrailManagementEvents},
			"sweep":    {state: types.RuleStateEnabled},
		},
		progress: ledger.Drill{Called: start, Triaged: start.Add(4 * time.Second), Received: start.Add(6 * time.Second), Published: start.Add(7 * time.Second)},
	}
	a.Clock, a.Rules = clock, a
	a.Stack.Outputs[env.OutputTriageFunction] = "arn:aws:lambda:eu-west-1:111122223333:function:triage"
	clock.OnAdvance(func() {
		items, _ := a.Stack.Ledger.List(t.Context(), ledger.DrillKind)
		if clock.Now().Sub(start) == 10*time.Second {
			ledger.Drills(a.Stack.Ledger).Update(t.Context(), items[0].Name, func(r *ledger.Drill) { *r, r.Open = a.progress, true })
		}
	})
	return a
}

// ListRuleNamesByTarget gives one rule to a page.
func (a *drilled) ListRuleNamesByTarget(_ context.Context, in *eventbridge.ListRuleNamesByTargetInput, _ ...func(*eventbridge.Options)) (*eventbridge.ListRuleNamesByTargetOutput, error) {
	out := &eventbridge.ListRuleNamesByTargetOutput{}
	for _, name := range slices.Sorted(maps.Keys(a.rules)) {
		if name > aws.ToString(in.NextToken) {
			out.RuleNames, out.NextToken = []string{name}, &name
			break
		}
	}
	return out, a.errs["events"]
}

func (a *drilled) DescribeRule(_ context.Context, in *eventbridge.DescribeRuleInput, _ ...func(*eventbridge.Options)) (*eventbridge.DescribeRuleOutput, error) {
	return &eventbridge.DescribeRuleOutput{EventPattern: new(a.rules[*in.Name].pattern), State: a.rules[*in.Name].state}, nil
}

type readOnlyLedger struct{ ledger.Store }

func (readOnlyLedger) Put(context.Context, ledger.Item) error { return errDenied }

func TestADrillSaysHowLongEachLinkTook(t *testing.T) {
	a := newDrilled(t)
	var got []string
	for _, f := range a.Drill(t.Context(), time.Minute) {
		got = append(got, fmt.Sprint(f.State, " ", f.Object, ": ", f.Message))
	}
	want := []string{
		"ok drill/eu-west-1/rules: The 2 rules that lead to triage are enabled.",
		"ok drill/eu-west-1/call: DescribeImages of ami-00000000 failed with InvalidAMIID.NotFound, as it should.",
		"ok drill/eu-west-1/triage: CloudTrail and the rule brought the event to triage in 4s.",
		"ok drill/eu-west-1/queue: reconcile took the wake-up after 2s.",
		"ok drill/eu-west-1/topic: SNS accepted the test message after 1s, 7s after the call.",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if writes := a.ec2.TakeCalls().Writes(); len(writes) > 0 {
		t.Errorf("it wrote to EC2: %v", writes)
	}
}

func TestADrillNamesTheBrokenLink(t *testing.T) {
	state := func(name string, state types.RuleState) func(*drilled) {
		return func(a *drilled) { a.rules[name] = rule{pattern: a.rules[name].pattern, state: state} }
	}
	lost := func(a *drilled) { a.progress = ledger.Drill{} }
	for name, tc := range map[string]struct {
		change    func(*drilled)
		want, say string
	}{
		"an earlier release":     {func(a *drilled) { delete(a.Stack.Outputs, env.OutputTriageFunction) }, "drill DrillFailed", "cdk deploy"},
		"its rule is disabled":   {state("describe", types.RuleStateDisabled), "rule/describe DrillFailed", "put-rule --name describe --state ENABLED_WITH_ALL"},
		"its rule drops reads":   {state("describe", types.RuleStateEnabled), "rule/describe DrillFailed", "put-rule"},
		"another is disabled":    {state("sweep", types.RuleStateDisabled), "rule/sweep DrillFailed", "enable-rule --name sweep --region eu-west-1"},
		"its rule is gone":       {func(a *drilled) { delete(a.rules, "describe") }, "rules DrillFailed", "cdk deploy"},
		"rules cannot be read":   {func(a *drilled) { a.errs["events"] = errDenied }, "rules AWSAccessDenied", "Allow"},
		"the ledger is closed":   {func(a *drilled) { a.Stack.Ledger = readOnlyLedger{a.Stack.Ledger} }, "ledger AWSAccessDenied", "open a drill"},
		"the call is denied":     {func(a *drilled) { a.errs["images"] = errDenied }, "call AWSAccessDenied", "Allow"},
		"no trail":               {func(a *drilled) { lost(a); a.logging = false }, "cloudtrail DrillFailed", "trail: true"},
		"the trail is not known": {func(a *drilled) { lost(a); a.errs["cloudtrail"] = errDenied }, "triage DrillFailed", "CloudTrail may be the cause"},
		"triage is down":         {lost, "triage DrillFailed", "triage's log"},
		"the queue refuses": {func(a *drilled) {
			a.progress = ledger.Drill{Triaged: a.progress.Triaged, Failure: "no such queue"}
		}, "queue DrillFailed", "no such queue"},
		"no consumer":       {func(a *drilled) { a.progress = ledger.Drill{Triaged: a.progress.Triaged} }, "queue DrillFailed", "list-event-source-mappings"},
		"the topic refuses": {func(a *drilled) { a.progress.Published, a.progress.Failure = time.Time{}, "use the key" }, "topic DrillFailed", "use the key"},
		"reconcile dies":    {func(a *drilled) { a.progress.Published = time.Time{} }, "topic DrillFailed", "reconcile's log"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newDrilled(t)
			tc.change(a)
			var got []string
			for _, f := range a.Drill(t.Context(), time.Minute) {
				if f.State == finding.OK {
					continue
				}
				got = append(got, fmt.Sprint(strings.TrimPrefix(f.Object, "drill/eu-west-1/"), " ", f.Reason))
				if text := f.Message + " " + f.Next; f.State != finding.Attention || !strings.Contains(text, tc.say) {
					t.Errorf("%s %q, want attention and %q", f.State, text, tc.say)
				}
			}
			if diff := cmp.Diff([]string{tc.want}, got); diff != "" {
				t.Error(diff)
			}
			for _, record := range ledger.Drills(a.Stack.Ledger).List(t.Context()) {
				if record.Open {
					t.Error("the drill was left open")
				}
			}
		})
	}
}
