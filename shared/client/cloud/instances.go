package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// Instance is an EC2 instance and the account that it runs in.
type Instance struct {
	ID, Account, ImageID string
}

// FindInstance returns some instance that matches the filters.
func (c *Client) FindInstance(ctx context.Context, region string, match ...Filter) (first Instance, found bool, err error) {
	err = c.eachInstance(ctx, region, match, func(i Instance) bool {
		first, found = i, true
		return false
	})
	return first, found, err
}

// NotTerminated matches the instances that run, or could again.
func NotTerminated() Filter {
	return Filter{Name: "instance-state-name", Values: []string{"pending", "running", "shutting-down", "stopping", "stopped"}}
}

// InstancesOf lists the instances, stopped ones too, that came from the images.
func (c *Client) InstancesOf(ctx context.Context, region string, imageIDs []string) ([]Instance, error) {
	return inChunks(imageIDs, maxFilterValues, func(chunk []string) (found []Instance, err error) {
		err = c.eachInstance(ctx, region, []Filter{{Name: "image-id", Values: chunk}, NotTerminated()}, func(i Instance) bool {
			found = append(found, i)
			return true
		})
		return found, err
	})
}

func (c *Client) eachInstance(ctx context.Context, region string, match []Filter, more func(Instance) bool) error {
	pages := ec2.NewDescribeInstancesPaginator(c.ec2, &ec2.DescribeInstancesInput{Filters: filters(match...), MaxResults: aws.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, in(region))
		if err != nil {
			return awsconfig.Explain("look up instances in "+region, err)
		}
		for _, r := range page.Reservations {
			for _, i := range r.Instances {
				if !more(Instance{ID: aws.ToString(i.InstanceId), Account: aws.ToString(r.OwnerId), ImageID: aws.ToString(i.ImageId)}) {
					return nil
				}
			}
		}
	}
	return nil
}
