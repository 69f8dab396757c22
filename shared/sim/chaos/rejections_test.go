package chaos

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// rejectionDay is the story of people who turn a release down in one OKD cluster while a later one waits for its window.
func rejectionDay(w *world) {
	rejectionFaults(w)
	if len(w.violations) == 0 {
		w.settle()
	}
}

func rejectionFaults(w *world) {
	const length = 14 * sweepInterval
	w.drawChain()
	w.weather = w.drawWeather()
	w.weather.meddle = 0 // the people below make the edits
	for at := w.between(0, time.Minute); at < length; at += sweepInterval {
		w.after(at, w.sweep)
	}
	for range 2 + w.rng.IntN(5) {
		w.after(w.between(2*sweepInterval, length), func() { w.reconsider(pick(&w.engine, w.clusters[0], w.clusters[0], w.clusters[1])) })
	}
	w.drawControls(length)
	w.runFor(length)
}

// drawChain makes clusters in a row, whose working sets are a release behind. The last one's window opens late.
func (w *world) drawChain() {
	e := &w.engine
	w.ec2.CopyTime, w.windows, w.duds = time.Minute, map[string]span{}, map[int]bool{}
	w.publish()
	names := []string{"red", "blue", "green"}[:pick(e, 2, 2, 3)]
	yaml := "region: " + home + "\nclusters:\n"
	for i, name := range names {
		yaml += fmt.Sprintf("- {name: %s, kubeconfigSecret: %[1]s%s", name, pick(e, "", "", ", canary: false"))
		if i > 0 {
			yaml += ", after: [" + names[i-1] + "]"
		}
		if i == len(names)-1 {
			opens := time.Now().Add(w.between(40*time.Minute, time.Hour)).Truncate(time.Minute).UTC()
			w.windows[name] = span{opens, opens.Add(12 * time.Hour)}
			yaml += fmt.Sprintf(", window: {from: %q, to: %q}", opens.Format("15:04"), opens.Add(12*time.Hour).Format("15:04"))
		}
		yaml += "}\n"
	}
	w.configure(yaml)
	if w.duds[2] = w.chance(0.3) || w.rarity == dud; w.duds[2] {
		w.dudFate = pick(e, okdsim.NeverJoins, okdsim.NeverReady, okdsim.KeyUnusable)
		w.note("dud", "release 2 has the fate %d everywhere", w.dudFate)
	}
	for _, settings := range w.config.Clusters {
		c := w.install(settings, 2, false)
		w.drawTrials(c)
		clear(c.fates)
		c.everBad[2], c.installed = w.duds[2], c.AddInstallerCopy(w.source(0, image.X86)).ID
		w.trusted[c.installed] = pedigree{arch: image.X86, onlyFor: c}
		for range 1 + w.rng.IntN(2) {
			s, spec := set{arch: image.X86, object: object{owned: w.chance(0.3)}}, okdsim.Set{AMI: okd.AMI{ID: c.installed}, Replicas: 1}
			if s.owned {
				spec.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "machines"}
			}
			w.addSet(c, s, spec)
		}
		w.stir(c)
	}
	w.ec2.TakeChanges()
}

// reconsider does one of the things by which a person turns a release down, or takes that back.
func (w *world) reconsider(c *cluster) {
	switch s := pick(&w.engine, c.sets...); w.rng.IntN(10) {
	case 0, 1, 2:
		w.command(c.name, s.name, rollout.Rollback)
	case 3:
		if !s.owned {
			w.command(c.name, s.name, rollout.Adopt)
		}
	case 4:
		w.command(c.name, s.name, rollout.Retry)
	case 5:
		deny := pick(&w.engine, nil, []string{w.source(c.release, image.X86).ID}, []string{w.source(c.release, image.X86).ID})
		w.note("denied", "%s now denies %v", c.name, deny)
		w.reconfigure(c.name, func(c *config.Cluster) { c.Deny = deny })
	case 6, 7:
		w.revert(c)
	case 8:
		w.wipeLedger()
	case 9:
		w.race()
	}
}

// revert puts every set back on the installer's image by hand.
func (w *world) revert(c *cluster) {
	for _, s := range c.sets {
		stored := w.stored(c, s.name)
		if id := stored.AMI().ID; id != c.installed && id == stored.Annotations[rollout.AnnotationApplied] {
			w.note("reverted by hand", "a person puts %s back on %s", s.name, c.installed)
			w.must(c.SetAMI(context.Background(), s.name, okd.AMI{ID: c.installed}))
			s.edited(c.installed)
			s.advanced = false
			r := rejection{cluster: c.name, release: releaseNames[w.trusted[id].release], at: time.Now()}
			w.reverted, w.everReverted = append(w.reverted, r), append(w.everReverted, r)
		}
	}
	w.stir(c)
}

// forgetting is a sabotage that leaves amiferry no record of a kind.
func forgetting(kind string, story func(*world)) func(*world) {
	return func(w *world) {
		w.amnesia = kind
		story(w)
	}
}

func (w *world) forgets(kind string) bool {
	return w.amnesia != "" && strings.HasSuffix(kind, w.amnesia)
}

func TestSeedsOfRejections(t *testing.T) {
	runSeeds(t, 30, rejectionDay, []string{
		"rollback ordered", "adopt ordered", "adopt --retry ordered", "denied", "reverted by hand", "rolled back by hand", "failure reported",
		"held by a rejection", "passed an earlier cluster", "canary made", "proposed",
	})
}

func TestSabotageOfRejectionsIsCaught(t *testing.T) {
	t.Parallel()
	// A canary is kept until its verdict is in the marks, so they go unseen only after the faults.
	noEvidence := onlyFor(func(c *call) bool { return c.by.calm }, rewriteReplies(`amiferry/failed`, `other`))
	briefly := func(w *world) {
		rejectionFaults(w)
		w.endFaults()
		w.sweepFor(2 * sweepInterval)
	}
	noDeny := regating(func(c *config.Cluster) { c.Deny = nil })
	catchSabotage(t, forgetting("trials", rejectionFaults), map[string]plot{
		"a rollback in OKD is forgotten": {rewriteReplies(`amiferry/(rolled-back|pinned|applied)`, `other/$1`), givenUpKept, 57},
		"an earlier deny goes unseen":    {noDeny, givenUpKept, 389},
	})
	catchSabotage(t, having(dud, forgetting("trials", rejectionFaults)), map[string]plot{
		"a registered node passes for Ready": {rewriteReplies(`"status":"False","type":"Ready"`, `"status":"True","type":"Ready"`), provenOnly, 13},
		"an earlier failure goes unseen":     {regating(func(c *config.Cluster) { c.After, c.Canary = nil, new(c.Window == nil) }), earlierKept, 73},
	})
	catchSabotage(t, having(dud, forgetting("trials", briefly)), map[string]plot{
		"a failure in OKD is forgotten": {noEvidence, failedKept, 28},
	})
	catchSabotage(t, rejectionDay, map[string]plot{
		"canaries go unseen": {rewriteReplies(`"amiferry/canary":"true"`, `"other":"true"`), canaryEnds, 1},
	})
	catchSabotage(t, forgetting("karpenter", karpenterFaults), map[string]plot{
		"a rollback of a pin is forgotten": {rewriteReplies(`amiferry/rolled-back`, `other`), givenUpKept, 266},
		"a failure of a pin is forgotten":  {rewriteReplies(`amiferry/failed`, `other`), failedKept, 146},
	})
}
