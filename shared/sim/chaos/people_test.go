package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// missingImage is a person's typing mistake.
const missingImage = "ami-0123456789abcdef0"

// stir has a cluster's controllers react to a change, soon or late.
func (w *world) stir(c *cluster) {
	if c.stirred {
		return
	}
	c.stirred = true
	delay := w.between(100*time.Millisecond, time.Second)
	if w.chance(w.weather.delay) {
		delay = w.between(time.Second, time.Minute)
	}
	w.after(delay, func() {
		c.stirred = false
		c.WakeMCO()
		w.runControllers(c)
	})
}

func (w *world) runControllers(c *cluster) {
	if c.Fallback {
		clear(c.Reverts)
		w.must(c.RunMCO(context.Background()))
		for _, s := range c.sets {
			if c.Reverts[s.name] > 0 {
				w.note("reverted", "the MCO overwrites %s", s.name)
				s.edited(s.chosen)
			}
		}
	}
	run := c.RunMachineAPI
	if c.capi != nil {
		run = c.capi.Run
	}
	notFound, err := run(context.Background())
	w.must(err)
	w.noteAuthorities(c)
	if c.Adoptions > 0 { // an adopted Machine is a replica too many
		w.violate(workerKept, "a set of %s has adopted one of %v", c.name, c.Standalone)
		c.Adoptions = 0
	}
	for _, id := range notFound {
		w.failLaunch(c.Account, image.Ref{Region: c.Region, ID: id})
	}
	w.tick(c)
}

func (w *world) failLaunch(account string, ref image.Ref) {
	if !w.scheduleOnly {
		w.emitFrom(account, "a failed launch of "+ref.ID, w.events.ImageNotFound("DescribeImages", ref), triageFunction)
	}
}

// happen does one of the things that go on around amiferry.
func (w *world) happen() {
	c := pick(&w.engine, w.clusters...)
	switch w.rng.IntN(17) {
	case 0, 1:
		w.edit(c, pick(&w.engine, c.sets...))
	case 2, 3:
		w.upgrade(c)
	case 4:
		w.mirror(min(w.mirrored+1, len(w.releases)-1))
		w.tell("the mirror's stream is at release %d", w.mirrored)
	case 5, 6:
		w.copyByHandIn(c.Account, w.source(c.release, image.X86), pick(&w.engine, []string{home}, []string{home, abroad}))
	case 7:
		w.pruneDue()
	case 8:
		w.wipeLedger()
	case 9:
		w.note("forged", "events name a stranger's image, %s", w.stranger.ID)
		w.failLaunch(c.Account, image.Ref{Region: c.Region, ID: w.stranger.ID})
		detail := okdsim.Object(`{mirror: scos, sourceImageId: %s, sourceRegion: %s}`, w.stranger.ID, upstream)
		w.emit("a forged discovery", w.events.Envelope(home, event.Source, event.TypeImageDiscovered, detail), copyFunction)
	case 10, 11:
		w.changeSettings()
	case 12:
		w.editGroup()
		w.editRack()
		w.shareByHand()
	case 13:
		w.shareByHand()
	case 14:
		w.drawFate(c, c.release) // perhaps after it has given a node
		w.shareByHand()          // which seldom finds a shared copy
	case 15, 16:
		w.scaleUp(c, pick(&w.engine, c.sets...))
	}
	// The daily prune would seldom meet a change by chance.
	if w.chance(0.2) {
		w.pruneDue()
		w.sweep()
	}
}

func (w *world) upgrade(c *cluster) {
	c.release = min(c.release+1, len(w.releases)-1)
	w.note("upgraded", "the stream of %s is at release %d", c.name, c.release)
	w.must(c.SetStream(context.Background(), w.releases[c.release].JSON))
	w.stir(c)
}

// mayTakeUp reports whether a person can begin to use an image. No one can guard
// one that is taken up while it is being deleted.
func (w *world) mayTakeUp(region, id string) bool {
	return w.available(region, id) && !slices.ContainsFunc(w.invocations, func(inv *invocation) bool {
		return inv.prunes() && (inv.running() || time.Since(inv.ended) < time.Minute)
	})
}

