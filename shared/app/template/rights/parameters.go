package rights

import (
	"github.com/amiferry/amiferry/shared/config"
)

// clusterParameters names each cluster's own, in its account and region. One template serves all members, and none gets another's path.
func (at Place) clusterParameters(cfg config.Config) (p Policy) {
	var read, written []string
	for _, c := range cfg.Clusters {
		for _, name := range c.Parameters() {
			arn := at.inCluster(c, "ssm", "parameter"+name)
			if c.Mode == config.Report {
				read = append(read, arn)
			} else {
				written = append(written, arn)
			}
		}
	}
	p.Allow([]string{"ssm:GetParameters"}, read, nil)
	p.Allow([]string{"ssm:GetParameters", "ssm:PutParameter"}, written, nil)
	return p
}
