package infra

import (
	"cmp"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/amiferry/amiferry/shared/client/stack/env"
)

// NewStacks adds what cdk deploy deploys: amiferry's stack, with its outputs,
// and a small forwarding stack in each other region that has events for it.
// The first stack of the result is amiferry's.
func NewStacks(app constructs.Construct, props Props) ([]awscdk.Stack, error) {
	cfg, _, err := checked(props.Config)
	if err != nil {
		return nil, err
	}
	account, home := os.Getenv("CDK_DEFAULT_ACCOUNT"), cmp.Or(cfg.Region, os.Getenv("CDK_DEFAULT_REGION"))
	stack := awscdk.NewStack(app, &cfg.StackName, &awscdk.StackProps{
		Env: &awscdk.Environment{Account: optional(account), Region: optional(home)}, Description: new("amiferry keeps clusters able to boot new nodes"),
	})
	a, err := New(stack, "Amiferry", props)
	if err != nil {
		return nil, err
	}
	a.addOutputs(stack)

	stacks := []awscdk.Stack{stack}
	regions := ForwardedRegions(cfg, account, home)
	if home == "" && len(regions) > 0 {
		awscdk.Annotations_Of(stack).AddWarningV2(new("amiferry:region"), new("The stack's region is unknown, so no events are forwarded to it. Set region in amiferry.yaml."), nil)
		return stacks, nil
	}
	for _, region := range regions {
		forwarding := awscdk.NewStack(app, new(cfg.StackName+"-"+region), &awscdk.StackProps{
			Env: &awscdk.Environment{Account: optional(account), Region: &region}, Description: new("Forwards events to amiferry in " + home),
		})
		NewForwarder(forwarding, "Forwarder", home)
		stacks = append(stacks, forwarding)
	}
	return stacks, nil
}

func (a *Amiferry) addOutputs(stack awscdk.Stack) {
	output := func(name string, value *string) {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
	}
	output(env.OutputCopyFunction, a.CopyFunction.FunctionName())
	output(env.OutputTopic, a.Topic.TopicArn())
	output(env.OutputTable, a.plumbing.table.TableName())
	output(env.OutputEventDeadLetters, a.plumbing.deadEvents.QueueUrl())
	output(env.OutputWakeupDeadLetters, a.plumbing.deadWakeups.QueueUrl())
	output(env.OutputConfigDigest, &a.digest)
	if a.plumbing.chatTopic != nil {
		output(env.OutputChatTopic, a.plumbing.chatTopic.TopicArn())
	}
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
