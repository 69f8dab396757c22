// Package jobs wires the jobs of each account, for the functions and the CLI
// alike. It links no Kubernetes client, which is left to fleet.
package jobs

import (
	"cmp"
	"slices"
	"sync"

	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/deny"
	"github.com/amiferry/amiferry/shared/job/grants"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Set is the jobs of one account. It is for handlers and commands to take apart:
// other code is handed only the parts that it uses.
type Set struct {
	// Config and Ledger hold only what belongs to the account.
	Config  config.Config
	Account cloud.Account
	Ledger  ledger.Store
	Clock   clock.Clock

	Copies  *copies.Service
	Mirrors mirror.Service
	Checker bootcheck.Checker
}

// Organization is the hub and its members.
type Organization struct {
	Config config.Config
	Hub    Set
	// Denials knows the release behind each id in a deny list.
	Denials  *deny.Finder
	Controls ledger.Controls

	// members are wired at first use, as most invocations concern one.
	members map[string]func() Set
	wire    func(account string) Set
}

// Clients gives the client of an account: "" for the hub, or a member's id.
type Clients func(account string) *cloud.Client

// Through makes the clients of an Access.
func Through(access *accounts.Access) Clients {
	return func(account string) *cloud.Client { return cloud.New(access.AWS(account)) }
}

// Wire sends nothing yet.
func Wire(cfg config.Config, clients Clients, store ledger.Store, c clock.Clock, streams *web.Streams) Organization {
	hub := clients("")
	stack := image.Stack{Name: cfg.StackName, Region: cmp.Or(cfg.Region, hub.Home)}
	claimOf := func(m config.Mirror) image.Claim { return mirror.Claim(stack, m) }
	o := Organization{Config: cfg, Controls: ledger.Controls{Store: store}, members: map[string]func() Set{}}
	members := cfg.Members()
	denials, book := &deny.Finder{Accounts: append(members, cfg.Hub), Ledger: store, Common: cfg.Deny}, grants.Book{Store: store, Stack: stack}
	o.Denials = denials
	accountOf := func(id string) cloud.Account { return o.In(id).Account }
	set := func(id string, client *cloud.Client) Set {
		own, store := cfg.In(id), ledger.In(store, id)
		account := cloud.Account{Client: client, Member: id, Hub: cloud.Hub{Client: hub, ID: cfg.Hub}, Key: own.Copies.Key}
		copier := copies.New(account, store, c, own)
		copier.Register = denials.Register
		return Set{
			Config: own, Account: account, Ledger: store, Clock: c,
			Copies: copier,
			Mirrors: mirror.Service{
				Stack: stack, OwnStack: cfg.Region != "", Configured: own.Mirrors, Account: account, Organization: cfg, AccountOf: accountOf,
				Denials: denials, Controls: o.Controls, Grants: book, Streams: streams, Ledger: store, Clock: c,
			},
			Checker: bootcheck.Checker{Account: account, Clock: c, Regions: own.Regions(), Mirrors: own.Mirrors, ClaimOf: claimOf},
		}
	}
	o.Hub, o.wire = set("", hub), func(id string) Set { return set(id, clients(id)) }
	for _, id := range cfg.Members() {
		o.members[id] = sync.OnceValue(func() Set { return o.wire(id) })
	}
	denials.Places = o.places
	return o
}

// In gives the jobs of an account: "" for the hub, or a member's id. Those of an
// account that the config does not name have no credentials.
func (o Organization) In(account string) Set {
	if account == "" {
		return o.Hub
	}
	if member, known := o.members[account]; known {
		return member()
	}
	return o.wire(account)
}

// All lists the hub's jobs, and then each member's.
func (o Organization) All() []Set {
	all := []Set{o.Hub}
	for _, id := range o.Config.Members() {
		all = append(all, o.In(id))
	}
	return all
}

// Mirroring lists the accounts that have work for any of the mirrors, with only
// those mirrors in each Config. It serves one pass: they share one look at each source.
func (o Organization) Mirroring(mirrors ...config.Mirror) []Set {
	return slices.DeleteFunc(o.Revoking(nil, mirrors...), func(j Set) bool { return len(j.Config.Mirrors) == 0 })
}

// Revoking is Mirroring for a pass that also takes leftover grants back. It lists every
// account, since one with no mirror may still have some.
func (o Organization) Revoking(leftovers mirror.Selector, mirrors ...config.Mirror) []Set {
	sets, sources, chosen := o.All(), &mirror.Sources{}, mirror.Only(mirrors)
	for i, j := range sets {
		sets[i].Mirrors.Sources, sets[i].Mirrors.Leftovers = sources, leftovers
		sets[i].Config.Mirrors = slices.DeleteFunc(slices.Clone(j.Config.Mirrors), func(own config.Mirror) bool { return !chosen(own.Name) })
	}
	return sets
}

// places lists where each account may have copies, and where the hub may see their sources.
func (o Organization) places() (copies, sources []deny.Place) {
	for _, j := range o.All() {
		for _, region := range j.Config.Regions() {
			copies = append(copies, deny.Place{Account: j.Account, Region: region})
		}
	}
	regions := slices.Concat(o.Config.Regions(), stream.SourceRegions)
	for _, m := range o.Config.Mirrors {
		regions = append(regions, m.Source.Region)
	}
	for _, region := range slices.Compact(slices.Sorted(slices.Values(regions))) {
		if region != "" && image.Partition(region) == image.Partition(o.Hub.Mirrors.Stack.Region) {
			sources = append(sources, deny.Place{Account: o.Hub.Account, Region: region})
		}
	}
	return copies, sources
}
