package cfn

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/programs"
)

// CreateOnly lists, by type, the properties whose change does or may make CloudFormation
// replace a resource. make upgrade compares it with AWS's resource schemas.
var CreateOnly = map[string][]string{
	"AWS::CloudTrail::Trail":          {"TrailName"},
	"AWS::CloudWatch::Alarm":          {"AlarmName"},
	"AWS::DynamoDB::Table":            {"ImportSourceSpecification", "KeySchema", "TableName"},
	"AWS::EC2::SecurityGroup":         {"GroupDescription", "GroupName", "VpcId"},
	"AWS::Events::EventBus":           {"Name"},
	"AWS::Events::Rule":               {"EventBusName", "Name"},
	"AWS::IAM::Policy":                {},
	"AWS::IAM::Role":                  {"Path", "RoleName"},
	"AWS::Lambda::EventInvokeConfig":  {"FunctionName", "Qualifier"},
	"AWS::Lambda::EventSourceMapping": {"EventSourceArn", "SelfManagedEventSource", "StartingPosition", "StartingPositionTimestamp"},
	"AWS::Lambda::Function":           {"DurableConfig", "FunctionName", "PackageType", "TenancyConfig"},
	"AWS::Lambda::Permission": {
		"Action", "EventSourceToken", "FunctionName", "FunctionUrlAuthType", "InvokedViaFunctionUrl", "Principal", "PrincipalOrgID", "SourceAccount", "SourceArn",
	},
	"AWS::Logs::LogGroup":     {"LogGroupName"},
	"AWS::Logs::MetricFilter": {"FilterName", "LogGroupName"},
	"AWS::S3::Bucket":         {"BucketName", "BucketNamePrefix", "BucketNamespace"},
	"AWS::S3::BucketPolicy":   {"Bucket"},
	"AWS::SNS::Subscription":  {"Endpoint", "Protocol", "Region", "TopicArn"},
	"AWS::SNS::Topic":         {"FifoTopic", "TopicName"},
	"AWS::SNS::TopicPolicy":   {},
	"AWS::SQS::Queue":         {"FifoQueue", "QueueName"},
	"AWS::SQS::QueuePolicy":   {},
}

// Identity is what a resource must keep to outlive a deployment: its type, its
// CreateOnly properties, and its policy for deletion.
type Identity struct {
	Type           string
	DeletionPolicy string                     `json:",omitempty"`
	Properties     map[string]json.RawMessage `json:",omitempty"`
}

// Identities holds those of an app's resources, as "region logical-id".
type Identities map[string]Identity

// Identify reads the templates of an app.
func Identify(t testing.TB, templates []Template) Identities {
	t.Helper()
	all := Identities{}
	for _, tp := range templates {
		for id, r := range tp.Resources {
			identity := Identity{Type: r.Type, DeletionPolicy: r.DeletionPolicy}
			if r.Properties != nil {
				programs.Must(t, json.Unmarshal(r.Properties, &identity.Properties))
			}
			maps.DeleteFunc(identity.Properties, func(name string, _ json.RawMessage) bool { return !slices.Contains(CreateOnly[r.Type], name) })
			all[tp.Region+" "+id] = identity
		}
	}
	return all
}

// Lost describes each resource that deploying next would delete or replace.
func (deployed Identities) Lost(next Identities) (lost []string) {
	for _, id := range slices.Sorted(maps.Keys(deployed)) {
		was, is := deployed[id], next[id]
		names, known := CreateOnly[was.Type]
		switch {
		case !known:
			lost = append(lost, fmt.Sprintf("%s: add %s to cfn.CreateOnly", id, was.Type))
		case is.Type != was.Type:
			lost = append(lost, fmt.Sprintf("%s: the %s is deleted", id, was.Type))
			continue
		case is.DeletionPolicy != was.DeletionPolicy:
			lost = append(lost, fmt.Sprintf("%s: DeletionPolicy goes from %q to %q", id, was.DeletionPolicy, is.DeletionPolicy))
		}
		for _, name := range names {
			if !sameJSON(was.Properties[name], is.Properties[name]) {
				lost = append(lost, fmt.Sprintf("%s is replaced: %s goes from %q to %q", id, name, was.Properties[name], is.Properties[name]))
			}
		}
	}
	return lost
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any // an absent property stays nil
	_, _ = json.Unmarshal(a, &x), json.Unmarshal(b, &y)
	return reflect.DeepEqual(x, y)
}
