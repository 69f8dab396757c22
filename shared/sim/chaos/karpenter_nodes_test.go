package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// launches is the test's own account of what came of a Karpenter cluster's launches, by alias.
type launches struct {
	// spoiled holds the fate of the releases that have gone bad in this cluster alone.
	spoiled map[string]karpentersim.Fate
	// failed holds when the simulator first met a release that was bound to give no node.
	failed map[string]time.Time
	// worked holds when the first of a pool's nodes was Ready, of those that a run was shown.
	worked map[string]time.Time
}

func (p *pinned) drawLaunches(c *eksCluster) {
	c.launches = launches{map[string]karpentersim.Fate{}, map[string]time.Time{}, map[string]time.Time{}}
	c.InterruptionQueue = p.chance(0.5)
	p.tell("%s has an interruption queue: %t", c.name, c.InterruptionQueue)
	c.Fate = func(img image.Image) karpentersim.Fate {
		alias := p.aliasOf(img.ID)
		fate := p.fateIn(c, alias)
		if blamesImage(fate) && c.failed[alias].IsZero() {
			p.count[fateNames[fate]]++
			c.failed[alias] = time.Now()
		}
		return fate
	}
}

var fateNames = map[karpentersim.Fate]string{
	karpentersim.NeverRegisters: "never registered", karpentersim.NeverReady: "never Ready", karpentersim.DiesAtLaunch: "died at launch",
	karpentersim.LaunchFails: "failed to launch", karpentersim.Denied: "denied by a policy", karpentersim.NoCapacity: "had no capacity",
}

func blamesImage(fate karpentersim.Fate) bool {
	return fate != karpentersim.Joins && fate != karpentersim.NoCapacity
}

func (p *pinned) drawDeath() karpentersim.Fate {
	return pick(&p.engine, karpentersim.NeverRegisters, karpentersim.NeverReady, karpentersim.DiesAtLaunch, karpentersim.LaunchFails, karpentersim.Denied)
}

func (p *pinned) fateIn(c *eksCluster, alias string) karpentersim.Fate {
	if fate := p.edition(alias).fate; fate != karpentersim.Joins {
		return fate
	}
	return c.spoiled[alias]
}

// spoil spares the first two releases, so that there is always a way back.
func (p *pinned) spoil(c *eksCluster, e *edition) {
	if e.serial < 2 || p.scheduleOnly || c.spoiled[e.alias] != karpentersim.Joins {
		return
	}
	c.spoiled[e.alias] = pick(&p.engine, p.drawDeath(), p.drawDeath(), p.drawDeath(), karpentersim.NoCapacity)
	p.note("spoiled", "from now on, a launch of %s in %s has: %s", e.alias, c.name, fateNames[c.spoiled[e.alias]])
}

// grow leaves pods pending.
func (p *pinned) grow(c *eksCluster, n *nodeClass) {
	if !p.scheduleOnly {
		n.nodes++
		p.tell("%s needs %d nodes", n.name, n.nodes)
		c.Scale(n.name, n.nodes)
		p.stirKarpenter(c)
	}
}

func (p *pinned) claims(c *eksCluster) []karpentersim.NodeClaim {
	return slices.Clone(c.listed.at(p.world, c.api, c.Claims))
}

func (p *pinned) loseNode(c *eksCluster) {
	claims := slices.DeleteFunc(p.claims(c), func(claim karpentersim.NodeClaim) bool {
		return !claim.Is("Initialized") || claim.Labels[karpentersim.LabelPool] == ""
	})
	if len(claims) > 0 {
		name := pick(&p.engine, claims...).Name
		p.note("node lost", "the node of %s stops answering", name)
		p.must(c.Lose(context.Background(), name))
	}
}

// disturb does one of the things after which a canary could be forgotten.
func (p *pinned) disturb(c *eksCluster) {
	settings, _ := p.config.Cluster(c.name)
	switch p.rng.IntN(5) {
	case 0:
		p.toggleCanary(c.name)
	case 1:
		p.release()
	case 2:
		p.recall()
	case 3:
		p.wipeLedger()
	case 4:
		if settings.Mode.Writes() {
			p.releaseByHand(c.site)
		}
	}
}
