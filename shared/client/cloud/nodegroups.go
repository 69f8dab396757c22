package cloud

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/finding"
)

// NodeGroups reaches the managed node groups of one EKS cluster.
type NodeGroups struct {
	cluster, region string
	eks             *eks.Client
}

// NodeGroups makes its client at each use, so that only the programs that read node groups link it.
func (c *Client) NodeGroups(region, cluster string) NodeGroups {
	return NodeGroups{cluster, region, eks.NewFromConfig(c.settings, func(o *eks.Options) { o.Region = region })}
}

// NodeGroup is an EKS managed node group.
type NodeGroup struct {
	// ARN differs from that of any earlier group of the same name.
	Name, ARN string
	Status    string
	// Kubernetes is its own minor version. Release is an image's id if AMIType is CUSTOM.
	AMIType, Kubernetes, Release string
	Desired                      int
	// Minimal says that an update ends old nodes before it starts new ones.
	Minimal bool
	// Template is the id of its owner's launch template, if it has one.
	Template string
	// Issues has the code and the message of each health issue.
	Issues        []string
	ScalingGroups []string
	Tags          map[string]string
	Modified      time.Time
}

// The statuses of groups and of updates that amiferry acts on.
const (
	GroupActive      = string(types.NodegroupStatusActive)
	GroupUpdating    = string(types.NodegroupStatusUpdating)
	GroupCreating    = string(types.NodegroupStatusCreating)
	GroupDeleting    = string(types.NodegroupStatusDeleting)
	UpdateRunning    = string(types.UpdateStatusInProgress)
	UpdateSuccessful = string(types.UpdateStatusSuccessful)
)

// The causes of a failed update that amiferry acts on.
const (
	NodeCreationFailure = string(types.ErrorCodeNodeCreationFailure)
	PodEvictionFailure  = string(types.ErrorCodePodEvictionFailure)
)

const eksNotFound = "ResourceNotFoundException"

// Names lists the cluster's groups.
func (n NodeGroups) Names(ctx context.Context) ([]string, error) {
	pages := eks.NewListNodegroupsPaginator(n.eks, &eks.ListNodegroupsInput{ClusterName: &n.cluster})
	names, err := collect(ctx, "list the node groups of "+n.cluster, pages, func(*eks.Options) {}, func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
	if awsconfig.HasCode(err, eksNotFound) {
		return nil, because(err, finding.EKSClusterMissing, awsconfig.CorrectEKSEntry(n.region))
	}
	return names, err
}

// Kubernetes is the minor version of the cluster's control plane.
func (n NodeGroups) Kubernetes(ctx context.Context) (string, error) {
	out, err := n.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &n.cluster})
	if err != nil {
		return "", awsconfig.Explain("describe EKS cluster "+n.cluster, err)
	}
	return aws.ToString(orZero(out.Cluster).Version), nil
}

// IsGone reports whether a call failed because its node group has been deleted.
func IsGone(err error) bool { return awsconfig.HasCode(err, eksNotFound) }

// Describe reads one group.
func (n NodeGroups) Describe(ctx context.Context, name string) (NodeGroup, error) {
	out, err := n.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &n.cluster, NodegroupName: &name})
	if err != nil {
		return NodeGroup{}, awsconfig.Explain("describe node group "+name, err)
	}
	g := orZero(out.Nodegroup)
	return NodeGroup{
		Name: name, ARN: aws.ToString(g.NodegroupArn), Status: string(g.Status), Tags: g.Tags, Modified: aws.ToTime(g.ModifiedAt).UTC(),
		AMIType: string(g.AmiType), Kubernetes: aws.ToString(g.Version), Release: aws.ToString(g.ReleaseVersion), Template: aws.ToString(orZero(g.LaunchTemplate).Id),
		Desired: int(aws.ToInt32(orZero(g.ScalingConfig).DesiredSize)), Minimal: orZero(g.UpdateConfig).UpdateStrategy == types.NodegroupUpdateStrategiesMinimal,
		Issues:        convert(orZero(g.Health).Issues, func(i types.Issue) string { return string(i.Code) + ": " + aws.ToString(i.Message) }),
		ScalingGroups: convert(orZero(g.Resources).AutoScalingGroups, func(a types.AutoScalingGroup) string { return aws.ToString(a.Name) }),
	}, nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// GroupUpdate is one update of a node group.
