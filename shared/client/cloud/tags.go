package cloud

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Tag sets tags on images or snapshots.
func (c *Client) Tag(ctx context.Context, region string, tags map[string]string, ids ...string) error {
	_, err := c.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: tagList(tags)}, in(region))
	return explainTagging("tag "+strings.Join(ids, ", ")+" in "+region, err)
}

// explainTagging is awsconfig.Explain for a call that sets tags.
func explainTagging(what string, err error) error {
	explained := awsconfig.Explain(what, err)
	if awsconfig.HasCode(err, "TagPolicyViolation") {
		return because(explained, finding.TagPolicyViolation,
			"Give that key a spelling and value in copies.tags that the organization's tag policy allows. If it starts with amiferry:, have the policy allow it.")
	}
	return explained
}

// Untag removes one tag from an image.
func (c *Client) Untag(ctx context.Context, ref image.Ref, key string) error {
	_, err := c.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{ref.ID}, Tags: []types.Tag{{Key: &key}}}, in(ref.Region))
	return awsconfig.Explain("untag "+ref.String(), err)
}

// tagList is sorted, so that a repeated call has the very same parameters.
func tagList(tags map[string]string) []types.Tag {
	return convert(slices.Sorted(maps.Keys(tags)), func(key string) types.Tag { return types.Tag{Key: &key, Value: new(tags[key])} })
}

func tagMap(tags []types.Tag) map[string]string {
	m := make(map[string]string, len(tags))
	for _, t := range tags {
		m[aws.ToString(t.Key)] = aws.ToString(t.Value)
	}
	return m
}
