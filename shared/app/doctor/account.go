package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	trailtypes "github.com/aws/aws-sdk-go-v2/service/cloudtrail/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

type trailAPI interface {
	DescribeTrails(context.Context, *cloudtrail.DescribeTrailsInput, ...func(*cloudtrail.Options)) (*cloudtrail.DescribeTrailsOutput, error)
	GetTrailStatus(context.Context, *cloudtrail.GetTrailStatusInput, ...func(*cloudtrail.Options)) (*cloudtrail.GetTrailStatusOutput, error)
	GetEventSelectors(context.Context, *cloudtrail.GetEventSelectorsInput, ...func(*cloudtrail.Options)) (*cloudtrail.GetEventSelectorsOutput, error)
}

type keyAPI interface {
	DescribeKey(context.Context, *kms.DescribeKeyInput, ...func(*kms.Options)) (*kms.DescribeKeyOutput, error)
}

type ec2API interface {
	ec2.DescribeImagesAPIClient
	GetEbsEncryptionByDefault(context.Context, *ec2.GetEbsEncryptionByDefaultInput, ...func(*ec2.Options)) (*ec2.GetEbsEncryptionByDefaultOutput, error)
	GetEbsDefaultKmsKeyId(context.Context, *ec2.GetEbsDefaultKmsKeyIdInput, ...func(*ec2.Options)) (*ec2.GetEbsDefaultKmsKeyIdOutput, error)
}

func forEach(regions []string, run func(ctx context.Context, region string) []finding.Finding) (checks []check) {
	for _, region := range slices.Compact(slices.Sorted(slices.Values(regions))) {
		if region != "" {
			checks = append(checks, func(ctx context.Context) []finding.Finding { return run(ctx, region) })
		}
	}
	return checks
}

// launchRegions lists the regions in which a cluster starts instances.
func (d Doctor) launchRegions() (regions []string) {
	for _, c := range d.Config.Clusters {
		if kind.Of(c.Kind).OnAWS() {
			regions = append(regions, c.Region)
		}
	}
	return regions
}

func (d Doctor) trailAdvice() string {
	if d.account != "" {
		return "Have a trail of that account, or of the organization, log read and write management events. trail: true covers only the hub."
	}
	return "Set trail: true in amiferry.yaml and deploy again, or have an existing trail log read and write management events."
}

// keySetting names the config's key for a region of the account.
func (d Doctor) keySetting(region string) string {
	if d.account != "" {
		return "kmsKeys." + region + " of account " + d.account
	}
	return "copies.kmsKeys." + region
}

func (d Doctor) trail(ctx context.Context, region string) []finding.Finding {
	object := "trail/" + region
	switch logged, err := d.loggedEvents(ctx, region); {
	case logged.reads && logged.writes:
		return passed(object, "Read and write events are logged.")
	case err != nil:
		return failed(object, err)
	case logged.writes && !d.failsAtReads(region):
		return passed(object, "Write events are logged, which is all that its clusters' failed launches need. The drill needs read events too.")
	case logged.writes:
		return problem(object, finding.Warning, finding.TrailMissing, d.trailAdvice(), "No trail logs read events. OKD fails at DescribeImages, so only the sweep would notice.")
	}
	return problem(object, finding.Warning, finding.TrailMissing, d.trailAdvice(), "No trail logs write events, so only the sweep would notice a failed launch.")
}

// failsAtReads reports whether a launch in a region can fail at a read-only call.
func (d Doctor) failsAtReads(region string) bool {
	return slices.ContainsFunc(d.Config.Clusters, func(c config.Cluster) bool {
		return c.Region == region && slices.Contains(kind.Of(c.Kind).Calls, event.CallDescribeImages)
	})
}

type eventKinds struct{ reads, writes bool }

// loggedEvents returns what the readable trails log, even if another cannot be read.
func (d Doctor) loggedEvents(ctx context.Context, region string) (logged eventKinds, unreadable error) {
	in := func(region string) func(*cloudtrail.Options) {
		return func(o *cloudtrail.Options) { o.Region = region }
	}
	trails, err := d.Trails.DescribeTrails(ctx, &cloudtrail.DescribeTrailsInput{IncludeShadowTrails: new(true)}, in(region))
	if err != nil {
		return logged, awsconfig.Explain("list trails in "+region, err)
	}
	for _, t := range trails.TrailList {
		home := in(cmp.Or(aws.ToString(t.HomeRegion), region))
		status, statusErr := d.Trails.GetTrailStatus(ctx, &cloudtrail.GetTrailStatusInput{Name: t.TrailARN}, home)
		selectors, selectorsErr := d.Trails.GetEventSelectors(ctx, &cloudtrail.GetEventSelectorsInput{TrailName: t.TrailARN}, home)
		if err := cmp.Or(statusErr, selectorsErr); err != nil {
			unreadable = awsconfig.Explain("read trail "+aws.ToString(t.Name), err)
		} else if aws.ToBool(status.IsLogging) {
			logged.reads, logged.writes = logged.reads || logs(selectors, true), logged.writes || logs(selectors, false)
		}
	}
	return logged, unreadable
}

