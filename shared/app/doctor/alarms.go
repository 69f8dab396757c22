package doctor

import (
	"context"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// alarms finds those that would hold a cluster for good.
func (d Doctor) alarms(ctx context.Context, c config.Cluster) []finding.Finding {
	if len(c.Alarms) == 0 {
		return nil
	}
	if c.Account != "" {
		d = d.in(c.Account).Doctor
	}
	if faults := fleet.AlarmFaults(c, fleet.ReadAlarms(ctx, d.Cloud, c, rollout.Bakes{})); len(faults) > 0 {
		return faults
	}
	return passed("alarms", "Each of the cluster's alarms exists in %s.", c.Region)
}
