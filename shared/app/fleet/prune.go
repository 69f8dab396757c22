package fleet

import (
	"context"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Remote is Fleet.Usage, as asked of the function in a cluster's own network.
type Remote func(context.Context, config.Cluster) prune.Usage

// Across returns a Fleet that does not try to reach the clusters in other networks itself.
func (f Fleet) Across(elsewhere Remote) Fleet {
	f.elsewhere = elsewhere
	return f
}

// Prune prunes, in one account, what neither its mirrors nor its clusters use.
func (f Fleet) Prune(ctx context.Context, j jobs.Set, req prune.Request) []finding.Finding {
	pruner := prune.Pruner{Account: j.Account, Clock: j.Clock, Controls: f.Controls, Users: []prune.User{j.Mirrors, clustersIn{f, j.Account.Member}}}
	return finding.InAccount(j.Account.Member, pruner.Run(ctx, req))
}

// clustersIn is the clusters as users of one account's copies.
type clustersIn struct {
	Fleet
	account string
}

// Usages implements prune.User.
func (in clustersIn) Usages(ctx context.Context) []prune.Usage {
	// One limit for all questions and their retries, or a network that hangs would take the time for pruning.
	asking, cancel := context.WithTimeout(ctx, env.AnswerTimeout)
	defer cancel()
	usages := parallel.MapLimit(parallelVisits, in.clusters, func(c config.Cluster) (u prune.Usage) {
		switch {
		case c.Account != in.account:
		case in.elsewhere != nil && in.org.Config.NetworkOf(c) != "":
			u = in.elsewhere(asking, c)
		default:
			u = in.Usage(ctx, c)
		}
		// Another account's deny may name a copy here, whose tags alone say which release that is.
		u.Cluster, u.Region, u.Deny = c.Name, c.Region, in.org.Denials.List(c.Deny)
		if c.Account == in.account && c.Region != "" {
			var doubt error
			if u.OtherRegions, doubt = in.otherRegions(ctx, u); doubt != nil {
				u.Region = ""
			}
		}
		return u
	})
	usages = append(usages, in.parameterUsages(ctx)...)
	for _, m := range in.org.Config.Mirrors {
		usages = append(usages, prune.Usage{Mirror: m.Name, Deny: m.Deny})
	}
	return usages
}

// Usage reads which images a cluster needs kept.
func (f Fleet) Usage(ctx context.Context, c config.Cluster) prune.Usage {
	user, ok := f.platformOf(c).(cluster.ImageUser)
	if !ok {
		return prune.Usage{}
	}
	var err error
	if c.Deny, err = f.allDenied(ctx, c); err != nil {
		return prune.Usage{Err: err}
	}
	req := cluster.Request{Settings: c, Connect: f.connect}
	if kind.Of(c.Kind).Kubeconfig {
		if req.Client, _, err = f.connect(ctx, c); err != nil {
			return prune.Usage{Err: err}
		}
		defer req.Client.Close()
	}
	u, err := user.Usage(ctx, req)
	u.Err = err
	return u
}
