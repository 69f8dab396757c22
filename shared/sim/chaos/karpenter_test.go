package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
)

// pinned is a world of Karpenter clusters, which all use one family.
type pinned struct {
	*world
	aws    *karpentersim.AWS
	family string
	eks    []*eksCluster
	// groups is nil unless node groups follow the same releases.
	groups *managed
	// editions holds every release in order, and standing those that AWS has not gone back from.
	editions, standing []*edition
	// meddling is how often a person edits a class just before amiferry's patch lands.
	meddling float64
}

// edition is what the test knows of one of AWS's releases, or of a mirror's.
type edition struct {
	// source is the id of a mirror's build in the hub.
	source string
	alias  string
	serial int
	// whole is when its last variant was made and recommended.
	whole, recalled time.Time
	// fate is what comes of its launches in every cluster.
	fate karpentersim.Fate
}

type eksCluster struct {
	*karpentersim.Cluster
	*site
	api      *kubesim.Server
	rest     rest
	listed   listing[karpentersim.NodeClaim]
	upgraded bool
	classes  []*nodeClass
	// putBack holds the aliases that a class was taken off by hand.
	putBack map[string]bool
	launches
}

// nodeClass is what the test knows of an EC2NodeClass.
type nodeClass struct {
	object
	// fickle is set if some tool that leaves no mark undoes each patch.
	fickle bool
	// nodes is what its pool's workload needs.
	nodes int
	// served holds, by alias, the runs that were shown a node of it that had been Ready.
	served map[string][]*invocation
	// clogged is the alias of a node that will never be Ready, for which its pool launches no other.
	clogged string
}

func (c *eksCluster) class(name string) *nodeClass {
	return c.classes[slices.IndexFunc(c.classes, func(n *nodeClass) bool { return n.name == name })]
}

// karpenterDay is the story of pins: AWS releases and recalls, tools undo patches, and clusters are upgraded.
func karpenterDay(w *world) {
	karpenterFaults(w)
	if len(w.violations) == 0 {
		w.pins.settle()
	}
}

// karpenterFaults is the story without the settling, which is most of its cost.
func karpenterFaults(w *world) {
	p := &pinned{world: w, aws: &karpentersim.AWS{EC2: w.ec2, Region: home}, family: pick(&w.engine, "al2023", "bottlerocket")}
	w.pins = p
	p.draw()
	w.weather = w.drawWeather()
	p.meddling, w.weather.meddle = w.weather.meddle/2, 0

	length := w.between(6*sweepInterval, 20*sweepInterval)
	for at := w.between(0, time.Minute); at < length; at += sweepInterval {
		w.after(at, w.sweep)
	}
	w.after(w.between(0, sweepInterval), p.release)
	for range 2 + w.rng.IntN(7) {
		w.after(w.between(0, length), p.happen)
	}
	w.drawControls(length)
	if w.bakes {
		w.drawAlarms(length)
	}
	w.runFor(length)
}

// hiddenRecall aims at a recall that the next release hides before any sweep has seen it.
func hiddenRecall(w *world) {
	w.after(sweepInterval+2*time.Minute, func() {
		w.pins.recall()
		w.pins.release()
	})
	karpenterFaults(w)
}

func (p *pinned) alias(serial int) string {
	if p.family == "bottlerocket" {
		return fmt.Sprintf("bottlerocket@v1.%d.0", 8+serial) // past 9, where text and numbers sort apart
	}
	return fmt.Sprintf("al2023@v202608%02d", 1+serial)
}

func (p *pinned) draw() {
	e := &p.engine
	p.windows = map[string]span{}
	yaml := "region: " + home + "\nclusters:\n"
	for i, name := range []string{"staging", "shop"}[:pick(e, 1, 2, 2)] {
		yaml += fmt.Sprintf("- {name: %s, kind: karpenter, kubeconfigSecret: %[1]s, mode: %s, soak: %s",
			name, pick(e, "follow", "follow", "follow", "follow", "follow", "follow", "propose"), pick(e, "0s", "8m", "22m"))
		yaml += pick(e, "", "", ", canary: true", ", canary: false", ", canary: false")
		if i > 0 {
			yaml += ", after: [staging]"
		}
		if p.chance(0.2) {
			yaml += ", deny: [" + p.alias(2+p.rng.IntN(2)) + "]"
		}
		if p.chance(0.3) {
			yaml += p.drawWindow(name)
		}
		yaml += "}\n"
	}
	p.configure(yaml)
	p.installAll()
}

