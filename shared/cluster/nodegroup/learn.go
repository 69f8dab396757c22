package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// lookTime is how old a look may be when an update starts on the strength of it. callTime bounds that call, with its retries.
	lookTime, callTime = time.Minute, time.Minute
	// intentTime outlasts both. An intent that no read has shown by then came to nothing.
	intentTime = lookTime + callTime + time.Minute
)

// learn brings the record up to date with what was read.
func (s *snapshot) learn() {
	s.Groups = map[string]*entry{}
	named := map[string][]string{}
	for _, g := range s.groups {
		s.Groups[g.live.ARN] = g.entry
		for _, u := range g.updates {
			s.takeIn(g, u)
		}
		if g.Intent != nil && s.now.Sub(g.Intent.At) > intentTime {
			g.Intent = nil
		}
		if r := g.release(); r.Version != "" {
			named[r.Line] = append(named[r.Line], r.Version)
			s.Abandoned = slices.DeleteFunc(s.Abandoned, func(release string) bool { return release == r.Version })
		}
	}
	for _, g := range s.groups {
		if g.release().Version == "" || g.updating() || g.live.Status == cloud.GroupCreating {
			continue
		}
		if g.Reached = ""; g.Release != g.live.Release || g.Kubernetes != g.live.Kubernetes {
			s.arrive(g, named[g.release().Line])
		}
		if r := g.release(); s.works(g) && !slices.Contains(s.Joined, r) {
			s.Joined = append(s.Joined, r)
		}
	}
	// At one release a week for each of a few kinds of machine, this is months.
	s.Joined, s.Failed = s.Joined[max(0, len(s.Joined)-4*eksami.MaxListed):], eksami.Newest(s.Failed)
}

// works reports whether a group shows that its release gives nodes. EKS waits for Ready nodes when
// it makes or updates a group, but not when one grows, so a group that was empty then shows nothing.
func (s *snapshot) works(g *group) bool {
	return g.Release == g.live.Release && !g.Empty && len(g.live.Issues) == 0 && g.instances[s.launches(g)] > 0 &&
		(g.live.Status == cloud.GroupActive || g.live.Status == cloud.GroupUpdating)
}

// takeIn records an update, and what its end means.
func (s *snapshot) takeIn(g *group, u reading) {
	if u.ID != g.Last.ID {
		if u.Release != g.Last.Release {
			g.Tries = 0
		}
		g.Last = update{ID: u.ID, Release: u.Release, Started: u.Started, Empty: g.live.Desired == 0}
		// One that began after the intent had lapsed is someone else's, even to the same release.
		if i := g.Intent; i != nil && (i.ID == u.ID || i.ID == "" && i.Release == u.Release && u.Started.Sub(i.At) <= intentTime) {
			i.Marks.Adopted = g.Marks.Adopted
			g.Last.Own, g.Last.Release, g.Before, g.Marks, g.Intent = true, i.Release, new(g.Marks), i.Marks, nil
		}
	}
	// The group may show an update's end later than the update does.
	lags := u.ID == g.updates[len(g.updates)-1].ID && u.Status == cloud.UpdateSuccessful && g.live.Status == cloud.GroupUpdating
	if u.Status == cloud.UpdateRunning || lags {
		return
	}
	before, to := g.Before, s.releaseOf(g, g.Last.Release)
	g.Last.Ended, g.Before = s.now, nil
	if u.Status == cloud.UpdateSuccessful {
		s.Failed = slices.DeleteFunc(s.Failed, func(f failure) bool {
			return f.Of == to && f.Failure.Pool == g.live.Name && g.live.Desired > 0
		})
		g.Reached = cmp.Or(g.Last.Release, g.Reached)
		// If a later update has begun, no run will see the group at rest on this release, so record that it reached it.
		if g.Tries = 0; g.Last.Own && (g.Last.Release != g.live.Release || u.ID != g.updates[len(g.updates)-1].ID) {
			g.Release, g.Empty = g.Last.Release, g.Last.Empty
		}
		return
	}
	if m := &g.Marks; before != nil && m.Applied == g.Last.Release {
		m.Applied, m.Previous, m.Changed = before.Applied, before.Previous, before.Changed
	}
	g.Last.Failure = rollout.Clip(strings.TrimSpace(strings.TrimSuffix(cmp.Or(u.Words, u.Status), ".") + ". " + u.shortage))
	switch cause := fmt.Sprintf("The update of %s failed with %s", g.ref(), g.Last.Failure); {
	case slices.Contains(u.Codes, cloud.PodEvictionFailure):
		s.Halt = cause
	// An update that keeps the release, as for a new launch template, says nothing of it.
	case slices.Contains(u.Codes, cloud.NodeCreationFailure) && u.shortage == "" && to.Version != "" && to != s.releaseOf(g, cmp.Or(g.Reached, g.Release, g.live.Release)):
		f := rollout.NewFailure(u.Started, finding.NodeNotJoined, cause)
		f.Pool = g.live.Name
		s.Failed = append(s.Failed, failure{to, f})
	case g.Last.Own:
		g.Tries++
	}
}

// arrive notes that a group has come to rest on another release. named lists the releases of all groups of its line.
func (s *snapshot) arrive(g *group, named []string) {
	left, upgraded := s.releaseOf(g, g.Release).Version, g.Kubernetes != g.live.Kubernetes
	g.Kubernetes, g.Release, g.Empty = g.live.Kubernetes, g.live.Release, g.live.Desired == 0 || g.Last.Empty
	switch m := &g.Marks; {
	case upgraded: // to another series of images, where an earlier date is no step back
		m.Applied, m.Previous, m.Changed = "", "", ""
		return
	case g.tookBack(m.Applied):
		m.Reverted = m.Applied
	}
	if g.newer(left, g.release().Version) && g.Marks.Applied != g.live.Release { // amiferry's own rollback is in the marks
		exodus := rollout.Exodus{Release: left, Named: named, Excuse: s.rejected(g, left), Witnesses: []rollout.Witness{{Marks: g.Marks.Marks, Value: g.live.Release}}}
		if (rollout.Departure{}).After(exodus, g.newer).Abandoned {
			s.Abandoned = eksami.Newest(append(s.Abandoned, left))
		}
	}
}

func (g *group) tookBack(value string) bool {
	return g.Marks.TookBack(value, string(g.alias()), func(v string) string { return string(g.kind.Alias(v)) }, eksami.Newer)
}

// mark writes the result of adopt, release or a retry into the record.
func (s *snapshot) mark(step step) {
	g, verb := step.group, s.scope.Command.Verb
	if step.Marks != nil {
		g.Marks.Marks = *step.Marks
	}
	// An adoption clears no failure, which would cost another update to learn again.
	if g.LacksRights = false; verb == rollout.Retry {
		s.Failed = slices.DeleteFunc(s.Failed, g.isHeldBy)
		s.Halt, g.Tries, g.Last.Failure = "", 0, ""
	}
}
