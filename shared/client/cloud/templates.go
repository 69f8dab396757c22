package cloud

import (
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// The moving versions of a launch template.
const (
	Latest  = "$Latest"
	Default = "$Default"
)

// SSMPrefix starts an image id that EC2 reads from a parameter at launch.
const SSMPrefix = "resolve:ssm:"

// TemplateRef names one version of a launch template.
type TemplateRef struct{ ID, Name, Version string }

// Template is a launch template version or a launch configuration.
type Template struct {
	ID, Name, Version string
	// IsDefault marks the version that Default means.
	IsDefault bool
	// Image is an id, or a parameter after SSMPrefix.
	Image        string
	InstanceType string
	// VolumeGiB holds the volume sizes that it sets, by device name.
	VolumeGiB map[string]int
	// Tags are those that it gives to instances.
	Tags map[string]string
}

// Template reads one launch template version. found is false if it was deleted.
func (c *Client) Template(ctx context.Context, region string, ref TemplateRef) (t Template, found bool, err error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{ref.Version}}
	if ref.ID != "" {
		input.LaunchTemplateId = &ref.ID
	} else {
		input.LaunchTemplateName = &ref.Name
	}
	list, err := c.templates(ctx, region, input)
	if awsconfig.HasCode(err, "InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateId.VersionNotFound", "InvalidLaunchTemplateName.NotFoundException") {
		return Template{}, false, nil
	}
	return first(list, err)
}

// CurrentTemplates reads the latest and the default version of every launch template.
func (c *Client) CurrentTemplates(ctx context.Context, region string) ([]Template, error) {
	return c.templates(ctx, region, &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{Latest, Default}})
}

func (c *Client) templates(ctx context.Context, region string, input *ec2.DescribeLaunchTemplateVersionsInput) ([]Template, error) {
	pages := ec2.NewDescribeLaunchTemplateVersionsPaginator(c.ec2, input)
	return collect(ctx, "read launch templates in "+region, pages, in(region), func(page *ec2.DescribeLaunchTemplateVersionsOutput) []Template {
		return convert(page.LaunchTemplateVersions, templateOf)
	})
}

func templateOf(v types.LaunchTemplateVersion) Template {
	t := Template{
		ID: aws.ToString(v.LaunchTemplateId), Name: aws.ToString(v.LaunchTemplateName), IsDefault: aws.ToBool(v.DefaultVersion),
		Version: strconv.FormatInt(aws.ToInt64(v.VersionNumber), 10), VolumeGiB: map[string]int{},
	}
	data := v.LaunchTemplateData
	if data == nil {
		return t
	}
	t.Image, t.InstanceType = aws.ToString(data.ImageId), string(data.InstanceType)
	for _, m := range data.BlockDeviceMappings {
		if m.Ebs != nil {
			t.VolumeGiB[aws.ToString(m.DeviceName)] = int(aws.ToInt32(m.Ebs.VolumeSize))
		}
	}
	for _, spec := range data.TagSpecifications {
		if spec.ResourceType == types.ResourceTypeInstance {
			t.Tags = tagMap(spec.Tags)
		}
	}
	return t
}

// Configurations lists the region's launch configurations.
func (c *Client) Configurations(ctx context.Context, region string) ([]Template, error) {
	pages := autoscaling.NewDescribeLaunchConfigurationsPaginator(c.scaling, &autoscaling.DescribeLaunchConfigurationsInput{})
	return collect(ctx, "list launch configurations in "+region, pages, scalingIn(region), func(page *autoscaling.DescribeLaunchConfigurationsOutput) (list []Template) {
		for _, lc := range page.LaunchConfigurations {
			t := Template{Name: aws.ToString(lc.LaunchConfigurationName), Image: aws.ToString(lc.ImageId), InstanceType: aws.ToString(lc.InstanceType), VolumeGiB: map[string]int{}}
			for _, m := range lc.BlockDeviceMappings {
				if m.Ebs != nil {
					t.VolumeGiB[aws.ToString(m.DeviceName)] = int(aws.ToInt32(m.Ebs.VolumeSize))
				}
			}
			list = append(list, t)
		}
		return list
	})
}
