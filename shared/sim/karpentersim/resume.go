package karpentersim

import (
	"context"
	"path"
)

// Resume takes charge of pools and claims that were restored from another run. A claim that is still starting will join.
func (c *Cluster) Resume(ctx context.Context, pools ...Pool) error {
	for _, p := range pools {
		c.pools[p.Name] = &poolState{Pool: p}
	}
	claims, err := c.Claims(ctx)
	for _, claim := range claims {
		c.launches[claim.Name] = &launch{at: claim.CreationTimestamp.Time, instance: path.Base(claim.Status.ProviderID), node: claim.Is("Registered")}
	}
	c.serial += 10000 // past the names that are taken
	return err
}
