package rights

import (
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
)

// nodeGroups has no ec2:RunInstances, which EKS may want for a group with a launch template. That would let amiferry launch anything.
func (at Place) nodeGroups(cfg config.Config) (p Policy) {
	var read bool
	var followed []string
	for _, c := range cfg.Clusters {
		if !kind.Of(c.Kind).NodeGroups {
			continue
		}
		if read = true; c.Mode == config.Follow {
			followed = append(followed, at.inCluster(c, "eks", "nodegroup/"+c.EKSCluster+"/*"))
		}
	}
	if read {
		// These name no cluster, which keeps the policy small.
		p.Allow([]string{"eks:ListNodegroups", "eks:DescribeNodegroup", "eks:ListUpdates", "eks:DescribeUpdate"},
			[]string{at.ARN("eks", "*", at.Account, "cluster/*"), at.ARN("eks", "*", at.Account, "nodegroup/*")}, nil)
		p.Allow([]string{"autoscaling:DescribeScalingActivities"}, Everything, nil)
	}
	p.Allow([]string{"eks:UpdateNodegroupVersion"}, followed, nil)
	return p
}
