package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
)

// ParseAccount reads an account's id, also as the AWS console shows it.
func ParseAccount(s string) (string, error) {
	if id := accountID(s); account.pattern().MatchString(id) {
		return id, nil
	}
	return "", fmt.Errorf("%q will not do; write %s", s, account.expect)
}

func (k *checker) members(c *Config) {
	if !k.limits("", "hub") && c.Hub != "" {
		parse(k, "hub", &c.Hub, ParseAccount)
	}
	seen := map[string]bool{}
	for i := range c.Accounts {
		a, path := &c.Accounts[i], index("accounts", i)
		k.limits(path, "profile")
		parse(k, path+".id", &a.ID, ParseAccount)
		if seen[a.ID] {
			k.fail(path+".id", "%s is listed twice; keep one entry", a.ID)
		}
		seen[a.ID] = true
		a.KMSKeys = k.keys(path+".kmsKeys", a.KMSKeys, c.Copies)
	}
}

// keys returns a map of keys under its regions' own spellings.
func (k *checker) keys(at string, given map[string]string, copies Copies) map[string]string {
	if len(given) == 0 {
		return nil
	}
	keys := map[string]string{}
	for _, region := range slices.Sorted(maps.Keys(given)) {
		path, key := at+"."+region, given[region]
		parse(k, path, &region, image.ParseRegion)
		k.form(path, key, kmsKey)
		if strings.HasPrefix(key, "arn:") && !strings.Contains(key, ":"+region+":") {
			k.fail(path, "a key encrypts only in its own region; use one in %s", region)
		}
		if _, twice := keys[region]; twice {
			k.fail(path, "%s is listed twice; keep one", region)
		}
		keys[region] = key
	}
	if !orTrue(copies.Encrypted) {
		k.fail(at, "keys need encryption; remove them, or remove encrypted: false")
	}
	return keys
}

func (k *checker) network(path string, n *Network) {
	if n == nil {
		return
	}
	k.form(path+".vpcId", n.VpcID, vpcID)
	k.forms(path+".subnetIds", n.SubnetIDs, subnetID)
	if len(n.SubnetIDs) == 0 {
		k.fail(path+".subnetIds", "missing; name at least one private subnet")
	}
}
