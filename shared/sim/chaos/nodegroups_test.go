package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

const (
	oneAtATime    invariant = "one node group of a cluster is updated at a time"
	smallestFirst invariant = "the smallest node group that has nodes tries a release first"
	oneFailure    invariant = "a release whose nodes never join costs one update"
	plainUpdate   invariant = "an update names its version of Kubernetes and its release, has a token, and is not forced"
)

// managed is a world of EKS clusters with managed node groups. Their values are release versions.
type managed struct {
	*pinned
	sim *groupsim.Sim
	// own holds their sites. tried counts the updates to each release, in all of them.
	own   []*site
	tried map[string]int
}

// addGroups lets node groups follow the releases.
func (p *pinned) addGroups() *managed {
	p.groups = &managed{pinned: p, sim: groupsim.New(p.aws), tried: map[string]int{}}
	p.ec2.Beside = p.groups.sim.Answer
	p.groups.sim.Around = func(_ groupsim.Call, run func() error) error { return p.aroundEC2(ec2sim.Call{}, run) }
	return p.groups
}

// groupAdapter reports on a cluster of groupsim.
type groupAdapter struct {
	*managed
	c *groupsim.Cluster
}

// nodeGroupDay is the story of good and bad releases that go from staging to production, while calls fail and runs die.
func nodeGroupDay(w *world) {
	m := (&pinned{world: w, aws: &karpentersim.AWS{EC2: w.ec2, Region: home}, family: "al2023"}).addGroups()
	w.configure(fmt.Sprintf(`region: %s
clusters:
- {name: staging, kind: eks, eksCluster: staging, mode: follow}
- {name: shop, kind: eks, eksCluster: shop, mode: follow, after: [staging], bake: %s}
`, home, pick(&w.engine, "12m", "25m")))
	m.publish(false)
	for _, settings := range w.config.Clusters {
		m.install(settings)
	}
	w.weather = w.drawWeather()
	w.weather.meddle = 0
	length := w.between(8*sweepInterval, 16*sweepInterval)
	for at := w.between(0, time.Minute); at < length; at += sweepInterval {
		w.after(at, w.sweep)
	}
	w.after(w.between(0, sweepInterval), func() { m.publish(w.chance(0.4)) })
	if w.chance(0.5) {
		w.after(w.between(sweepInterval, length), func() { m.publish(w.chance(0.3)) })
	}
	if w.steered {
		w.drawControls(length)
		for range w.rng.IntN(4) {
			w.after(w.between(length/4, length), m.goBack)
		}
	}
	if w.runFor(length); len(w.violations) > 0 {
		return
	}
	w.endFaults()
	w.endControls()
	w.sweepFor(2 * sweepInterval)
	// Seven sweeps outlast an update that fails. A bake may start late, and two more sweeps bring its end to the later cluster.
	for still := 0; still < 7 || still < 10 && len(m.waitingFor(finding.Baking)) > 0; still++ {
		before := w.count["eks advance"]
		if w.sweepFor(sweepInterval); w.count["eks advance"] > before {
			still = -3
		}
	}
	if w.count["deny given"] > 0 {
		w.sweepFor(time.Hour) // after which a stuck gate sends its message
	}
	w.checkSites()
	if slices.ContainsFunc(m.waitingFor(finding.GateStuck), func(object string) bool {
		return !w.holds(func(f finding.Finding) bool { return f.Object == object && f.Reason == finding.GateStuck })
	}) {
		w.sweepFor(time.Hour) // the same, for a gate that is stuck with no deny
	}
	w.checkQuiet()
}

// waitingFor lists the groups of which the last run gave a reason.
func (m *managed) waitingFor(reason finding.Reason) (objects []string) {
	for _, s := range m.own {
		for _, o := range s.objects {
			if slices.ContainsFunc(m.lastFound(o.ref), func(f finding.Finding) bool { return f.Object == o.ref && f.Reason == reason }) {
				objects = append(objects, o.ref)
			}
		}
	}
	return objects
}

func (m *managed) publish(dud bool) {
	e := &edition{alias: m.alias(len(m.editions)), serial: len(m.editions), whole: time.Now()}
	if dud {
		e.fate = karpentersim.NeverRegisters
	}
	m.tell("AWS releases %s; its nodes never join: %t", e.alias, dud)
	m.editions, m.standing = append(m.editions, e), append(m.standing, e)
	m.recommend(e.alias)
}

