package okdsim

import (
	"context"
	"path"
)

// Resume takes charge of Machines that were restored from another run. One that is still starting will join.
func (c *Cluster) Resume(ctx context.Context) error {
	machines, err := c.Machines(ctx)
	for _, m := range machines {
		joined := m.Status.NodeRef != nil
		l := &launch{
			image: m.Spec.ProviderSpec.Value.AMI.ID, created: m.CreationTimestamp.Time, at: m.CreationTimestamp.Time,
			settled: joined || m.Status.Phase == "Failed", registered: joined, ready: joined,
		}
		if m.Spec.ProviderID != "" {
			l.instance = path.Base(m.Spec.ProviderID)
		}
		c.launches[m.Name] = l
	}
	c.serial += 10000 // past the names that are taken
	return err
}
