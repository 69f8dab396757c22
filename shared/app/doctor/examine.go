package doctor

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
)

// Examine finds the stack, gives d the services in its region, and runs it.
func Examine(ctx context.Context, d Doctor, base aws.Config, sendTest bool) (findings []finding.Finding, err error) {
	home := stack.Home(base, d.Config)
	topics := sns.NewFromConfig(home)
	d.Trails, d.Topics, d.Queues, d.Keys = cloudtrail.NewFromConfig(home), topics, sqs.NewFromConfig(home), kms.NewFromConfig(home)
	d.Stack, d.StackErr = stack.Find(ctx, base, d.Config)
	// Every other check would only repeat that there are no credentials.
	if finding.Is(d.StackErr, finding.AWSAccessDenied) && awsconfig.Code(d.StackErr) == "" {
		return nil, d.StackErr
	}
	if sendTest && d.StackErr == nil {
		findings = append(findings, testMessage(ctx, topics, d.Stack))
	}
	return append(findings, d.Run(ctx)...), nil
}

func testMessage(ctx context.Context, client *sns.Client, deployed stack.Stack) finding.Finding {
	f := finding.Finding{Object: "topic", Reason: finding.TestMessage, State: finding.OK, Message: "This is a test message from amiferry doctor."}
	topics := notify.SNS{Client: client, TopicArn: deployed.Outputs[env.OutputTopic], ChatTopicArn: deployed.Outputs[env.OutputChatTopic]}
	if err := topics.Publish(ctx, notify.Compose([]finding.Finding{f})); err != nil {
		return finding.FromError(f.Object, awsconfig.Explain("send a test message", err))
	}
	f.Message = "A test message was sent."
	return f
}