// goBack has a person roll back a group that amiferry has updated, or its owner put the first release back.
func (m *managed) goBack() {
	s := pick(&m.engine, m.own...)
	o, c := pick(&m.engine, s.objects...), s.adapter.(groupAdapter).c
	g, first := c.Group(o.name), m.valueOf(m.editions[0])
	switch {
	case m.scheduleOnly, g.Release == first, g.Heading() != g.Release:
	case m.chance(0.5):
		m.command(s.name, o.ref, rollout.Rollback)
	default:
		m.note("undone", "its owner puts %s back on %s", o.name, first)
		m.must(c.Update(o.name, groupsim.Request{Version: g.Version, Release: first}))
		o.edited("")
		o.undone = o.left == nil
		m.everReverted = append(m.everReverted, rejection{cluster: s.name, release: m.editionOf(g.Release).release().version, at: time.Now()})
	}
}

func (m *managed) install(settings config.Cluster) {
	a := groupAdapter{managed: m}
	a.c = m.sim.Add(groupsim.Cluster{Name: settings.Name, Account: settings.Account, Fate: func(_, value string) groupsim.Fate {
		return map[bool]groupsim.Fate{true: groupsim.NeverJoins}[m.editionOf(value).fate != karpentersim.Joins]
	}})
	m.newAPI(settings.Name)
	s := m.addSite(settings, site{adapter: a, replaces: true, writesAWS: true, noSpare: true})
	m.own = append(m.own, s)
	for i, nodes := range m.rng.Perm(3) {
		o := &object{name: fmt.Sprint(settings.Name, "-", i), adopted: true}
		a.c.Add(groupsim.Group{Name: o.name, AMIType: map[string]string{"bottlerocket": "BOTTLEROCKET_x86_64"}[m.family], Release: m.valueOf(m.editions[0]), Nodes: nodes})
		s.add(o, "nodegroup")
	}
	m.adopt(s)
}

func (m *managed) adopt(sites ...*site) {
	for _, s := range sites {
		for _, o := range s.objects {
			m.command(s.name, o.ref, rollout.Adopt)
			m.drain()
			o.left, o.undone = nil, false
		}
	}
}

func (*managed) valueOf(e *edition) string { return groupsim.ReleaseVersion(e.alias, "1.34") }

func (m *managed) editionOf(value string) *edition {
	return m.editions[slices.IndexFunc(m.editions, func(e *edition) bool { return m.valueOf(e) == value })]
}

func (a groupAdapter) watch(call *call) (check func()) {
	rest, own := strings.CutPrefix(call.object, "/clusters/"+a.c.Name+"/node-groups/")
	if !own || call.action != groupsim.UpdateVersion {
		return nil
	}
	name := strings.TrimSuffix(rest, "/update-version")
	before, judge := len(a.c.Group(name).Updates), a.watchWrite(call, a.objectOf(finding.Finding{Cluster: a.c.Name, Object: "nodegroup/" + name}), true)
	return func() {
		if judge(); len(a.c.Group(name).Updates) == before {
			a.count["token repeated"]++
			return
		}
		a.checkUpdate(call.by, a.c.Group(name))
	}
}

func (a groupAdapter) checkUpdate(by *invocation, g groupsim.Group) {
	u := g.Updates[len(g.Updates)-1]
	to, what := a.about(u.Release), fmt.Sprintf("%s updates %s to %s", by, g.Name, u.Release)
	if u.Asked.Version != g.Version || u.Asked.Release == "" || u.Asked.Token == "" || u.Asked.Force {
		a.violate(plainUpdate, "%s with %+v", what, u.Asked)
	}
	for _, name := range a.c.Names() {
		other := a.c.Group(name)
		if name == g.Name || other.Heading() == other.Release {
			continue
		}
		// A run cannot know of what an owner starts after its look.
		if theirs := other.Updates[len(other.Updates)-1]; theirs.Asked.Token != "" || theirs.Started.Before(by.started) {
			a.violate(oneAtATime, "%s, during the update of %s", what, name)
		}
	}
	if by.orders(rollout.Rollback) {
		return
	}
	// One that was put back, was rolled back or is past the release leaves its place to the next.
	smallestIsOut := slices.ContainsFunc(a.site(a.c.Name).objects, func(o *object) bool {
		return a.c.Group(o.name).Nodes == 1 && (o.undone || o.left != nil || a.about(a.names(o)).serial > to.serial)
	})
	if !a.history(to.release).booted && g.Nodes != 1 && (!smallestIsOut || g.Nodes == 0) {
		a.violate(smallestFirst, "%s, and it has %d nodes", what, g.Nodes)
	}
	if a.tried[u.Release]++; to.dud && a.tried[u.Release] > 1 {
		a.violate(oneFailure, "%s", what)
	} else if to.dud {
		a.count["tried a dud"]++
	}
}

func (a groupAdapter) names(o *object) string { return a.c.Group(o.name).Heading() }

