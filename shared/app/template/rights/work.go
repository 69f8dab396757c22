package rights

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

// Place is the account that a role is in. Either part may be left for CloudFormation to fill in.
type Place struct{ Partition, Account string }

// ARN is an ARN in the Place's partition.
func (at Place) ARN(service, region, account, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", at.Partition, service, region, account, resource)
}

// inCluster is the ARN of something in a cluster's own region and account.
func (at Place) inCluster(c config.Cluster, service, resource string) string {
	return at.ARN(service, c.Region, cmp.Or(c.Account, at.Account), resource)
}

func (at Place) images() []string    { return []string{at.ARN("ec2", "*", "", "image/*")} }
func (at Place) snapshots() []string { return []string{at.ARN("ec2", "*", "", "snapshot/*")} }
func (at Place) both() []string      { return slices.Concat(at.images(), at.snapshots()) }

// Keys is every KMS key, for rights that a condition limits.
func (at Place) Keys() []string { return []string{at.ARN("kms", "*", "*", "key/*")} }

const publicParameters = "/aws/service/"

func (at Place) parameter(region, name string) string {
	if strings.HasPrefix(name, "arn:") { // another account shares it
		return name
	}
	account, path := at.Account, "/"+strings.TrimPrefix(name, "/")
	if strings.HasPrefix(path, publicParameters) {
		account = ""
	}
	return at.ARN("ssm", region, account, "parameter"+path)
}

func (at Place) anyParameter() []string { return []string{at.ARN("ssm", "*", "*", "parameter/*")} }

// published leaves the region open, which keeps the policies small.
func (at Place) published(cfg config.Config) (parameters []string) {
	for _, m := range cfg.Mirrors {
		if m.Publish != "" {
			parameters = append(parameters, at.parameter("*", m.Publish+"/*"))
		}
	}
	return parameters
}

// ours limits a right to amiferry's own copies, and if tag keys are given, to those.
func ours(tagKeys ...string) Conditions {
	when := Conditions{"StringEquals": {"aws:ResourceTag/" + image.TagSchema: {image.Schema}}}
	if len(tagKeys) > 0 {
		when["ForAllValues:StringLike"] = map[string][]string{"aws:TagKeys": tagKeys}
		// Without this, DeleteTags with no key at all would pass, and remove every tag.
		when["Null"] = map[string][]string{"aws:TagKeys": {"false"}}
	}
	return when
}

// Work is what a function needs in an account, given the part of the config that is done there.
// It leaves out Sharing, which differs from member to member.
func (at Place) Work(function env.Caller, cfg config.Config) (p Policy) {
	// Even with nothing else to do here, each asks which release a denied id holds.
	p.Allow([]string{"ec2:DescribeImages"}, Everything, nil)
	switch function {
	case env.Copy:
		p = append(p, at.copying(cfg)...)
	case env.Discover:
		// It revokes with any config, since access must end when its mirror has gone.
		p = slices.Concat(p, at.publishing(cfg), at.auditing(), at.revoking())
	case env.Reconcile:
		// Any launch in the account may fail, and its template may name any parameter.
		p.Allow([]string{"ssm:GetParameter"}, at.anyParameter(), nil)
		p = append(p, at.reconciling(cfg)...)
	}
	return p
}

func (at Place) copying(cfg config.Config) (p Policy) {
	// No condition here: the source image is authorised under this action too.
	p.Allow([]string{"ec2:CopyImage"}, at.both(), nil)
	p.Allow([]string{"ec2:CreateTags"}, at.both(), Conditions{"StringEquals": {"ec2:CreateAction": {"CopyImage"}}})
	p.Allow([]string{"ec2:CreateTags"}, at.images(), ours(image.ClaimPrefix+"*"))

	// A copy also uses keys that the config cannot name: the source's, and the
	// account's default EBS key. Each key's own policy still has the last word.
	viaEC2 := map[string][]string{"kms:ViaService": {"ec2.*"}}
	p.Allow([]string{"kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKey*", "kms:ReEncrypt*"}, at.Keys(), Conditions{"StringLike": viaEC2})
	p.Allow([]string{"kms:CreateGrant"}, at.Keys(), Conditions{"StringLike": viaEC2, "Bool": {"kms:GrantIsForAWSResource": {"true"}}})
	return slices.Concat(p, readingKeys(cfg), at.taggingLate(cfg))
}

