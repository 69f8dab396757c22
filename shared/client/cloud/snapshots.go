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
}

// OwnSnapshots lists the account's snapshots that match the filters.
func (c *Client) OwnSnapshots(ctx context.Context, region string, match ...Filter) ([]Snapshot, error) {
	pages := ec2.NewDescribeSnapshotsPaginator(c.ec2, &ec2.DescribeSnapshotsInput{OwnerIds: []string{Self}, Filters: filters(match...)})
	return collect(ctx, "look up snapshots in "+region, pages, in(region), func(page *ec2.DescribeSnapshotsOutput) (list []Snapshot) {
		for _, s := range page.Snapshots {
			list = append(list, Snapshot{ID: aws.ToString(s.SnapshotId), Tags: tagMap(s.Tags), Progress: aws.ToString(s.Progress)})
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
