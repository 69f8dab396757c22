package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
)

var (
	owner       = newForm(`\d{12}|self|amazon`, "an account id of 12 digits, self or amazon")
	principal   = newForm(`\d{12}|arn:aws[a-z-]*:organizations::\d{12}:(organization/o-[a-z0-9]+|ou/o-[a-z0-9]+/ou-[a-z0-9-]+)`, "an account id of 12 digits, or the ARN of an organization or organizational unit")
	parameter   = newForm(`[\w./-]+|arn:aws[a-z-]*:ssm:[a-z0-9-]+:(\d{12})?:parameter/[\w./-]+`, "the name of an SSM parameter, or the ARN of a shared one")
	publishPath = newForm(`(/[\w.-]+)+`, "a path such as /amiferry/scos")
)

func (k *checker) mirror(path string, m *Mirror, c Config) {
	k.source(path+".source", &m.Source)
	parseAll(k, path+".regions", &m.Regions, image.ParseRegion)
	if len(m.Regions) == 0 && m.Azure == nil {
		k.fail(path+".regions", "missing; list the regions to copy to")
	}
	for i, region := range m.Regions {
		k.samePartition(index(path+".regions", i), region, cmp.Or(m.Source.Region, c.Region, m.Regions[0]))
	}
	k.limits(path, "accounts")
	if m.Accounts != nil && (len(m.Accounts) == 0 || len(m.Regions) == 0) {
		k.fail(path+".accounts", "nothing would be copied; list accounts and regions, or remove this key")
	}
	parseAll(k, path+".accounts", &m.Accounts, ParseAccount)
	k.lifecycle(path, &m.Lifecycle, c.ParseRelease)
	k.sharing(path+".shareWith", *m, c)
	if m.Publish != "" {
		m.Publish = strings.TrimSuffix(m.Publish, "/")
		k.publish(path+".publish", *m, c.Mirrors)
	}
	if m.Azure != nil {
		k.azure(path+".azure", *m)
	}
}

func (k *checker) source(path string, s *Source) {
	parseAll(k, path+".architectures", &s.Architectures, image.ParseArch)
	byName := s.Owner != "" || s.Name != ""
	switch {
	case s.Stream != "" && !byName && s.SSMParameter == "":
		k.url(path+".stream", s.Stream)
		if s.Region != "" {
			k.fail(path+".region", "a stream names its own regions; remove this key")
		}
		return
	case byName && s.Stream == "" && s.SSMParameter == "":
		// Without an owner, any stranger's image with the right name would match.
		s.Owner = accountID(strings.ToLower(s.Owner))
		k.form(path+".owner", s.Owner, owner)
		if s.Name == "" {
			k.fail(path+".name", "missing; write the images' name, with * for the part that changes")
		}
	case s.SSMParameter != "" && s.Stream == "" && !byName:
		k.form(path+".ssmParameter", s.SSMParameter, parameter)
		if arn := strings.Split(s.SSMParameter, ":"); len(arn) == 6 {
			s.Region = cmp.Or(s.Region, arn[3])
			if !strings.EqualFold(s.Region, arn[3]) {
				k.fail(path+".region", "the parameter's ARN is in %s; remove this key", arn[3])
			} else if partition := image.Partition(arn[3]); partition != arn[1] {
				k.fail(path+".ssmParameter", "%s is in the partition %s; start the ARN with arn:%[2]s:", arn[3], partition)
			}
		}
	default:
		k.fail(path, "give exactly one of: stream; owner and name; ssmParameter")
		return
	}
	if s.Region == "" {
		k.fail(path+".region", "missing; name the region that the source is in")
		return
	}
	parse(k, path+".region", &s.Region, image.ParseRegion)
}

// url insists on TLS off this machine: whoever can change the answer chooses
// what nodes boot. The value is not echoed, as it may hold a credential.
func (k *checker) url(path, raw string) *url.URL {
	u, err := url.Parse(raw)
	if err != nil || !Secure(u) {
		k.fail(path, "write a URL that starts with https://")
		return nil
	}
	if u.User != nil {
		k.fail(path, "the config ships inside each function, so it must hold no password; remove it from the URL")
	}
	return u
}

// Secure reports whether a URL uses TLS or stays on this machine.
func Secure(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	local := u.Hostname() == "localhost" || err == nil && addr.IsLoopback()
	return u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && local
}

func (k *checker) sharing(path string, m Mirror, c Config) {
	k.accounts(path, m.ShareWith, principal)
	if len(m.ShareWith) == 0 {
		return
	}
	for _, holder := range m.Holders() {
		// Any one of them may be the hub, which has copies.kmsKeys too.
		copies, where := c.InHub(holder).Copies, "copies.kmsKeys"
		if holder != "" {
			where = "account " + holder + "'s kmsKeys"
		}
		for _, region := range m.Regions {
			if key := copies.Key(region); key == image.KeyDefault || strings.HasSuffix(key, "alias/aws/ebs") {
				k.fail(path, "an image encrypted with the default key cannot be shared; set %s.%s to a key of your own, or set copies.encrypted: false", where, region)
			}
		}
	}
}

func (k *checker) publish(path string, m Mirror, all []Mirror) {
	k.parameterPath(path, m.Publish)
	if strings.HasPrefix(m.Source.SSMParameter, m.Publish+"/") && slices.Contains(m.Regions, m.Source.Region) {
		k.fail(path, "the mirror would read what it publishes and copy for ever; choose another path")
	}
	for _, other := range all {
		if other.Name == m.Name {
			return
		}
		sharesRegion := slices.ContainsFunc(m.Regions, func(r string) bool { return slices.Contains(other.Regions, r) })
		sharesArch := slices.ContainsFunc(image.Archs(), func(a image.Arch) bool { return m.Source.Wants(a) && other.Source.Wants(a) })
		// The hub's id is not known here, so a mirror that names no account may meet any other.
		sharesAccount := m.Accounts == nil || other.Accounts == nil || slices.ContainsFunc(m.Accounts, func(id string) bool { return slices.Contains(other.Accounts, id) })
		if other.Publish == m.Publish && sharesRegion && sharesArch && sharesAccount {
			k.fail(path, "mirror %s publishes there too; give each its own path", other.Name)
		}
	}
}

func (k *checker) azure(path string, m Mirror) {
	if m.Source.Stream == "" {
		k.fail(path, "only a stream lists VHDs; use source.stream, or remove azure")
	}
	k.secret(path+".credentialsSecret", m.Azure.CredentialsSecret)
	switch u := k.url(path+".container", m.Azure.Container); {
	case u == nil:
	case u.RawQuery != "":
		k.fail(path+".container", "the config ships inside each function, so it must hold no SAS; move that to the secret")
	case strings.Trim(u.Path, "/") == "":
		k.fail(path+".container", "add the container's name, as in https://ACCOUNT.blob.core.windows.net/vhd")
	}
}
