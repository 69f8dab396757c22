package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// soakTime is short, so that a release soaks within a story.
const soakTime = 7 * time.Minute

// changeSettings redeploys with another deny or shareWith.
func (w *world) changeSettings() {
	w.redeploy(func(cfg *config.Config) {
		if len(cfg.Mirrors) == 0 || w.chance(0.25) {
			i := w.rng.IntN(len(w.clusters)) // the OKD clusters come first
			cfg.Clusters[i].Deny = w.drawDeny(w.clusters[i].release, w.clusters[i].place())
			w.tell("cluster %s now denies %v", cfg.Clusters[i].Name, cfg.Clusters[i].Deny)
			return
		}
		m := &cfg.Mirrors[0]
		places := streamPlaces(*cfg)
		if !slices.ContainsFunc(places, func(at place) bool { return copiesIn(*cfg, at.account).Key(at.region) == image.KeyDefault }) && w.chance(0.7) {
			m.ShareWith = pick(&w.engine, nil, []string{partner}, []string{partner, organization}, []string{customer})
		} else {
			m.Deny = w.drawDeny(w.mirrored, pick(&w.engine, places...))
		}
		w.tell("the mirror now denies %v, and is shared with %v", m.Deny, m.ShareWith)
	})
}

// drawDeny names no release, or one around the present, by its source or by a copy.
func (w *world) drawDeny(present int, at place) []string {
	if w.chance(0.2) {
		return nil
	}
	source := w.source(min(present+pick(&w.engine, -1, 0, 0, 1), len(w.releases)-1), image.X86).ID
	if len(w.config.Members()) > 0 {
		at = pick(&w.engine, placesInUse(w.config)...)
	}
	if copies := w.made[route{source, at}]; len(copies) > 0 && w.mayTakeUp(at.region, copies[0]) && w.chance(0.5) {
		return copies[:1:1]
	}
	return []string{source}
}

// denies reports whether deny names any image of the same release as id.
func (w *world) denies(l config.Lifecycle, id string) bool {
	p, known := w.trusted[id]
	return known && slices.ContainsFunc(l.Deny, func(denied string) bool {
		if strings.Contains(denied, "@") {
			return denied == w.releaseOf(id).String()
		}
		return !p.built && w.trusted[denied].release == p.release && w.trusted[denied].arch == p.arch
	})
}

func (w *world) checkDeny(by *invocation, l config.Lifecycle, id string) {
	if w.denies(l, id) {
		w.violate(denyKept, "%s uses %s, in spite of deny: %v", by, id, l.Deny)
	} else if len(l.Deny) > 0 {
		w.count["stayed off a denied release"]++
	}
}

func (w *world) longestSoak() (longest time.Duration) {
	for _, c := range w.config.Clusters {
		longest = max(longest, time.Duration(c.Soak))
	}
	for _, m := range w.config.Mirrors {
		longest = max(longest, time.Duration(m.Soak))
	}
	return longest
}

// undenied lists a place's available copies up to a release, from the newest.
func (w *world) undenied(l config.Lifecycle, at place, arch image.Arch, newest int) (ids []string) {
	for release := newest; release >= 0; release-- {
		if source := w.source(release, arch).ID; !w.denies(l, source) {
			ids = append(ids, w.copies(route{source, at}, image.Available)...)
		}
	}
	return ids
}

// fallbacks leaves out an image that has failed to give the cluster a node.
func (w *world) fallbacks(c *cluster, s *set) []string {
	settings := w.settings(c.name)
	return slices.DeleteFunc(w.undenied(settings.Lifecycle, c.place(), s.arch, c.release), func(id string) bool { return c.badLaunches[id] && c.Nodes[id] == 0 })
}

// checkStuckOnDenied judges a settled set that still boots a denied release.
func (w *world) checkStuckOnDenied(c *cluster, s *set, id string) {
	settings := w.settings(c.name)
	leftToMCO := w.image(c.Region, id).Owner == okdsim.Publisher
	pinned := w.stored(c, s.name).Annotations[okd.AnnotationPinned] == w.source(c.release, s.arch).String()
	// Only a repair takes a release that a person has taken the cluster off.
	offered := slices.ContainsFunc(w.fallbacks(c, s), func(id string) bool { return !w.everGaveUp(c.name, w.releaseOf(id).version) })
	switch {
	case settings.Mode == config.Follow && !leftToMCO && !pinned && offered:
		w.violate(converges, "%s stays on %s, which is denied, though another release is there", s.name, id)
	case !w.believes(s.ref, finding.Warning, finding.ImageDenied):
		w.violate(converges, "%s boots %s, which is denied, and no one was told", s.name, id)
	}
}

// checkRetreat judges the settled parameter of a mirror whose newest release is denied.
func (w *world) checkRetreat(m config.Mirror, at place, published string) {
	region := at.region
	held := slices.DeleteFunc(w.undenied(m.Lifecycle, at, image.X86, w.mirrored), func(id string) bool { return !w.mirrorHolds(region, id) })
	switch {
	case len(held) > 0 && w.trusted[held[0]].route != w.trusted[published].route:
		w.violate(converges, "the parameter in %s holds %q, and %s is the newest that is not denied", at, published, held[0])
	case w.denies(m.Lifecycle, published) && !w.heardIn(at.account, "parameter/"+region+parameter, finding.ImageDenied):
		w.violate(converges, "the parameter in %s holds %s, which is denied, and no one was told", region, published)
	}
}
