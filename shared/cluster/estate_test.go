package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// estate has the clusters staging and prod. Each has an adopted object "a" on release 0, with a node.
type estate struct {
	rigtest.World
	source
	driver        driver
	staging, prod site
	// store holds prod's objects.
	store store
}

func newEstate(t *testing.T, kind config.Kind) *estate { return newEstateOf(t, drivers[kind]) }

func newEstateOf(t *testing.T, d driver) *estate {
	entry := func(name string) string { return fmt.Sprintf("{name: %s, "+d.entry+"}", name, name) }
	e := &estate{World: rigtest.New(t, "clusters: [%s, %s]", entry("staging"), entry("prod")), driver: d}
	e.source = d.source(e.World)
	e.staging, e.prod = e.install("staging"), e.install("prod")
	if e.store, _ = e.prod.(store); e.store == nil {
		e.store = apiServer{e}
	}
	for name, s := range map[string]site{"staging": e.staging, "prod": e.prod} {
		s.add("a")
		s.work()
		e.command(name, rollout.Adopt, "a")
	}
	e.sweeps(2)
	e.TakeMessages()
	return e
}

// settings are prod's.
func (e *estate) settings() *config.Cluster { return &e.Config.Clusters[1] }

// sweeps returns prod's findings at the last one.
func (e *estate) sweeps(n int) (last []finding.Finding) {
	for range n {
		e.Clock.Advance(rigtest.Interval)
		e.staging.work()
		e.prod.work()
		last = e.Tick()
		for i, s := range []site{e.staging, e.prod} {
			if person, needed := s.(*clusterAPISite); needed && person.heed(last, e.Config.Clusters[i].Mode) {
				e.Tick()
			}
		}
	}
	return slices.DeleteFunc(last, func(f finding.Finding) bool { return f.Cluster != "prod" })
}

// follow publishes a good release, and gives it time for a copy, a canary and a node in each cluster.
func (e *estate) follow(release int) []finding.Finding {
	e.publish(release, false)
	return e.sweeps(8)
}

// behindAWindow leaves only the window between prod and release 1.
func (e *estate) behindAWindow() {
	e.settings().Window = &config.Window{From: "03:00", To: "04:00"}
	e.finds(e.follow(1), finding.Waiting, finding.WindowClosed)
	e.names(e.prod, 0)
	e.writes()
}

func (e *estate) visit(name string, v fleet.Visit) []finding.Finding {
	v.Cluster, _ = e.Config.Cluster(name)
	return e.Fleet().Run(e.T.Context(), v).Findings
}

func (e *estate) command(cluster string, verb rollout.Verb, names ...string) []finding.Finding {
	e.Clock.Advance(time.Second)
	for i := range names {
		names[i] = strings.ReplaceAll(e.driver.prefix, "%s", cluster) + names[i]
	}
	return e.visit(cluster, fleet.Visit{Command: rollout.Command{Verb: verb, Names: names, At: e.Clock.Now()}})
}

func (e *estate) client() *kube.Client {
	client, err := kube.New(e.server().Config())
	rigtest.Must(e.T, err)
	return client
}

func (e *estate) server() *kubesim.Server {
	return e.prod.(interface{ server() *kubesim.Server }).server()
}

func (e *estate) writes() int { return e.store.writes() }

// forget loses all of the ledger but the marks, for a platform that keeps them there.
func (e *estate) forget() {
	marks, err := e.Ledger.List(e.T.Context(), e.driver.marksIn)
	rigtest.Must(e.T, err)
	e.Ledger.Wipe()
	for _, item := range marks {
		item.Version = 1
		rigtest.Must(e.T, e.Ledger.Put(e.T.Context(), item))
	}
}

// launch has prod's object get a release that gives no node, and then need one.
func (e *estate) launch(release int) []finding.Finding {
	e.T.Helper()
	for i := 0; i < 4 && e.prod.release("a") != release; i++ {
		e.sweeps(1)
	}
	e.names(e.prod, release)
	e.prod.grow("a")
	return e.sweeps(10)
}

// never sweeps, and fails if prod's object names a release at any time.
func (e *estate) never(release, sweeps int) (last []finding.Finding) {
	e.T.Helper()
	for range sweeps {
		if last = e.sweeps(1); e.prod.release("a") == release {
			e.T.Fatalf("a names release %d: %+v", release, last)
		}
	}
	return last
}

// canaries checks how many amiferry has made in prod since the last count of writes, and that none is left.
func (e *estate) canaries(want int) {
	e.T.Helper()
	made := slices.DeleteFunc(e.server().TakeRequests(), func(r kubesim.Request) bool { return r.Method != http.MethodPost || r.Plural != e.driver.nodes.Plural })
	rigtest.Equal(e.T, "canaries made", len(made), want)
	for _, resource := range []kube.Resource{e.driver.nodes, e.driver.resource} {
		rigtest.Must(e.T, kube.Each(e.T.Context(), e.client(), resource, func(o metav1.PartialObjectMetadata) {
			if o.Labels[rollout.MarkCanary] != "" {
				e.T.Errorf("%s is left", o.Name)
			}
		}))
	}
}

func (e *estate) names(s site, release int) {
	e.T.Helper()
	rigtest.Equal(e.T, "the release of a", s.release("a"), release)
}

func (e *estate) finds(found []finding.Finding, state finding.State, reason finding.Reason) {
	e.T.Helper()
	if !slices.ContainsFunc(found, func(f finding.Finding) bool { return f.State == state && f.Reason == reason }) {
		e.T.Errorf("no %s %s in %+v", state, reason, found)
	}
}

func (e *estate) toldOnce(reason finding.Reason) {
	e.T.Helper()
	times := 0
	for _, m := range e.TakeMessages() {
		for _, f := range m.Findings {
			if f.Cluster == "prod" && f.State == finding.Changed && f.Reason == reason {
				times++
			}
		}
	}
	rigtest.Equal(e.T, "messages of "+string(reason), times, 1)
}
