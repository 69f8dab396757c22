package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

const staysInStaging invariant = "a build that sets off staging's alarm never leaves staging"

const (
	ownMirror = "cis"
	// ownMirrorYAML lacks its closing brace, so that more keys can follow.
	ownMirrorYAML = `{name: cis, source: {owner: self, name: "cis-*", region: ` + upstream + `}, regions: [` + home + `], accounts: ["` + staging + `"]`
	ownPath       = "/kops/cis"
	ownYAML       = `region: %[1]s
mirrors: [%[2]s}]
clusters:
- {name: staging, kind: karpenter, account: %[3]q, kubeconfigSecret: staging, mode: follow, alarms: [staging]}
- {name: shop, kind: karpenter, account: %[3]q, kubeconfigSecret: shop, mode: follow, after: [staging], bake: %[4]s, canary: %[5]t}
- {name: %[6]s, kind: kops, account: %[3]q, after: [staging], bake: %[4]s, publish: {cis: %[7]s}}
`
)

// ownBuilds is the story of a company's own images. The hub makes two builds, under faults, for a member's
// clusters. The first must reach them all, and the second sets off staging's alarm once it runs there.
func ownBuilds(w *world) {
	w.windows = map[string]span{}
	w.ec2.InvisibleFor = w.between(0, copies.Grace/4)
	w.ec2.CopyTime = w.ec2.InvisibleFor + w.between(time.Second, 4*time.Minute)
	w.ec2.Trust(staging, true)
	whole := fmt.Sprintf(ownYAML, home, ownMirrorYAML, staging, bakeTime, w.chance(0.5), kopsName, ownPath)
	p := w.copyFirstBuild(whole)
	w.configure(whole)
	p.installOwn("staging", "shop")
	p.setAlarm(p.site("staging"), ec2sim.AlarmOK)
	p.drain()

	good := p.buildUnderFaults()
	p.sweepUntil(func() bool { return !slices.ContainsFunc(w.sites, func(s *site) bool { return !p.isOn(s, good) }) })
	w.checkSites()
	if len(w.violations) > 0 || slices.ContainsFunc(w.sites, func(s *site) bool { return !p.isOn(s, good) }) {
		return // faults can use up the attempts at a copy or a canary, and checkSites has judged that
	}
	w.count["a build reached every cluster"]++

	bad := p.buildUnderFaults(p.alarmOnceItRuns)
	p.sweepUntil(func() bool { return !w.site("staging").alarmedAt.IsZero() })
	w.sweepFor(2 * bakeTime)
	for _, s := range w.sites[1:] {
		if !p.isOn(s, good) {
			w.violate(staysInStaging, "%s has left %s for %s", s.name, good.alias, bad.alias)
		}
	}
	if !w.site("staging").alarmedAt.IsZero() {
		w.count["a build stayed in staging"]++
		if !w.everMailed(func(f finding.Finding) bool {
			return f.Reason == finding.AlarmDuringBake && strings.Contains(f.Next, "--from "+bad.alias)
		}) {
			w.violate(trueNews, "no one was told that %s set off the alarm", bad.alias)
		}
	}
	w.checkCanariesStop()
}

// copyFirstBuild deploys a config's last mirror alone, and has it copy a build with no faults.
func (w *world) copyFirstBuild(yaml string) *pinned {
	p := &pinned{world: w, aws: &karpentersim.AWS{EC2: w.ec2, Region: home}, family: ownMirror}
	w.builds, w.config = p, w.parse([]byte(yaml))
	w.redeploy(func(c *config.Config) { c.Clusters, c.Mirrors = nil, c.Mirrors[len(c.Mirrors)-1:] })
	first := p.addBuild()
	p.sweepUntil(func() bool { return p.copyOf(first) != "" })
	return p
}

// installOwn starts the named Karpenter clusters on that build, and adds the kops cluster.
func (p *pinned) installOwn(names ...string) {
	first := p.editions[0]
	for _, name := range names {
		settings, _ := p.config.Cluster(name)
		c := p.addCluster(settings)
		p.addClass(c, &nodeClass{object: object{name: c.name + "-0"}, nodes: 2}, karpentersim.Class{Terms: []karpentersim.Term{{ID: p.copyOf(first)}}})
		p.must(c.Run(p.t.Context()))
		c.JoinTime = p.between(0, 4*time.Minute)
	}
	kops, _ := p.config.Cluster(kopsName)
	p.addSite(kops, site{adapter: parameterAdapter{p, new(string)}, writesAWS: true}).add(&object{name: home + ownPath + "/x86_64"}, "parameter")
	p.runKarpenter()
	for _, c := range p.eks {
		p.command(c.name, c.classes[0].name, rollout.Adopt)
	}
}

