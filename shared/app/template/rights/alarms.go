package rights

import (
	"slices"

	"github.com/amiferry/amiferry/shared/config"
)

// readingAlarms has no narrower form: CloudWatch shows a composite alarm only to a right on *.
func readingAlarms(cfg config.Config) (p Policy) {
	if slices.ContainsFunc(cfg.Clusters, func(c config.Cluster) bool { return len(c.Alarms) > 0 }) {
		p.Allow([]string{"cloudwatch:DescribeAlarms", "cloudwatch:DescribeAlarmHistory"}, Everything, nil)
	}
	return p
}
