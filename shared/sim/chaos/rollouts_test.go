package chaos

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// drawWindow gives a window that opens or closes during the story, and does not change again before its end.
func (w *world) drawWindow(name string) string {
	const length = 12 * time.Hour
	edge := time.Now().Add(w.between(2*time.Minute, 40*time.Minute)).Truncate(time.Minute)
	s := pick(&w.engine, span{edge, edge.Add(length)}, span{edge, edge.Add(length)}, span{edge.Add(-length), edge})
	w.windows[name] = s
	zone := pick(&w.engine, time.FixedZone("UTC", 0), time.FixedZone("Asia/Kolkata", 330*60), time.FixedZone("Pacific/Kiritimati", 14*60*60))
	from, to := s.from.In(zone), s.to.In(zone)
	return fmt.Sprintf(", window: {days: [%s], from: %q, to: %q, timeZone: %s}", from.Weekday(), from.Format("15:04"), to.Format("15:04"), zone)
}

// prepareRollout gives a cluster a working set that is behind, and what a canary must beware of.
func (w *world) prepareRollout(c *cluster) {
	for c.release < 2 && w.chance(0.9) {
		w.upgrade(c)
	}
	if r := (route{w.source(c.release, image.X86).ID, c.place()}); len(w.made[r]) == 0 && w.chance(0.7) {
		w.addOldCopy(c.place(), c.release, image.ClusterClaim(c.InfraID))
		w.old[c.place()] = w.old[c.place()][:len(w.old[c.place()])-1] // no person takes it for a choice of their own
	}
	source := w.source(0, image.X86)
	id := c.AddInstallerCopy(source).ID
	w.trusted[id] = pedigree{arch: image.X86, onlyFor: c}
	w.addSet(c, set{arch: image.X86}, okdsim.Set{AMI: okd.AMI{ID: id}, Replicas: w.rng.IntN(2)})

	if w.chance(0.2) {
		w.addSet(c, set{arch: image.X86, object: object{ignored: true}}, okdsim.Set{AMI: okd.AMI{ID: w.custom[c.place()]}, Replicas: 1})
		also := pick(&w.engine, "", ", machine.openshift.io/zone: "+c.Region+"a")
		w.tell("that set selects every Machine of the cluster%s", also)
		w.must(c.Client.Patch(context.Background(), okd.MachineSets, c.sets[len(c.sets)-1].name,
			okdsim.Object("spec: {selector: {matchLabels: {set: null, machine.openshift.io/cluster-api-cluster: %s%s}}}", c.InfraID, also)))
	}
	if w.chance(0.3) {
		w.addLookalike(c)
	}
}

// addLookalike is a person's Machine with a canary's label and style of name, and an annotation that does not go with it.
func (w *world) addLookalike(c *cluster) {
	id := w.custom[c.place()]
	name := fmt.Sprintf("amiferry-canary-%x", sha256.Sum256([]byte(id+" 1 matching")))[:32]
	w.note("lookalike", "a person makes %s in %s", name, c.name)
	w.must(c.Client.Create(context.Background(), okd.Machines, okdsim.Object(`{apiVersion: machine.openshift.io/v1beta1, kind: Machine,
metadata: {name: %s, labels: {amiferry/canary: "true"}, annotations: {amiferry/canary: %s 1 borrowed}}, spec: {providerSpec: {value: {ami: {id: %[2]s}}}}}`, name, id), nil))
}

// disturbCanary aims at a new canary, whose life is too short for chance to hit it often.
func (w *world) disturbCanary(s *site, disturb func()) {
	if !w.scheduleOnly {
		for range pick(&w.engine, 0, 1, 1, 2) {
			w.inThisEra(w.between(0, sweepInterval), func() {
				w.count["canary disturbed"] += len(s.liveCanaries())
				disturb()
			})
		}
	}
}

// disturb does one of the things after which a canary could be forgotten.
func (w *world) disturb(c *cluster) {
	settings, configured := w.config.Cluster(c.name)
	if !configured {
		return
	}
	switch w.rng.IntN(5) {
	case 0:
		w.toggleCanary(c.name)
	case 1:
		w.pause(c, !c.paused)
	case 2:
		w.upgrade(c)
	case 3:
		w.wipeLedger()
	case 4:
		if settings.Mode.Writes() {
			w.releaseByHand(c.site)
		}
	}
}

func (w *world) pause(c *cluster, paused bool) {
	w.tell("%s is paused: %t", c.name, paused)
	c.paused = paused
	w.must(c.Client.Patch(context.Background(), okd.Infrastructures, "cluster", okdsim.Object(`metadata: {annotations: {%s: "%t"}}`, rollout.AnnotationIgnore, paused)))
}

// releaseByHand runs `amiferry release`, beside whatever the stack is doing.
func (w *world) releaseByHand(c *site) {
	w.invoke(releaseCommand, "cluster/"+c.name, []byte(c.name), func(inv *invocation) {
		unfinished := slices.ContainsFunc(inv.findings, func(f finding.Finding) bool { return f.State == finding.Attention || f.State == finding.Waiting })
		if inv.err == nil && !unfinished {
			w.checkNoCanary(c, inv.started, "after release")
		}
	})
	w.pardon(c.name)
	c.releases = append(c.releases, w.invocations[len(w.invocations)-1])
}

func (w *world) toggleCanary(name string) {
	w.reconfigure(name, func(c *config.Cluster) {
		c.Canary = new(!c.BootsCanary())
		w.tell("%s now has canary: %t", name, *c.Canary)
	})
}
