package chaos

import (
	"cmp"
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

func (p *pinned) happen() {
	c := pick(&p.engine, p.eks...)
	switch p.rng.IntN(17) {
	case 0, 1, 2:
		p.release()
	case 3:
		p.release()
		p.after(p.between(sweepInterval, 4*sweepInterval), p.recall)
	case 4, 5:
		p.recall()
	case 6:
		p.wipeLedger()
	case 7:
		p.note("upgraded", "%s is upgraded", c.Name)
		if !c.upgraded && p.family != ownMirror {
			c.newImagesAt = time.Now()
		}
		c.upgraded = true
		c.api.SetVersion("1.35")
	case 8, 9:
		p.command(c.Name, pick(&p.engine, c.classes...).name, rollout.Rollback)
	case 10:
		p.command(c.Name, pick(&p.engine, c.classes...).name, pick(&p.engine, rollout.Adopt, rollout.Retry))
	case 11:
		deny := pick(&p.engine, nil, []string{p.head().alias}, []string{p.head().alias})
		p.note("denied", "%s now denies %v", c.Name, deny)
		p.reconfigure(c.Name, func(c *config.Cluster) { c.Deny = deny })
	case 12, 13:
		p.spoil(c, p.head()) // perhaps after it has given a node
	case 14:
		p.loseNode(c)
	case 15, 16:
		p.grow(c, pick(&p.engine, c.classes...))
	}
}

// commit gives a class that amiferry may not move the newest release.
func (p *pinned) commit(c *eksCluster, n *nodeClass) {
	before, to := c.names(&n.object), p.head()
	if n.adopted && !n.owned || p.edition(before) == nil || to.whole.IsZero() || p.edition(before).serial >= to.serial {
		return
	}
	p.tell("a person commits %s for %s", to.alias, n.name)
	p.setAlias(c, n, to.alias)
}

// giveUpOn is a person who has heard that a class gets no node, and rolls it back or reverts it.
func (p *pinned) giveUpOn(c *eksCluster, n *nodeClass, alias string) {
	p.inThisEra(p.between(time.Second, sweepInterval), func() {
		switch {
		case p.scheduleOnly || c.names(&n.object) != alias:
		case n.adopted && !n.owned:
			p.command(c.Name, n.name, rollout.Rollback)
		default:
			p.note("reverted by hand", "a person reverts %s", n.name)
			p.setAlias(c, n, p.alias(1))
		}
	})
}

func (p *pinned) release() {
	if p.scheduleOnly {
		return
	}
	defer func() { // a job commits what is proposed
		c := pick(&p.engine, p.eks...)
		p.inThisEra(p.between(time.Second, sweepInterval), func() { p.commit(c, pick(&p.engine, c.classes...)) })
	}()
	e := &edition{alias: p.alias(len(p.editions)), serial: len(p.editions)}
	if p.chance(0.3) {
		e.fate = p.drawDeath()
	}
	p.editions, p.standing = append(p.editions, e), append(p.standing, e)
	complete := func() {
		if e == p.head() && !p.scheduleOnly {
			p.tell("AWS recommends all of %s; its fate is %d", e.alias, e.fate)
			e.whole = time.Now()
			p.recommend(e.alias, "1.34", "1.35")
		}
	}
	if p.chance(0.75) || p.groups != nil { // groupsim has only whole releases
		complete()
		return
	}
	p.note("incomplete", "AWS recommends %s, which lacks a GPU image", e.alias)
	p.aws.Publish(e.alias, "1.34", karpentersim.ArmNvidia)
	p.aws.Publish(e.alias, "1.35", karpentersim.ArmNvidia)
	p.aws.Recommend(e.alias)
	p.after(p.between(sweepInterval, 6*sweepInterval), complete)
}

// recall may be followed by the next release before any sweep has seen it.
func (p *pinned) recall() {
	if len(p.standing) == 2 || p.scheduleOnly {
		return
	}
	p.note("recalled", "AWS goes back from %s", p.head().alias)
	p.head().recalled, p.standing = time.Now(), p.standing[:len(p.standing)-1]
	if p.aws.Recommend(p.head().alias); p.groups != nil {
		p.recommend(p.head().alias, "1.34", "1.35")
	}
	if p.chance(0.6) {
		p.after(p.between(time.Second, 2*sweepInterval), p.release)
	}
}

// meddleWith may have a person get in just before a patch lands.
func (p *pinned) meddleWith(c *eksCluster, n *nodeClass) {
	if !p.scheduleOnly && p.chance(p.meddling) {
		p.note("edited", "a person puts %s on @latest", n.name)
		p.must(c.SetAlias(context.Background(), n.name, p.family+"@latest"))
		n.edited(p.family + "@latest")
	}
}

// afterPatch has Karpenter react. It also aims at a pin that has just moved, which chance alone seldom hits.
func (p *pinned) afterPatch(c *eksCluster, n *nodeClass, before string) {
	p.stirKarpenter(c)
	after := c.names(&n.object)
	if after == before || !n.advanced {
		return
	}
	if p.family == ownMirror { // whose story has its own people
		p.count["advance on a mirror"]++
		return
	}
	p.count["advance of an alias"]++
	if e := p.edition(after); e != p.head() && e.recalled.IsZero() {
		p.count["took a superseded release"]++
	}
	if p.chance(0.2) { // after its canary
		p.spoil(c, p.edition(after))
	}
	if p.chance(0.3) {
		p.inThisEra(p.between(time.Second, sweepInterval), func() { p.grow(c, n) })
	}
	if n.fickle {
		p.after(p.between(time.Millisecond, sweepInterval), func() {
			if c.names(&n.object) == after && !p.scheduleOnly {
				p.note("undone", "something puts %s back on %s", n.name, before)
				n.undone = n.adopted // a released class is its owner's to change
				p.setAlias(c, n, before)
			}
		})
	} else if p.chance(0.25) {
		p.inThisEra(p.between(time.Second, 2*sweepInterval), func() {
			if !p.scheduleOnly {
				p.command(c.Name, n.name, rollout.Rollback)
			}
		})
	}
}

func (p *pinned) stirKarpenter(c *eksCluster) {
	p.after(p.between(time.Millisecond, 3*time.Second), func() { p.must(c.Run(context.Background())) })
}

// setAlias is an edit by a person or a tool.
func (p *pinned) setAlias(c *eksCluster, n *nodeClass, alias string) {
	left := cmp.Or(p.edition(c.names(&n.object)), p.head()) // which @latest stands for
	c.putBack[left.alias] = true
	p.must(c.SetAlias(context.Background(), n.name, alias))
	n.edited("")
}
