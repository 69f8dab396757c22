package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

// Parameters lists the SSM parameters that a cluster's publish names, for every architecture.
func (c Cluster) Parameters() (names []string) {
	for _, path := range slices.Sorted(maps.Values(c.Publish)) {
		names = append(names, ParameterName(path, image.X86), ParameterName(path, image.Arm))
	}
	return names
}

// ParameterName is where a path holds the image for an architecture.
func ParameterName(path string, arch image.Arch) string { return path + "/" + string(arch) }

// advances reports whether amiferry moves anything of the cluster's to new releases, so that gates apply.
func (c Cluster) advances() bool { return kind.Of(c.Kind).Advances() || len(c.Publish) > 0 }

func (k *checker) parameterPath(at, path string) {
	// SSM takes 15 levels, and the architecture is one.
	const maxLevels, maxLength = 14, 900
	k.form(at, path, publishPath)
	if lower := strings.ToLower(path); strings.HasPrefix(lower, "/aws") || strings.HasPrefix(lower, "/ssm") {
		k.fail(at, "SSM reserves names that start with aws or ssm; choose another path")
	}
	if strings.Count(path, "/") > maxLevels || len(path) > maxLength {
		k.fail(at, "SSM takes a path of up to %d levels and %d characters; shorten it", maxLevels, maxLength)
	}
}

// clusterPaths checks each cluster's publish. It comes after the mirrors, whose own paths it must see.
func (k *checker) clusterPaths(all *Config) {
	type place struct{ region, path string }
	type writer struct{ cluster, account string }
	taken := map[place][]writer{}
	for i := range all.Clusters {
		c, key := &all.Clusters[i], index("clusters", i)+".publish"
		if k.limits(index("clusters", i), "publish"); len(c.Publish) == 0 {
			c.Publish = nil
		} else if !kind.Of(c.Kind).OnAWS() {
			k.fail(key, "a cluster of kind %s boots no AMI; remove this key", c.Kind)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(c.Publish)) {
			at, path := key+"."+name, strings.TrimSuffix(c.Publish[name], "/")
			c.Publish[name] = path
			k.parameterPath(at, path)
			k.copiesFor(at, *c, name, *all)
			for _, m := range all.Mirrors {
				k.apartFrom(at, path, *c, m, *all)
			}
			here := place{c.Region, path}
			if rival := slices.IndexFunc(taken[here], func(w writer) bool { return all.maySame(w.account, c.Account) }); rival >= 0 {
				k.fail(at, "cluster %s publishes to %s in %s too; give each its own path%s", taken[here][rival].cluster, path, c.Region, all.hubHint(taken[here][rival].account, c.Account))
			}
			taken[here] = append(taken[here], writer{c.Name, c.Account})
		}
	}
}

// maySame reports whether two accounts may be one. Without hub, "" may stand for any id.
func (c Config) maySame(a, b string) bool {
	return c.member(a) == c.member(b) || c.Hub == "" && (a == "" || b == "")
}

func (c Config) hubHint(a, b string) string {
	if c.member(a) == c.member(b) {
		return ""
	}
	return ", or set hub to show that they are in different accounts"
}

// copiesFor refuses a mirror that could never give the cluster an image.
func (k *checker) copiesFor(at string, c Cluster, mirror string, all Config) {
	switch m, err := all.FindMirror(mirror); {
	case err != nil:
		k.fail(at, "%v", err)
	case c.Region == "": // which has its own error
	case !slices.Contains(m.Regions, c.Region):
		k.fail(at, "mirror %s makes no copies in %s; add that to its regions", m.Name, c.Region)
	case !slices.ContainsFunc(m.Holders(), func(id string) bool { return all.maySame(id, c.Account) }):
		k.fail(at, "mirror %s makes no copies in the cluster's account; add that to its accounts", m.Name)
	}
}

// apartFrom refuses a path that a mirror writes or reads.
func (k *checker) apartFrom(at, path string, c Cluster, m Mirror, all Config) {
	holder := slices.IndexFunc(m.Holders(), func(id string) bool { return all.maySame(id, c.Account) })
	if m.Publish == path && holder >= 0 && slices.Contains(m.Regions, c.Region) {
		k.fail(at, "mirror %s publishes there too, past this cluster's gates; give each its own path%s", m.Name, all.hubHint(m.Holders()[holder], c.Account))
	}
	reads := slices.ContainsFunc(image.Archs(), func(arch image.Arch) bool { return m.Source.SSMParameter == ParameterName(path, arch) })
	if reads && m.Source.Region == c.Region && all.maySame("", c.Account) {
		k.fail(at, "mirror %s takes its images from there; choose another path", m.Name)
	}
}
