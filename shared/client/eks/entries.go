package eks

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/finding"
)

// Group is the Kubernetes group that access entries put amiferry's roles in.
const Group = "amiferry"

// Entry reads the Kubernetes groups of a role's access entry.
func (c Cluster) Entry(ctx context.Context, role string) (groups []string, exists bool, err error) {
	out, err := c.client.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &role})
	switch {
	case awsconfig.HasCode(err, "ResourceNotFoundException"):
		return nil, false, nil
	case err != nil || out.AccessEntry == nil:
		return nil, false, awsconfig.Explain("read the access entry of "+role, err)
	}
	return out.AccessEntry.KubernetesGroups, true, nil
}

// CreateEntry gives a role an access entry. The role must exist.
func (c Cluster) CreateEntry(ctx context.Context, role string, groups []string) error {
	_, err := c.client.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &role, KubernetesGroups: groups})
	return awsconfig.Explain("create an access entry for "+role, err)
}

// SetGroups replaces the groups of a role's access entry.
func (c Cluster) SetGroups(ctx context.Context, role string, groups []string) error {
	_, err := c.client.UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &role, KubernetesGroups: groups})
	return awsconfig.Explain("update the access entry of "+role, err)
}

// DeleteEntry removes a role's access entry.
func (c Cluster) DeleteEntry(ctx context.Context, role string) error {
	_, err := c.client.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &role})
	return awsconfig.Explain("delete the access entry of "+role, err)
}

// EntryCommand is the AWS CLI's command to create, update, describe or delete a role's access entry.
func EntryCommand(verb, cluster, region, role string, groups ...string) string {
	args := []string{"aws", "eks", verb + "-access-entry", "--cluster-name", cluster, "--region", region, "--principal-arn", role}
	if len(groups) > 0 {
		args = append(append(args, "--kubernetes-groups"), groups...)
	}
	return finding.Command(args...)
}
