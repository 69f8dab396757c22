package rig

import (
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// NodeGroups adds EKS's managed node groups to AWS. They move whenever time passes.
func (r *Rig) NodeGroups(aws *karpentersim.AWS) *groupsim.Sim {
	groups := groupsim.New(aws)
	r.EC2.Beside = groups.Answer
	r.Clock.OnAdvance(groups.Run)
	return groups
}
