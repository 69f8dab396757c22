package rights

import (
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
)

// Sources lets a role in the hub read the parameters that mirrors follow.
func (at Place) Sources(cfg config.Config) (p Policy) {
	var parameters []string
	for _, m := range cfg.Mirrors {
		if m.Source.SSMParameter != "" {
			parameters = append(parameters, at.parameter(m.Source.Region, m.Source.SSMParameter))
		}
	}
	p.Allow([]string{"ssm:GetParameter"}, parameters, nil)
	return p
}

// Assuming lets a role in the hub assume the role of a name in each member.
func (at Place) Assuming(role string, members []string) (p Policy) {
	p.allowAccounts([]string{"sts:AssumeRole"}, []string{at.ARN("iam", "", "*", "role/"+role)}, "aws:ResourceAccount", members)
	return p
}

// Lending lets a role in the hub share the hub's own images with the members that
// mirror them. Those images lack amiferry's tags, and IAM has no key for an image's
// name, so the limit is the source's region. Only for snapshots can it say with whom.
func (at Place) Lending(cfg config.Config) (p Policy) {
	var images, snapshots, members []string
	for _, m := range cfg.Mirrors {
		holders := slices.DeleteFunc(slices.Clone(m.Accounts), func(id string) bool { return id == "" })
		if len(holders) > 0 && at.mayOwn(m.Source) {
			images = append(images, at.ARN("ec2", m.Source.Region, "", "image/*"))
			snapshots = append(snapshots, at.ARN("ec2", m.Source.Region, "", "snapshot/*"))
			members = append(members, holders...)
		}
	}
	if len(members) == 0 {
		return nil
	}
	slices.Sort(members)
	p.Allow([]string{"ec2:DescribeSnapshots"}, Everything, nil)
	p.Allow([]string{"ec2:DescribeImageAttribute", "ec2:ModifyImageAttribute"}, images, nil)
	p.Allow([]string{"ec2:DescribeSnapshotAttribute"}, snapshots, nil)
	p.allowAccounts([]string{"ec2:ModifySnapshotAttribute"}, snapshots, "ec2:Add/userId", slices.Compact(members))
	p.neverPublic()
	return p
}

// mayOwn reports whether a source names the account's own images, or is a parameter of its own, which can.
func (at Place) mayOwn(s config.Source) bool {
	if s.SSMParameter != "" {
		return strings.Contains(at.parameter(s.Region, s.SSMParameter), ":"+at.Account+":parameter/")
	}
	return s.Owner == "self" || s.Owner == at.Account
}
