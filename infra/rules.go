package infra

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudtrail"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/app/template/rules"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
)

// newRule makes a rule on the members' bus, or with none, on the default bus. There it
// matches only the account's own events, since that bus may be open to others.
func newRule(scope constructs.Construct, r rules.Rule, bus awsevents.IEventBus) awsevents.Rule {
	pattern := &awsevents.EventPattern{Source: jsii.Strings(r.Pattern.Source...), DetailType: jsii.Strings(r.Pattern.DetailType...)}
	if bus == nil {
		pattern.Account = &[]*string{awscdk.Stack_Of(scope).Account()}
	}
	if r.Pattern.Detail != nil {
		pattern.Detail = &r.Pattern.Detail
	}
	created := awsevents.NewRule(scope, &r.ID, &awsevents.RuleProps{EventPattern: pattern, EventBus: bus})
	created.Node().DefaultChild().(awsevents.CfnRule).SetState(new(r.State()))
	return created
}

// wokenBy names the functions that one of the rules for AWS's events wakes.
func (b *builder) wokenBy(r rules.Rule) []string {
	switch {
	case r.ID != rules.ImageState:
		return []string{fnTriage}
	case len(b.cfg.Mirrors) == 0:
		return []string{fnCopy, fnTriage}
	}
	return []string{fnCopy, fnTriage, fnDiscover}
}

func (b *builder) addRules() {
	var arns []string
	wake := func(r awsevents.Rule, input awsevents.RuleTargetInput, names ...string) {
		b.addTargets(r, input, names)
		arns = append(arns, *r.RuleArn())
	}
	for _, r := range rules.For(b.cfg) {
		wake(newRule(b.scope, r, nil), nil, b.wokenBy(r)...)
		// The pattern has no room for a list of accounts. The bus's policy holds it, and the functions check again.
		if b.bus != nil {
			wake(newRule(b.bus, r, b.bus), nil, b.wokenBy(r)...)
		}
	}
	own := func(id, detailType string) awsevents.Rule {
		return newRule(b.scope, rules.Rule{ID: id, Pattern: rules.Match(event.Source, detailType)}, nil)
	}
	wake(own("ImageDiscovered", event.TypeImageDiscovered), nil, fnCopy)
	wake(own("ControlsChanged", event.TypeControlsChanged), nil, fnTriage, fnDiscover)
	if _, deployed := b.functions[fnStage]; deployed {
		wake(own("VHDDiscovered", event.TypeVHDDiscovered), nil, fnStage)
	}

	every := func(id string, period awscdk.Duration) awsevents.Rule {
		return awsevents.NewRule(b.scope, &id, &awsevents.RuleProps{Schedule: awsevents.Schedule_Rate(period)})
	}
	// discover sweeps with no mirror too, to revoke what an earlier one shared.
	wake(every("Sweep", awscdk.Duration_Minutes(new(event.SweepInterval.Minutes()))), nil, fnCopy, fnTriage, fnDiscover)
	if b.cfg.Prunes() {
		due := awsevents.RuleTargetInput_FromObject(map[string]string{"source": event.Source, "detail-type": event.TypePruneDue})
		wake(every("Prune", awscdk.Duration_Days(new(1.0))), due, fnTriage)
	}

	b.deadEvents.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Sid: new("AllowRules"), Actions: jsii.Strings("sqs:SendMessage"), Resources: &[]*string{b.deadEvents.QueueArn()},
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil)},
		Conditions: conditionBlock(rights.Conditions{"ArnEquals": {"aws:SourceArn": arns}}),
	}))
}

func (b *builder) addTargets(r awsevents.Rule, input awsevents.RuleTargetInput, names []string) {
	for i, name := range names {
		r.AddTarget(awseventstargets.NewLambdaFunction(b.functions[name].Function, &awseventstargets.LambdaFunctionProps{
			Event: input, MaxEventAge: awscdk.Duration_Hours(new(1.0)),
		}))
		// Told of the queue, CDK would add a condition to its policy for each rule, and a policy may have only 10.
		r.Node().DefaultChild().(awsevents.CfnRule).AddPropertyOverride(new(fmt.Sprintf("Targets.%d.DeadLetterConfig.Arn", i)), b.deadEvents.QueueArn())
	}
}

// ForwardedRegions lists the regions, other than the stack's, that need a
// NewForwarder: those of the account's own clusters, and of mirrors of its own images.
func ForwardedRegions(cfg config.Config, account, home string) []string {
	return slices.DeleteFunc(rules.Regions(cfg.InHub(account), ""), func(r string) bool { return r == home })
}

// NewForwarder sends a region's events to the default bus in amiferry's region.
// CDK's own cross-region targets are not used: their twin rule drops read-only events.
func NewForwarder(scope constructs.Construct, id, home string) constructs.Construct {
	return NewForwarderFor(scope, id, home, config.Config{})
}

// NewForwarderFor is NewForwarder, and also sends on the changes of a config's alarms.
func NewForwarderFor(scope constructs.Construct, id, home string, cfg config.Config) constructs.Construct {
	c := constructs.NewConstruct(scope, &id)
	stack := awscdk.Stack_Of(c)
	bus := fmt.Sprintf("arn:%s:events:%s:%s:event-bus/default", *stack.Partition(), home, *stack.Account())
	role := awsiam.NewRole(c, new("Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil)})
	role.AddToPolicy(policyStatement(rights.Statement{Actions: []string{"events:PutEvents"}, Resources: []string{bus}}))
	for _, r := range rules.For(cfg) {
		newRule(c, r, nil).Node().DefaultChild().(awsevents.CfnRule).SetTargets([]any{
			&awsevents.CfnRule_TargetProperty{Id: new("Home"), Arn: &bus, RoleArn: role.RoleArn()},
		})
	}
	return c
}

func (b *builder) addTrail() {
	if b.cfg.Trail == nil {
		b.warn("trail", "Failed-launch events need a CloudTrail trail that logs read and write events. In amiferry.yaml, set trail: true to create one, "+
			"or trail: false if one exists. Without one, amiferry still notices on its sweep every 5 minutes.")
	}
	if b.cfg.Trail == nil || !*b.cfg.Trail {
		return
	}
	bucket := awss3.NewBucket(b.scope, new("TrailBucket"), &awss3.BucketProps{
		EnforceSSL: new(true), BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(), Encryption: awss3.BucketEncryption_S3_MANAGED,
		LifecycleRules: &[]*awss3.LifecycleRule{{Expiration: awscdk.Duration_Days(new(30.0))}},
		// Audit logs are not the stack's to delete. The bucket empties itself.
		RemovalPolicy: awscdk.RemovalPolicy_RETAIN,
	})
	suppress(bucket, "S1", "The trail exists to make events flow. Its files are read by nobody, and expire after 30 days.")
	awscloudtrail.NewTrail(b.scope, new("Trail"), &awscloudtrail.TrailProps{
		Bucket: bucket, IsMultiRegionTrail: new(true), ManagementEvents: awscloudtrail.ReadWriteType_ALL,
	})
}
