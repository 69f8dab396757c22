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

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
)

// fields is a level of an event pattern, in the form that CDK takes.
type fields = map[string]any

// rule is an event pattern and the functions that it wakes.
type rule struct {
	id, source, detailType string
	detail                 fields
	// readOnly calls reach only rules in a special state.
	readOnly bool
	targets  []string
}

// imageFaults are the error codes that an image can cause. EC2 uses the generic
// ones for much else, so triage also reads the message.
func imageFaults(prefix string) []any {
	codes := []any{fields{"prefix": prefix + event.ImageCodePrefix}}
	for _, code := range event.GenericCodes() {
		codes = append(codes, prefix+code)
	}
	return codes
}

// awsRules match what AWS sends in the region where it happens.
func awsRules() []rule {
	return []rule{
		{id: "ImageState", source: "aws.ec2", detailType: event.TypeImageState, targets: []string{fnCopy, fnTriage, fnDiscover}},
		{id: "LaunchFailed", source: "aws.ec2", detailType: event.TypeAPICall, targets: []string{fnTriage}, detail: fields{
			"eventName": []string{"RunInstances", "CreateFleet"}, "errorCode": imageFaults("Client."),
		}},
		// OKD's provider fails here, and never gets to RunInstances. amiferry's own
		// calls ask by filter, so only the drill's can match.
		{id: "DescribeImagesFailed", source: "aws.ec2", detailType: event.TypeAPICall, targets: []string{fnTriage}, readOnly: true, detail: fields{
			"eventName": []string{"DescribeImages"}, "errorCode": []fields{{"prefix": "Client." + event.ImageCodePrefix}},
			"requestParameters": fields{"imagesSet": fields{"items": fields{"imageId": []fields{{"exists": true}}}}},
		}},
		// A fleet reports its failures inside a successful response.
		{id: "CreateFleetFailed", source: "aws.ec2", detailType: event.TypeAPICall, targets: []string{fnTriage}, detail: fields{
			"eventName":        []string{"CreateFleet"},
			"responseElements": fields{"CreateFleetResponse": fields{"errorSet": fields{"item": fields{"errorCode": imageFaults("")}}}},
		}},
		{id: "GroupLaunchFailed", source: "aws.autoscaling", detailType: event.TypeGroupLaunchFailed, targets: []string{fnTriage}},
	}
}

func (r rule) create(scope constructs.Construct) awsevents.Rule {
	pattern := &awsevents.EventPattern{Source: jsii.Strings(r.source), DetailType: jsii.Strings(r.detailType)}
	if r.detail != nil {
		pattern.Detail = &r.detail
	}
	created := awsevents.NewRule(scope, &r.id, &awsevents.RuleProps{EventPattern: pattern})
	if r.readOnly {
		created.Node().DefaultChild().(awsevents.CfnRule).SetState(new("ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS"))
	}
	return created
}

func (b *builder) addRules() {
	rules := append(awsRules(), rule{id: "ImageDiscovered", source: event.Source, detailType: event.TypeImageDiscovered, targets: []string{fnCopy}})
	if _, deployed := b.functions[fnStage]; deployed {
		rules = append(rules, rule{id: "VHDDiscovered", source: event.Source, detailType: event.TypeVHDDiscovered, targets: []string{fnStage}})
	}
	var arns []string
	wake := func(r awsevents.Rule, input awsevents.RuleTargetInput, names ...string) {
		b.addTargets(r, input, names)
		arns = append(arns, *r.RuleArn())
	}
	for _, r := range rules {
		wake(r.create(b.scope), nil, r.targets...)
	}

	every := func(id string, period awscdk.Duration) awsevents.Rule {
		return awsevents.NewRule(b.scope, &id, &awsevents.RuleProps{Schedule: awsevents.Schedule_Rate(period)})
	}
	wake(every("Sweep", awscdk.Duration_Minutes(new(event.SweepInterval.Minutes()))), nil, fnCopy, fnTriage, fnDiscover)
	if b.cfg.Prunes() {
		due := awsevents.RuleTargetInput_FromObject(map[string]string{"source": event.Source, "detail-type": event.TypePruneDue})
		wake(every("Prune", awscdk.Duration_Days(new(1.0))), due, fnTriage)
	}

	b.deadEvents.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Sid: new("AllowRules"), Actions: jsii.Strings("sqs:SendMessage"), Resources: &[]*string{b.deadEvents.QueueArn()},
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil)},
		Conditions: conditions{"ArnEquals": {"aws:SourceArn": arns}}.jsii(),
	}))
}

func (b *builder) addTargets(r awsevents.Rule, input awsevents.RuleTargetInput, names []string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == fnDiscover && len(b.cfg.Mirrors) == 0 })
	for i, name := range names {
		r.AddTarget(awseventstargets.NewLambdaFunction(b.functions[name].Function, &awseventstargets.LambdaFunctionProps{
			Event: input, MaxEventAge: awscdk.Duration_Hours(new(1.0)),
		}))
		// Told of the queue, CDK would add a condition to its policy for each rule, and a policy may have only 10.
		r.Node().DefaultChild().(awsevents.CfnRule).AddPropertyOverride(new(fmt.Sprintf("Targets.%d.DeadLetterConfig.Arn", i)), b.deadEvents.QueueArn())
	}
}

// ForwardedRegions lists the regions, other than the stack's, that need a
// NewForwarder: those of clusters, and of mirrors of the account's own images.
func ForwardedRegions(cfg config.Config, account, home string) (regions []string) {
	for _, c := range cfg.Clusters {
		if kind.Of(c.Kind).OnAWS() {
			regions = append(regions, c.Region)
		}
	}
	for _, m := range cfg.Mirrors {
		if m.Source.Owner == "self" || m.Source.Owner == account {
			regions = append(regions, m.Source.Region)
		}
	}
	slices.Sort(regions)
	return slices.DeleteFunc(slices.Compact(regions), func(r string) bool { return r == home || r == "" })
}

// NewForwarder sends a region's events to the default bus in amiferry's region.
// CDK's own cross-region targets are not used: their twin rule drops read-only events.
func NewForwarder(scope constructs.Construct, id, home string) constructs.Construct {
	c := constructs.NewConstruct(scope, &id)
	stack := awscdk.Stack_Of(c)
	bus := fmt.Sprintf("arn:%s:events:%s:%s:event-bus/default", *stack.Partition(), home, *stack.Account())
	role := awsiam.NewRole(c, new("Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil)})
	role.AddToPolicy(statement{actions: []string{"events:PutEvents"}, resources: []string{bus}}.jsii())
	for _, r := range awsRules() {
		r.create(c).Node().DefaultChild().(awsevents.CfnRule).SetTargets([]any{
			&awsevents.CfnRule_TargetProperty{Id: new("Home"), Arn: &bus, RoleArn: role.RoleArn()},
		})
	}
	return c
}

func (b *builder) addTrail() {
	if b.cfg.Trail == nil {
		awscdk.Annotations_Of(b.scope).AddWarningV2(new("amiferry:trail"), new(
			"Failed-launch events need a CloudTrail trail that logs read and write events. In amiferry.yaml, set trail: true to create one, "+
				"or trail: false if one exists. Without one, amiferry still notices on its sweep every 5 minutes."), nil)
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
