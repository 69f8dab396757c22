// Package cloud makes amiferry's calls to EC2, SSM, Auto Scaling and CloudWatch, and turns
// the answers into narrow types and the failures into findings. It decides nothing.
package cloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/image"
)

// Client reaches any region with one set of credentials.
type Client struct {
	// Home is the region of the SDK's settings, if they have one.
	Home string

	settings aws.Config
	ec2      *ec2.Client
	ssm      *ssm.Client
	scaling  *autoscaling.Client
}

// New makes a client. It sends nothing yet.
func New(cfg aws.Config) *Client {
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), new(limiter).install)
	return &Client{Home: cfg.Region, settings: cfg, ec2: ec2.NewFromConfig(cfg), ssm: ssm.NewFromConfig(cfg), scaling: autoscaling.NewFromConfig(cfg)}
}

func in(region string) func(*ec2.Options) { return func(o *ec2.Options) { o.Region = region } }

// Filter is an EC2 filter: a resource matches if it has any of the values.
type Filter struct {
	Name   string   `json:"name"`
	Values []string `json:"values,omitempty"`
}

func filters(list ...Filter) []types.Filter {
	return convert(list, func(f Filter) types.Filter { return types.Filter{Name: &f.Name, Values: f.Values} })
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

// convert returns what f makes of each item.
func convert[T, R any](items []T, f func(T) R) (out []R) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

func asStrings[T ~string](values []T) []string {
	return convert(values, func(v T) string { return string(v) })
}

// first turns a listing into the answer to a look-up of one thing.
func first[T any](list []T, err error) (item T, found bool, _ error) {
	if len(list) == 0 {
		return item, false, err
	}
	return list[0], true, nil
}

// Account is the AWS account that code works in: its clients, and its keys.
type Account struct {
	*Client
	// Member is its id, or "" if it is the hub.
	Member string
	Hub    Hub
	// Key names the encryption that the account's copies should have in a region.
	Key func(region string) string
}

// Hub is the stack's account, in which sources are looked up for all accounts.
type Hub struct {
	*Client
	// ID is known if the config names any account.
	ID string
}

// Owner is its id as EC2 spells it on images, the hub's too. It is "" if the config names no account.
func (a Account) Owner() string { return cmp.Or(a.Member, a.Hub.ID) }

// Copies lists the copies that amiferry has made in a region, disabled ones too.
func (a Account) Copies(ctx context.Context, region string) ([]image.Copy, error) {
	own, err := a.OwnImages(ctx, region, image.TagSourceImage)
	return image.Copies(own), err
}

// paginator is any of the SDK's, whose service has these Options.
type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// collect joins what read makes of each page. After an error, which starts with
// what, it returns nothing: half a list would pass for a whole one.
func collect[T, Page, Options any](ctx context.Context, what string, pages paginator[Page, Options], region func(*Options), read func(Page) []T) ([]T, error) {
	var all []T
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, region)
		if err != nil {
			return nil, awsconfig.Explain(what, err)
		}
		all = append(all, read(page)...)
	}
	return all, nil
}
