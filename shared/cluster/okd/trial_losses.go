package okd

import (
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// maxLost is how many Machines may be removed without a node before the time to join is up.
	maxLost = 3
	// checkTime is how long a health check waits by default. It is seldom set to under half of that.
	checkTime = 10 * time.Minute
	// followTime ends the watch on a Machine that nothing removes, which would cost a write on each sweep.
	followTime = time.Hour
	// lossMemory is how long a loss is held against a set whose image has given a node.
	lossMemory = 24 * time.Hour
	// These keep the ledger's item small while a large cluster starts.
	maxSightings, maxSightingsOfSet = 60, 5
)

// Sighting is a Machine that was starting, and its set at that time.
type Sighting struct {
	Name       string    `json:"name"`
	InstanceID string    `json:"instanceId"`
	Launched   time.Time `json:"launched"`
	Seen       time.Time `json:"seen"`
	SetUID     string    `json:"setUid"`
	Generation int64     `json:"generation"`
	Replicas   int       `json:"replicas"`
}

// Loss counts the Machines that were removed before they were seen with a node.
type Loss struct {
	Count int `json:"count"`
	// First and Last are the earliest and the latest launch among them.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

func (l Loss) plus(other Loss) Loss {
	if l.Count == 0 || other.First.Before(l.First) {
		l.First = other.First
	}
	if other.Last.After(l.Last) {
		l.Last = other.Last
	}
	l.Count += other.Count
	return l
}

// overdue reports whether a node should have come by now.
func (l Loss) overdue(now time.Time) bool {
	return l.Count >= maxLost || l.Count > 0 && now.Sub(l.First) >= rollout.JoinTime
}

func (l Loss) String() string {
	return "Machines have launched since " + l.First.UTC().Format(time.RFC3339) +
		", and were removed before they were seen with a node, as a health check or an autoscaler does."
}

// track follows an image's Machines from one run to the next, to see those that are removed.
func (s Snapshot) track(t *Trial, machines []*Machine, sets map[string]MachineSet) {
	gone, losses := maps.Clone(t.Starting), map[string]Loss{}
	maps.Copy(losses, t.Losses)
	t.Starting, t.Losses = nil, nil
	sighted, late := map[string]int{}, false
	for _, m := range machines {
		if !m.Deleting || m.pastStart() {
			delete(gone, m.UID)
		}
		if set, inSet := sets[m.SetUID]; inSet && m.starting() {
			late = late || s.Now.Sub(m.LaunchedAt) >= checkTime
			if s.Now.Sub(m.LaunchedAt) < followTime && len(t.Starting) < maxSightings && sighted[set.UID] < maxSightingsOfSet {
				sighted[set.UID]++
				t.sight(m.UID, Sighting{m.Name, m.InstanceID, m.LaunchedAt, s.Now, set.UID, set.Generation, set.Replicas})
			}
		}
	}
	maps.DeleteFunc(gone, func(_ string, m Sighting) bool {
		set, seen := sets[m.SetUID]
		return set.Skip != "" || s.ClusterAPI.Err != nil && !seen
	})
	s.countGone(t, gone, losses, sets)

	for _, m := range machines {
		if m.pastStart() && m.LaunchedAt.After(losses[m.SetUID].Last) {
			delete(losses, m.SetUID)
		}
	}
	var all Loss
	for uid, l := range losses {
		if sets[uid].Skip != "" || t.Joined && s.Now.Sub(l.Last) > lossMemory {
			delete(losses, uid)
		} else {
			all = all.plus(l)
		}
	}
	if len(losses) > 0 {
		t.Losses = losses
	}
	// One that has gone may have joined between two runs, so it takes a second to fail an image.
	if !t.Joined && all.overdue(s.Now) && (all.Count > 1 || late) {
		t.fail(s.Now, finding.NodeNotJoined, "%s", all)
	}
}

func (t *Trial) sight(uid string, m Sighting) {
	if t.Starting == nil {
		t.Starting = map[string]Sighting{}
	}
	t.Starting[uid] = m
}

// countGone adds to losses the Machines that were removed for lack of a node.
func (s Snapshot) countGone(t *Trial, gone map[string]Sighting, losses map[string]Loss, sets map[string]MachineSet) {
	// After a longer gap, it may well have joined in between.
	const maxGap = 3 * event.SweepInterval
	scaledDown := map[string]bool{}
	for _, uid := range slices.Sorted(maps.Keys(gone)) {
		m, instance := gone[uid], s.Instances[gone[uid].InstanceID]
		one := Loss{Count: 1, First: m.Launched, Last: m.Launched}
		switch {
		case s.InstancesErr != nil: // judged on a later run
			t.sight(uid, m)
		case instance.EndedAtLaunch() && !t.Joined:
			t.fail(s.Now, finding.ImageFailed, "%s was removed after it failed. EC2 says of %s: %s.", m.Name, instance.ID, instance.Reason)
		case instance.EndedByEC2(), s.Now.Sub(m.Seen) > maxGap:
		case instance.EndedAtLaunch(), m.replacedIn(sets[m.SetUID]) && s.Now.Sub(m.Launched) >= checkTime/2:
			losses[m.SetUID] = losses[m.SetUID].plus(one)
		case m.Seen.Sub(m.Launched) >= checkTime && !scaledDown[m.SetUID]:
			// An autoscaler that gives up looks like one that removes slow nodes, so all that went together count once.
			scaledDown[m.SetUID], losses[m.SetUID] = true, losses[m.SetUID].plus(one)
		}
	}
}

// replacedIn reports whether the set has made another in its place. Its generation
// counts the edits, so it shows a scaling down even if that was taken back.
func (m Sighting) replacedIn(set MachineSet) bool {
	onlyScaledUp := set.Generation == m.Generation+1 && set.Replicas > m.Replicas
	return set.UID == m.SetUID && (set.Generation == m.Generation || onlyScaledUp)
}

// Shortage is a set that lacks Ready nodes. Its Machines may be replaced so fast that no look catches one failing.
type Shortage struct {
	Since      time.Time `json:"since"`
	Generation int64     `json:"generation"`
	Replicas   int       `json:"replicas"`
}

// shortages brings the record of an image's sets up to date. A new node starts the time again, and so does any edit but scaling up.
func (p *planner) shortages(before map[string]Shortage, sets []MachineSet) (now map[string]Shortage) {
	for _, set := range sets {
		if !p.short(set) {
			continue
		}
		was, known := before[set.UID]
		gained := slices.ContainsFunc(p.machines[set.UID], func(m Machine) bool { return m.working() && m.Created.After(was.Since) })
		if !known || gained || set.Generation != was.Generation && set.Replicas <= was.Replicas {
			was.Since = p.Now.UTC()
		}
		if now == nil {
			now = map[string]Shortage{}
		}
		now[set.UID] = Shortage{was.Since, set.Generation, set.Replicas}
	}
	return now
}
