package infra

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

func (b *builder) arn(service, region, account, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", *b.stack.Partition(), service, region, account, resource)
}

func (b *builder) images() []string    { return []string{b.arn("ec2", "*", "", "image/*")} }
func (b *builder) snapshots() []string { return []string{b.arn("ec2", "*", "", "snapshot/*")} }
func (b *builder) keys() []string      { return []string{b.arn("kms", "*", "*", "key/*")} }

// ours limits a right to amiferry's own copies, and if tag keys are given, to those.
func ours(tagKeys ...string) conditions {
	when := conditions{"StringEquals": {"aws:ResourceTag/" + image.TagSchema: {image.Schema}}}
	if len(tagKeys) > 0 {
		when["ForAllValues:StringLike"] = map[string][]string{"aws:TagKeys": tagKeys}
		// Without this, DeleteTags with no key at all would pass, and remove every tag.
		when["Null"] = map[string][]string{"aws:TagKeys": {"false"}}
	}
	return when
}

func (b *builder) grantRights() {
	b.grantTriage(b.functions[fnTriage])
	for _, name := range []string{fnCopy, fnDiscover, fnReconcile, fnStage} {
		if f, deployed := b.functions[name]; deployed {
			b.grantReporting(f)
		}
	}
	b.grantCopying(b.functions[fnCopy])
	b.grantReadingSources(b.functions[fnCopy])
	b.grantDiscover(b.functions[fnDiscover])
	b.grantReconcile(b.functions[fnReconcile])

	var azureSecrets []string
	for _, m := range b.cfg.Mirrors {
		if m.Azure != nil {
			azureSecrets = append(azureSecrets, m.Azure.CredentialsSecret)
		}
	}
	b.grantSecrets(b.functions[fnStage], azureSecrets)
}

// finishRoles comes after the last grant.
func (b *builder) finishRoles(names []string) error {
	for _, name := range names {
		f := b.functions[name]
		if err := f.attachLongLists(); err != nil {
			return fmt.Errorf("amiferry: the role of %s: %w", name, err)
		}
		if name != fnTriage {
			suppress(f.role, "IAM5", "Describe calls take no resource, and the ids of images, snapshots, keys and secret suffixes are not known in advance. "+
				"Writes to existing images are limited by condition to those with amiferry's tags, and keys to use through the service that needs them.")
		}
	}
	return nil
}

func (b *builder) grantTriage(f *function) {
	f.allow([]string{"sqs:SendMessage"}, []string{*b.wakeups.QueueArn()}, nil)
	f.allow([]string{"dynamodb:GetItem", "dynamodb:PutItem"}, []string{*b.table.TableArn()}, only("dynamodb:LeadingKeys", ledger.DrillKind))
}

func (b *builder) grantReporting(f *function) {
	f.allow([]string{"dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query"}, []string{*b.table.TableArn()}, nil)
	topics := []string{*b.topic.TopicArn()}
	if b.chatTopic != nil {
		topics = append(topics, *b.chatTopic.TopicArn())
	}
	f.allow([]string{"sns:Publish"}, topics, nil)
	if arn := b.cfg.Notify.TopicArn; arn != "" { // it may be encrypted
		f.allow([]string{"kms:Decrypt", "kms:GenerateDataKey*"}, []string{b.arn("kms", *b.stack.Region(), "*", "key/*")},
			conditions{"StringEquals": {"kms:EncryptionContext:aws:sns:topicArn": {arn}}})
	}
}

func (b *builder) grantCopying(f *function) {
	both := slices.Concat(b.images(), b.snapshots())
	f.allow([]string{"ec2:DescribeImages"}, everything, nil)
	// No condition here: the source image is authorised under this action too.
	f.allow([]string{"ec2:CopyImage"}, both, nil)
	f.allow([]string{"ec2:CreateTags"}, both, conditions{"StringEquals": {"ec2:CreateAction": {"CopyImage"}}})
	f.allow([]string{"ec2:CreateTags"}, b.images(), ours(image.ClaimPrefix+"*"))
	b.grantReadingKeys(f)

	// A copy also uses keys that the config cannot name: the source's, and the
	// account's default EBS key. Each key's own policy still has the last word.
	viaEC2 := map[string][]string{"kms:ViaService": {"ec2.*"}}
	f.allow([]string{"kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKey*", "kms:ReEncrypt*"}, b.keys(), conditions{"StringLike": viaEC2})
	f.allow([]string{"kms:CreateGrant"}, b.keys(), conditions{"StringLike": viaEC2, "Bool": {"kms:GrantIsForAWSResource": {"true"}}})
}

// grantReadingKeys lets a function see that an own image has the configured key already, and needs no copy.
func (b *builder) grantReadingKeys(f *function) {
	if len(b.cfg.Copies.KMSKeys) > 0 {
		f.allow([]string{"ec2:DescribeSnapshots"}, everything, nil)
	}
}

func (b *builder) parameter(region, name string) string {
	if strings.HasPrefix(name, "arn:") { // another account shares it
		return name
	}
	account, path := *b.stack.Account(), "parameter/"+strings.TrimPrefix(name, "/")
	if strings.HasPrefix(path, "parameter/aws/service/") {
		account = ""
	}
	return b.arn("ssm", region, account, path)
}

