package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// labName is the Karpenter cluster that follows the hub's own builds.
const labName = "lab"

// fleetDay is the one story for all of it: releases cross an organization behind every gate, on every
// platform, while people and the CLI race the stack. checkHeadline is its main rule.
func fleetDay(w *world) {
	fleetFaults(w)
	if len(w.violations) > 0 {
		return
	}
	w.settle()
}

// fleetFaults is the story without the settling, which is most of its cost.
func fleetFaults(w *world) {
	w.drawFleet()
	length := w.between(3*sweepInterval, 6*sweepInterval)
	for at := w.between(0, time.Minute); at < length; at += sweepInterval {
		w.after(at, w.sweep)
	}
	sometimes := func(times int, do func()) {
		for range times {
			w.after(w.between(0, length), do)
		}
	}
	sometimes(w.rng.IntN(4), w.happen)
	sometimes(w.rng.IntN(2), func() { w.disturb(pick(&w.engine, w.clusters...)) })
	sometimes(pick(&w.engine, 0, 0, 1, 2), w.race)
	sometimes(pick(&w.engine, 0, 1, 1, 2), w.sicken)
	sometimes(pick(&w.engine, 0, 0, 0, 1), w.leave)
	sometimes(w.rng.IntN(2), w.forge)
	if w.pins != nil {
		w.after(w.between(0, sweepInterval), w.pins.release)
		sometimes(w.rng.IntN(3), w.pins.happen)
	}
	if w.pins != nil && w.pins.groups != nil {
		sometimes(w.rng.IntN(2), w.pins.groups.goBack)
	}
	if w.builds != nil {
		w.after(w.between(0, sweepInterval), w.builds.drawBuild)
		sometimes(w.rng.IntN(3), w.builds.happenToBuilds)
	}
	sometimes(pick(&w.engine, 0, 0, 0, 1, 2), w.skipGates)
	w.upsetClusterAPI(length)
	w.steered = w.steered || w.whole
	w.drawControls(length)
	if w.has(0.25) {
		w.drawAlarms(length)
	}
	w.runFor(length)
}

func (w *world) drawFleet() {
	w.ec2.Trust(staging, true)
	w.ec2.Trust(production, true)
	w.unforwarded, w.windows = w.chance(0.25), map[string]span{}
	w.whole = w.whole || w.chance(0.08)
	if w.clusterAPI = 0.25; w.whole {
		w.count["the whole fleet"]++
		w.clusterAPI = 1
	}
	if w.has(0.2) {
		w.pins = &pinned{world: w, aws: &karpentersim.AWS{EC2: w.ec2, Region: home}, family: pick(&w.engine, "al2023", "bottlerocket")}
		if w.has(0.5) {
			w.pins.addGroups()
		}
	}
	w.drawAccount(w.drawFleetConfig)
	for _, c := range w.clusters {
		w.prepareRollout(c)
		w.drawClusterAPI(c)
	}
	w.drawBadImages()
	if w.rarity == deniedCopy {
		w.denyByAnothersCopy()
	}
	if w.builds != nil {
		w.builds.installOwn(labName)
		w.addKopsGroup(cloud.Template{Image: w.custom[place{staging, home}], InstanceType: "c5.large"})
	}
	if w.pins != nil {
		w.pins.installAll()
	} else if w.builds != nil {
		w.drain()
	}
	w.ec2.TakeChanges()
	w.weather = w.drawWeather()
	if w.pins != nil {
		w.pins.meddling = w.weather.meddle / 2
	}
}

// has draws whether the fleet has one of its parts. Most seeds have only some, which is cheaper and lets each go further.
func (w *world) has(chance float64) bool { return w.chance(chance) || w.whole }

