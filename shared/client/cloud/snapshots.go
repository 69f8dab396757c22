package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// Snapshot is an EBS snapshot.
type Snapshot struct {
	ID   string
	Tags map[string]string
	// Progress is EC2's own text, such as "42%".
	Progress string
	GiB      int
	// Key is the ARN of its KMS key, or "" if it is not encrypted.
	Key string
}

// OwnSnapshots lists the account's snapshots that match the filters.
func (c *Client) OwnSnapshots(ctx context.Context, region string, match ...Filter) ([]Snapshot, error) {
	return c.snapshots(ctx, region, []string{Self}, match...)
}

// SnapshotsByID returns those of the ids that this account can see. An image
// can be shared without its snapshots.
func (c *Client) SnapshotsByID(ctx context.Context, region string, ids ...string) ([]Snapshot, error) {
	return inChunks(ids, maxFilterValues, func(chunk []string) ([]Snapshot, error) {
		return c.snapshots(ctx, region, nil, Filter{Name: "snapshot-id", Values: chunk})
	})
}

func (c *Client) snapshots(ctx context.Context, region string, owners []string, match ...Filter) ([]Snapshot, error) {
	pages := ec2.NewDescribeSnapshotsPaginator(c.ec2, &ec2.DescribeSnapshotsInput{OwnerIds: owners, Filters: filters(match...)})
	return collect(ctx, "look up snapshots in "+region, pages, in(region), func(page *ec2.DescribeSnapshotsOutput) (list []Snapshot) {
		for _, s := range page.Snapshots {
			list = append(list, Snapshot{
				ID: aws.ToString(s.SnapshotId), Tags: tagMap(s.Tags), Progress: aws.ToString(s.Progress),
				GiB: int(aws.ToInt32(s.VolumeSize)), Key: aws.ToString(s.KmsKeyId),
			})
		}
		return list
	})
}

// DeleteSnapshot deletes a snapshot. One that is already gone is no error.
func (c *Client) DeleteSnapshot(ctx context.Context, region, id string) error {
	_, err := c.ec2.DeleteSnapshot(ctx, &ec2.DeleteSnapshotInput{SnapshotId: &id}, in(region))
	if awsconfig.HasCode(err, "InvalidSnapshot.NotFound") {
		return nil
	}
	return awsconfig.Explain("delete "+id+" in "+region, err)
}