func (b *builder) grantReadingSources(f *function) {
	var parameters []string
	for _, m := range b.cfg.Mirrors {
		if m.Source.SSMParameter != "" {
			parameters = append(parameters, b.parameter(m.Source.Region, m.Source.SSMParameter))
		}
	}
	f.allow([]string{"ssm:GetParameter"}, parameters, nil)
}

// published leaves the region open, which keeps the policies small.
func (b *builder) published() (parameters []string) {
	for _, m := range b.cfg.Mirrors {
		if m.Publish != "" {
			parameters = append(parameters, b.parameter("*", m.Publish+"/*"))
		}
	}
	return parameters
}

func (b *builder) grantDiscover(f *function) {
	if len(b.cfg.Mirrors) == 0 {
		return
	}
	both := slices.Concat(b.images(), b.snapshots())
	f.allow([]string{"ec2:DescribeImages"}, everything, nil)
	f.allow([]string{"events:PutEvents"}, []string{b.arn("events", *b.stack.Region(), *b.stack.Account(), "event-bus/default")},
		only("events:source", event.Source))
	b.grantReadingSources(f)
	f.allow([]string{"ssm:GetParameters", "ssm:PutParameter"}, b.published(), nil)
	// Granted even with no shareWith, since removing that key must end the sharing.
	f.allow([]string{"ec2:DescribeImageAttribute", "ec2:DescribeSnapshotAttribute", "ec2:ModifyImageAttribute", "ec2:ModifySnapshotAttribute"}, both, ours())
	f.allow([]string{"ec2:CreateTags", "ec2:DeleteTags"}, b.images(), ours(image.TagShared, image.TagShared+":*"))
	// It takes old claims over, and notes recalls on them.
	f.allow([]string{"ec2:CreateTags"}, b.images(), ours(string(image.MirrorClaim("*"))))
	b.grantReadingKeys(f)
	// Images have no such condition key. Their guard is the account's block public access.
	f.deny([]string{"ec2:ModifySnapshotAttribute"}, conditions{"StringEquals": {"ec2:Add/group": {"all"}}})
}

func (b *builder) grantReconcile(f *function) {
	f.allow([]string{
		"ec2:DescribeImages", "ec2:DescribeSnapshots", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings",
		"ec2:DescribeLaunchTemplateVersions", "autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeLaunchConfigurations",
	}, everything, nil)
	// A launch template may name any parameter. None that is encrypted can be read.
	f.allow([]string{"ssm:GetParameter"}, []string{b.arn("ssm", "*", "*", "parameter/*")}, nil)
	f.deny([]string{"kms:Decrypt"}, conditions{"StringLike": {"kms:ViaService": {"ssm.*"}}})

	var secrets []string
	for _, c := range b.cfg.Clusters {
		if c.KubeconfigSecret != "" {
			secrets = append(secrets, c.KubeconfigSecret)
		}
	}
	b.grantSecrets(f, secrets)
	if slices.ContainsFunc(b.cfg.Clusters, func(c config.Cluster) bool { return kind.Of(c.Kind).Copies && c.Mode != config.Report }) {
		b.grantCopying(f)
	}
	if b.cfg.Prunes() {
		f.allow([]string{"ec2:DescribeImageReferences"}, everything, nil)
		// EC2 looks for the references with the caller's rights.
		f.allow([]string{
			"ec2:DescribeLaunchTemplates", "ssm:DescribeParameters", "ssm:GetParameters",
			"imagebuilder:ListImageRecipes", "imagebuilder:ListContainerRecipes", "imagebuilder:GetContainerRecipe",
		}, everything, conditions{"ForAnyValue:StringEquals": {"aws:CalledVia": {"ec2-images.amazonaws.com"}}})
		f.allow([]string{"ssm:GetParameters"}, b.published(), nil)
		f.allow([]string{"ec2:DescribeImageAttribute", "ec2:DeregisterImage", "ec2:DeleteSnapshot"}, slices.Concat(b.images(), b.snapshots()), ours())
		f.allow([]string{"ec2:CreateTags"}, b.snapshots(), ours(image.TagPruned))
	}
}

// grantSecrets only refers to the secrets, so cdk destroy cannot touch them.
func (b *builder) grantSecrets(f *function, ids []string) {
	const suffix = "-??????"
	var arns []string
	for _, id := range ids {
		if strings.HasPrefix(id, "arn:") {
			arns = append(arns, id, id+suffix)
		} else {
			arns = append(arns, b.arn("secretsmanager", *b.stack.Region(), *b.stack.Account(), "secret:"+id+suffix))
		}
	}
	if len(arns) > 0 {
		f.allow([]string{"secretsmanager:GetSecretValue"}, arns, nil)
		// For a secret under a key of the user's own. Secrets Manager decrypts only what the line above allows.
		f.allow([]string{"kms:Decrypt"}, b.keys(), conditions{"StringLike": {"kms:ViaService": {"secretsmanager.*"}}})
	}
}