// installAll installs the config's Karpenter clusters.
func (p *pinned) installAll() {
	// The first release predates Kubernetes 1.35.
	for serial, versions := range [][]string{{"1.34"}, {"1.34", "1.35"}} {
		p.editions = append(p.editions, &edition{alias: p.alias(serial), serial: serial, whole: time.Now()})
		p.recommend(p.alias(serial), versions...)
	}
	p.standing = slices.Clone(p.editions)
	for _, settings := range p.config.Clusters {
		switch {
		case settings.Kind == config.EKS:
			p.groups.install(settings)
		case settings.Kind == config.Karpenter && settings.Name != labName:
			p.install(settings)
		}
	}
	p.runKarpenter()
	p.drain()
}

// recommend publishes a whole release. Naming an earlier one again is a recall.
func (p *pinned) recommend(alias string, kubernetes ...string) {
	if p.groups != nil {
		p.groups.sim.Release(alias, kubernetes...)
	} else {
		p.aws.Release(alias, kubernetes...)
	}
}

func (p *pinned) addCluster(settings config.Cluster) *eksCluster {
	ctx, c := context.Background(), &eksCluster{api: p.newAPI(settings.Name), putBack: map[string]bool{}}
	c.site = p.addSite(settings, site{adapter: karpenterAdapter{p, c}, replaces: true})
	c.api.Name = settings.Name
	var err error
	c.Cluster, err = karpentersim.Install(ctx, c.api.Config(), p.aws, settings.Name)
	p.must(err)
	p.eks = append(p.eks, c)
	c.Account = c.account
	p.drawLaunches(c)
	return c
}

func (p *pinned) addClass(c *eksCluster, n *nodeClass, class karpentersim.Class) {
	class.Name, n.served = n.name, map[string][]*invocation{}
	p.must(c.AddClass(context.Background(), class))
	p.must(c.AddPool(context.Background(), karpentersim.Pool{Name: n.name, Class: n.name, Nodes: n.nodes, Budgets: []karpentersim.Budget{{Nodes: "100%"}}}))
	c.classes = append(c.classes, n)
	c.add(&n.object, "ec2nodeclass")
}

func (p *pinned) install(settings config.Cluster) {
	ctx, c := context.Background(), p.addCluster(settings)
	for i := range 1 + p.rng.IntN(2) {
		n := &nodeClass{object: object{name: fmt.Sprintf("%s-%d", c.Name, i), owned: p.chance(0.1)}, fickle: p.chance(0.25), nodes: pick(&p.engine, 0, 2, 2, 2)}
		class := karpentersim.Class{Alias: p.alias(p.rng.IntN(2))}
		if n.owned {
			class.Labels = map[string]string{"app.kubernetes.io/managed-by": "Helm"}
		}
		p.addClass(c, n, class)
		if p.chance(0.75) {
			p.command(c.Name, n.name, rollout.Adopt)
		}
		p.tell("%s names %s; Helm owns it: %t; fickle: %t", n.name, class.Alias, n.owned, n.fickle)
	}
	p.must(c.Run(ctx))
	c.JoinTime = p.between(0, 4*time.Minute)
}

// runKarpenter goes on to the end of the story.
func (p *pinned) runKarpenter() {
	for _, c := range p.eks {
		changes := c.api.Version()
		for _, n := range c.Launches { // one that dies at once leaves no trace in the API
			changes += n
		}
		if !p.atRest(&c.rest, changes) {
			p.must(c.Run(context.Background()))
		}
	}
	p.after(sweepInterval*2/3, p.runKarpenter)
}

func (p *pinned) head() *edition { return p.standing[len(p.standing)-1] }

// aliasOf names the release of an image.
func (p *pinned) aliasOf(id string) string {
	if made := p.trusted[id]; made.built && p.family == ownMirror {
		return p.editions[made.release].alias
	}
	return p.aws.AliasOf(id)
}

func (p *pinned) pinOf(class karpentersim.NodeClass) string {
	return cmp.Or(class.Alias(), p.aliasOf(class.Spec.Terms[0].ID))
}

// hasImages reports whether a release is whole, and a build's copy has not rightly been left to a person.
func (p *pinned) hasImages(e *edition) bool {
	return !e.whole.IsZero() && (e.source == "" || !p.gaveUp(route{e.source, place{staging, home}}))
}