// giveImage is a person's edit. They wait for a migration to end.
func (w *world) giveImage(c *cluster, s *set, id, chosen string) {
	if s.migrating {
		return
	}
	w.note("edited", "a person gives %s %s", s.name, id)
	if s.onClusterAPI() {
		w.repoint(c, s, id)
	} else {
		w.must(c.SetAMI(context.Background(), s.name, okd.AMI{ID: id}))
	}
	s.edited(chosen)
	for given := range s.patches {
		r := s.about(given).release
		if !slices.ContainsFunc(c.objects, func(o *object) bool { return o.about(o.names(o)).serial >= r.serial }) {
			c.putBack = append(c.putBack, r)
		}
	}
}

func (w *world) edit(c *cluster, s *set) {
	stored := w.stored(c, s.name)
	give := func(id, chosen string) { w.giveImage(c, s, id, chosen) }
	applied, old := stored.Annotations[rollout.AnnotationApplied], w.old[c.place()]
	switch kind := w.rng.IntN(5); {
	case kind <= 1 && s.arch == image.X86:
		give(w.custom[c.place()], w.custom[c.place()])
	case kind == 2 && s.arch == image.X86 && len(old) > 0 && applied != "" && applied != old[0] && w.mayTakeUp(c.Region, old[0]):
		give(old[0], old[0])
	case kind == 3 || stored.AMI().ID == "":
		give(w.source(c.release, s.arch).ID, "")
	default:
		w.scaleUp(c, s)
	}
	w.stir(c)
}

func (w *world) scaleUp(c *cluster, s *set) {
	scale := c.Scale
	if s.onClusterAPI() {
		scale = c.capi.Scale
	}
	if stored := w.stored(c, s.name); stored.AMI().ID != "" && !s.migrating {
		w.tell("a person scales %s", s.name)
		w.must(scale(context.Background(), s.name, stored.Spec.Replicas+1))
		w.stir(c)
	}
}

// meddle changes an object between amiferry's read and its write.
func (w *world) meddle(write *call) {
	c := w.cluster(write.place)
	if c != nil && c.capi != nil && w.meddleInClusterAPI(c, write) {
		return
	}
	switch write.action {
	case "PATCH machinesets":
		w.edit(c, c.set(write.object))
	case "DELETE machines":
		if slices.ContainsFunc(w.machines(c), func(m okdsim.Machine) bool { return m.Name == write.object && m.Spec.ProviderID == "" }) {
			id := w.ec2.AddInstance(ec2sim.Instance{Account: c.Account, Region: c.Region})
			w.note("late instance", "%s turns out to have an instance", write.object)
			w.must(c.Client.Patch(context.Background(), okd.Machines, write.object, okdsim.Object(`spec: {providerID: "aws:///%sa/%s"}`, c.Region, id)))
		}
	}
}

// request is a person's copy that the function accepted.
type request struct {
	route
	by *invocation
}

func (w *world) copyByHand(source image.Ref, regions []string) { w.copyByHandIn(hub, source, regions) }

func (w *world) copyByHandIn(account string, source image.Ref, regions []string) {
	more := ""
	if account != hub {
		more = fmt.Sprintf(", account: %q", account)
	}
	for _, region := range regions {
		w.asked[place{account, region}] = true
	}
	payload := okdsim.Object(`{sourceImageId: %s, sourceRegion: %s, regions: %s%s}`, source.ID, source.Region, asJSON(regions), more)
	w.invoke(copyFunction, fmt.Sprint("a person copies ", source.ID, " to ", account, regions), payload, func(inv *invocation) {
		for _, result := range inv.copies {
			switch result.State {
			case copies.Pending:
				w.requests = append(w.requests, request{route{source.ID, place{account, result.Region}}, inv})
			case copies.Available:
				w.held[result.ImageID] = "a person's request"
				w.checkChoice(inv, result.Region, result.ImageID)
			}
		}
	})
}
