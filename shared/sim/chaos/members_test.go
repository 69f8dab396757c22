package chaos

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	hub = ec2sim.Account
	// staging stays in the config, and production may leave it.
	staging    = "222233334444"
	production = "333344445555"
)

// members is what is true of the accounts around the hub.
type members struct {
	// unforwarded says that no member has its rules.
	unforwarded bool
	sick        sickness
	// gone holds the clusters whose account has left the config.
	gone []*cluster
	// duds holds the releases that give no node anywhere, and closedKeys the copies whose key no cluster may use.
	duds       map[int]bool
	dudFate    okdsim.Fate
	closedKeys map[route]bool
	calmSince  time.Time
}

// sickness is a member that hangs, or else refuses its roles.
type sickness struct {
	account string
	// lasts says that it goes on when the other faults are over.
	hangs, lasts bool
}

func accountOf(c config.Cluster) string { return cmp.Or(c.Account, hub) }

func membersOf(cfg config.Config) []string { return cfg.InHub(hub).Members() }

func configured(cfg config.Config, account string) bool {
	return account == hub || slices.Contains(membersOf(cfg), account)
}

// copiesIn is written apart from config.In, so that a slip there shows.
func copiesIn(cfg config.Config, account string) config.Copies {
	if account != hub {
		cfg.Copies.KMSKeys = cfg.Account(account).KMSKeys
	}
	return cfg.Copies
}

func mirrorPlaces(cfg config.Config) (places []place) {
	for _, m := range cfg.Mirrors {
		for _, account := range m.Holders() {
			for _, region := range m.Regions {
				places = append(places, place{cmp.Or(account, hub), region})
			}
		}
	}
	return places
}

// streamPlaces is mirrorPlaces for the first mirror, which follows the stream.
func streamPlaces(cfg config.Config) []place {
	cfg.Mirrors = cfg.Mirrors[:min(1, len(cfg.Mirrors))]
	return mirrorPlaces(cfg)
}

// placesInUse lists where a config has copies made. A place may come twice.
func placesInUse(cfg config.Config) []place {
	places := mirrorPlaces(cfg)
	for _, c := range cfg.Clusters {
		if c.Kind == config.OKD {
			places = append(places, place{accountOf(c), c.Region})
		}
	}
	return places
}

// places lists those that have images from the start.
func (w *world) places() (places []place) {
	if len(w.config.Members()) == 0 {
		return []place{inHub(home), inHub(abroad)}
	}
	for _, at := range placesInUse(w.config) {
		if !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	return places
}

// emitFrom is emit for an event in an account. A member's rules outlive its place in the config.
func (w *world) emitFrom(account, what string, e json.RawMessage, targets ...function) {
	switch member := account == staging || account == production; {
	case member && w.unforwarded:
		w.count["not forwarded"]++
	case member, account == hub:
		w.emit(what, sim.From(account, e), targets...)
	}
}

// forge sends what only the hub may from a member, or anything from an unknown account.
func (w *world) forge() {
	ref, sender := w.source(w.mirrored, image.X86), pick(&w.engine, staging, production, outsider)
	detail := okdsim.Object(`{mirror: scos, sourceImageId: %s, sourceRegion: %s, account: %q}`, ref.ID, ref.Region, staging)
	forged := []json.RawMessage{
		w.events.Schedule(home), w.events.Envelope(home, event.Source, event.TypePruneDue, []byte(`{}`)),
		w.events.Envelope(home, event.Source, event.TypeImageDiscovered, detail),
	}
	ref.Region = home
	if sender == outsider {
		forged = append(forged, w.events.ImageNotFound("DescribeImages", ref), w.events.ImageState(ref, image.Available))
	}
	w.count["forged by another account"]++
	w.emit("an event that "+sender+" forged", sim.From(sender, pick(&w.engine, forged...)), triageFunction, copyFunction, discoverFunction)
}

func (w *world) sicken() {
	if w.sick.account != "" {
		return
	}
	w.sick = sickness{account: pick(&w.engine, membersOf(w.config)...), hangs: w.chance(0.5), lasts: w.chance(0.35)}
	w.note(map[bool]string{true: "member hung", false: "member refused"}[w.sick.hangs], "a member is sick: %+v", w.sick)
	w.ec2.Trust(w.sick.account, w.sick.hangs)
	// A process that has the role's credentials goes on for up to an hour.
	if w.chance(0.7) {
		w.deploy()
	}
	if !w.sick.lasts {
		w.inThisEra(w.between(time.Minute, 3*sweepInterval), w.recover)
	}
}

func (w *world) recover() {
	if w.sick.account != "" {
		w.tell("%s is well again", w.sick.account)
		w.ec2.Trust(w.sick.account, true)
		w.sick = sickness{}
	}
}

// leave takes production out of the config. Its roles stay, so nothing but amiferry keeps amiferry out.
func (w *world) leave() {
	if !configured(w.config, production) {
		return
	}
	w.note("member left", "%s leaves", production)
	bySource := func(l *config.Lifecycle) {
		l.Deny = slices.Clone(l.Deny)
		for i, id := range l.Deny {
			if r := w.trusted[id].route; r.account == production {
				l.Deny[i] = r.source
			}
		}
	}
	for _, c := range w.clusters {
		if c.Account == production {
			w.gone = append(w.gone, c)
		}
	}
	w.clusters = slices.DeleteFunc(w.clusters, func(c *cluster) bool { return c.Account == production })
	w.redeploy(func(cfg *config.Config) {
		cfg.Accounts = slices.DeleteFunc(slices.Clone(cfg.Accounts), func(a config.Account) bool { return a.ID == production })
		cfg.Clusters = slices.DeleteFunc(cfg.Clusters, func(c config.Cluster) bool { return c.Account == production })
		for i := range cfg.Clusters {
			c := &cfg.Clusters[i]
			c.After = slices.DeleteFunc(slices.Clone(c.After), func(name string) bool { return slices.Contains(w.gone, w.cluster(name)) })
			if len(c.After) == 0 {
				c.Bake = 0
			}
			bySource(&c.Lifecycle)
		}
		for i := range cfg.Mirrors {
			m := &cfg.Mirrors[i]
			m.Accounts = slices.DeleteFunc(slices.Clone(m.Accounts), func(id string) bool { return id == production })
			bySource(&m.Lifecycle)
		}
	})
}

// fateOf says what comes of launching an image in a cluster.
func (w *world) fateOf(c *cluster, p pedigree) okdsim.Fate {
	switch {
	case w.closedKeys[p.route]:
		return okdsim.KeyUnusable
	case w.duds[p.release]:
		return w.dudFate
	}
	return c.fates[p.release]
}
