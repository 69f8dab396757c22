package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// The design's limits, after which amiferry stops and asks for a person.
const (
	maxAttempts = 3
	maxUndone   = 3
	joinTime    = 20 * time.Minute
)

func (w *world) endFaults() {
	w.weather, w.scheduleOnly = weather{}, true
	clear(w.outages)
	if !w.sick.lasts {
		w.recover()
	}
	w.deploy() // cached credentials would outlast the story
	w.purge()
	w.drain()
	w.endControls()
	if w.pins != nil && w.pins.groups != nil && !w.wipedAt.IsZero() {
		w.pins.groups.adopt(w.pins.groups.own...) // only the ledger had their marks
	}
	w.runFor(max(0, time.Until(w.lastFailure)))
	w.calmSince = time.Now()
	w.tell("the faults are over")
}

// settle ends the faults, and checks that the schedule alone puts all right.
func (w *world) settle() {
	w.endFaults()
	w.checkCanariesStop()
	for _, c := range w.clusters {
		if c.paused {
			w.pause(c, false)
		}
	}

	w.sweepFor(3*sweepInterval + w.ec2.CopyTime + copies.Grace + w.longestSoak())
	// A verdict takes time of its own, and the image that follows it may need one too.
	for i := 0; i < 2 && slices.ContainsFunc(w.clusters, w.onTrial); i++ {
		w.sweepFor(joinTime + 3*sweepInterval)
	}
	w.sweepThroughGates()
	w.tell("the time to converge is over")
	w.checkSites()
	w.checkSickIsTold()
	w.checkMirror()
	w.checkShared()
	w.checkStaged()
	w.checkRequests()

	// The daily prune is part of the schedule, and may have work left.
	pruned := w.count["pruned"]
	w.pruneDue()
	w.drain()
	if w.count["pruned"] > pruned { // the next sweep forgets the trials of those images
		w.sweepFor(sweepInterval)
	}
	if w.sick.account != "" { // a passing fault is told the second time
		w.runFor(sweepInterval)
		w.pruneDue()
		w.drain()
	}
	w.checkQuiet()
}

func (w *world) sweepFor(d time.Duration) {
	for at := w.between(0, sweepInterval); at < d; at += sweepInterval {
		w.after(at, w.sweep)
	}
	w.runFor(d)
	w.drain()
}

// gaveUp reports whether a route has rightly been left to a person.
func (w *world) gaveUp(r route) bool {
	return w.failures[r] >= maxAttempts && len(w.copies(r, image.Available)) == 0 && w.heardIn(r.account, r.object(), finding.CopyFailed)
}

func (r route) object() string { return "copy/" + r.region + "/" + r.source }

func (w *world) checkMirror() {
	for _, at := range w.soundMirrorPlaces() {
		m, r, id := w.mirrorSettings(), route{w.source(w.mirrored, image.X86).ID, at}, w.published(at)
		if w.denies(m.Lifecycle, r.source) {
			w.checkRetreat(m, at, id)
		} else if !slices.Contains(w.copies(r, image.Available), id) && !w.gaveUp(r) {
			w.violate(converges, "the parameter in %s holds %q, which is no copy of %s", at, id, r.source)
		}
	}
}

// checkRequests leaves out a request whose only record, in the ledger, was lost.
func (w *world) checkRequests() {
	for _, req := range w.requests {
		switch {
		case w.forgot(req.by), w.gaveUp(req.route), !w.sound(req.account):
		case len(w.copies(req.route, image.Available)) == 0:
			w.violate(converges, "%s accepted %s, and there is no copy", req.by, req.object())
		case !w.ready[req.account+" "+req.object()]:
			w.violate(trueNews, "%s accepted %s, and its end was never announced", req.by, req.object())
		default:
			w.count["copied by hand"]++
		}
	}
}

func (w *world) checkQuiet() {
	round := func() {
		w.runFor(sweepInterval)
		w.sweep()
		w.pruneDue()
		w.drain()
	}
	w.coolOff(round)
	if slices.ContainsFunc(w.config.Clusters, func(c config.Cluster) bool { return len(c.After) > 0 }) {
		round() // the story's own gaps in the schedule pass for an earlier cluster's silence
		round()
	}
	w.tell("all should be quiet now")
	w.writes = nil
	first := len(w.invocations)
	round()
	for _, c := range w.writes {
		if !w.isChurn(c) {
			w.violate(staysQuiet, "%s sends %s", c.by, c)
		}
	}
	var standing []finding.Finding
	for _, inv := range w.invocations[first:] {
		standing = append(standing, inv.findings...)
		if inv.err != nil {
			w.violate(converges, "%s fails: %v", inv, inv.err)
		}
	}
	w.checkControlsTold()
	w.checkGroup(standing)
	w.checkRack(standing)
	w.checkNews(standing)
}

// isChurn picks the notes on a cluster whose health check keeps replacing Machines, which is never at rest.
func (w *world) isChurn(write *call) bool {
	settings, _ := write.by.cluster()
	return strings.HasSuffix(write.action, "trials") && w.churns(w.cluster(settings.Name))
}
