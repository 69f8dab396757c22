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
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Doctor checks one config against the hub and its members.
type Doctor struct {
	// Config is the result of InHub. Written is the file's own.
	Config  config.Config
	Written *config.Config
	// Member, if set, is the one member to check and drill in.
	Member string
	// Only, if set, is the one cluster to check. Member is then its account.
	Only  string
	Clock clock.Clock
	// Stack is the deployed stack, unless StackErr says why there is none.
	Stack    stack.Stack
	StackErr error

	// Connect must use each entry's own credential, as the stack does.
	Connect kube.Connector
	Access  *accounts.Access
	EKS     eks.Service
	// Own, if set, is a kubeconfig that a person named. It serves the eksCluster that it reaches, in place of their AWS identity.
	Own *rest.Config

	// account is the one that the services below are in: "" for the hub.
	account string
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
		checks = append(checks, d.subscriptions, d.chat, d.paging, d.deadLetters)
	}
	if d.StackErr == nil && len(d.Config.Networks()) > 0 {
		checks = append(checks, d.networks)
	}
	hub := d
	hub.Config = d.Config.In("")
	var sources []string // the hub looks up every mirror's, whoever gets the copies
	for _, m := range d.Config.Mirrors {
		sources = append(sources, m.Source.Region)
	}
	checks = append(checks, hub.accountChecks(sources...)...)
	var members []check
	for _, id := range d.Config.Members() {
		if d.Member == id || d.Member == "" && d.Only == "" {
			members = append(members, d.in(id).member)
		}
	}
	entries := fleet.NewDirectory(ctx, d.Config.Clusters, d.reach)
	for _, c := range d.Config.Clusters {
		if d.Only != "" && d.Only != c.Name || d.Member != "" && d.Member != c.Account {
			continue
		}
		checks = append(checks, func(ctx context.Context) []finding.Finding {
			findings := slices.Concat(d.access(ctx, c, entries), d.sweeps(ctx, c), d.alarms(ctx, c))
			// With several clusters, connect refuses to run without --cluster.
			return finding.InAccount(c.Account, finding.InCluster(c.Name, finding.Invocation{Cluster: c.Name}.CompleteAll(findings)))
		})
	}
	// Members have workers of their own, so that one that hangs holds up no check of the hub.
	return slices.Concat(parallel.Map([][]check{checks, members}, func(group []check) []finding.Finding { return runAll(ctx, group) })...)
}

// accountChecks are those that the hub and a member have in common.
func (d Doctor) accountChecks(otherRegions ...string) []check {
	return slices.Concat(forEach(d.launchRegions(), d.trail), forEach(append(d.imageRegions(), otherRegions...), d.region),
		forEach(slices.Collect(maps.Keys(d.Config.Copies.KMSKeys)), d.key), forEach(d.unencryptedRegions(), d.encryption))
}

func runAll(ctx context.Context, checks []check) []finding.Finding {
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
func Examine(ctx context.Context, d Doctor, extras Extras) (findings []finding.Finding, err error) {
	base := d.Access.AWS("")
	d = d.with(stack.Home(base, d.Config))
	d.Topics, d.Queues = sns.NewFromConfig(d.home()), sqs.NewFromConfig(d.home())
	d.Stack, d.StackErr = stack.Find(ctx, base, d.Config)
	// Every other check would only repeat that there are no credentials.
	if finding.Is(d.StackErr, finding.AWSAccessDenied) && awsconfig.Code(d.StackErr) == "" {
		return nil, d.StackErr
	}
	if extras.Notify && d.StackErr == nil {
		findings = append(findings, testMessage(ctx, notify.StackTopics(d.home(), d.Stack.Outputs)))
	}
	findings = append(findings, d.Run(ctx)...)
	if extras.Drill > 0 {
		findings = append(findings, d.Drill(ctx, extras.Drill)...)
	}
	return findings, nil
}

func (d Doctor) home() aws.Config { return stack.Home(d.Access.AWS(""), d.Config) }

// with gives d the services that every account has.
func (d Doctor) with(settings aws.Config) Doctor {
	d.Cloud, d.Trails, d.Keys = cloud.New(settings), cloudtrail.NewFromConfig(settings), kms.NewFromConfig(settings)
	d.EC2, d.Rules = ec2.NewFromConfig(settings), eventbridge.NewFromConfig(settings)
	return d
}

func testMessage(ctx context.Context, topics notify.SNS) finding.Finding {
	f := finding.Finding{Object: "topic", Reason: finding.TestMessage, State: finding.OK, Message: "This is a test message from amiferry doctor."}
	var chatErr error
	topics.ChatRefused = func(err error) { chatErr = err }
	if err := topics.Publish(ctx, notify.Compose([]finding.Finding{f})); err != nil {
		return finding.FromError(f.Object, awsconfig.Explain("send a test message", err))
	}
	if chatErr != nil {
		return finding.FromError(f.Object, awsconfig.Explain("send a test message to the chat topic", chatErr))
	}
	f.Message = "A test message was sent."
	return f
}
