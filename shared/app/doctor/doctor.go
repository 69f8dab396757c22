// Package doctor checks the parts of a set-up that would otherwise fail in
// silence. It changes nothing that clusters use, and every failure comes with its fix.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Doctor checks one config against one account.
type Doctor struct {
	Config config.Config
	// Only, if set, is the one cluster to check.
	Only  string
	Clock clock.Clock
	// Stack is the deployed stack, unless StackErr says why there is none.
	Stack    stack.Stack
	StackErr error

	// Connect must use the stored kubeconfigs, as the stack does.
	Connect kube.Connector
	Cloud   *cloud.Client
	Trails  trailAPI
	Topics  topicAPI
	Queues  queueAPI
	Keys    keyAPI
	EC2     ec2API
	Rules   ruleAPI
}

// Extras are the checks that send a message, and so must be asked for.
type Extras struct {
	Notify bool
	// Drill, if not zero, is how long a drill may take.
	Drill time.Duration
}

// parallelChecks keeps a large fleet from being throttled, which would look like a fault.
const parallelChecks = 16

type check func(context.Context) []finding.Finding

// Run makes every check. One that cannot be made is a finding too.
func (d Doctor) Run(ctx context.Context) []finding.Finding {
	checks := []check{d.stack}
	if d.StackErr == nil {
		checks = append(checks, d.subscriptions, d.chat, d.deadLetters)
	}
	keyRegions := slices.Collect(maps.Keys(d.Config.Copies.KMSKeys))
	checks = slices.Concat(checks, forEach(d.launchRegions(), d.trail), forEach(d.imageRegions(), d.region), forEach(keyRegions, d.key),
		forEach(d.unencryptedRegions(), d.encryption))
	entries := fleet.NewDirectory(ctx, d.Config.Clusters, d.Connect)
	for _, c := range d.Config.Clusters {
		if d.Only != "" && d.Only != c.Name {
			continue
		}
		checks = append(checks, func(ctx context.Context) []finding.Finding {
			return finding.InCluster(c.Name, append(d.credential(ctx, c, entries), d.sweeps(ctx, c)...))
		})
	}
	return slices.Concat(parallel.MapLimit(parallelChecks, checks, func(run check) []finding.Finding { return run(ctx) })...)
}

func passed(object, format string, args ...any) []finding.Finding {
	return problem(object, finding.OK, finding.CheckPassed, "", format, args...)
}

func problem(object string, state finding.State, reason finding.Reason, next, format string, args ...any) []finding.Finding {
	return []finding.Finding{{Object: object, State: state, Reason: reason, Next: next, Message: fmt.Sprintf(format, args...)}}
}

func failed(object string, err error) []finding.Finding {
	return []finding.Finding{finding.FromError(object, err)}
}

// Examine finds the stack, gives d the services in its region, and runs it.
func Examine(ctx context.Context, d Doctor, base aws.Config, extras Extras) (findings []finding.Finding, err error) {
	home := stack.Home(base, d.Config)
	topics := sns.NewFromConfig(home)
	d.Trails, d.Topics, d.Queues, d.Keys = cloudtrail.NewFromConfig(home), topics, sqs.NewFromConfig(home), kms.NewFromConfig(home)
	d.EC2, d.Rules = ec2.NewFromConfig(home), eventbridge.NewFromConfig(home)
	d.Stack, d.StackErr = stack.Find(ctx, base, d.Config)
	// Every other check would only repeat that there are no credentials.
	if finding.Is(d.StackErr, finding.AWSAccessDenied) && awsconfig.Code(d.StackErr) == "" {
		return nil, d.StackErr
	}
	if extras.Notify && d.StackErr == nil {
		findings = append(findings, testMessage(ctx, topics, d.Stack))
	}
	findings = append(findings, d.Run(ctx)...)
	if extras.Drill > 0 {
		findings = append(findings, d.Drill(ctx, extras.Drill)...)
	}
	return findings, nil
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
