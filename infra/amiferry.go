// Package infra is amiferry as a CDK construct, for this repository's app and
// for others. With shared/config, it is the only Go API that amiferry offers.
package infra

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

// Props configures the construct.
type Props struct {
	// Config may come from config.Load, or be written in Go. It is checked either way.
	Config config.Config
	// Binaries is a folder with <function>/bootstrap for linux/arm64, as make
	// build leaves in dist. If it is empty, the functions are built with go.
	Binaries string
}

// Amiferry is the deployed functions and their plumbing.
type Amiferry struct {
	constructs.Construct
	// Topic gets every notification and alarm.
	Topic awssns.ITopic
	// EventsTopic gets every notification as JSON, with attributes for filter policies.
	EventsTopic awssns.ITopic
	// CopyFunction can be invoked by hand.
	CopyFunction awslambda.IFunction
	// Roles holds each function's role by the function's name, for key policies
	// to name. "copy" and "reconcile" make the copies.
	Roles map[string]awsiam.IRole

	plumbing plumbing
	triage   awslambda.IFunction
	digest   string
}

// The functions.
const (
	fnCopy      = "copy"
	fnDiscover  = "discover"
	fnTriage    = "triage"
	fnReconcile = "reconcile"
	fnStage     = "stage"
)

// builder holds what the parts of the construct share.
type builder struct {
	scope constructs.Construct
	stack awscdk.Stack
	// cfg is the result of InHub, and hub is set, if it names any account.
	cfg config.Config
	hub env.Hub
	plumbing
	functions map[string]*function
	networks  []network
	// bus takes the members' events, if there are members.
	bus awsevents.EventBus
}

// New adds amiferry to a stack. Clusters in other regions than the stack's also
// need a NewForwarder there, or else only the schedule wakes amiferry for them.
// If the config names members, New also writes their template into the app's
// output folder, as <stack>.members.yaml.
func New(scope constructs.Construct, id string, props Props) (*Amiferry, error) {
	cfg, text, err := checked(props.Config)
	if err != nil {
		return nil, err
	}
	digest, err := cfg.Digest()
	if err != nil {
		return nil, err
	}
	b := &builder{scope: constructs.NewConstruct(scope, &id), stack: awscdk.Stack_Of(scope), cfg: cfg, functions: map[string]*function{}}
	if name := *b.stack.StackName(); name != cfg.StackName && !*awscdk.Token_IsUnresolved(name) && len(cfg.Mirrors)+len(cfg.Members()) > 0 {
		// Claims and members' roles name the stack, and two apps that both left stackName out would pass for one.
		b.cfg.StackName = name
		if _, text, err = checked(b.cfg); err != nil {
			return nil, err
		}
		b.warn("stackName", "Set stackName to "+name+" in the config. Until then, the CLI takes this stack's copies and members' roles for another's.")
	}
	if err := b.findHub(); err != nil {
		return nil, err
	}
	names := []string{fnCopy, fnDiscover, fnTriage, fnReconcile}
	if slices.ContainsFunc(cfg.Mirrors, func(m config.Mirror) bool { return m.Azure != nil }) {
		names = append(names, fnStage)
	}
	// CDK copies each asset as its function is made.
	assets, err := os.MkdirTemp("", "amiferry-assets-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(assets) //nolint:errcheck // a leftover temporary folder harms nothing
	if err := prepareAssets(assets, names, text, props.Binaries, *b.stack.BundlingRequired()); err != nil {
		return nil, err
	}

	b.addPlumbing()
	for _, name := range names {
		b.addFunction(name, assets)
	}
	b.grantRights()
	b.addNetworks(assets)
	if err := b.addMembers(); err != nil {
		return nil, err
	}
	if err := b.finishRoles(names); err != nil {
		return nil, err
	}
	b.addRules()
	b.addTrail()
	b.addAlarms(names)
	if err := b.checkSize(); err != nil {
		return nil, err
	}
	roles := map[string]awsiam.IRole{}
	for name, f := range b.functions {
		roles[name] = f.role
	}
	return &Amiferry{
		Construct: b.scope, Topic: b.topic, EventsTopic: b.eventsTopic, CopyFunction: b.functions[fnCopy].Function, Roles: roles,
		plumbing: b.plumbing, triage: b.functions[fnTriage].Function, digest: digest,
	}, nil
}

// checkSize refuses what CloudFormation would, and says which part of the config is the cause.
func (b *builder) checkSize() error {
	const quota = 500
	resources := 1 // CDK adds its own metadata later
	for _, c := range *b.scope.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		if *awscdk.CfnResource_IsCfnResource(c) {
			resources++
		}
	}
	if resources > quota {
		return fmt.Errorf("amiferry: with %d networks the stack needs %d resources, and CloudFormation allows %d. "+
			"Reach several clusters from one network, or split the config over stacks with different stackName", len(b.networks), resources, quota)
	}
	return nil
}

func (b *builder) warn(id, text string) {
	awscdk.Annotations_Of(b.scope).AddWarningV2(new("amiferry:"+id), &text, nil)
}

// checked returns the config with its defaults, and the file that the functions get.
func checked(cfg config.Config) (config.Config, []byte, error) {
	text, err := cfg.YAML()
	if err == nil {
		cfg, err = config.Parse("Props.Config", text)
	}
	if err != nil {
		return cfg, nil, fmt.Errorf("amiferry: %w", err)
	}
	text, err = cfg.YAML()
	return cfg, text, err
}

// suppress tells cdk-nag why a rule does not apply to a construct and its children.
func suppress(c constructs.IConstruct, rule, reason string) {
	cdknag.NagSuppressions_AddResourceSuppressions(c, &[]*cdknag.NagPackSuppression{{Id: new("AwsSolutions-" + rule), Reason: &reason}}, new(true))
}

// NewStacks adds what cdk deploy deploys: amiferry's stack, with its outputs,
// and a small forwarding stack in each other region that has events for it.
// The first stack of the result is amiferry's.
func NewStacks(app constructs.Construct, props Props) ([]awscdk.Stack, error) {
	cfg, _, err := checked(props.Config)
	if err != nil {
		return nil, err
	}
	// cdk refuses to deploy a stack with the credentials of an account that its own does not trust.
	account, home := cmp.Or(cfg.Hub, os.Getenv("CDK_DEFAULT_ACCOUNT")), cmp.Or(cfg.Region, os.Getenv("CDK_DEFAULT_REGION"))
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
		NewForwarderFor(forwarding, "Forwarder", home, cfg)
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
	output(env.OutputEventsTopic, a.EventsTopic.TopicArn())
	output(env.OutputTable, a.plumbing.table.TableName())
	output(env.OutputEventDeadLetters, a.plumbing.deadEvents.QueueUrl())
	output(env.OutputWakeupDeadLetters, a.plumbing.deadWakeups.QueueUrl())
	output(env.OutputConfigDigest, &a.digest)
	output(env.OutputControls, new("deny freeze expedite silence"))
	output(env.OutputTriageFunction, a.triage.FunctionArn())
	for _, name := range slices.Sorted(maps.Keys(a.Roles)) {
		output(title(name)+"RoleArn", a.Roles[name].RoleArn())
	}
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