func (p *pinned) addBuild() *edition {
	e := &edition{alias: fmt.Sprint(ownMirror, "@", 9+len(p.editions)), serial: len(p.editions), whole: time.Now()}
	e.source = p.ec2.AddImage(ec2sim.Image{Image: image.Image{
		Ref: image.Ref{Region: upstream}, Name: "cis-" + e.release().version, Boot: image.Boot{ENA: true},
	}}).ID
	p.trusted[e.source] = pedigree{release: e.serial, arch: image.X86, built: true}
	p.editions, p.standing = append(p.editions, e), append(p.standing, e)
	p.tell("the hub builds %s", e.alias)
	p.announceChanges()
	return e
}

// objectOn names what has a copy of a build, or is "". It goes by the id, since EC2 can hide a copy until a second is made.
func (p *pinned) objectOn(id string) string {
	for _, c := range p.eks {
		for _, o := range c.objects {
			class, err := c.Class(p.t.Context(), o.name)
			p.must(err)
			if slices.ContainsFunc(class.Spec.Terms, func(t karpentersim.Term) bool { return t.ID == id }) {
				return o.ref
			}
		}
	}
	if kops := p.site(kopsName); *kops.adapter.(parameterAdapter).id == id {
		return kops.objects[0].ref
	}
	return ""
}

// happenToBuilds is happen for the clusters that follow them.
func (p *pinned) happenToBuilds() {
	switch c := pick(&p.engine, p.eks...); p.rng.IntN(6) {
	case 0, 1:
		p.drawBuild()
	case 2:
		p.command(c.Name, c.classes[0].name, pick(&p.engine, rollout.Rollback, rollout.Rollback, rollout.Retry))
	case 3:
		p.loseNode(c)
	case 4:
		p.grow(c, c.classes[0])
	}
}

func (p *pinned) drawBuild() {
	if e := p.addBuild(); p.chance(0.3) {
		e.fate = p.drawDeath()
		p.tell("its fate is %d", e.fate)
	}
}

// copyOf is "" until the member has an available one.
func (p *pinned) copyOf(e *edition) string {
	return append(p.copies(route{e.source, place{staging, home}}, image.Available), "")[0]
}

func (p *pinned) buildUnderFaults(then ...func(*edition)) *edition {
	p.weather, p.scheduleOnly, p.calmSince = p.drawWeather(), false, time.Time{}
	p.weather.meddle = 0
	e, length := p.addBuild(), p.between(3*sweepInterval, 14*sweepInterval)
	for _, do := range then {
		do(e)
	}
	for at := p.between(0, time.Minute); at < length; at += sweepInterval {
		p.after(at, p.sweep)
	}
	if p.chance(0.2) {
		p.after(p.between(0, length), p.wipeLedger)
	}
	p.runFor(length)
	p.endFaults()
	return e
}

// alarmOnceItRuns sets off staging's alarm before a build's bake can have ended.
func (p *pinned) alarmOnceItRuns(e *edition) {
	const looks = 30 * time.Second
	var look func()
	look = func() {
		if slices.ContainsFunc(p.claims(p.eks[0]), func(claim karpentersim.NodeClaim) bool {
			return claim.Is("Initialized") && claim.Labels[karpentersim.LabelPool] != "" && p.aliasOf(claim.Status.ImageID) == e.alias
		}) {
			p.after(p.between(0, bakeTime/2), func() { p.setAlarm(p.site("staging"), ec2sim.AlarmFiring) })
		} else {
			p.after(looks, look)
		}
	}
	look()
}

func (p *pinned) isOn(s *site, e *edition) bool { return s.names(s.objects[0]) == e.alias }

// sweepUntil allows for every attempt at two canaries. It decides only how long to wait.
func (p *pinned) sweepUntil(done func() bool) {
	for limit := time.Now().Add(2 * maxCanaries * canaryTime); !done() && !p.caught && time.Now().Before(limit); {
		p.sweepFor(sweepInterval)
	}
	p.sweepFor(sweepInterval)
}

func TestSeedsOfOwnBuilds(t *testing.T) {
	runSeeds(t, 6, ownBuilds, []string{"a build reached every cluster", "a build stayed in staging", "baked", "karpenter canary", "karpenter advance", "kops advance", "wiped"})
}

func TestSabotageOfOwnBuildsIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, ownBuilds, map[string]plot{
		"a parameter's bake is ignored": {regating(func(c *config.Cluster) {
			if c.Kind == config.Kops {
				c.Bake = 0
			}
		}), bakeKept, 1},
		"the alarm is ignored": {regating(func(c *config.Cluster) { c.Alarms = nil }), staysInStaging, 1},
	})
}
