package cloud

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// Instance is an EC2 instance and the account that it runs in.
type Instance struct {
	ID, Account, ImageID string
	Terminated           bool
	// ReasonCode and Reason say why it last changed state. Reason starts with the code.
	ReasonCode, Reason string
	Launched           time.Time
	Tags               map[string]string
}

// FindInstance returns some instance that matches the filters.
func (c *Client) FindInstance(ctx context.Context, region string, match ...Filter) (i Instance, found bool, err error) {
	return first(c.instances(ctx, region, 1, match...))
}

// NotTerminated matches the instances that run, or could again.
func NotTerminated() Filter {
	return Filter{Name: "instance-state-name", Values: []string{"pending", "running", "shutting-down", "stopping", "stopped"}}
}

// InstancesOf lists the instances, stopped ones too, that came from the images.
func (c *Client) InstancesOf(ctx context.Context, region string, imageIDs []string) ([]Instance, error) {
	return inChunks(imageIDs, maxFilterValues, func(chunk []string) ([]Instance, error) {
		return c.instances(ctx, region, math.MaxInt, Filter{Name: "image-id", Values: chunk}, NotTerminated())
	})
}

// InstancesByID returns those of the ids that EC2 lists. It forgets a terminated instance after about an hour.
func (c *Client) InstancesByID(ctx context.Context, region string, ids ...string) (map[string]Instance, error) {
	list, err := inChunks(ids, maxFilterValues, func(chunk []string) ([]Instance, error) {
		return c.instances(ctx, region, math.MaxInt, Filter{Name: "instance-id", Values: chunk})
	})
	byID := map[string]Instance{}
	for _, i := range list {
		byID[i.ID] = i
	}
	return byID, err
}

// instances reads no further page once it has found enough.
func (c *Client) instances(ctx context.Context, region string, enough int, match ...Filter) (found []Instance, err error) {
	pages := ec2.NewDescribeInstancesPaginator(c.ec2, &ec2.DescribeInstancesInput{
		Filters: filters(match...), MaxResults: aws.Int32(1000),
		IncludeManagedResources: aws.Bool(true), // or those that EKS and ECS run may be hidden
	})
	for pages.HasMorePages() && len(found) < enough {
		page, err := pages.NextPage(ctx, in(region))
		if err != nil {
			return nil, awsconfig.Explain("look up instances in "+region, err)
		}
		for _, r := range page.Reservations {
			for _, i := range r.Instances {
				state, reason := cmp.Or(i.State, &types.InstanceState{}), cmp.Or(i.StateReason, &types.StateReason{})
				found = append(found, Instance{
					ID: aws.ToString(i.InstanceId), Account: aws.ToString(r.OwnerId), ImageID: aws.ToString(i.ImageId),
					Terminated: state.Name == types.InstanceStateNameTerminated, ReasonCode: aws.ToString(reason.Code), Reason: aws.ToString(reason.Message),
					Launched: aws.ToTime(i.LaunchTime), Tags: tagMap(i.Tags),
				})
			}
		}
	}
	return found, nil
}
