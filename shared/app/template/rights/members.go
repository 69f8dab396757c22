package rights

import (
	"maps"
	"reflect"
	"slices"

	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

// roleAccount is the condition key for the account that a role is in.
const roleAccount = "aws:PrincipalAccount"

// InMembers is what a caller's role needs in the members of a config that is the result of InHub.
func (at Place) InMembers(caller env.Caller, cfg config.Config) Policy {
	switch caller {
	case env.CLI:
		return at.cli(cfg)
	case env.Discover:
		return append(at.Work(caller, ofMembers(cfg)), at.sharingInMembers(cfg)...)
	}
	return at.Work(caller, ofMembers(cfg))
}

// ofMembers is all that any member does, since one template serves them all.
func ofMembers(cfg config.Config) config.Config {
	work := config.Config{Copies: config.Copies{KMSKeys: map[string]string{}, SourceTags: cfg.Copies.SourceTags}}
	for _, id := range cfg.Members() {
		maps.Copy(work.Copies.KMSKeys, cfg.Account(id).KMSKeys)
	}
	work.Clusters = slices.DeleteFunc(slices.Clone(cfg.Clusters), func(c config.Cluster) bool { return c.Account == "" })
	work.Mirrors = slices.DeleteFunc(slices.Clone(cfg.Mirrors), func(m config.Mirror) bool {
		return !slices.ContainsFunc(m.Accounts, func(id string) bool { return id != "" })
	})
	return work
}

// cli does the work of all three functions. People hold this role, so the two rights
// that can take a member's data out of it apply only in the members that need them.
func (at Place) cli(cfg config.Config) (p Policy) {
	work := ofMembers(cfg)
	for _, s := range slices.Concat(at.Work(env.Copy, work), at.publishing(work), at.auditing(), at.reconciling(work), at.byHand(work)) {
		if !slices.ContainsFunc(p, func(earlier Statement) bool { return reflect.DeepEqual(earlier, s) }) {
			p = append(p, s)
		}
	}

	members := cfg.Members()
	var readers, notSharing []string
	for _, id := range members {
		own := cfg.In(id)
		if readsAnyParameter(own) {
			readers = append(readers, id)
		}
		if !slices.ContainsFunc(own.Mirrors, func(m config.Mirror) bool { return len(m.ShareWith) > 0 }) {
			notSharing = append(notSharing, id)
		}
	}
	if len(readers) == len(members) {
		p.Allow([]string{"ssm:GetParameter"}, at.anyParameter(), nil)
	} else {
		p.Allow([]string{"ssm:GetParameter"}, []string{at.parameter("*", publicParameters+"*")}, nil)
		p.allowAccounts([]string{"ssm:GetParameter"}, at.anyParameter(), nil, roleAccount, readers)
	}
	if len(notSharing) < len(members) {
		p = slices.Concat(p, at.revoking(), at.sharingInMembers(cfg))
		// The template makes no role in any other account, so the rest are those that share.
		p.denyAccounts([]string{"ec2:ModifyImageAttribute", "ec2:ModifySnapshotAttribute"}, roleAccount, notSharing)
	}
	return p
}

// readsAnyParameter reports whether the config's work follows launch templates or
// EC2NodeClasses, which may name any parameter.
func readsAnyParameter(cfg config.Config) bool {
	return cfg.Prunes() || slices.ContainsFunc(cfg.Clusters, func(c config.Cluster) bool { return kind.Of(c.Kind).Groups || kind.Of(c.Kind).Pins })
}

// byHand is what no function does: prune --forget, nodes --all-regions, and doctor's reads.
func (at Place) byHand(cfg config.Config) (p Policy) {
	p.Allow([]string{"ec2:DeleteTags"}, at.images(), ours(string(image.ClusterClaim("*"))))
	p.Allow([]string{
		"ec2:GetAllowedImagesSettings", "ec2:GetEbsEncryptionByDefault", "ec2:GetEbsDefaultKmsKeyId", "ec2:DescribeRegions",
		"events:ListRuleNamesByTarget", "cloudtrail:DescribeTrails",
	}, Everything, nil)
	p.Allow([]string{"events:DescribeRule"}, []string{at.ARN("events", "*", at.Account, "rule/*")}, nil)
	// An organization's trail belongs to another account.
	p.Allow([]string{"cloudtrail:GetTrailStatus", "cloudtrail:GetEventSelectors"}, []string{at.ARN("cloudtrail", "*", "*", "trail/*")}, nil)
	p.Allow([]string{"kms:DescribeKey"}, at.Keys(), nil)
	// It may not write access entries, which could make anyone a cluster's administrator.
	if slices.ContainsFunc(cfg.Clusters, func(c config.Cluster) bool { return c.EKSCluster != "" }) {
		p.Allow([]string{"eks:DescribeAccessEntry"}, []string{at.ARN("eks", "*", at.Account, "access-entry/*")}, nil)
	}
	return p
}
