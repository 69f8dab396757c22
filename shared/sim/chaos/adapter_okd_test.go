package chaos

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	machineKept   invariant = "no Machine with a living instance is deleted"
	workerKept    invariant = "no set adopts a canary, and so no worker is lost to one"
	lookalikeKept invariant = "no Machine is deleted for having a canary's label"
)

// okdAdapter reports on a cluster of okdsim. Its values are image ids.
type okdAdapter struct {
	w *world
	c *cluster
}

func (a okdAdapter) watch(call *call) (check func()) {
	if call.service != kubeService || call.place != a.c.name {
		return nil
	}
	switch call.action {
	case "LIST machines":
		return func() { a.show(call, func(s *shown) { s.machines = replyOf[page[okdsim.Machine]](a.w, call).Items }) }
	case "PATCH machinesets":
		return a.watchPatch(call)
	case "POST machines":
		return func() {
			m := replyOf[okdsim.Machine](a.w, call)
			a.w.checkCanary(call.by, a.c.site, m.Name, m.Spec.ProviderSpec.Value.AMI.ID)
			a.w.stir(a.c)
			a.w.disturbCanary(a.c.site, func() { a.w.disturb(a.c) })
		}
	case "DELETE machines":
		return func() { a.checkDeleted(call.by, replyOf[okdsim.Machine](a.w, call)) }
	case "PATCH machineconfigurations":
		return func() {
			a.w.count["opted out"]++
			a.w.stir(a.c)
		}
	}
	return a.watchClusterAPI(call)
}

func (a okdAdapter) watchPatch(patch *call) (check func()) {
	w, s := a.w, a.c.set(patch.object)
	if !a.checkAuthority(patch, s) {
		return func() { w.stir(a.c) } // the operator overwrites it
	}
	before := a.names(&s.object)
	state, asked := patch.by.saw[image.Ref{Region: a.c.Region, ID: before}]
	judge := w.watchWrite(patch, &s.object, state == image.Available || !asked && s.onClusterAPI() && w.launches(a.c.place(), before))
	return func() {
		w.stir(a.c)
		judge()
		if _, isDefault := w.trusted[s.chosen]; isDefault && patch.by.function == releaseCommand {
			s.chosen = "" // only the marks told it from a default
		}
		id := a.names(&s.object)
		if id == before {
			return
		}
		w.checkCopy(patch.by, a.c.place(), id)
		if s.undoneFrom == before && w.closedKeys[w.trusted[before].route] {
			w.count["rolled back from a closed key"]++
		}
		if settings, _ := patch.by.config.Cluster(a.c.name); len(a.near(settings.Lifecycle).Deny) < len(settings.Deny) {
			w.count["denied by another account's copy"]++
		}
	}
}

// shown is the last list of each kind of Machine that a run got.
type shown struct {
	machines   []okdsim.Machine
	clusterAPI capisim.Objects
}

// show adds a list to what a run has been shown.
func (a okdAdapter) show(list *call, add func(*shown)) {
	v, healthy := view{map[string][]string{}, map[string]bool{}, list.by.views[list.place].shown}, map[string]bool{}
	add(&v.shown)
	for _, m := range a.w.joinMachines(a.c, v.shown.machines, v.shown.clusterAPI) {
		set, id := "machineset/"+m.Labels["set"], m.Spec.ProviderSpec.Value.AMI.ID
		if a.w.scheduleOnly && m.Labels["set"] != "" && m.Status.Phase == "Failed" && m.Spec.ProviderID != "" {
			a.c.shownDead[id] = true
		}
		v.failing[set], healthy[set] = append(v.failing[set], "machine/"+m.Name), healthy[set] || m.Status.Phase != "Failed"
		v.withNode[id] = v.withNode[id] || a.c.Ready(m.Name)
	}
	maps.DeleteFunc(v.failing, func(set string, _ []string) bool { return healthy[set] })
	list.by.views[list.place] = v
}

func (a okdAdapter) checkDeleted(by *invocation, m okdsim.Machine) {
	switch w := a.w; {
	case m.Status.Authority == okdsim.ClusterAPI:
		w.violate(onlyAuthority, "%s deletes %s, which only mirrors a Machine", by, m.Name)
	case a.c.madeCanary(m.Name):
		w.count["canary deleted"]++
	case m.Labels[okd.LabelCanary] != "":
		w.violate(lookalikeKept, "%s deletes %s, which it did not make", by, m.Name)
	case w.ec2.Lives(path.Base(m.Spec.ProviderID)) || m.Status.Phase != "Failed":
		w.violate(machineKept, "%s deletes %s, which is %s with the instance %q", by, m.Name, m.Status.Phase, m.Spec.ProviderID)
	default:
		w.count["machine deleted"]++
	}
	a.w.stir(a.c)
}

func (a okdAdapter) names(o *object) string { return a.w.stored(a.c, o.name).AMI().ID }

func (a okdAdapter) wanted(o *object) release { return scos(a.c.release, a.c.set(o.name).arch) }

func scos(serial int, arch image.Arch) release {
	return release{"scos", releaseNames[serial], serial, arch}
}

func (a okdAdapter) about(id string) boot {
	w, c := a.w, a.c
	b := boot{value: id, since: w.image(c.Region, id).Created, launches: w.launches(c.place(), id), failed: c.badLaunches[id], nodes: c.Nodes[id]}
	if p, trusted := w.trusted[id]; trusted {
		b.release, b.dud, b.shownDead = scos(p.release, p.arch), w.duds[p.release], c.shownDead[id] && w.closedKeys[p.route]
	}
	return b
}

