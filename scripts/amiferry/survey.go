package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

const (
	// firstRegion is asked where nothing names a region.
	firstRegion = "us-east-1"
	// parallelAccounts bounds the accounts that are asked for their regions at once.
	parallelAccounts = 16
)

// regionFlags say where to look for nodes.
type regionFlags struct {
	regions []string
	all     bool
}

func (f regionFlags) parsed() (regions []string, err error) {
	if f.all && len(f.regions) > 0 {
		return nil, errors.New("give only one of --region and --all-regions")
	}
	for _, list := range f.regions {
		for name := range strings.SplitSeq(list, ",") {
			region, err := image.ParseRegion(name)
			if err != nil {
				return nil, fmt.Errorf("--region: %w", err)
			}
			regions = append(regions, region)
		}
	}
	return regions, nil
}

// scope is an account, and the regions that the config gives it.
type scope struct {
	account cloud.Account
	regions []string
}

// survey is an inventory, and the places that were asked for it.
type survey struct {
	inventory.Inventory
	places []inventory.Place
	// byDefault says that neither a flag nor the config chose the one region.
	byDefault bool
	// notFound names the configured clusters that must have nodes, and of which none was found.
	notFound []string
}

// survey reads the scopes in the flags' regions, or else their own, or else the SDK's. With none of those it reads all.
func (a *app) survey(ctx context.Context, reader inventory.Reader, flags regionFlags, scopes ...scope) (s survey, err error) {
	chosen, err := flags.parsed()
	if err != nil {
		return s, err
	}
	if isTerminal(a.stderr) {
		const clearLine = "\r\x1b[K"
		fmt.Fprint(a.stderr, "Reading...")
		defer fmt.Fprint(a.stderr, clearLine)
		reader.Progress = func(p inventory.Progress) {
			fmt.Fprintf(a.stderr, "%sReading: %d of %s, %s", clearLine, p.Done, finding.Count(p.Places, "region"), finding.Count(p.Nodes, "node"))
		}
	}
	var unread []inventory.Unread
	for _, part := range parallel.MapLimit(parallelAccounts, scopes, func(in scope) survey { return in.plan(ctx, chosen, flags.all) }) {
		s.places, unread, s.byDefault = append(s.places, part.places...), append(unread, part.Unread...), part.byDefault
	}
	s.Inventory = reader.Read(ctx, s.places...)
	s.Unread = append(unread, s.Unread...)
	return s, nil
}

// plan lists a scope's places. If it cannot learn all regions, it says so and keeps those that it knows.
func (in scope) plan(ctx context.Context, chosen []string, all bool) (s survey) {
	regions := slices.Clone(in.regions)
	if len(chosen) > 0 {
		regions = slices.Clone(chosen)
	} else if len(regions) == 0 && in.account.Home != "" {
		regions, s.byDefault = []string{in.account.Home}, !all
	}
	if all || len(regions) == 0 {
		enabled, err := in.account.Regions(ctx, cmp.Or(append(slices.Clone(regions), firstRegion)...))
		if regions = append(regions, enabled...); err != nil {
			s.Unread = []inventory.Unread{{Member: in.account.Member, Err: err}}
		}
	}
	slices.Sort(regions)
	for _, region := range slices.Compact(regions) {
		s.places = append(s.places, inventory.Place{Account: in.account, Region: region})
	}
	return s
}

// covers reports whether an entry's place was read.
func (s survey) covers(c config.Cluster) bool {
	return s.Missed(c) == nil && slices.ContainsFunc(s.places, func(p inventory.Place) bool { return p.Account.Member == c.Account && p.Region == c.Region })
}

// where words the places, for a sentence.
func (s survey) where() string {
	regions, members := map[string]bool{}, map[string]bool{}
	for _, p := range s.places {
		regions[p.Region], members[p.Account.Member] = true, true
	}
	words := finding.Count(len(regions), "region")
	if len(regions) == 1 {
		words = s.places[0].Region
	}
	if len(members) > 1 {
		words += " of " + finding.Count(len(members), "account")
	}
	return words
}

// unreadPlace is a failed look, as JSON shows it.
type unreadPlace struct {
	// Account is set for a member. Region is empty if the account's regions could not be listed.
	Account string         `json:"account,omitempty"`
	Region  string         `json:"region,omitempty"`
	Reason  finding.Reason `json:"reason"`
	Message string         `json:"message"`
	Next    string         `json:"next,omitempty"`
}

func (u unreadPlace) String() string {
	if u.Account == "" {
		return cmp.Or(u.Region, "the list of regions")
	}
	return cmp.Or(u.Region, "the list of regions") + " of account " + u.Account
}

func (s survey) unread() []unreadPlace {
	list := []unreadPlace{}
	for _, u := range s.Unread {
		f := finding.FromError("", u.Err).Plain()
		if finding.IsTransient(u.Err) {
			f.Next = "Run the command again."
		}
		list = append(list, unreadPlace{u.Member, u.Region, f.Reason, f.Message, f.Next})
	}
	return list
}

// warnOfUnread names each failure, and gives a run of them with one cure that cure once.
func (a *app) warnOfUnread(s survey) {
	list := s.unread()
	for i, u := range list {
		fmt.Fprintf(a.stderr, "not read: %s (%s): %s\n", u, u.Reason, u.Message)
		if u.Next != "" && (i+1 == len(list) || list[i+1].Next != u.Next) {
			fmt.Fprint(a.stderr, finding.WrapSteps("    next: ", a.invocation("").Complete(u.Next), 0))
		}
	}
}