func (a groupAdapter) wanted(*object) release { return a.head().release() }

func (a groupAdapter) about(value string) boot {
	e := a.editionOf(value)
	b := boot{release: e.release(), value: value, since: e.whole.Truncate(time.Millisecond), recalled: e.recalled, launches: true, dud: e.fate != karpentersim.Joins}
	if a.history(b.release).booted {
		b.nodes = 1
	}
	return b
}

func (a groupAdapter) history(r release) history {
	e := a.editions[r.serial]
	value := a.valueOf(e)
	h := history{values: []string{value}, everBad: e.fate != karpentersim.Joins, booted: r.serial == 0}
	for _, name := range a.c.Names() {
		g := a.c.Group(name)
		h.works = h.works || g.Nodes > 0 && g.Release == value
		for _, u := range g.Updates {
			if ready := u.Started.Add(a.sim.UpdateTime); u.Release == value && u.Status == "Successful" && g.Nodes > 0 && (!h.booted || ready.Before(h.workedFrom)) {
				h.booted, h.workedFrom = true, ready
			}
		}
	}
	h.showsNode = h.works
	return h
}

func (groupAdapter) denial(l config.Lifecycle, r release) denial {
	return karpenterAdapter{}.denial(l, r)
}

// The story has no spare node, and every release is whole.
func (groupAdapter) flaw(*invocation, *object, string) string    { return "" }
func (groupAdapter) nodeKnown(*invocation, *object, string) bool { return true }
func (groupAdapter) lives(canary) bool                           { return false }
func (groupAdapter) failuresIn(*invocation) []string             { return nil }

func (a groupAdapter) busy(time.Time) bool {
	return slices.ContainsFunc(a.c.Names(), func(name string) bool { return a.c.Group(name).Heading() != a.c.Group(name).Release })
}

// checkSettled holds that a group has the newest release if that is good, and that a person has heard of it if not.
func (a groupAdapter) checkSettled(o *object) (follows bool) {
	newest, g := a.about(a.valueOf(a.head())), a.c.Group(o.name)
	if n := len(g.Updates); n > 0 && g.Updates[n-1].Status == "Failed" {
		o.patchedBy = nil // EKS has taken that write back
	}
	gaveUp := slices.ContainsFunc(a.sites, func(s *site) bool { return a.everGaveUp(s.name, newest.version) })
	held := slices.ContainsFunc(a.controls, func(g *given) bool {
		return (g.kind == control.Deny || g.kind == control.Freeze) && a.mayHold(g, time.Now())
	})
	switch {
	case o.undone:
		if g.Release == a.valueOf(a.editions[0]) && !a.believes(o.ref, finding.Attention, finding.PatchUndone) {
			a.violate(converges, "no one was told that %s was put back", o.name)
		}
	case gaveUp, held, len(a.everReverted) > 0: // any of which may rightly hold it, or the group that goes first
	case !newest.dud && len(a.eks) > 0:
		return true // the shared rules know what a Karpenter cluster may hold
	case !newest.dud && g.Release != newest.value:
		a.violate(converges, "%s is on %s, and nothing holds %s", o.name, g.Release, newest.value)
	case newest.dud && len(a.settings(a.c.Name).After) == 0 && g.Nodes == 1 && !a.believes(o.ref, finding.Attention, finding.UpdateFailed) &&
		(g.Release == a.valueOf(a.editions[0]) || !a.believes(o.ref, finding.Warning, finding.ImageFailed)): // it may since have taken an earlier release
		a.violate(converges, "no one was told that the update of %s failed", o.name)
	}
	return false
}

func TestSeedsOfNodeGroups(t *testing.T) {
	runSeeds(t, 10, nodeGroupDay, []string{"eks advance", "tried a dud", "baked"})
}

func TestSeedsOfSteeredNodeGroups(t *testing.T) {
	runSeeds(t, 30, steered(nodeGroupDay), []string{"eks advance", "deny given", "freeze given", "undone", "rolled back by hand"})
}

func TestSabotageOfNodeGroupsIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, nodeGroupDay, map[string]plot{
		"no version is sent":      {stripRequest(groupsim.UpdateVersion, `,"version":"1.34"|"version":"1.34",`), plainUpdate, 1},
		"sizes are misread":       {rewriteReplies(`"desiredSize":1`, `"desiredSize":9`), smallestFirst, 1},
		"the image gets no blame": {rewriteReplies(`NodeCreationFailure`, `Unknown`), oneFailure, 2},
		"the bake is ignored":     {regating(func(c *config.Cluster) { c.Bake = 0 }), bakeKept, 6},
	})
}
