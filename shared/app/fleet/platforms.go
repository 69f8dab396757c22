package fleet

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/cluster/kops"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// platforms is the one list. The first serves a cluster whose kind cannot be told.
func platforms(j jobs.Set, web *http.Client) []cluster.Platform {
	return []cluster.Platform{
		okd.Platform{Account: j.Account, Copies: j.Copies, Checker: j.Checker, Ledger: j.Ledger, Clock: j.Clock},
		eksa.Platform{Web: web, Clock: j.Clock},
		kops.Platform{Account: j.Account, Checker: j.Checker},
	}
}

// unwired answers the questions that need no account.
var unwired = Fleet{platforms: platforms(jobs.Set{}, nil)}

func (f Fleet) platformOf(c config.Cluster) cluster.Platform {
	return f.platforms[max(0, slices.IndexFunc(f.platforms, func(p cluster.Platform) bool { return p.Kind() == c.Kind }))]
}

// able lists the platforms that have an optional ability.
func able[T any](f Fleet) (list []T) {
	for _, p := range f.platforms {
		if ability, ok := p.(T); ok {
			list = append(list, ability)
		}
	}
	return list
}

// Rights is the least RBAC that visits to a cluster need.
func Rights(c config.Cluster) []kube.Right { return unwired.platformOf(c).Rights(c) }

// TakesCommands reports whether a cluster knows adopt, rollback and release.
func TakesCommands(c config.Cluster) bool {
	_, ok := unwired.platformOf(c).(cluster.Commander)
	return ok
}

// GroupMakers lists the platforms that make Auto Scaling groups.
func (f Fleet) GroupMakers() []cluster.GroupMaker { return able[cluster.GroupMaker](f) }

// Detect reads a cluster's name, kind and region.
func Detect(ctx context.Context, client *kube.Client) (config.Cluster, error) {
	var failures []error
	for _, p := range unwired.platforms {
		c, found, err := p.Detect(ctx, client)
		if found {
			c.Kind = p.Kind()
			return c, err
		}
		failures = append(failures, err)
	}
	// Only the first platform's failure is told: the others fail on any cluster that is not theirs.
	return config.Cluster{}, cmp.Or[error](failures[0], finding.Problemf(finding.UnsupportedPlatform,
		"Choose the cluster with --kubeconfig or --context.", "%s is not an OKD, kops or EKS Anywhere cluster", client.Host()))
}
