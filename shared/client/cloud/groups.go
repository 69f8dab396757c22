package cloud

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Group is an Auto Scaling group.
type Group struct {
	Name  string
	Tags  map[string]string
	Zones []string
	// Launches has one entry for each way that the group starts instances.
	Launches []Launch
}

// Launch is a template and what a mixed instances policy puts in its place.
type Launch struct {
	Template      TemplateRef
	Configuration string // the name of a launch configuration, if there is no template
	InstanceType  string // "" for the template's own
	ImageID       string // "" for the template's own
	// ByAttributes is set where Auto Scaling picks types that suit the image.
	ByAttributes bool
}

func scalingIn(region string) func(*autoscaling.Options) {
	return func(o *autoscaling.Options) { o.Region = region }
}

// Groups lists the region's Auto Scaling groups that match the filters.
func (c *Client) Groups(ctx context.Context, region string, match ...Filter) ([]Group, error) {
	input := &autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: aws.Int32(100)}
	for _, f := range match {
		input.Filters = append(input.Filters, scalingtypes.Filter{Name: &f.Name, Values: f.Values})
	}
	return c.groups(ctx, region, input)
}

// Group reads one Auto Scaling group. found is false if it was deleted.
func (c *Client) Group(ctx context.Context, region, name string) (g Group, found bool, err error) {
	return first(c.groups(ctx, region, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}))
}

func (c *Client) groups(ctx context.Context, region string, input *autoscaling.DescribeAutoScalingGroupsInput) ([]Group, error) {
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.scaling, input)
	return collect(ctx, "list Auto Scaling groups in "+region, pages, scalingIn(region), func(page *autoscaling.DescribeAutoScalingGroupsOutput) (groups []Group) {
		for _, g := range page.AutoScalingGroups {
			group := Group{Name: aws.ToString(g.AutoScalingGroupName), Tags: map[string]string{}, Zones: g.AvailabilityZones, Launches: launchesOf(g)}
			for _, t := range g.Tags {
				group.Tags[aws.ToString(t.Key)] = aws.ToString(t.Value)
			}
			groups = append(groups, group)
		}
		return groups
	})
}

func launchesOf(g scalingtypes.AutoScalingGroup) []Launch {
	if g.MixedInstancesPolicy == nil || g.MixedInstancesPolicy.LaunchTemplate == nil {
		return []Launch{{Template: templateRefOf(g.LaunchTemplate), Configuration: aws.ToString(g.LaunchConfigurationName)}}
	}
	mixed := g.MixedInstancesPolicy.LaunchTemplate
	base := templateRefOf(mixed.LaunchTemplateSpecification)
	if len(mixed.Overrides) == 0 {
		return []Launch{{Template: base}}
	}
	var launches []Launch
	for _, o := range mixed.Overrides {
		launch := Launch{Template: base, InstanceType: aws.ToString(o.InstanceType), ImageID: aws.ToString(o.ImageId), ByAttributes: o.InstanceRequirements != nil}
		if o.LaunchTemplateSpecification != nil {
			launch.Template = templateRefOf(o.LaunchTemplateSpecification)
		}
		launches = append(launches, launch)
	}
	return launches
}

func templateRefOf(spec *scalingtypes.LaunchTemplateSpecification) TemplateRef {
	if spec == nil {
		return TemplateRef{}
	}
	return TemplateRef{ID: aws.ToString(spec.LaunchTemplateId), Name: aws.ToString(spec.LaunchTemplateName), Version: cmp.Or(aws.ToString(spec.Version), Default)}
}
