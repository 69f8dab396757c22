package fleet

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/cluster/ekscluster"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/kops"
	"github.com/amiferry/amiferry/shared/cluster/nodegroup"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// platforms is the one list. The first serves a cluster whose kind cannot be told.
func platforms(j jobs.Set, web *http.Client) []cluster.Platform {
	classes := karpenter.Platform{Account: j.Account, Mirrors: j.Mirrors, Ledger: j.Ledger, Clock: j.Clock}
	groups := nodegroup.Groups{Account: j.Account, Ledger: j.Ledger, Clock: j.Clock, Mirrors: j.Mirrors}
	return []cluster.Platform{
		okd.Platform{Account: j.Account, Copies: j.Copies, Checker: j.Checker, Ledger: j.Ledger, Clock: j.Clock},
		eksa.Platform{Web: web, Clock: j.Clock},
		kops.Platform{Organization: j.Mirrors.Organization, Account: j.Account, Checker: j.Checker, Denials: j.Mirrors.Denials, Ledger: j.Ledger},
		classes, // after kops, which can run Karpenter too
		ekscluster.Platform{Groups: groups, Karpenter: classes, Checker: j.Checker},
	}
}

// unwired answers the questions that need no account.
var unwired = list(platforms(jobs.Set{}, nil))

type list []cluster.Platform

func (l list) platformOf(c config.Cluster) cluster.Platform {
	return l[max(0, slices.IndexFunc(l, func(p cluster.Platform) bool { return p.Kind() == c.Kind }))]
}

// platformOf is wired with the cluster's account.
func (f Fleet) platformOf(c config.Cluster) cluster.Platform {
	return list(platforms(f.Jobs(c), f.web)).platformOf(c)
}

// connectLate is for a platform that connects only if it finds that it must. Its warnings say if another entry reaches the cluster too.
func (f Fleet) connectLate(ctx context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
	client, warnings, err := f.connect(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	twice, err := f.duplicate(ctx, c, client)
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, append(warnings, twice...), nil
}

// able lists the platforms that have an optional ability.
func able[T any](l list) (found []T) {
	for _, p := range l {
		if ability, ok := p.(T); ok {
			found = append(found, ability)
		}
	}
	return found
}

// Rights is the least RBAC that visits to a cluster need.
func Rights(c config.Cluster) []kube.Right { return unwired.platformOf(c).Rights(c) }

// Vocabulary is what the CLI must know of a platform that takes commands.
type Vocabulary interface {
	Objects() rollout.Objects
	ParseTarget(string) (string, error)
}

// TakesCommands reports whether a cluster knows adopt, rollback and release.
func TakesCommands(c config.Cluster) (Vocabulary, bool) {
	commander, ok := unwired.platformOf(c).(cluster.Commander)
	if len(c.Publish) > 0 {
		return publishing{commander, c.Publish}, true
	}
	return commander, ok
}

// GroupMakers lists the platforms that make Auto Scaling groups in an account.
func GroupMakers(j jobs.Set) []cluster.GroupMaker {
	return able[cluster.GroupMaker](platforms(j, nil))
}

// Detect reads a cluster's name, kind and region.
func Detect(ctx context.Context, client *kube.Client) (config.Cluster, error) {
	var failures []error
	var kinds []string
	for _, p := range unwired {
		c, found, err := p.Detect(ctx, client)
		if found {
			c.Kind = p.Kind()
			return c, err
		}
		failures, kinds = append(failures, err), append(kinds, string(p.Kind()))
	}
	// Only the first platform's failure is told: the others fail on any cluster that is not theirs.
	return config.Cluster{}, cmp.Or[error](failures[0], finding.Problemf(finding.UnsupportedPlatform,
		"Choose the cluster with --kubeconfig or --context.", "%s is not a cluster of a kind that amiferry knows: %s", client.Host(), strings.Join(kinds, ", ")))
}
