package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssnssubscriptions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
)

// plumbing is the resources that hold state. Their construct ids must never
// change: CloudFormation would replace them.
type plumbing struct {
	table                    awsdynamodb.Table
	topic, chatTopic         awssns.ITopic
	eventsTopic, pagingTopic awssns.ITopic
	wakeups                  awssqs.Queue
	deadEvents, deadWakeups  awssqs.Queue
}

func (b *builder) addPlumbing() {
	b.table = awsdynamodb.NewTable(b.scope, new("Ledger"), &awsdynamodb.TableProps{
		PartitionKey:        &awsdynamodb.Attribute{Name: new(ledger.PartitionKey), Type: awsdynamodb.AttributeType_STRING},
		SortKey:             &awsdynamodb.Attribute{Name: new(ledger.SortKey), Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: new(ledger.TTLAttribute),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		RemovalPolicy:       awscdk.RemovalPolicy_DESTROY,
		// Controls and the history are nowhere else.
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
	})

	// A name that ends in .fifo makes a FIFO queue. CloudFormation could make one up, but its emulators cannot.
	prefix := *awscdk.Names_UniqueResourceName(b.scope, &awscdk.UniqueResourceNameOptions{MaxLength: new(60.0), Separator: new("-")})
	b.deadEvents, b.deadWakeups = b.deadLetterQueue("DeadEvents", nil), b.deadLetterQueue("DeadWakeups", new(prefix+"-dead-wakeups.fifo"))
	b.wakeups = b.wakeupQueue("Wakeups", prefix+"-wakeups.fifo", true)

	if arn := b.cfg.Notify.TopicArn; arn != "" {
		b.topic = awssns.Topic_FromTopicArn(b.scope, new("Topic"), &arn)
	} else {
		b.topic = b.newAlarmTopic("Topic")
	}
	for _, email := range b.cfg.Notify.Emails {
		b.topic.AddSubscription(awssnssubscriptions.NewEmailSubscription(&email, nil))
	}
	b.eventsTopic = b.newTopic("EventsTopic")
	if b.cfg.Notify.Slack {
		b.chatTopic = b.newAlarmTopic("ChatTopic")
	}
	if b.cfg.Notify.Paging {
		b.pagingTopic = b.newAlarmTopic("PagingTopic")
		awscdk.NewCfnOutput(b.scope, new(env.OutputPagingTopic), &awscdk.CfnOutputProps{Key: new(env.OutputPagingTopic), Value: b.pagingTopic.TopicArn()})
	}
}

// wakeupQueue makes the queue of a reconcile function. Without its own policy, it needs requireTLS.
func (b *builder) wakeupQueue(id, name string, ownPolicy bool) awssqs.Queue {
	return awssqs.NewQueue(b.scope, &id, &awssqs.QueueProps{
		QueueName: &name, EnforceSSL: &ownPolicy, Encryption: awssqs.QueueEncryption_SQS_MANAGED,
		// Less than the usual six timeouts: after a crash, the cluster's later messages wait this long.
		VisibilityTimeout: awscdk.Duration_Minutes(new(2 * sizes[fnReconcile].minutes)),
		RetentionPeriod:   awscdk.Duration_Hours(new(2.0)),
		DeadLetterQueue:   &awssqs.DeadLetterQueue{Queue: b.deadWakeups, MaxReceiveCount: new(5.0)},
	})
}

func (b *builder) deadLetterQueue(id string, name *string) awssqs.Queue {
	queue := awssqs.NewQueue(b.scope, &id, &awssqs.QueueProps{
		QueueName: name, EnforceSSL: new(true), Encryption: awssqs.QueueEncryption_SQS_MANAGED, RetentionPeriod: awscdk.Duration_Days(new(14.0)),
	})
	suppress(queue, "SQS3", "This is itself a dead-letter queue.")
	return queue
}

// newTopic is not encrypted: alarms cannot publish under the AWS-managed key,
// and messages hold ids and names, never credentials.
func (b *builder) newTopic(id string) awssns.ITopic {
	return awssns.NewTopic(b.scope, &id, &awssns.TopicProps{DisplayName: new("amiferry"), EnforceSSL: new(true)})
}

// newAlarmTopic makes a topic that CloudWatch alarms may publish to.
func (b *builder) newAlarmTopic(id string) awssns.ITopic {
	topic := b.newTopic(id)
	// Any policy replaces the default one, which is what let alarms publish.
	topic.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Sid: new("AllowAlarms"), Actions: &[]*string{new("sns:Publish")}, Resources: &[]*string{topic.TopicArn()},
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil)},
		Conditions: conditionBlock(rights.Conditions{
			"StringEquals": {"aws:SourceAccount": {*b.stack.Account()}},
			// Any alarm here, since an app that imports the construct may add its own.
			"ArnLike": {"aws:SourceArn": {b.arn("cloudwatch", *b.stack.Region(), *b.stack.Account(), "alarm:*")}},
		}),
	}))
	return topic
}
