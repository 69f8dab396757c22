package cluster_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

type groupImages struct {
	rigtest.World
	eks      *groupsim.Sim
	releases []string
	bad      map[string]bool
}

func newGroupImages(w rigtest.World) source {
	s := &groupImages{World: w, eks: w.NodeGroups(&ks.AWS{EC2: w.EC2, Region: rig.Region}), bad: map[string]bool{}}
	s.publish(0, false)
	return s
}

func (s *groupImages) publish(n int, bad bool) {
	alias := "al2023@v" + time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC).Format("20060102")
	s.eks.Release(alias)
	s.releases = append(s.releases, groupsim.ReleaseVersion(alias, "1.34"))
	s.bad[s.releases[n]] = bad
}

func (s *groupImages) mend(n int) { delete(s.bad, s.releases[n]) }

func (s *groupImages) install(name string) site {
	return groupSite{s, s.eks.Add(groupsim.Cluster{Name: name, Fate: func(_, release string) groupsim.Fate {
		return map[bool]groupsim.Fate{true: groupsim.NeverJoins}[s.bad[release]]
	}})}
}

// groupSite is its own store.
type groupSite struct {
	*groupImages
	c *groupsim.Cluster
}

func (s groupSite) add(name string) {
	s.c.Add(groupsim.Group{Name: name, Release: s.releases[0], Nodes: 1})
}

func (s groupSite) put(name, like string) { rigtest.Must(s.T, s.c.Put(name, s.c.Group(like).Release)) }

func (s groupSite) release(name string) int {
	return slices.Index(s.releases, s.c.Group(name).Heading())
}

func (s groupSite) work() { s.eks.Run() }

func (s groupSite) grow(name string) { s.c.Edit(name, func(g *groupsim.Group) { g.Nodes++ }) }

func (s groupSite) mark(name, key, value string) {
	s.c.Edit(name, func(g *groupsim.Group) { g.Tags = map[string]string{key: value} })
}

func (s groupSite) own(name string) { s.mark(name, "crossplane-kind", "nodegroup.eks.aws.upbound.io") }

func (s groupSite) remove(name string) { s.c.Delete(name) }

func (s groupSite) marks(name string) []string {
	item, err := s.Ledger.Get(s.T.Context(), "nodegroups", rig.Region+"/"+s.c.Name)
	var record struct {
		Groups map[string]struct{ Marks map[string]string }
	}
	rigtest.Must(s.T, errors.Join(err, json.Unmarshal(item.Body, &record)))
	for arn, g := range record.Groups {
		if strings.Contains(arn, "/"+name+"/") {
			return slices.Collect(maps.Keys(g.Marks))
		}
	}
	return []string{"no record of " + name}
}

func (s groupSite) updates(call groupsim.Call) bool {
	return call.Action == groupsim.UpdateVersion && call.Cluster == s.c.Name
}

func (s groupSite) writes() int {
	return len(slices.DeleteFunc(s.eks.TakeCalls(), func(call groupsim.Call) bool { return !s.updates(call) }))
}

func (s groupSite) loseAnswers() {
	s.eks.Around = func(call groupsim.Call, run func() error) error {
		if err := run(); err != nil || !s.updates(call) {
			return err
		}
		return errors.New("the answer was lost")
	}
}

func (s groupSite) contend(on bool) {
	s.eks.Around = func(call groupsim.Call, run func() error) error {
		if on && s.updates(call) {
			return groupsim.ErrInUse
		}
		return run()
	}
}
