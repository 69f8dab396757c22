// Package cloud makes amiferry's calls to EC2, SSM and Auto Scaling, and turns
// the answers into narrow types and the failures into findings. It decides nothing.
package cloud

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// Client reaches any region with one set of credentials.
type Client struct {
	ec2     *ec2.Client
	ssm     *ssm.Client
	scaling *autoscaling.Client
}

// New makes a client. It sends nothing yet.
func New(cfg aws.Config) *Client {
	return &Client{ec2: ec2.NewFromConfig(cfg), ssm: ssm.NewFromConfig(cfg), scaling: autoscaling.NewFromConfig(cfg)}
}

func in(region string) func(*ec2.Options) { return func(o *ec2.Options) { o.Region = region } }

// Filter is an EC2 filter: a resource matches if it has any of the values.
type Filter struct {
	Name   string   `json:"name"`
	Values []string `json:"values,omitempty"`
}

func filters(list ...Filter) []types.Filter {
	var out []types.Filter
	for _, f := range list {
		out = append(out, types.Filter{Name: &f.Name, Values: f.Values})
	}
	return out
}

// maxFilterValues stays under EC2's limit of 200 values in one call, with room
// for a second filter.
const maxFilterValues = 180

// inChunks calls fetch with the distinct values, a legal number at a time, and
// not at all if there are none: an empty filter would match everything.
func inChunks[T any](values []string, size int, fetch func(chunk []string) ([]T, error)) ([]T, error) {
	var all []T
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(values))), size) {
		found, err := fetch(chunk)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func asStrings[T ~string](values []T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
