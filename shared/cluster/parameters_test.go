package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kopssim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// The cases that a parameter has no part in. It has no annotations, no owner and no canary, and a path serves a whole cluster.
var notForParameters = []string{
	"what a tool owns is only proposed", "ignore protects an object in any letter case", "propose mode makes no canary unasked",
	"a rollback keeps the other objects off that release", "a revert by hand keeps the other objects off that release",
	"so does one before the release has had its verdict", "deleting the object that tried a release does not",
	"a conflict that lasts needs attention",
}

func TestContractOfParameters(t *testing.T) {
	for name, play := range contract {
		if !slices.Contains(notForParameters, name) {
			t.Run(name, func(t *testing.T) { play(newParameterEstate(t)) })
		}
	}
}

// newParameterEstate has kops clusters. Their object "a" is the path /CLUSTER/a.
func newParameterEstate(t *testing.T) *estate {
	const mirror = `mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1]}]`
	const entry = `{name: %s, kind: kops, region: eu-west-1, kubeconfigSecret: %[1]s, publish: {cis: /%[1]s/a}}`
	w := rigtest.New(t, mirror)
	builds := &ownBuilds{World: w, bad: map[int]bool{}}
	builds.publish(0, false)
	w.Settle()
	w.Configure("%s\nclusters: [%s, %s]", mirror, fmt.Sprintf(entry, "staging"), fmt.Sprintf(entry, "prod"))
	e := &estate{World: w, source: builds, driver: driver{prefix: "/%s/", marksIn: "parameters"}, staging: builds.install("staging"), prod: builds.install("prod")}
	e.store = e.prod.(store)
	e.sweeps(2)
	e.TakeMessages()
	return e
}

type ownBuilds struct {
	rigtest.World
	sources []string
	bad     map[int]bool
}

func (s *ownBuilds) publish(n int, bad bool) {
	img := s.Release(fmt.Sprint("cis-", n), func(img *ec2sim.Image) { img.Owner, img.Public, img.ENA = ec2sim.Account, false, true })
	s.sources, s.bad[n] = append(s.sources, img.ID), bad
}

func (s *ownBuilds) mend(n int) { delete(s.bad, n) }

func (s *ownBuilds) releaseOf(id string) int {
	img, _ := s.EC2.Lookup(ec2sim.Account, image.Ref{Region: rig.Region, ID: id})
	return slices.Index(s.sources, img.CopiedFrom)
}

func (s *ownBuilds) install(name string) site {
	c, err := kopssim.Install(s.T.Context(), s.EC2, s.Clock, rig.Region, name, s.EC2.Copies(rig.Region)[0].ID)
	rigtest.Must(s.T, err)
	c.Joins = func(id string) bool { return !s.bad[s.releaseOf(id)] }
	s.Reach(name, c.API.Config())
	return &kopsSite{ownBuilds: s, c: c, parameter: "/" + name + "/a/x86_64"}
}

// kopsSite is its own store. It leaves out what only notForParameters uses.
type kopsSite struct {
	site
	store
	*ownBuilds
	c         *kopssim.Cluster
	parameter string
	// counted is how many values the parameter had had at the last count of writes.
	counted int64
}

func (s *kopsSite) release(string) int { return s.releaseOf(s.EC2.Parameter(rig.Region, s.parameter)) }

func (s *kopsSite) work() {
	s.c.Update(s.parameter)
	rigtest.Must(s.T, s.c.Roll(s.T.Context()))
}

func (s *kopsSite) writes() int {
	revisions, err := s.Jobs().Account.Revisions(s.T.Context(), rig.Region, s.parameter)
	rigtest.Must(s.T, err)
	before := s.counted
	s.counted = revisions[s.parameter].Number
	return int(s.counted - before)
}

func (s *kopsSite) loseAnswers() {
	s.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if err := run(); err != nil || call.Action != "PutParameter" {
			return err
		}
		return errors.New("the answer was lost")
	}
}

// marks leaves out the verdicts, which each look at the nodes notes again.
func (s *kopsSite) marks(string) []string {
	item, err := s.Ledger.Get(s.T.Context(), "parameters", "parameter/"+rig.Region+s.parameter)
	var record struct{ Marks map[string]string }
	rigtest.Must(s.T, errors.Join(err, json.Unmarshal(item.Body, &record)))
	delete(record.Marks, "amiferry/joined")
	return slices.Collect(maps.Keys(record.Marks))
}
