package doctor

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
)

type topicAPI = sns.ListSubscriptionsByTopicAPIClient

type queueAPI interface {
	GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
}

func (d Doctor) stack(context.Context) []finding.Finding {
	object := "stack/" + d.Config.StackName
	if d.StackErr != nil {
		return failed(object, d.StackErr)
	}
	switch {
	case strings.Contains(d.Stack.Status, "FAILED"):
		return problem(object, finding.Attention, finding.StackMissing, "Read the stack's events in CloudFormation, and deploy again.", "The stack is %s.", d.Stack.Status)
	case !d.Stack.Runs(*d.Written):
		return problem(object, finding.Attention, finding.ConfigDiffers, "cdk deploy --all", "The stack was deployed with another config than the local one.")
	}
	return passed(object, "The stack is deployed with this config.")
}

// awsCommand names the stack's region, which may not be the AWS CLI's default.
func (d Doctor) awsCommand(args ...string) string {
	if topic, err := arn.Parse(d.Stack.Outputs[env.OutputTopic]); err == nil {
		args = append(args, "--region", topic.Region)
	}
	return finding.Command(append([]string{"aws"}, args...)...)
}

// confirmed lists the endpoints that a topic delivers to, in lower case.
func (d Doctor) confirmed(ctx context.Context, topic string) (endpoints []string, err error) {
	pages := sns.NewListSubscriptionsByTopicPaginator(d.Topics, &sns.ListSubscriptionsByTopicInput{TopicArn: &topic})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, awsconfig.Explain("list the topic's subscriptions", err)
		}
		for _, s := range page.Subscriptions {
			if arn.IsARN(aws.ToString(s.SubscriptionArn)) {
				endpoints = append(endpoints, strings.ToLower(aws.ToString(s.Endpoint)))
			}
		}
	}
	return endpoints, nil
}

func (d Doctor) subscriptions(ctx context.Context) (findings []finding.Finding) {
	topic := d.Stack.Outputs[env.OutputTopic]
	endpoints, err := d.confirmed(ctx, topic)
	if err != nil {
		return failed("topic", err)
	}
	// SNS drops a subscription that nobody confirms, so the config is what to go by.
	for _, email := range d.Config.Notify.Emails {
		if !slices.Contains(endpoints, strings.ToLower(email)) {
			again := d.awsCommand("sns", "subscribe", "--topic-arn", topic, "--protocol", "email", "--notification-endpoint", email)
			findings = append(findings, problem("subscription/"+email, finding.Attention, finding.NobodyListens,
				"Follow the link in the mail from AWS Notifications. To have it sent again:\n"+again, "The subscription is not confirmed, so it gets nothing.")...)
		}
	}
	switch {
	case len(findings) > 0:
		return findings
	case len(endpoints) == 0:
		return problem("topic", finding.Warning, finding.NobodyListens, "Add notify.emails to amiferry.yaml, and deploy again.", "The topic has no confirmed subscription.")
	}
	return passed("topic", "Confirmed subscriptions: %d.", len(endpoints))
}

func (d Doctor) chat(ctx context.Context) []finding.Finding {
	topic := d.Stack.Outputs[env.OutputChatTopic]
	return d.listeners(ctx, topic, finding.Finding{
		Object: "topic/chat", State: finding.Warning, Message: "No channel is subscribed.",
		Next: "In Amazon Q Developer in chat applications, add this topic to a channel: " + topic,
	})
}

func (d Doctor) paging(ctx context.Context) []finding.Finding {
	topic := d.Stack.Outputs[env.OutputPagingTopic]
	return d.listeners(ctx, topic, finding.Finding{
		Object: "topic/paging", State: finding.Attention, Message: "The paging topic has no confirmed subscription, so no alarm pages anyone.",
		Next: "Subscribe your pager's CloudWatch integration:\n" + d.awsCommand("sns", "subscribe", "--topic-arn", topic, "--protocol", "https", "--notification-endpoint", "URL"),
	})
}

// listeners checks an optional topic, which the stack makes and a person connects.
// unheard is the finding if nobody has.
func (d Doctor) listeners(ctx context.Context, topic string, unheard finding.Finding) []finding.Finding {
	if topic == "" {
		return nil
	}
	endpoints, err := d.confirmed(ctx, topic)
	switch {
	case err != nil:
		return failed(unheard.Object, err)
	case len(endpoints) == 0:
		unheard.Reason = finding.NobodyListens
		return []finding.Finding{unheard}
	}
	return passed(unheard.Object, "Confirmed subscriptions: %d.", len(endpoints))
}

func (d Doctor) deadLetters(ctx context.Context) (findings []finding.Finding) {
	const count = types.QueueAttributeNameApproximateNumberOfMessages
	for _, url := range []string{d.Stack.Outputs[env.OutputEventDeadLetters], d.Stack.Outputs[env.OutputWakeupDeadLetters]} {
		object := "queue/" + path.Base(url)
		out, err := d.Queues.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{count}})
		if err != nil {
			findings = append(findings, failed(object, awsconfig.Explain("read the dead-letter queue", err))...)
		} else if n := out.Attributes[string(count)]; n != "0" {
			next := d.awsCommand("sqs", "receive-message", "--queue-url", url) + "\n" + d.awsCommand("sqs", "purge-queue", "--queue-url", url)
			findings = append(findings, problem(object, finding.Attention, finding.DeadLetters, next, "Messages that could not be handled: %s.", n)...)
		}
	}
	if len(findings) == 0 {
		return passed("queues", "There are no dead letters.")
	}
	return findings
}
