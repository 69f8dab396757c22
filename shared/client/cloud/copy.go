package cloud

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// ErrTokenInUse means that another caller started the same copy first, with
// other tags.
var ErrTokenInUse = errors.New("another caller has started this copy")

// CopyInput describes one CopyImage call.
type CopyInput struct {
	From              image.Ref
	Region            string
	Name, Description string
	Token             string
	Key               string // as in image.TagKey
	Tags              map[string]string
	CompleteWithin    time.Duration
}

// CopyImage starts a copy and returns its id. The image and its snapshots are
// tagged in the same call, so no crash can leave a copy untagged.
func (c *Client) CopyImage(ctx context.Context, input CopyInput) (string, error) {
	call := &ec2.CopyImageInput{
		SourceImageId: &input.From.ID, SourceRegion: &input.From.Region,
		Name: &input.Name, Description: &input.Description, ClientToken: &input.Token,
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeImage, Tags: tagList(input.Tags)},
			{ResourceType: types.ResourceTypeSnapshot, Tags: tagList(input.Tags)},
		},
	}
	if input.Key != image.KeyNone {
		call.Encrypted = aws.Bool(true)
		if input.Key != image.KeyDefault {
			call.KmsKeyId = &input.Key
		}
	}
	if input.CompleteWithin > 0 {
		call.SnapshotCopyCompletionDurationMinutes = aws.Int64(int64(input.CompleteWithin.Minutes()))
	}
	out, err := c.ec2.CopyImage(ctx, call, in(input.Region))
	if err != nil {
		return "", explainCopy(fmt.Sprintf("copy %s to %s", input.From, input.Region), err)
	}
	return aws.ToString(out.ImageId), nil
}

// explainCopy goes by the message where EC2 uses one code, InvalidRequest, for
// refusals with different cures.
func explainCopy(what string, err error) error {
	explained := explainTagging(what, err)
	code, text := awsconfig.Code(err), strings.ToLower(explained.Error())
	switch {
	case code == "IdempotentParameterMismatch":
		return ErrTokenInUse
	case code == "ResourceLimitExceeded", code == "ConcurrentSnapshotLimitExceeded":
		return finding.Transientf(finding.CopyDelayed, "%w", errors.Unwrap(explained))
	case finding.IsTransient(explained), finding.Is(explained, finding.TagPolicyViolation):
		return explained
	case strings.Contains(text, "permission to access the storage"):
		return because(explained, finding.SnapshotPrivate, "Ask the image's owner to share its snapshot with this account.")
	case strings.Contains(text, "marketplace"), strings.Contains(text, "billingproduct"):
		return because(explained, finding.MarketplaceImage, "Subscribe to the product, and use the seller's own image in that region.")
	case strings.Contains(text, "kms"):
		return because(explained, finding.KeyUnusable, KeyAdvice)
	case strings.HasPrefix(code, "InvalidAMIID."):
		return because(explained, finding.SourceGone, "Check the id and its region, and that its owner still shares it.")
	}
	return explained
}

// because gives an explained error a more exact reason.
func because(explained error, reason finding.Reason, next string) error {
	return &finding.Problem{Reason: reason, Next: next, Err: errors.Unwrap(explained)}
}

// KeyAdvice is the next step after a KMS failure. EC2 does not say which key it could not use.
const KeyAdvice = "Check the source's key, the destination's default EBS key, and the one in copies.kmsKeys, which must be symmetric and in the destination. " +
	"Each must be enabled, and its policy must admit the caller: for the stack, its outputs CopyRoleArn and ReconcileRoleArn."
