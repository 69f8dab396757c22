package cloud

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/image"
)

// Self is the owner that means this account.
const Self = "self"

// Query selects images.
type Query struct {
	Owners  []string
	Filters []Filter
	// HideDeprecated asks as most other tools do, which leaves out other
	// accounts' deprecated images.
	HideDeprecated bool
	// Disabled adds the account's own disabled images.
	Disabled bool
}

// Images lists what matches a query, over all pages. A page may be empty and not be the last.
func (c *Client) Images(ctx context.Context, region string, q Query) ([]image.Image, error) {
	input := &ec2.DescribeImagesInput{
		Owners: q.Owners, Filters: filters(q.Filters...), IncludeDeprecated: aws.Bool(!q.HideDeprecated), IncludeDisabled: &q.Disabled,
	}
	// Without MaxResults, EC2 searches everything in one call, which can time out. Ids need no search.
	if !slices.ContainsFunc(q.Filters, func(f Filter) bool { return f.Name == "image-id" }) {
		input.MaxResults = aws.Int32(1000)
	}
	pages := ec2.NewDescribeImagesPaginator(c.ec2, input)
	return collect(ctx, "look up images in "+region, pages, in(region), func(page *ec2.DescribeImagesOutput) []image.Image {
		return convert(page.Images, func(img types.Image) image.Image { return imageOf(region, img) })
	})
}

// ImagesByID returns those of the ids that this account can see. Like a launch, it finds no disabled image.
func (c *Client) ImagesByID(ctx context.Context, region string, ids ...string) (map[string]image.Image, error) {
	return indexed(c.withIDs(ctx, region, Query{}, ids))
}

// ImagesOrDisabled is ImagesByID with the account's own disabled images too.
func (c *Client) ImagesOrDisabled(ctx context.Context, region string, ids ...string) (map[string]image.Image, error) {
	return indexed(c.withIDs(ctx, region, Query{Disabled: true}, ids))
}

func indexed(images []image.Image, err error) (map[string]image.Image, error) {
	byID := make(map[string]image.Image, len(images))
	for _, img := range images {
		byID[img.ID] = img
	}
	return byID, err
}

// OwnImagesByID lists those of the ids that are the account's own.
func (c *Client) OwnImagesByID(ctx context.Context, region string, ids ...string) ([]image.Image, error) {
	return c.withIDs(ctx, region, Query{Owners: []string{Self}}, ids)
}

// withIDs asks by filter: an unknown id in ImageIds would fail the call, and that
// failure would look like a failed launch.
func (c *Client) withIDs(ctx context.Context, region string, q Query, ids []string) ([]image.Image, error) {
	// In a filter, "ami-*" would match everything.
	wellFormed := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !image.IsID(id) })
	return inChunks(wellFormed, maxFilterValues, func(chunk []string) ([]image.Image, error) {
		q.Filters = []Filter{{Name: "image-id", Values: chunk}}
		return c.Images(ctx, region, q)
	})
}

// ImagesNamed lists an owner's images whose names start with any of the prefixes, but for those that it has deprecated.
func (c *Client) ImagesNamed(ctx context.Context, region, owner string, prefixes []string) ([]image.Image, error) {
	return inChunks(prefixes, maxFilterValues, func(chunk []string) ([]image.Image, error) {
		patterns := convert(chunk, func(prefix string) string { return prefix + "*" })
		return c.Images(ctx, region, Query{Owners: []string{owner}, Filters: []Filter{{Name: "name", Values: patterns}}, HideDeprecated: true})
	})
}

// OwnImages lists the account's images that have any of the tag keys, disabled ones too.
func (c *Client) OwnImages(ctx context.Context, region string, tagKeys ...string) ([]image.Image, error) {
	return c.Images(ctx, region, Query{Owners: []string{Self}, Filters: []Filter{{Name: "tag-key", Values: tagKeys}}, Disabled: true})
}

