package config

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/input"
)

// Cluster finds a cluster by name.
func (c Config) Cluster(name string) (Cluster, bool) {
	cluster, err := c.FindCluster(name)
	return cluster, err == nil
}

// Mirror finds a mirror by name.
func (c Config) Mirror(name string) (Mirror, bool) {
	mirror, err := c.FindMirror(name)
	return mirror, err == nil
}

// FindMirror is Mirror for a name that a person typed: the error offers the choices.
func (c Config) FindMirror(name string) (Mirror, error) {
	return find("mirror", name, c.Mirrors, func(m Mirror) string { return m.Name })
}

// FindCluster is Cluster for a name that a person typed.
func (c Config) FindCluster(name string) (Cluster, error) {
	return find("cluster", name, c.Clusters, func(c Cluster) string { return c.Name })
}

func find[T any](what, name string, list []T, nameOf func(T) string) (none T, err error) {
	var names []string
	for _, item := range list {
		if nameOf(item) == name {
			return item, nil
		}
		names = append(names, nameOf(item))
	}
	if len(list) == 0 {
		return none, fmt.Errorf("there is no %s %q: the config lists none; add it to amiferry.yaml", what, name)
	}
	return none, fmt.Errorf("there is no %s %q in the config; %s", what, name, input.Suggest(name, names))
}

// Regions lists, sorted, every region that the config keeps images in.
func (c Config) Regions() []string {
	regions := []string{c.Region}
	for _, cluster := range c.Clusters {
		regions = append(regions, cluster.Region)
	}
	for _, mirror := range c.Mirrors {
		regions = append(regions, mirror.Regions...)
	}
	slices.Sort(regions)
	return slices.DeleteFunc(slices.Compact(regions), func(r string) bool { return r == "" })
}

// Prunes reports whether any cluster or mirror has opted in to pruning.
func (c Config) Prunes() bool {
	return slices.ContainsFunc(c.Clusters, func(c Cluster) bool { return c.Prune != nil }) ||
		slices.ContainsFunc(c.Mirrors, func(m Mirror) bool { return m.Prune != nil })
}
