package okd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Trials says, by image id, what has come of each image in one cluster.
type Trials map[string]Trial

// Trial is the evidence on one image, and the verdict that it has led to.
type Trial struct {
	// Release is the version and architecture of a default image, kept for when the image has gone.
	Release string `json:"release,omitempty"`
	rollout.Verdict
	// Starting holds, by UID, the Machines that were last seen launched and without a node.
	Starting map[string]Sighting `json:"starting,omitempty"`
	// Losses holds, by the UID of their set, those that were then removed.
	Losses map[string]Loss `json:"losses,omitempty"`
	// Short holds, by UID, the sets that have had too few Ready nodes at every look.
	Short map[string]Shortage `json:"short,omitempty"`
	// Unjudged says that a node has registered from it and may have been Ready, so that nothing counts against it.
	Unjudged bool `json:"unjudged,omitempty"`
	// Canary is the last attempt at one, where no set may record that.
	Canary rollout.Attempt `json:"canary,omitzero"`
	// Ready says that Joined has been checked against the Nodes, and Refuted that it was wrong. Releases
	// that read no Nodes took a kubelet's registration for proof, and their marks are spelled the same.
	Ready   bool `json:"ready,omitempty"`
	Refuted bool `json:"refuted,omitempty"`
	// NamedBy has the UIDs of some sets that were last seen with the image.
	NamedBy []string `json:"namedBy,omitempty"`
	rollout.Departure
}

// retried is the trial once a person has asked to try the image again.
func (t Trial) retried(at time.Time) Trial {
	if !at.After(t.Since) {
		return t
	}
	return Trial{Release: t.Release, Verdict: t.Merge(rollout.Verdict{Since: at}), Ready: t.Ready, Refuted: t.Refuted, NamedBy: t.NamedBy, Departure: t.Departure}
}

func (t *Trial) fail(at time.Time, reason finding.Reason, format string, args ...any) {
	if t.Failure.Reason == "" && !t.Unjudged {
		t.Failure = rollout.NewFailure(at, reason, fmt.Sprintf(format, args...))
	}
}

// assess adds what a snapshot shows to the ledger's trials. It calls nothing.
func assess(s Snapshot, stored Trials) Trials {
	trials, sets := s.recorded(stored), map[string]MachineSet{}
	for _, set := range s.Sets {
		sets[set.UID] = set
	}
	p, byImage := newPlanner(s), map[string][]*Machine{}
	for i, m := range s.Machines {
		if id := cmp.Or(m.AMI.ID, s.Filtered[m.AMI.String()].ID); id != "" {
			byImage[id] = append(byImage[id], &s.Machines[i])
			if _, known := trials[id]; !known {
				trials[id] = Trial{}
			}
		}
	}
	named := map[string][]MachineSet{}
	for _, set := range s.Sets {
		if id := set.Spec.AMI.ID; id != "" && set.Skip == "" {
			named[id] = append(named[id], set)
			if _, known := trials[id]; !known {
				trials[id] = Trial{}
			}
		}
	}
	for id, t := range trials {
		t.prove(byImage[id])
		t.Unjudged = !t.Joined && (t.Unjudged && s.NodesErr != nil || slices.ContainsFunc(byImage[id], func(m *Machine) bool { return m.pastStart() }))
		if s.Local[id].State != image.Available {
			// That it cannot launch is known without a trial, and may pass.
			t.Starting, t.Losses, t.Short = nil, nil, nil
		} else if !t.Failed() {
			witnesses := t.witnesses(byImage[id], sets)
			if !t.Joined {
				s.weigh(&t, witnesses)
			}
			s.track(&t, witnesses, sets)
			t.Short = p.shortages(t.Short, named[id])
		}
		t.Release = cmp.Or(t.Release, t.Failure.Release, p.releaseOf(id))
		if on := named[id]; len(on) > 0 && t.Release != "" {
			t.NamedBy = nil
			for _, set := range on[:min(len(on), rollout.MaxWitnesses)] {
				t.NamedBy = append(t.NamedBy, set.UID)
			}
		}
		switch {
		case t.Joined:
			t.Failure, t.Canary = rollout.Failure{}, rollout.Attempt{}
			trials[id] = t
		case t.Failed():
			t.Failure.Release = t.Release
			trials[id] = Trial{Release: t.Release, Verdict: t.Verdict, Refuted: t.Refuted}
		case len(t.Starting)+len(t.Losses)+len(t.Short)+len(t.NamedBy) > 0 || t.Abandoned || !t.Since.IsZero() || t.Canary.Number > 0 || t.Unjudged || t.Refuted:
			trials[id] = t
		default:
			delete(trials, id)
		}
	}
	p.spread(trials)
	if s.ClusterAPI.outage() == nil { // an unread set may still be on the release
		p.noteAbandoned(trials, sets)
	}
	return trials
}