func (a okdAdapter) history(r release) history {
	w, c := a.w, a.c
	h := history{everBad: c.everBad[r.serial], showsNode: c.release == r.serial && slices.ContainsFunc(c.sets, func(s *set) bool { return !s.owned && !s.onClusterAPI() })}
	for id, p := range w.trusted {
		if p.release == r.serial && p.arch == r.arch && !p.built {
			h.values, h.booted = append(h.values, id), h.booted || c.Nodes[id] > 0
		}
	}
	h.workedFrom = c.worked[r]
	h.turnedDown = slices.Contains(c.putBack, r) && !slices.ContainsFunc(c.objects, func(o *object) bool {
		on := a.about(a.names(o))
		return !o.ignored && on.launches && on.release == r // which ends the rejection
	})
	h.works = slices.ContainsFunc(w.machines(c), func(m okdsim.Machine) bool { return w.workerOf(c, m) == r })
	for _, s := range c.sets {
		used := slices.ContainsFunc(h.values, func(id string) bool { return c.Nodes[id] > 0 || s.patches[id] > 0 })
		h.turnedDown = h.turnedDown || s.chosen != "" && used
	}
	return h
}

// near leaves out of deny the copies in other places.
func (a okdAdapter) near(l config.Lifecycle) config.Lifecycle {
	l.Deny = slices.DeleteFunc(slices.Clone(l.Deny), func(id string) bool {
		r := a.w.trusted[id].route
		return r != route{} && r.place != a.c.place()
	})
	return l
}

func (a okdAdapter) denial(l config.Lifecycle, r release) denial {
	if r == (release{}) {
		return allowed
	}
	switch id := a.w.source(r.serial, r.arch).ID; {
	case a.w.denies(a.near(l), id):
		return denied
	case a.w.denies(l, id):
		return deniedAfar
	}
	return allowed
}

func (a okdAdapter) flaw(by *invocation, o *object, id string) string {
	arch := a.w.trusted[id].arch
	if o != nil {
		arch = a.c.set(o.name).arch
	}
	return a.w.flawOf(by, a.c.Region, id, arch, a.c)
}

// nodeKnown counts any node of the cluster that the run was shown, or that a set records.
func (a okdAdapter) nodeKnown(by *invocation, _ *object, id string) bool {
	return by.views[a.c.name].withNode[id] || slices.ContainsFunc(a.c.sets, func(s *set) bool {
		return strings.Contains(a.w.stored(a.c, s.name).Annotations[rollout.AnnotationJoined], id)
	})
}

func (a okdAdapter) lives(k canary) bool {
	return slices.ContainsFunc(a.w.machines(a.c), func(m okdsim.Machine) bool { return m.Name == k.name })
}

func (a okdAdapter) failuresIn(inv *invocation) (ids []string) {
	for _, f := range inv.findings {
		if f.Cluster == a.c.name && f.Reason == finding.ImageFailed && f.Kind() == "image" {
			ids = append(ids, path.Base(f.Object))
		}
	}
	return ids
}

func (a okdAdapter) busy(lastWrite time.Time) bool {
	return time.Since(lastWrite) < joinTime+sweepInterval && a.w.onTrial(a.c)
}

// checkSettled holds that a set launches, or that a person knows why not.
func (a okdAdapter) checkSettled(o *object) (follows bool) {
	w, c, s, id := a.w, a.c, a.c.set(o.name), a.names(o)
	settings := w.settings(c.name)
	source, launches := w.source(c.release, s.arch), w.launches(c.place(), id)
	denied, undone := w.siteDenies(c.site, a.wanted(o)), false
	for target, times := range s.patches {
		undone = undone || target != id && times >= maxUndone && w.heard(s.ref, finding.PatchUndone)
	}
	switch {
	case s.ignored, undone, s.chosen == id && launches:
	case w.gaveUp(route{source.ID, c.place()}), s.misfit && w.gaveUp(route{w.source(c.release, image.X86).ID, c.place()}):
		w.count["gave up"]++
	case s.misfit, s.chosen == id && id != "", !launches && (!settings.Mode.Writes() || denied && len(w.fallbacks(c, s)) == 0):
		if !w.heard(s.ref, "") {
			w.violate(converges, "%s needs a person, and no one was told", s.name)
		}
	case !launches:
		w.violate(converges, "%s names %q, which does not launch", s.name, id)
	case settings.Mode == config.Report, w.inDoubt(settings.Lifecycle):
	case w.siteDenies(c.site, a.about(id).release):
		if settings.Mode.Writes() && (!s.owned || !w.believes(s.ref, finding.Warning, finding.EditProposed)) {
			w.checkStuckOnDenied(c, s, id)
		}
	default:
		if settings.Mode.Writes() {
			a.checkNoFailedReplica(s)
		}
		// A person's rollback lasts until the stream moves, whichever release it left.
		return len(w.givenUp) == 0 || w.stored(c, s.name).Annotations[okd.AnnotationPinned] != source.String()
	}
	return false
}

func (a okdAdapter) checkNoFailedReplica(s *set) {
	w, c := a.w, a.c
	told := w.heard(s.ref, "") || w.believes(s.ref, finding.Warning, finding.LaunchBlocked)
	for _, m := range w.machines(c) {
		if m.Labels["set"] == s.name && m.Status.Phase == "Failed" && m.Spec.ProviderID == "" && !c.HealthCheck && (!told || !w.launches(c.place(), m.Spec.ProviderSpec.Value.AMI.ID)) {
			w.violate(converges, "%s has failed, and still counts as a replica", m.Name)
		}
	}
}