type GroupUpdate struct {
	ID, Status string
	Started    time.Time
	// ReplacesNodes is false for a change of size, labels or the like. Release and TemplateVersion are "" if it names none.
	ReplacesNodes            bool
	Release, TemplateVersion string
	// Codes are those of its errors, and Words has each with its message.
	Codes []string
	Words string
}

// UpdateIDs lists a group's updates, in no known order.
func (n NodeGroups) UpdateIDs(ctx context.Context, group string) ([]string, error) {
	pages := eks.NewListUpdatesPaginator(n.eks, &eks.ListUpdatesInput{Name: &n.cluster, NodegroupName: &group})
	return collect(ctx, "list the updates of node group "+group, pages, func(*eks.Options) {}, func(page *eks.ListUpdatesOutput) []string { return page.UpdateIds })
}

// Update reads one of a group's updates.
func (n NodeGroups) Update(ctx context.Context, group, id string) (GroupUpdate, error) {
	out, err := n.eks.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &n.cluster, NodegroupName: &group, UpdateId: &id})
	if err != nil {
		return GroupUpdate{}, awsconfig.Explain("describe an update of node group "+group, err)
	}
	read := orZero(out.Update)
	u := GroupUpdate{
		ID: id, Status: string(read.Status), Started: aws.ToTime(read.CreatedAt).UTC(), ReplacesNodes: read.Type == types.UpdateTypeVersionUpdate,
		Codes: convert(read.Errors, func(e types.ErrorDetail) string { return string(e.ErrorCode) }),
		Words: strings.Join(convert(read.Errors, func(e types.ErrorDetail) string { return string(e.ErrorCode) + ": " + aws.ToString(e.ErrorMessage) }), "; "),
	}
	for _, p := range read.Params {
		switch p.Type {
		case types.UpdateParamTypeReleaseVersion:
			u.Release = aws.ToString(p.Value)
		case types.UpdateParamTypeLaunchTemplateVersion:
			u.TemplateVersion = aws.ToString(p.Value)
		}
	}
	return u, nil
}

// StartUpdate replaces every node of a group, which cannot be stopped. It always sends the group's own
// version of Kubernetes, since EKS would otherwise move it to the cluster's.
func (n NodeGroups) StartUpdate(ctx context.Context, g NodeGroup, release, token string) (id string, err error) {
	out, err := n.eks.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
		ClusterName: &n.cluster, NodegroupName: &g.Name, Version: &g.Kubernetes, ReleaseVersion: &release, ClientRequestToken: &token,
	})
	if err != nil {
		return "", awsconfig.Explain("update node group "+g.Name+" to "+release, err)
	}
	return aws.ToString(orZero(out.Update).Id), nil
}

// IsInUse reports whether an update was refused because another is running.
func IsInUse(err error) bool { return awsconfig.HasCode(err, "ResourceInUseException") }

// LacksTemplateRights reports whether an update was refused because the caller may not launch from the group's template.
func LacksTemplateRights(err error) bool {
	if !awsconfig.HasCode(err, "InvalidRequestException", "InvalidParameterException") {
		return false
	}
	words := strings.ToLower(awsconfig.Words(err))
	return strings.Contains(words, "not authorized") && strings.Contains(words, "launch template")
}

// FailedLaunches gives the messages of an Auto Scaling group's activities that have failed since a time, the newest first.
func (c *Client) FailedLaunches(ctx context.Context, region, group string, since time.Time) (messages []string, _ error) {
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(c.scaling, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group})
	for reached := false; pages.HasMorePages() && !reached; {
		page, err := pages.NextPage(ctx, scalingIn(region))
		if err != nil {
			return nil, awsconfig.Explain("read the scaling activities of "+group, err)
		}
		for _, a := range page.Activities {
			if reached = aws.ToTime(a.StartTime).Before(since); !reached && a.StatusCode == scalingtypes.ScalingActivityStatusCodeFailed {
				messages = append(messages, aws.ToString(a.StatusMessage))
			}
		}
	}
	return messages, nil
}
