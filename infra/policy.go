package infra

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

// IAM's quotas, in characters without white space. A role's own policy may have
// 10,240. CDK moves what passes that into managed policies, but never splits a
// statement, so one that lists many secrets would pass synth and fail to deploy.
const (
	managedPolicySize = 6144
	// A role takes 10. One is left for CDK, or for the app that imports the construct.
	maxManagedPolicies = 9
	// longList is the most that one statement may take of the role's own policy.
	longList = 1500
)

// conditions is a policy's Condition block: operator, key, values.
type conditions map[string]map[string][]string

// only limits a multivalued key to one value. ForAllValues alone would also
// pass a request that lacks the key.
func only(key, value string) conditions {
	return conditions{"ForAllValues:StringEquals": {key: {value}}, "Null": {key: {"false"}}}
}

func (c conditions) jsii() *map[string]any {
	if c == nil {
		return nil
	}
	block := map[string]any{}
	for operator, keys := range c {
		block[operator] = keys
	}
	return &block
}

var everything = []string{"*"}

type statement struct {
	effect             awsiam.Effect
	actions, resources []string
	when               conditions
}

func (s statement) jsii() awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Effect: s.effect, Actions: jsii.Strings(s.actions...), Resources: jsii.Strings(s.resources...), Conditions: s.when.jsii(),
	})
}

// split gives statements that each fit into a policy of the given size.
func (s statement) split(size int) (parts []statement) {
	const frame = len(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":,"Resource":[],"Condition":}]}`)
	// Strings, which cannot fail.
	actions, _ := json.Marshal(s.actions)
	when, _ := json.Marshal(s.when)
	// What only CloudFormation knows counts at its longest.
	deployed := strings.NewReplacer(*awscdk.Aws_PARTITION(), "aws-us-gov", *awscdk.Aws_REGION(), "ap-southeast-10", *awscdk.Aws_ACCOUNT_ID(), "111122223333")
	room := 0
	for _, resource := range s.resources {
		length := len(deployed.Replace(resource)) + len(`"",`)
		if length > room {
			parts = append(parts, statement{effect: s.effect, actions: s.actions, when: s.when})
			room = size - frame - len(actions) - len(when)
		}
		last := &parts[len(parts)-1]
		last.resources = append(last.resources, resource)
		room -= length
	}
	return parts
}

// allow grants nothing if there are no resources.
func (f *function) allow(actions, resources []string, when conditions) {
	// The order is kept, so that a further cluster moves no other's secret to another policy.
	var distinct []string
	for _, resource := range resources {
		if !slices.Contains(distinct, resource) {
			distinct = append(distinct, resource)
		}
	}
	s := statement{effect: awsiam.Effect_ALLOW, actions: actions, resources: distinct, when: when}
	switch parts := len(s.split(longList)); {
	case parts == 1:
		f.role.AddToPolicy(s.jsii())
	case parts > 1:
		f.longLists = append(f.longLists, s)
	}
}

func (f *function) deny(actions []string, when conditions) {
	f.role.AddToPolicy(statement{effect: awsiam.Effect_DENY, actions: actions, resources: everything, when: when}.jsii())
}

// attachLongLists spreads the long statements over managed policies, and
// refuses what IAM would. A wildcard would fit, but would grant other secrets too.
func (f *function) attachLongLists() error {
	var parts []statement
	var lists []string
	for _, s := range f.longLists {
		parts = append(parts, s.split(managedPolicySize)...)
		lists = append(lists, fmt.Sprintf("%d ARNs for %s", len(s.resources), strings.Join(s.actions, " and ")))
	}
	if len(parts) > maxManagedPolicies {
		return fmt.Errorf("%s need %d managed policies, and it has room for %d. Give secrets by name and not by ARN, "+
			"shorten the names, or split the config over stacks with different stackName", strings.Join(lists, ", and "), len(parts), maxManagedPolicies)
	}
	for i, s := range parts {
		// Under the role, so that the function waits for them.
		awsiam.NewManagedPolicy(f.role, new(fmt.Sprint("List", i+1)), &awsiam.ManagedPolicyProps{
			Roles: &[]awsiam.IRole{f.role}, Statements: &[]awsiam.PolicyStatement{s.jsii()},
		})
	}
	return nil
}