// spread applies a verdict to the other images of its release, which hold the same bytes. Only a node that
// never joined speaks of those bytes: an instance that died may have met one copy's key.
func (p *planner) spread(trials Trials) {
	joined, failures := map[string]bool{}, map[string]rollout.Failure{}
	for _, id := range slices.Sorted(maps.Keys(trials)) {
		switch t := trials[id]; {
		case t.Release == "":
		case t.Joined:
			joined[t.Release] = true
		case t.Failure.Reason == finding.NodeNotJoined && t.Failure.At.After(failures[t.Release].At):
			failures[t.Release] = t.Failure
		}
	}
	if len(failures) == 0 {
		return
	}
	for id, img := range p.Local {
		t, key := trials[id], p.releaseOf(id)
		switch failure, ok := failures[key]; {
		case joined[key] && t.Failure.Reason == finding.NodeNotJoined:
			trials[id] = Trial{Release: key, Verdict: rollout.Verdict{Since: t.Since}}
		case ok && !joined[key] && !t.Failed() && img.State == image.Available:
			if v := t.Merge(rollout.Verdict{Failure: failure}); v.Failed() {
				trials[id] = Trial{Release: key, Verdict: v}
			}
		}
	}
}

// noteAbandoned remembers the releases that every set has gone back from.
func (p *planner) noteAbandoned(trials Trials, byUID map[string]MachineSet) {
	named, applied := map[image.Arch][]string{}, map[string][]rollout.Witness{}
	// A set that cannot launch, as after the MCO has overwritten it, has gone back to nothing. If it names a release's source, it is still on that.
	awaitsRepair := map[string]bool{}
	works := func(set MachineSet) bool { return p.Local[set.Spec.AMI.ID].State == image.Available }
	for _, set := range p.Sets {
		id := set.Spec.AMI.ID
		if set.Marks.Applied != id && works(set) {
			applied[set.Marks.Applied] = []rollout.Witness{p.witness(set)} // any one speaks for all
		}
		if set.Skip != "" {
			continue
		}
		l := p.identify(id, p.want(set), rollout.Marks{})
		key := cmp.Or(l.releaseKey(), trials[id].Release)
		awaitsRepair[l.version] = awaitsRepair[l.version] || !l.launches()
		// An image of no known release counts as older than any, unless a look-up has failed.
		if l.launches() && (key != "" || p.UpstreamErr == nil) && !slices.Contains(named[l.Arch], key) {
			named[l.Arch] = append(named[l.Arch], key)
		}
	}
	for id, t := range trials {
		if t.Release == "" {
			continue
		}
		version, arch := splitKey(t.Release)
		denied := slices.ContainsFunc(p.wants(), func(w want) bool { return p.trace(id, w, rollout.Marks{}).denied })
		e := rollout.Exodus{Release: t.Release, Named: named[arch], Excuse: t.Failed() || denied}
		if t.Joined {
			e.Witnesses = slices.Clip(applied[id])
		}
		var kept []string
		for _, uid := range t.NamedBy {
			// A set whose leaving does not count has nothing more to say.
			if set, exists := byUID[uid]; exists && set.Skip == "" && (set.Spec.AMI.ID == id || e.Rejects(p.witness(set))) {
				if kept = append(kept, uid); works(set) {
					e.Witnesses = append(e.Witnesses, p.witness(set))
				}
			}
		}
		if awaitsRepair[version] {
			e.Witnesses = nil
		}
		t.NamedBy, t.Departure = kept, t.After(e, release.Newer)
		trials[id] = t
	}
}

func (p *planner) witness(set MachineSet) rollout.Witness {
	return rollout.Witness{Marks: p.marks(set), Value: set.Spec.AMI.ID}
}

// recorded joins the ledger's trials with the verdicts on the sets.
func (s Snapshot) recorded(stored Trials) Trials {
	trials := Trials{}
	maps.Copy(trials, stored)
	for _, set := range s.Sets {
		for id, at := range set.Marks.Retried {
			trials[id] = trials[id].retried(at)
		}
	}
	for _, set := range s.Sets {
		for _, entry := range set.Marks.Joined {
			id, version, _ := strings.Cut(entry, "=")
			t := trials[id]
			t.Release, t.Joined = cmp.Or(version, t.Release), t.Joined || !t.Refuted
			trials[id] = t
		}
		for id, failure := range set.Marks.Failed {
			t := trials[id]
			t.Verdict = t.Merge(rollout.Verdict{Failure: failure})
			trials[id] = t
		}
	}
	return trials
}

// mayChangeImage reports whether the verdicts call for other images: one that a set names
// has failed or is denied, or one that it was rolled back from has given a node.
func (s Snapshot) mayChangeImage() bool {
	p := newPlanner(s)
	return slices.ContainsFunc(s.Sets, func(set MachineSet) bool {
		id := set.Spec.AMI.ID
		return set.Skip == "" && (s.Trials[id].Failed() || p.vindicated(set) || len(s.Settings.Deny) > 0 && p.trace(id, p.want(set), set.Marks).denied)
	})
}