// taggingLate lets a copy get the tags that its source got after the copy began.
func (at Place) taggingLate(cfg config.Config) (p Policy) {
	if keys := cfg.Copies.SourceTags; len(keys) > 0 {
		p.Allow([]string{"ec2:CreateTags"}, at.both(), ours(keys...))
	}
	return p
}

// readingKeys lets a caller see that an own image has the configured key already, and needs no copy.
func readingKeys(cfg config.Config) (p Policy) {
	if len(cfg.Copies.KMSKeys) > 0 {
		p.Allow([]string{"ec2:DescribeSnapshots"}, Everything, nil)
	}
	return p
}

func (at Place) publishing(cfg config.Config) (p Policy) {
	if len(cfg.Mirrors) == 0 {
		return nil
	}
	p.Allow([]string{"ssm:GetParameter", "ssm:GetParameters", "ssm:PutParameter"}, at.published(cfg), nil)
	// It takes old claims over, and notes recalls on them.
	p.Allow([]string{"ec2:CreateTags"}, at.images(), ours(string(image.MirrorClaim("*"))))
	return append(p, at.taggingLate(cfg)...)
}

func (at Place) reconciling(cfg config.Config) (p Policy) {
	p.Allow([]string{
		"ec2:DescribeSnapshots", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings",
		"ec2:DescribeLaunchTemplateVersions", "autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeLaunchConfigurations",
	}, Everything, nil)
	// No parameter that is encrypted can be read.
	p.Deny([]string{"kms:Decrypt"}, Conditions{"StringLike": {"kms:ViaService": {"ssm.*"}}})

	var eksClusters []string
	var pins, copies bool
	for _, c := range cfg.Clusters {
		if c.EKSCluster != "" {
			eksClusters = append(eksClusters, at.inCluster(c, "eks", "cluster/"+c.EKSCluster))
		}
		pins = pins || kind.Of(c.Kind).Pins
		copies = copies || kind.Of(c.Kind).Copies && c.Mode != config.Report
	}
	p.Allow([]string{"eks:DescribeCluster"}, eksClusters, nil)
	p = append(p, at.nodeGroups(cfg)...)
	if pins {
		p.Allow([]string{"ssm:GetParameters"}, []string{at.parameter("*", publicParameters+"*")}, nil)
	}
	if copies {
		p = append(p, at.copying(cfg)...)
	}
	p = append(p, at.clusterParameters(cfg)...)
	if cfg.Prunes() {
		p = append(p, at.pruning(cfg)...)
	}
	return append(p, readingAlarms(cfg)...)
}

func (at Place) pruning(cfg config.Config) (p Policy) {
	p.Allow([]string{"ec2:DescribeImageReferences"}, Everything, nil)
	// EC2 looks for the references with the caller's rights.
	p.Allow([]string{
		"ec2:DescribeLaunchTemplates", "ssm:DescribeParameters", "ssm:GetParameters",
		"imagebuilder:ListImageRecipes", "imagebuilder:ListContainerRecipes", "imagebuilder:GetContainerRecipe",
	}, Everything, Conditions{"ForAnyValue:StringEquals": {"aws:CalledVia": {"ec2-images.amazonaws.com"}}})
	p.Allow([]string{"ssm:GetParameters"}, at.published(cfg), nil)
	p.Allow([]string{"ec2:DescribeImageAttribute", "ec2:DeregisterImage", "ec2:DeleteSnapshot"}, at.both(), ours())
	p.Allow([]string{"ec2:CreateTags"}, at.snapshots(), ours(image.TagPruned))
	return p
}
