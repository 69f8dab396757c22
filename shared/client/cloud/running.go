package cloud

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// Running is an instance that runs.
type Running struct {
	ID, Account, ImageID string
	// Launched is its last start.
	Launched time.Time
	Tags     map[string]string
}

// EachRunning calls visit for each running instance that matches, a page at a time.
// After an error, what it has visited is only a part.
func (c *Client) EachRunning(ctx context.Context, region string, match Filter, visit func(Running)) error {
	pages := ec2.NewDescribeInstancesPaginator(c.ec2, &ec2.DescribeInstancesInput{
		Filters:    filters(match, Filter{Name: "instance-state-name", Values: []string{"running"}}),
		MaxResults: aws.Int32(1000), IncludeManagedResources: aws.Bool(true),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, in(region), ec2.WithAPIOptions(trimInstances))
		if err != nil {
			return awsconfig.Explain("list instances in "+region, err)
		}
		for _, r := range page.Reservations {
			for _, i := range r.Instances {
				visit(Running{
					ID: aws.ToString(i.InstanceId), Account: aws.ToString(r.OwnerId), ImageID: aws.ToString(i.ImageId),
					Launched: aws.ToTime(i.LaunchTime), Tags: tagMap(i.Tags),
				})
			}
		}
	}
	return nil
}

// trimInstances drops, before the SDK decodes a page, the fields that Running lacks.
// They are most of its bytes, EC2 cannot leave them out, and decoding is most of a listing's cost.
func trimInstances(stack *middleware.Stack) error {
	trim := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		response, ok := out.RawResponse.(*smithyhttp.Response)
		if err != nil || !ok {
			return out, metadata, err
		}
		defer response.Body.Close()
		kept, err := keepFields(response.Body, "<instanceId>", "<imageId>", "<launchTime>", "<tagSet>")
		if err != nil {
			return out, metadata, &smithy.DeserializationError{Err: err}
		}
		response.Body = io.NopCloser(kept)
		return out, metadata, nil
	}
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("amiferry:trim", trim), middleware.After)
}

// fieldDepth is that of Response/reservationSet/item/instancesSet/item/FIELD.
const fieldDepth = 6

// keepFields copies XML without the elements at fieldDepth, but for those with the
// opening tags given. In EC2's XML, every "<" starts a tag.
func keepFields(xml io.Reader, wanted ...string) (*bytes.Buffer, error) {
	var kept bytes.Buffer
	r, depth, dropping := bufio.NewReaderSize(xml, 64<<10), 0, false
	for {
		piece, err := r.ReadSlice('>')
		if err != nil {
			kept.Write(piece)
			if errors.Is(err, io.EOF) {
				return &kept, nil
			}
			return nil, err
		}
		switch tag := piece[max(0, bytes.LastIndexByte(piece, '<')):]; {
		case tag[0] != '<' || tag[1] == '?' || tag[len(tag)-2] == '/': // text, the declaration, or an empty element
		case tag[1] == '/':
			depth--
		default:
			if depth++; depth == fieldDepth {
				dropping = !slices.ContainsFunc(wanted, func(w string) bool { return w == string(tag) })
			}
		}
		if !dropping {
			kept.Write(piece)
		}
		dropping = dropping && depth >= fieldDepth
	}
}

// Regions lists those that the account has enabled. It asks in the region given.
func (c *Client) Regions(ctx context.Context, region string) ([]string, error) {
	out, err := c.ec2.DescribeRegions(ctx, &ec2.DescribeRegionsInput{}, in(region))
	if err != nil {
		return nil, awsconfig.Explain("list the enabled regions", err)
	}
	return convert(out.Regions, func(r types.Region) string { return aws.ToString(r.RegionName) }), nil
}