// logs reports whether a trail takes read-only management events, or the others.
func logs(s *cloudtrail.GetEventSelectorsOutput, readOnly bool) bool {
	excluded, value := trailtypes.ReadWriteTypeReadOnly, "false"
	if readOnly {
		excluded, value = trailtypes.ReadWriteTypeWriteOnly, "true"
	}
	basic := slices.ContainsFunc(s.EventSelectors, func(e trailtypes.EventSelector) bool {
		return (e.IncludeManagementEvents == nil || *e.IncludeManagementEvents) && e.ReadWriteType != excluded
	})
	advanced := slices.ContainsFunc(s.AdvancedEventSelectors, func(a trailtypes.AdvancedEventSelector) bool {
		equals := map[string][]string{"readOnly": {value}}
		for _, f := range a.FieldSelectors {
			equals[aws.ToString(f.Field)] = f.Equals
		}
		return slices.Contains(equals["eventCategory"], "Management") && slices.Contains(equals["readOnly"], value)
	})
	// A trail with no selectors logs all management events.
	return basic || advanced || len(s.EventSelectors)+len(s.AdvancedEventSelectors) == 0
}

// imageRegions lists the regions that images are copied to or from.
func (d Doctor) imageRegions() []string {
	regions := d.Config.Regions()
	for _, m := range d.Config.Mirrors {
		regions = append(regions, m.Source.Region)
	}
	// Where streams have the images that copies are made from.
	streams := slices.ContainsFunc(d.Config.Clusters, func(c config.Cluster) bool { return kind.Of(c.Kind).Copies }) ||
		slices.ContainsFunc(d.Config.Mirrors, func(m config.Mirror) bool { return m.Source.Stream != "" })
	if streams && len(regions) > 0 {
		for _, source := range stream.SourceRegions {
			if image.Partition(source) == image.Partition(regions[0]) {
				regions = append(regions, source)
			}
		}
	}
	return regions
}

// region's one call also shows whether the region is enabled.
func (d Doctor) region(ctx context.Context, region string) []finding.Finding {
	object := "region/" + region
	switch enforced, providers, err := d.Cloud.AllowedImages(ctx, region); {
	case err != nil:
		return failed(object, err)
	case enforced:
		return problem(object, finding.Warning, finding.AllowedAMIs, "Make sure that the criteria include the account that publishes your images.",
			"Allowed AMIs is enforced, and hides the images of all providers but: %s.", cmp.Or(strings.Join(providers, ", "), "none"))
	}
	return passed(object, "The region is enabled, and Allowed AMIs hides nothing.")
}

// key matters because EC2 accepts a bad one, and fails the copy minutes later.
func (d Doctor) key(ctx context.Context, region string) []finding.Finding {
	id := d.Config.Copies.KMSKeys[region]
	object := "key/" + region + "/" + id
	next := "Set " + d.keySetting(region) + " to a symmetric key in that region, and see that it is enabled."
	out, err := d.Keys.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &id}, func(o *kms.Options) { o.Region = region })
	switch {
	case awsconfig.HasCode(err, "NotFoundException"):
		return problem(object, finding.Attention, finding.KeyUnusable, next, "There is no such key in %s.", region)
	case err != nil:
		return failed(object, awsconfig.Explain("describe key "+id, err))
	case out.KeyMetadata.KeyState != kmstypes.KeyStateEnabled:
		return problem(object, finding.Attention, finding.KeyUnusable, next, "The key is %s.", out.KeyMetadata.KeyState)
	case out.KeyMetadata.KeySpec != kmstypes.KeySpecSymmetricDefault:
		return problem(object, finding.Attention, finding.KeyUnusable, next, "The key is not a symmetric encryption key.")
	case out.KeyMetadata.KeyManager == kmstypes.KeyManagerTypeAws && d.sharesIn(region):
		return problem(object, finding.Attention, finding.KeyNotShareable, "Set "+d.keySetting(region)+" to a key of your own that the accounts in shareWith may use.",
			"The key is AWS-managed, so shareWith will fail.")
	}
	return passed(object, "The key is enabled and symmetric.")
}
