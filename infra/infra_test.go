package infra_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/infra"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestStack(t *testing.T) {
	empty, full, careful := cfn.Synth(t, ""), cfn.Synth(t, cfn.Everything), cfn.Synth(t, cfn.ReportOnly)

	t.Run("cdk-nag passes, and only an unset trail warns", func(t *testing.T) {
		for _, tp := range slices.Concat(empty, full, careful) {
			if warns := tp.Path == empty[0].Path; len(tp.Errors) > 0 || len(tp.Warnings) > 1 || warns != strings.Contains(strings.Join(tp.Warnings, ""), "CloudTrail trail") || !warns && len(tp.Warnings) > 0 {
				t.Errorf("%s: errors %v, warnings %v", tp.Path, tp.Errors, tp.Warnings)
			}
		}
	})
	t.Run("functions", func(t *testing.T) {
		equal(t, "with no config", []string{"copy", "discover", "reconcile", "triage"}, slices.Sorted(maps.Keys(empty[0].Functions(t))))
		roles := map[string]bool{}
		for name, f := range full[0].Functions(t) {
			roles[f.Role] = true
			if f.Runtime != "provided.al2023" || f.Architectures[0] != "arm64" || f.ReservedConcurrentExecutions != nil || (len(f.VpcConfig.SubnetIDs) > 0) != (name == "reconcile") {
				t.Errorf("%s: %+v", name, f)
			}
		}
		equal(t, "roles", 5, len(roles))
		for id, group := range cfn.Properties[struct{ RetentionInDays int }](t, full[0], "AWS::Logs::LogGroup") {
			equal(t, id, 30, group.RetentionInDays)
		}
	})
	t.Run("an upgrade cannot replace what holds state", func(t *testing.T) {
		for _, tp := range []cfn.Template{empty[0], full[0]} {
			equal(t, "table", []string{"AmiferryLedger23A08CCB"}, tp.IDs("AWS::DynamoDB::Table"))
			equal(t, "topic", true, slices.Contains(tp.IDs("AWS::SNS::Topic"), "AmiferryTopicA42B2683"))
			type queue struct{ QueueName string }
			equal(t, "queues", map[string]queue{
				"AmiferryDeadEventsBB82BFBD":  {},
				"AmiferryDeadWakeupsC5D4FDEC": {"amiferry-Amiferry-B60D2AE5-dead-wakeups.fifo"},
				"AmiferryWakeupsECDB233F":     {"amiferry-Amiferry-B60D2AE5-wakeups.fifo"},
			}, cfn.Properties[queue](t, tp, "AWS::SQS::Queue"))
		}
	})
	t.Run("outputs", func(t *testing.T) {
		want := []string{
			"ChatTopicArn", "ConfigDigest", "Controls", "CopyFunctionName", "CopyRoleArn", "DiscoverRoleArn", "EventDeadLetterQueueUrl", "EventsTopicArn", "ReconcileRoleArn",
			"StageRoleArn", "TableName", "TopicArn", "TriageFunctionArn", "TriageRoleArn", "WakeupDeadLetterQueueUrl",
		}
		equal(t, "names", want, slices.Sorted(maps.Keys(full[0].Outputs)))
		for name, f := range full[0].Functions(t) {
			equal(t, name+"'s role", f.Role, full[0].Output(t, strings.ToUpper(name[:1])+name[1:]+"RoleArn"))
		}
		equal(t, "an existing topic", "arn:aws:sns:eu-west-1:111122223333:ops", careful[0].Output(t, "TopicArn"))
	})
	t.Run("destroy leaves images, secrets and audit logs", func(t *testing.T) {
		for id, r := range full[0].Resources {
			if strings.HasPrefix(r.Type, "AWS::SecretsManager") || strings.HasPrefix(r.Type, "Custom::") || (r.DeletionPolicy == "Retain") != (r.Type == "AWS::S3::Bucket") {
				t.Errorf("%s is a %s with the policy %q", id, r.Type, r.DeletionPolicy)
			}
		}
		equal(t, "trails", []int{0, 1, 0}, []int{len(empty[0].IDs(trail)), len(full[0].IDs(trail)), len(careful[0].IDs(trail))})
	})
	t.Run("alarms", func(t *testing.T) { testAlarms(t, full[0]) })
	t.Run("rules", func(t *testing.T) { testRules(t, full) })
	t.Run("discover sweeps with no mirror, to revoke", func(t *testing.T) {
		equal(t, "sweep", "copy discover triage", targets(empty[0].Router(t).Tick("rate(5 minutes)", nil)))
	})
	t.Run("quotas", func(t *testing.T) { testQuotas(t, slices.Concat(empty, full, careful)) })
	t.Run("dead letters", func(t *testing.T) { testDeadLetters(t, full[0]) })
	t.Run("a small fleet has 5 workers", func(t *testing.T) { equal(t, "workers", 5, workers(t, full[0])) })
}

