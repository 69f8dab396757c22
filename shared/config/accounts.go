package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/input"
)

// Account holds the settings of one account.
type Account struct {
	ID      string            `json:"id" required:"true" doc:"The account's id."`
	KMSKeys map[string]string `json:"kmsKeys,omitempty" doc:"As copies.kmsKeys, which members do not inherit. An id or alias is looked up in this account."`
	Profile string            `json:"profile,omitempty" doc:"The AWS profile that the CLI uses for this member. Default: it assumes the member's role."`
}

// InHub returns the config as a stack in the account with this id sees it. From
// then on the hub goes by "" wherever an account is named, and a member by its id.
// The result is for running, and not for YAML or Digest.
func (c Config) InHub(id string) Config {
	c.Hub = id
	c.Clusters, c.Mirrors = slices.Clone(c.Clusters), slices.Clone(c.Mirrors)
	for i, cluster := range c.Clusters {
		c.Clusters[i].Account = c.member(cluster.Account)
	}
	for i, m := range c.Mirrors {
		c.Mirrors[i].Accounts = nil
		for _, account := range m.Accounts {
			c.Mirrors[i].Accounts = append(c.Mirrors[i].Accounts, c.member(account))
		}
	}
	if own := c.Account(id).KMSKeys; len(own) > 0 {
		keys := map[string]string{}
		maps.Copy(keys, c.Copies.KMSKeys)
		maps.Copy(keys, own)
		c.Copies.KMSKeys = keys
	}
	return c
}

func (c Config) member(id string) string {
	if id == c.Hub {
		return ""
	}
	return id
}

// Members lists, sorted, every account that the config names, but for the Hub.
func (c Config) Members() (ids []string) {
	for _, a := range c.Accounts {
		ids = append(ids, a.ID)
	}
	for _, cluster := range c.Clusters {
		ids = append(ids, cluster.Account)
	}
	for _, m := range c.Mirrors {
		ids = append(ids, m.Accounts...)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return c.member(id) == "" })
}

// HubAndMembers is Members after the hub, which goes by "".
func (c Config) HubAndMembers() []string { return append([]string{""}, c.Members()...) }

// NamesAccounts reports whether the config needs InHub before it can be run.
func (c Config) NamesAccounts() bool { return c.Hub != "" || len(c.Members()) > 0 }

// FindAccount reads an id that a person typed or an event carries. It is "" for the hub.
func (c Config) FindAccount(id string) (string, error) {
	id = c.member(accountID(id))
	switch members := c.Members(); {
	case id == "" || slices.Contains(members, id):
		return id, nil
	case len(members) == 0:
		return "", fmt.Errorf("there is no account %q: the config names none; add it to accounts in amiferry.yaml", id)
	default:
		return "", fmt.Errorf("there is no account %q in the config; add it to accounts, or %s", id, input.Suggest(id, members))
	}
}

// Account gives an account's settings, which are empty if it has no entry.
func (c Config) Account(id string) Account {
	if i := slices.IndexFunc(c.Accounts, func(a Account) bool { return a.ID == id }); i >= 0 {
		return c.Accounts[i]
	}
	return Account{ID: id}
}

// In narrows the config to what happens in one account: its keys, clusters and
// mirrors. Staging in Azure needs no account, and falls to the hub.
func (c Config) In(account string) Config {
	if account != "" {
		c.Region, c.Copies.KMSKeys = "", c.Account(account).KMSKeys
	}
	c.Clusters = slices.DeleteFunc(slices.Clone(c.Clusters), func(cluster Cluster) bool { return cluster.Account != account })
	var mirrors []Mirror
	for _, m := range c.Mirrors {
		if account != "" {
			m.Azure = nil
		}
		if !slices.Contains(m.Holders(), account) {
			m.Regions, m.Publish, m.ShareWith = nil, "", nil
		}
		if len(m.Regions) > 0 || m.Azure != nil {
			mirrors = append(mirrors, m)
		}
	}
	c.Mirrors = mirrors
	return c
}

// Holders lists the accounts that get copies.
func (m Mirror) Holders() []string {
	if len(m.Accounts) == 0 {
		return []string{""}
	}
	return m.Accounts
}
