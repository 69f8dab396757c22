package cloud

import (
	"context"
	"math"
	"strings"
)

// EndedAtLaunch picks out the client errors that are neither a person's doing nor a quota.
func (i Instance) EndedAtLaunch() bool {
	return strings.HasPrefix(i.ReasonCode, "Client.") && !strings.Contains(i.ReasonCode, "Initiated") && !i.EndedByEC2()
}

// EndedByEC2 picks out the ends that say nothing of an image: capacity, a quota, or a fault of EC2's own.
func (i Instance) EndedByEC2() bool {
	return strings.HasPrefix(i.ReasonCode, "Server.") || strings.Contains(i.ReasonCode, "LimitExceeded")
}

// EndedOf lists the instances of some images that have ended or are ending, and that match a filter. EC2 keeps them for about an hour.
func (c *Client) EndedOf(ctx context.Context, region string, imageIDs []string, match Filter) ([]Instance, error) {
	ended := Filter{Name: "instance-state-name", Values: []string{"shutting-down", "terminated"}}
	return inChunks(imageIDs, maxFilterValues-len(ended.Values)-len(match.Values), func(chunk []string) ([]Instance, error) {
		return c.instances(ctx, region, math.MaxInt, Filter{Name: "image-id", Values: chunk}, ended, match)
	})
}

// Tagged lists the instances, in any state, that have one of some values under a tag.
func (c *Client) Tagged(ctx context.Context, region, key string, values []string) ([]Instance, error) {
	return inChunks(values, maxFilterValues, func(chunk []string) ([]Instance, error) {
		return c.instances(ctx, region, math.MaxInt, Filter{Name: "tag:" + key, Values: chunk})
	})
}