const trail = "AWS::CloudTrail::Trail"

func testAlarms(t *testing.T, tp cfn.Template) {
	topic := tp.Output(t, "TopicArn")
	alarms := cfn.Properties[struct{ AlarmActions []string }](t, tp, "AWS::CloudWatch::Alarm")
	for id, alarm := range alarms {
		equal(t, id+" goes to the topic", true, slices.Contains(alarm.AlarmActions, topic))
	}
	equal(t, "alarms", 5, len(alarms))
	policies := cfn.Properties[cfn.Policy](t, tp, "AWS::SNS::TopicPolicy")
	equal(t, "topic policies", 3, len(policies))
	for id, policy := range policies {
		if policy.Statements(t)[0].Resource[0] == tp.Output(t, "EventsTopicArn") {
			equal(t, "alarms are kept from programs", nil, conditionsOn(t, policy, "cloudwatch.amazonaws.com"))
			continue
		}
		equal(t, id+" lets alarms publish", []cfn.Conditions{{
			"StringEquals": {"aws:SourceAccount": {"111122223333"}},
			"ArnLike":      {"aws:SourceArn": {"arn:aws:cloudwatch:eu-west-1:111122223333:alarm:*"}},
		}}, conditionsOn(t, policy, "cloudwatch.amazonaws.com"))
	}
}

// conditionsOn lists the conditions of each statement that lets a service in.
func conditionsOn(t *testing.T, policy cfn.Policy, service string) (all []cfn.Conditions) {
	for _, s := range policy.Statements(t) {
		if s.Effect == "Allow" && s.Principal.Service == service {
			all = append(all, s.Condition)
		}
	}
	return all
}

func testDeadLetters(t *testing.T, tp cfn.Template) {
	queue := tp.ARN("AmiferryDeadEventsBB82BFBD")
	var admitted []string
	for _, policy := range cfn.Properties[cfn.Policy](t, tp, "AWS::SQS::QueuePolicy") {
		for _, when := range conditionsOn(t, policy, "events.amazonaws.com") {
			admitted = append(admitted, when["ArnEquals"]["aws:SourceArn"]...)
		}
	}
	equal(t, "the rules that the queue admits", tp.IDs("AWS::Events::Rule"), slices.Sorted(slices.Values(admitted)))
	for id, rule := range cfn.Properties[cfn.Rule](t, tp, "AWS::Events::Rule") {
		for _, target := range rule.Targets {
			equal(t, id+" to "+target.Arn, queue, target.DeadLetterConfig.Arn)
		}
	}
}