// AllowedImages reports whether Allowed AMIs is enforced in a region, and lists
// the providers that its criteria name.
func (c *Client) AllowedImages(ctx context.Context, region string) (enforced bool, providers []string, err error) {
	out, err := c.ec2.GetAllowedImagesSettings(ctx, &ec2.GetAllowedImagesSettingsInput{}, in(region))
	if err != nil {
		return false, nil, awsconfig.Explain("read the Allowed AMIs setting in "+region, err)
	}
	for _, criterion := range out.ImageCriteria {
		providers = append(providers, criterion.ImageProviders...)
	}
	return aws.ToString(out.State) == "enabled", providers, nil
}

func imageOf(region string, in types.Image) image.Image {
	img := image.Image{
		Ref:        image.Ref{Region: region, ID: aws.ToString(in.ImageId)},
		Name:       aws.ToString(in.Name),
		Owner:      aws.ToString(in.OwnerId),
		State:      image.State(in.State),
		Protected:  strings.HasPrefix(aws.ToString(in.DeregistrationProtection), "enabled"),
		Public:     aws.ToBool(in.Public),
		Tags:       tagMap(in.Tags),
		CopiedFrom: aws.ToString(in.SourceImageId), CopiedFromRegion: aws.ToString(in.SourceImageRegion),
		BuiltFrom: aws.ToString(in.SourceInstanceId),
		Verified:  slices.Contains([]string{"amazon", "aws-marketplace"}, aws.ToString(in.ImageOwnerAlias)),
		Boot: image.Boot{
			Arch:           image.Arch(in.Architecture),
			ENA:            aws.ToBool(in.EnaSupport),
			BootMode:       string(in.BootMode),
			Virtualization: string(in.VirtualizationType),
			RootDeviceType: string(in.RootDeviceType),
			RootDeviceName: aws.ToString(in.RootDeviceName),
		},
	}
	img.Created, _ = time.Parse(time.RFC3339, aws.ToString(in.CreationDate))
	img.Deprecates, _ = time.Parse(time.RFC3339, aws.ToString(in.DeprecationTime))
	img.LastLaunched, _ = time.Parse(time.RFC3339, aws.ToString(in.LastLaunchedTime))
	if in.StateReason != nil {
		img.StateReason = aws.ToString(in.StateReason.Message)
	}
	for _, m := range in.BlockDeviceMappings {
		if m.Ebs == nil {
			continue
		}
		if id := aws.ToString(m.Ebs.SnapshotId); id != "" {
			img.Encrypted = img.Encrypted || aws.ToBool(m.Ebs.Encrypted)
			img.Snapshots = append(img.Snapshots, id)
		}
		if aws.ToString(m.DeviceName) == img.RootDeviceName {
			img.RootGiB = int(aws.ToInt32(m.Ebs.VolumeSize))
		} else if id := aws.ToString(m.Ebs.SnapshotId); id != "" {
			img.DataVolumes = append(img.DataVolumes, image.Volume{Device: aws.ToString(m.DeviceName), Snapshot: id, GiB: int(aws.ToInt32(m.Ebs.VolumeSize))})
		}
	}
	if spec := in.InstanceTypeSpecification; spec != nil {
		img.SupportedTypes, img.UnsupportedTypes = typePatterns(spec.SupportedInstanceTypes), typePatterns(spec.UnsupportedInstanceTypes)
	}
	return img
}

func typePatterns(items []types.InstanceTypeItem) []string {
	return convert(items, func(item types.InstanceTypeItem) string { return aws.ToString(item.InstanceType) })
}

// Deregister deletes an image and its snapshots. The call can succeed and still
// leave snapshots: left gives EC2's result for each of those.
func (c *Client) Deregister(ctx context.Context, ref image.Ref) (left map[string]string, err error) {
	out, err := c.ec2.DeregisterImage(ctx, &ec2.DeregisterImageInput{ImageId: &ref.ID, DeleteAssociatedSnapshots: aws.Bool(true)}, in(ref.Region))
	if err != nil {
		return nil, awsconfig.Explain("deregister "+ref.String(), err)
	}
	left = map[string]string{}
	for _, r := range out.DeleteSnapshotResults {
		if r.ReturnCode != types.SnapshotReturnCodesSuccess {
			left[aws.ToString(r.SnapshotId)] = string(r.ReturnCode)
		}
	}
	return left, nil
}
