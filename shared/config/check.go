package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/amiferry/amiferry/shared/image"
)

var (
	stackName = newForm(`[A-Za-z][A-Za-z0-9-]{0,99}`, "a letter, then letters, digits and hyphens")
	shortName = newForm(`[A-Za-z0-9][A-Za-z0-9._-]{0,99}`, "up to 100 letters, digits, dots, hyphens and underscores")
	account   = newForm(`\d{12}`, "an account id of 12 digits")
	topicARN  = newForm(`arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+`, "the ARN of a standard SNS topic")
	kmsKey    = newForm(`alias/[\w/-]+|[0-9a-f-]{36}|mrk-[0-9a-f]{32}|arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:(key|alias)/[\w/-]+`, "a KMS key id, alias/NAME or an ARN")
	vpcID     = newForm(`vpc-[0-9a-f]+`, "a VPC id such as vpc-0a1b2c3d")
	subnetID  = newForm(`subnet-[0-9a-f]+`, "a subnet id such as subnet-0a1b2c3d")
	secretID  = newForm(`(arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:)?[\w/+=.@-]+`, "the name or ARN of a secret in Secrets Manager")
)

func (k *checker) config(c *Config) {
	if c.Version = cmp.Or(c.Version, 1); c.Version != 1 {
		k.fail("version", "this amiferry reads version 1, not %d; upgrade it", c.Version)
	}
	c.StackName = cmp.Or(c.StackName, "amiferry")
	k.form("stackName", c.StackName, stackName)
	if c.Region != "" {
		parse(k, "region", &c.Region, image.ParseRegion)
	}
	k.notify(&c.Notify, c.Region)
	if !k.limits("", "allowedOwners") {
		k.accounts("allowedOwners", c.AllowedOwners, account)
	}
	k.copies(&c.Copies)
	k.members(c)
	k.network("network", c.Network)
	if !k.limits("", "deny") {
		parseAll(k, "deny", &c.Deny, c.ParseRelease)
	}
	clusters, mirrors := map[string]bool{}, map[string]bool{}
	for i := range c.Clusters {
		k.name(index("clusters", i), c.Clusters[i].Name, clusters)
		k.cluster(index("clusters", i), &c.Clusters[i], *c)
	}
	k.ownCredentials(c.Clusters)
	k.gates(c.Clusters)
	for i := range c.Mirrors {
		k.name(index("mirrors", i), c.Mirrors[i].Name, mirrors)
		k.mirror(index("mirrors", i), &c.Mirrors[i], *c)
	}
	k.clusterPaths(c)
}

func (k *checker) name(path, name string, seen map[string]bool) {
	k.form(path+".name", name, shortName)
	if name != "" && seen[name] {
		k.fail(path+".name", "%q is used twice; give each its own name", name)
	}
	seen[name] = true
}

// limits refuses a blank for keys that hold amiferry back. Their defaults do
// not, so an unset template variable would lift the limit.
func (k *checker) limits(path string, keys ...string) (blank bool) {
	for _, key := range keys {
		if at := strings.TrimPrefix(path+"."+key, "."); k.doc.Blank(at) {
			blank = true
			k.fail(at, "is blank, as an unset variable leaves it; give it a value, or remove the key to get the default")
		}
	}
	return blank
}

func (k *checker) notify(n *Notify, region string) {
	if len(n.Emails) == 0 {
		n.Emails = nil // so that an empty list prints and digests as no list does
	}
	for i, email := range n.Emails {
		if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
			k.fail(index("notify.emails", i), "%q is not one plain address; write a list such as [ops@example.com]", email)
		} else if slices.Index(n.Emails, email) < i {
			k.fail(index("notify.emails", i), "%s is listed twice; keep one", email)
		}
	}
	if n.TopicArn == "" {
		return
	}
	k.form("notify.topicArn", n.TopicArn, topicARN)
	if region != "" && !strings.Contains(n.TopicArn, ":"+region+":") {
		k.fail("notify.topicArn", "alarms reach only a topic in the stack's region; use one in %s", region)
	}
}

func (k *checker) copies(c *Copies) {
	c.KMSKeys = k.keys("copies.kmsKeys", c.KMSKeys, *c)
	if len(c.Tags) == 0 {
		c.Tags = nil
	}
	k.tags(c)
	if d := time.Duration(c.CompleteWithin); d%(15*time.Minute) != 0 || d > 48*time.Hour {
		k.fail("copies.completeWithin", "EC2 takes 15m to 48h in steps of 15m, not %s", c.CompleteWithin)
	}
}

func (k *checker) tags(c *Copies) {
	// EC2 allows 50, and lineage and claims need the rest.
	const maxTags = 30
	if len(c.Tags) > maxTags {
		k.fail("copies.tags", "%d tags leave no room for amiferry's own; use at most %d", len(c.Tags), maxTags)
	} else if n := len(c.Tags) + len(c.SourceTags); n > maxTags {
		k.fail("copies.sourceTags", "%d tags, with copies.tags, leave no room for amiferry's own; use at most %d", n, maxTags)
	}
	for _, key := range slices.Sorted(maps.Keys(c.Tags)) {
		if err := checkTag(key, c.Tags[key]); err != nil {
			k.fail("copies.tags."+key, "%v", err)
		}
	}
	parseAll(k, "copies.sourceTags", &c.SourceTags, func(key string) (string, error) {
		if _, fixed := c.Tags[key]; fixed {
			return key, fmt.Errorf("copies.tags sets %s too; keep one", key)
		}
		if strings.ContainsAny(key, "*?") { // which would widen the right to set it
			return key, errors.New("this is no pattern; list each key")
		}
		// Its value is not known yet, so it may be the one that does harm.
		return key, checkTag(key, "owned")
	})
}

func checkTag(key, value string) error {
	switch {
	case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
		return errors.New("EC2 takes keys of 1 to 128 characters and values of up to 256; shorten it")
	case strings.HasPrefix(key, image.TagPrefix) || strings.HasPrefix(strings.ToLower(key), "aws:"):
		return errors.New("this prefix is reserved; choose another key")
	case key == "Name" || key == image.TagInstallerSource || key == image.TagInstallerRegion:
		return errors.New("the OKD installer finds its own copy by this tag; choose another key")
	case key == "openshiftClusterID" || strings.Contains(key, "/cluster/") && value == "owned":
		return errors.New("destroying that cluster would delete a copy that others use; remove the tag")
	}
	return nil
}

func (k *checker) samePartition(path, region, other string) {
	if image.RegionOfZone(region) != "" && image.RegionOfZone(other) != "" && image.Partition(region) != image.Partition(other) {
		k.fail(path, "%s and %s are in different AWS partitions; deploy one stack in each", region, other)
	}
}

func (k *checker) lifecycle(path string, l *Lifecycle, parseDenied func(string) (string, error)) {
	if !k.limits(path, "deny") {
		parseAll(k, path+".deny", &l.Deny, parseDenied)
	}
	blank := k.limits(path, "soak", "prune.keep", "prune.olderThan")
	if p := l.Prune; p != nil && !blank && (p.Keep < 0 || p.Keep == 0 && p.OlderThan == 0) {
		k.fail(path+".prune", "say what stays, such as {keep: 3, olderThan: 30d}")
	}
}