func targets(deliveries []cfn.Delivery) string {
	var names []string
	for _, d := range deliveries {
		names = append(names, d.Target)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func testRules(t *testing.T, stacks []cfn.Template) {
	const homeBus = "arn:aws:events:eu-west-1:111122223333:event-bus/default"
	equal(t, "regions", []string{"eu-west-1", "ap-south-1", "us-west-2"}, []string{stacks[0].Region, stacks[1].Region, stacks[2].Region})
	home, far := stacks[0].Router(t), stacks[1].Router(t)
	equal(t, "sweep", "copy discover triage", targets(home.Tick("rate(5 minutes)", nil)))
	equal(t, "prune", "triage", targets(home.Tick("rate(1 day)", nil)))
	equal(t, "prune's input", read(t, filepath.Join(programs.Root(t), "events/prune-due.json")), decode(t, home.Tick("rate(1 day)", nil)[0].Payload))

	check := func(path, want string) {
		event, err := os.ReadFile(path)
		programs.Must(t, err)
		foreign := sentBy(t, cfn.Prod, event)
		equal(t, path+" from another account", "", targets(append(home.Route(t, foreign), far.Route(t, foreign)...)))
		event = sentBy(t, stacks[0].Account, event)
		equal(t, path, want, targets(home.Route(t, event)))
		if forwarded := targets(far.Route(t, event)); (forwarded == homeBus) != strings.Contains(want, "triage") {
			t.Errorf("%s is forwarded to %q", path, forwarded)
		}
	}
	samples, _ := filepath.Glob(filepath.Join(programs.Root(t), "events/*.json"))
	for _, path := range samples {
		check(path, map[string]string{
			"ami-available.json": "copy discover triage", "asg-launch-unsuccessful.json": "triage", "createfleet-failed.json": "triage",
			"describeimages-failed.json": "triage", "runinstances-failed.json": "triage",
			"asg-launch-key.json": "triage", "runinstances-subscription.json": "triage",
			"upstream-image-discovered.json": "copy", "upstream-vhd-discovered.json": "stage",
		}[filepath.Base(path)])
	}
	// Where the upstream events are at hand, the unrelated ones must match no rule.
	dir, _ := programs.Upstream(t, "events")
	upstream, _ := filepath.Glob(dir + "/*/*.json")
	for _, path := range upstream {
		switch name := filepath.Base(path); {
		case strings.HasPrefix(name, "ami-state"):
			check(path, "copy discover triage")
		case strings.Contains(name, "-ok"), strings.HasPrefix(name, "ebs-"), strings.HasPrefix(name, "tag-"), strings.Contains(name, "vcpulimit"), strings.Contains(name, "null-parameters"):
			check(path, "")
		default:
			check(path, "triage")
		}
	}

	own := `{"account": "111122223333", "source": "aws.ec2", "detail-type": "AWS API Call via CloudTrail", "detail": {"eventName": "DescribeImages", "readOnly": true,
		"errorCode": "Client.InvalidAMIID.NotFound", "requestParameters": {"imagesSet": {}, "filterSet": {"items": [{"name": "image-id"}]}}}}`
	equal(t, "a look-up by filter, as amiferry makes", "", targets(home.Route(t, json.RawMessage(own))))
}

// sentBy is an event as EventBridge stamps it for a sender.
func sentBy(t *testing.T, account string, event []byte) json.RawMessage {
	var fields map[string]json.RawMessage
	programs.Must(t, json.Unmarshal(event, &fields))
	fields["account"] = json.RawMessage(strconv.Quote(account))
	stamped, err := json.Marshal(fields)
	programs.Must(t, err)
	return stamped
}

func read(t *testing.T, path string) map[string]string {
	data, err := os.ReadFile(path)
	programs.Must(t, err)
	return decode(t, data)
}

func decode(t *testing.T, data []byte) (fields map[string]string) {
	programs.Must(t, json.Unmarshal(data, &fields))
	return fields
}

func TestAConfigWrittenInGoIsChecked(t *testing.T) {
	stack := awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())}), new("s"), nil)
	_, err := infra.New(stack, "Amiferry", infra.Props{Config: config.Config{Region: "eu-west-1a"}})
	if err == nil || !strings.Contains(err.Error(), "use its region, eu-west-1") {
		t.Errorf("got %v", err)
	}
}
