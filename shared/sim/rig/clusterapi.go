package rig

import (
	"context"

	"github.com/amiferry/amiferry/shared/sim/capisim"
)

// ServeClusterAPI adds Cluster API to an installed cluster. Its controllers and its operator run with each Launch.
func (r *Rig) ServeClusterAPI(ctx context.Context, c *Cluster) (err error) {
	c.CAPI, err = capisim.Install(ctx, c.Cluster, c.API, r.EC2)
	return err
}
