package parameter_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kopssim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const (
	cis     = `mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1], prune: {keep: 1}}]`
	staging = `{name: staging, kind: kops, region: eu-west-1, kubeconfigSecret: staging, publish: {cis: /staging}}`
)

// world has the kops clusters staging and prod, each with a node on build 1. Only staging follows its parameter unasked.
type world struct {
	rigtest.World
	staging, prod *kopssim.Cluster
	bad           map[string]bool
}

func newWorld(t *testing.T, prodKeys string) *world {
	w := &world{World: rigtest.New(t, cis), bad: map[string]bool{}}
	w.build("1")
	w.Settle()
	w.staging, w.prod = w.install("staging"), w.install("prod")
	w.Configure("%s\nclusters: [%s, {name: prod, kind: kops, region: eu-west-1, publish: {cis: /prod}, %s}]", cis, staging, prodKeys)
	return w
}

func (w *world) install(name string) *kopssim.Cluster {
	c, err := kopssim.Install(w.T.Context(), w.EC2, w.Clock, rigtest.Home, name, w.id("1"))
	rigtest.Must(w.T, err)
	c.Joins = func(id string) bool { return !w.bad[w.version(id)] }
	w.Reach(name, c.API.Config())
	return c
}

func (w *world) build(version string) image.Image { return w.buildFor(image.X86, version) }

func (w *world) buildFor(arch image.Arch, version string) image.Image {
	return w.Release("cis-"+string(arch)+"-"+version, func(img *ec2sim.Image) {
		img.Owner, img.Public, img.Arch, img.ENA = ec2sim.Account, false, arch, true
	})
}

// id is that of a version's x86_64 copy.
func (w *world) id(version string) string {
	copies := w.EC2.Copies(rigtest.Home)
	if at := slices.IndexFunc(copies, func(c ec2sim.Image) bool { return c.Name == "cis-x86_64-"+version }); at >= 0 {
		return copies[at].ID
	}
	return ""
}

func (w *world) version(id string) string {
	if img, found := w.EC2.Lookup(ec2sim.Account, image.Ref{Region: rigtest.Home, ID: id}); found && strings.HasPrefix(img.Name, "cis-") {
		return img.Name[strings.LastIndex(img.Name, "-")+1:]
	}
	return id
}

func (w *world) holds(name, version string) {
	w.T.Helper()
	w.Clock.Advance(time.Second)
	rigtest.Equal(w.T, name, w.version(w.EC2.Parameter(rigtest.Home, name)), version)
}

// sweeps returns the findings of the last about prod's parameters.
func (w *world) sweeps(n int) (last []finding.Finding) {
	for range n {
		if w.Clock.Advance(rigtest.Interval); w.staging != nil {
			w.staging.Update("/staging/x86_64")
			rigtest.Must(w.T, w.staging.Roll(w.T.Context()))
		}
		last = w.Tick()
	}
	return slices.DeleteFunc(last, func(f finding.Finding) bool { return !strings.HasPrefix(f.Object, "parameter/eu-west-1/prod") })
}

func (w *world) follow(version string) []finding.Finding {
	w.build(version)
	return w.sweeps(6)
}

func (w *world) settings() *config.Cluster { return &w.Config.Clusters[len(w.Config.Clusters)-1] }

func (w *world) visit(v fleet.Visit) cluster.Outcome {
	w.Clock.Advance(time.Second)
	v.Cluster, v.Command.At = *w.settings(), w.Clock.Now()
	return w.Fleet().Run(w.T.Context(), v)
}

func (w *world) command(verb rollout.Verb, to string, names ...string) []finding.Finding {
	return w.visit(fleet.Visit{Command: rollout.Command{Verb: verb, To: to, Names: names}}).Findings
}

func (w *world) give(kind control.Kind, target string) {
	_, err := w.Give(w.T.Context(), control.Control{Kind: kind, Target: target, Comment: "why"}, 0)
	rigtest.Must(w.T, err)
	w.TakeEvents() // the next sweep is the one run that heeds it
}

func (w *world) finds(found []finding.Finding, want ...string) {
	w.T.Helper()
	if got := rigtest.Gist(found); !slices.Equal(got, want) {
		w.T.Errorf("want %q, got %+v", want, found)
	}
}

func (w *world) stage(version string) rollout.Progress {
	return w.visit(fleet.Visit{DryRun: true}).Report("prod").Of(rollout.Release{Line: "cis", Version: "cis@" + version, Arch: image.X86})
}