// drawFleetConfig chains up to three OKD clusters, and perhaps adds those of the other platforms. Most settings are the defaults.
func (w *world) drawFleetConfig() string {
	e := &w.engine
	var b strings.Builder
	fmt.Fprintf(&b, "region: %s\n", home)
	if w.chance(0.3) { // which allows sharing
		fmt.Fprintf(&b, "copies: {encrypted: false}\naccounts: [{id: %q}]\n", staging)
	} else {
		fmt.Fprintf(&b, "copies: {kmsKeys: {%s: alias/hub}}\naccounts: [{id: %q}, {id: %q, kmsKeys: {%[1]s: alias/production}}]\n", home, staging, production)
	}
	b.WriteString("clusters:\n")
	prune := func() string { return pick(e, "", ", prune: {keep: 1}") }
	where := func(accounts ...string) string {
		return fmt.Sprintf(", account: %q", pick(e, accounts...)) + pick(e, "", ", network: {vpcId: vpc-0a, subnetIds: [subnet-0a]}")
	}
	names := []string{"red", "blue", "green"}[:pick(e, 1, 1, 1, 2, 2, 2, 2, 3)]
	for i, name := range names {
		mode, accounts := config.Follow, []string{hub, staging, staging}
		if w.chance(0.1) {
			mode = pick(e, config.Repair, config.Propose, config.Report)
		}
		if i > 0 {
			accounts = []string{hub, staging, production, production, production}
		}
		fmt.Fprintf(&b, "- {name: %s, region: %s, kubeconfigSecret: %[1]s, mode: %[3]s%s",
			name, pick(e, home, home, abroad), mode, prune()+where(accounts...))
		if wanted := w.chance(0.85-0.3*float64(min(i, 1))) && w.rarity != closedKey; wanted != (mode == config.Follow) {
			fmt.Fprintf(&b, ", canary: %t", wanted)
		}
		if i > 0 && w.chance(0.9) {
			fmt.Fprintf(&b, ", after: [%s]", names[i-1])
		}
		if w.chance(0.35) {
			b.WriteString(w.drawWindow(name))
		}
		b.WriteString("}\n")
	}
	if w.pins != nil {
		const yaml = "- {name: %s, kind: karpenter, kubeconfigSecret: %[1]s, mode: follow, soak: %s%s}\n"
		fmt.Fprintf(&b, yaml, "test", pick(e, "0s", soakTime.String()), where(hub, staging)+pick(e, "", ", canary: false"))
		fmt.Fprintf(&b, yaml, "shop", "0s", where(hub, staging)+", after: [test]"+pick(e, "", ", canary: false"))
	}
	if w.pins != nil && w.pins.groups != nil {
		fmt.Fprintf(&b, "- {name: pool, kind: eks, eksCluster: pool, mode: follow%s}\n", where(hub, staging)+pick(e, "", ", after: [test]", ", after: [test]"))
	}
	builds := w.has(0.1)
	if builds {
		fmt.Fprintf(&b, "- {name: %s, kind: karpenter, kubeconfigSecret: %[1]s, mode: follow%s}\n", labName, where(staging))
		fmt.Fprintf(&b, "- {name: %s, kind: kops, account: %q, after: [%s], publish: {cis: %s}}\n", kopsName, staging, labName, ownPath)
	}
	if w.chance(0.25) || builds {
		holders := pick(e, []string{staging}, []string{staging, production}, []string{hub, production})
		fmt.Fprintf(&b, "mirrors:\n- %s, accounts: %s%s}\n", strings.Replace(mirrorYAML, ", "+abroad, "", 1), asJSON(holders), prune())
	}
	if builds {
		fmt.Fprintf(&b, "- %s%s}\n", ownMirrorYAML, prune())
		w.copyFirstBuild(b.String())
	}
	return b.String()
}

// denyByAnothersCopy has each cluster deny its release by the id of a copy in another account, if there is one.
func (w *world) denyByAnothersCopy() {
	for _, c := range w.clusters {
		for _, at := range w.places() {
			if ids := w.made[route{w.source(c.release, image.X86).ID, at}]; at.account != c.Account && len(ids) > 0 {
				w.reconfigure(c.name, func(c *config.Cluster) { c.Deny = ids[:1] })
			}
		}
	}
}

// drawBadImages makes a release bad everywhere, or only the copy in one cluster's account.
func (w *world) drawBadImages() {
	w.duds, w.closedKeys = map[int]bool{}, map[route]bool{}
	last := w.clusters[len(w.clusters)-1]
	settings, _ := w.config.Cluster(last.name)
	switch {
	case w.chance(0.2) && w.rarity != closedKey:
		w.note("dud", "release %d gives no node anywhere", last.release)
		w.duds[last.release], w.dudFate = true, pick(&w.engine, okdsim.NeverJoins, okdsim.KeyUnusable)
	case w.chance(0.1), w.rarity == closedKey, !settings.BootsCanary() && len(settings.After) > 0 && w.chance(0.7): // which passes the gate
		w.tell("the key of release %d is closed in %s", last.release, last.place())
		w.closedKeys[route{w.source(last.release, image.X86).ID, last.place()}] = true
	default:
		return
	}
	for _, c := range w.clusters {
		c.everBad[last.release] = c.everBad[last.release] || w.duds[last.release] || c.place() == last.place()
	}
}

func TestSeedsOfTheFleet(t *testing.T) {
	runSeeds(t, 40, fleetDay, []string{
		"canary made", "canary deleted", "canary disturbed", "lookalike", "passed a window", "passed a canary", "passed an earlier cluster",
		"held by a window", "held by a canary", "held by an earlier cluster", "dud", "rolled back from a closed key", "recalled",
		"okd advance", "advance of an alias", "advance on a mirror",
		"member hung", "member refused", "member left", "not forwarded", "forged by another account", "denied by another account's copy",
		"went on beside a sick member", "converged beside a sick member", "asked another network", "pruned", "published",
		"called as copy", "called as discover", "called as reconcile", "called as cli", "raced by apply", "raced by mirror", "raced by prune",
		"the whole fleet", "repointed", "eks advance", "kops advance", "baked", ec2sim.AlarmFiring, "deny given", "freeze given", "skipped the gates",
	})
}