// edition also takes an id. It is nil for @latest.
func (p *pinned) edition(alias string) *edition {
	if image.IsID(alias) {
		alias = p.aliasOf(alias)
	}
	if i := slices.IndexFunc(p.editions, func(e *edition) bool { return e.alias == alias }); i >= 0 {
		return p.editions[i]
	}
	return nil
}

// settle ends the faults, and checks that the schedule alone moves each pin or tells why not.
func (p *pinned) settle() {
	p.endFaults()
	p.checkCanariesStop()
	p.sweepFor(p.longestSoak())
	p.sweepThroughGates()
	p.tell("the time to converge is over")
	p.checkSites()
	p.checkQuiet()
}

func TestSeedsOfKarpenter(t *testing.T) {
	runSeeds(t, 40, karpenterDay, []string{
		"recalled", "incomplete", "upgraded", "wiped", "edited", "undone", "karpenter ordered", "karpenter advance", "soaked", "passed a window", "passed an earlier cluster",
		"took a superseded release", "told of a recall", "told of a dead pin", "told of an undo", "told of a pool", "proposed",
		"denied", "reverted by hand", "failure reported", "adopt --retry ordered",
		"karpenter canary", "karpenter undo", "canary deleted", "dead claim deleted", "node lost", "spoiled",
		"never registered", "never Ready", "died at launch", "failed to launch", "denied by a policy",
	})
}

func TestSabotageOfKarpenterIsCaught(t *testing.T) {
	t.Parallel()
	// With no parameter of its own and no recommendation, a variant looks like one that AWS never made.
	withoutGPU := sabotage{onRequest: func(c *call) []byte {
		return []byte(strings.NewReplacer("arm64/nvidia", "arm64/none", "nvidia/arm64", "none/arm64").Replace(string(c.body)))
	}}
	noNodeReady := onlyFor(func(c *call) bool { return strings.HasPrefix(c.action, "LIST node") }, rewriteReplies(`"status":"True"`, `"status":"False"`))
	catchSabotage(t, hiddenRecall, map[string]plot{
		"missed writes go uncounted": {rewriteReplies(`"Version":\d+`, `"Version":1`), recallKept, 38},
	})
	catchSabotage(t, karpenterFaults, map[string]plot{
		"a pin's canary is skipped":     {regating(func(c *config.Cluster) { c.Canary = new(false) }), provenOnly, 7},
		"canary: false is ignored":      {regating(func(c *config.Cluster) { c.Canary = new(true) }), fewCanaries, 17},
		"a canary has no taint":         {rewriteRequest("POST nodeclaims", `"taints"`, `"other"`), canaryApart, 4},
		"a class passes for Ready":      {rewriteReplies(`"status":"False"`, `"status":"True"`), okMeansOK, 3},
		"a class's nodes go unseen":     {noNodeReady, nodeKept, 14},
		"soak is ignored":               {ignoring(func(l *config.Lifecycle) { l.Soak = 0 }), soakKept, 22},
		"deny is ignored":               {ignoring(func(l *config.Lifecycle) { l.Deny = nil }), denyKept, 106},
		"window is ignored":             {regating(func(c *config.Cluster) { c.Window = nil }), gateKept, 45},
		"after is ignored":              {regating(func(c *config.Cluster) { c.After = nil }), gateKept, 12},
		"the mode is ignored":           {alwaysFollowing, modeKept, 1},
		"Helm goes unseen":              {rewriteReplies(`managed-by`, `other`), overrideKept, 4},
		"no resourceVersion in a patch": {stripRequest("PATCH ec2nodeclasses", `"resourceVersion":"\d+",`), overrideKept, 48},
		"a variant goes unseen":         {withoutGPU, fitImage, 16},
		"an undo is forgotten":          {rewriteReplies(`amiferry/(applied|undone)`, `other/$1`), undoKept, 57},
		"a rollback is forgotten":       {rewriteReplies(`amiferry/rolled-back`, `other`), forwardOnly, 121},
	})
	catchSabotage(t, karpenterDay, map[string]plot{
		"no pin is undone":                {regating(func(c *config.Cluster) { c.RollbackOnFailure = new(bool) }), rolledBack, 3},
		"a canary's claim is not deleted": {rewriteReplies(`"amiferry/canary":"true"`, `"other":"true"`), canaryEnds, 3},
		"an upgrade goes unseen":          {rewriteReplies(`"minor":"35`, `"minor":"34`), converges, 62},
	})
}
