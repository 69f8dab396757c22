// Package jobs wires the jobs of one account, for the functions and the CLI
// alike. It links no Kubernetes client, which is left to fleet.
package jobs

import (
	"cmp"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Set is for mains to take apart. Other code is handed only the parts that it uses.
type Set struct {
	Account cloud.Account
	Ledger  ledger.Store
	Clock   clock.Clock

	Copies  *copies.Service
	Mirrors mirror.Service
	Checker bootcheck.Checker
}

// Wire sends nothing yet.
func Wire(cfg config.Config, client *cloud.Client, store ledger.Store, c clock.Clock, streams *web.Streams) Set {
	account := cloud.Account{Client: client, Key: cfg.Copies.Key}
	stack := image.Stack{Name: cfg.StackName, Region: cmp.Or(cfg.Region, client.Home)}
	claimOf := func(m config.Mirror) image.Claim { return mirror.Claim(stack, m) }
	return Set{
		Account: account, Ledger: store, Clock: c,
		Copies:  copies.New(account, store, c, cfg),
		Mirrors: mirror.Service{Stack: stack, Configured: cfg.Mirrors, Account: account, Streams: streams, Ledger: store, Clock: c},
		Checker: bootcheck.Checker{Account: account, Clock: c, Regions: cfg.Regions(), Mirrors: cfg.Mirrors, ClaimOf: claimOf},
	}
}

// Pruner prunes what neither the mirrors nor the clusters use.
func (s Set) Pruner(clusters prune.User) prune.Pruner {
	return prune.Pruner{Account: s.Account, Clock: s.Clock, Users: []prune.User{s.Mirrors, clusters}}
}
