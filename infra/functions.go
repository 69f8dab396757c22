package infra

import (
	"path/filepath"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambdadestinations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambdaeventsources"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/client/stack/env"
)

var sizes = map[string]struct{ memoryMB, minutes float64 }{
	fnTriage:    {128, 0.5},
	fnCopy:      {256, 2},
	fnDiscover:  {256, 3},
	fnReconcile: {512, env.ReconcileTimeout.Minutes()},
	fnStage:     {1769, 15}, // the least memory that comes with a whole CPU
}

type function struct {
	awslambda.Function
	role awsiam.Role
	logs awslogs.LogGroup
	// Policy collects the role's rights until attachPolicy.
	rights.Policy
}

// workers bounds how many messages reconcile handles at once. Unbounded, a sweep
// would start a worker for each cluster, and empty the EC2 request buckets that
// the account's own launches draw on.
func workers(clusters int) int {
	const (
		// A worker gets through this many in a sweep, even if each waits out its 10 seconds.
		clustersEach = 25
		// With fewer, a few hung clusters would hold up the rest.
		fewest = 5
		most   = 20
	)
	return min(max(fewest, (clusters+clustersEach-1)/clustersEach), most)
}

func title(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

func (b *builder) addFunction(name, assets string) {
	id := title(name)
	f := &function{
		role: awsiam.NewRole(b.scope, new(id+"Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)}),
		logs: awslogs.NewLogGroup(b.scope, new(id+"Logs"), &awslogs.LogGroupProps{Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY}),
	}
	if days := b.cfg.Notify.LogRetentionDays; days != 0 {
		f.logs.Node().DefaultChild().(awslogs.CfnLogGroup).SetRetentionInDays(new(float64(days)))
	}
	b.functions[name] = f
	f.Function = awslambda.NewFunction(b.scope, &id, b.functionProps(name, assets))
	f.logs.GrantWrite(f.role)
	if name == fnReconcile {
		f.AddEventSource(awslambdaeventsources.NewSqsEventSource(b.wakeups, &awslambdaeventsources.SqsEventSourceProps{
			BatchSize: new(1.0), MaxConcurrency: new(float64(workers(b.clustersIn("")))),
		}))
	} else {
		f.ConfigureAsyncInvoke(&awslambda.EventInvokeConfigOptions{
			OnFailure: awslambdadestinations.NewSqsDestination(b.deadEvents), MaxEventAge: awscdk.Duration_Hours(new(1.0)),
		})
	}
}

func (b *builder) functionProps(name, assets string) *awslambda.FunctionProps {
	environment := map[string]*string{env.Config: new(configFile), env.Table: b.table.TableName()}
	if b.hub.Account != "" {
		environment[env.Account] = &b.hub.Account
	}
	if name == fnTriage {
		environment[env.QueueURL] = b.wakeups.QueueUrl()
	} else {
		environment[env.TopicArn] = b.topic.TopicArn()
		environment[env.EventsTopicArn] = b.eventsTopic.TopicArn()
		if b.chatTopic != nil {
			environment[env.ChatTopicArn] = b.chatTopic.TopicArn()
		}
	}
	// No concurrency is reserved: that fails to deploy in new accounts, and the
	// queue already gives each cluster one worker.
	return &awslambda.FunctionProps{
		Description: new("amiferry " + name),
		Runtime:     awslambda.Runtime_PROVIDED_AL2023(), Architecture: awslambda.Architecture_ARM_64(), Handler: new("bootstrap"),
		Code:       awslambda.Code_FromAsset(new(filepath.Join(assets, name)), nil),
		MemorySize: new(sizes[name].memoryMB), Timeout: awscdk.Duration_Seconds(new(60 * sizes[name].minutes)),
		Role: b.functions[name].role, LogGroup: b.functions[name].logs, Environment: &environment,
	}
}
