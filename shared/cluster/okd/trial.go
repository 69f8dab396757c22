package okd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// joinTime is how long an image may take to give a node, from its first launch.
const joinTime = 20 * time.Minute

// Trials says, by image id, what has come of each image in one cluster.
type Trials map[string]Trial

// Trial is the evidence on one image. Joined outweighs all else, for good.
type Trial struct {
	// Release is the version and architecture of a default image, kept for when the image has gone.
	Release string  `json:"release,omitempty"`
	Joined  bool    `json:"joined,omitempty"`
	Failure Failure `json:"failure,omitzero"`
	// Since is when a person last asked to try it again. Nothing earlier counts against it.
	Since time.Time `json:"since,omitzero"`
	// Starting holds, by UID, the Machines that were last seen launched and without a node.
	Starting map[string]Sighting `json:"starting,omitempty"`
	// Losses holds, by the UID of their set, those that were then removed.
	Losses map[string]Loss `json:"losses,omitempty"`
}

// Failure says why an image counts as failed. The zero Failure is none.
type Failure struct {
	At      time.Time      `json:"at"`
	Reason  finding.Reason `json:"reason"`
	Cause   string         `json:"cause"`
	Release string         `json:"release,omitempty"`
	// ByCanary says that no set had moved to the image.
	ByCanary bool `json:"byCanary,omitempty"`
}

func (t Trial) failed() bool { return !t.Joined && t.Failure.Reason != "" }

// fail keeps the first cause, so that the finding stays the same.
func (t *Trial) fail(at time.Time, reason finding.Reason, format string, args ...any) {
	const maxCause = 600
	if t.Failure.Reason == "" {
		t.Failure = Failure{At: at.UTC(), Reason: reason, Cause: fmt.Sprintf("%.*s", maxCause, fmt.Sprintf(format, args...))}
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
	for id, t := range trials {
		t.Joined = t.Joined || slices.ContainsFunc(byImage[id], func(m *Machine) bool { return m.HasNode })
		if s.Local[id].State != image.Available {
			// That it cannot launch is known without a trial, and may pass.
			t = Trial{Release: t.Release, Joined: t.Joined, Failure: t.Failure, Since: t.Since}
		} else if !t.failed() {
			witnesses := t.witnesses(byImage[id], sets)
			if !t.Joined {
				s.weigh(&t, witnesses)
			}
			s.track(&t, witnesses, sets)
		}
		t.Release = cmp.Or(t.Release, t.Failure.Release, p.releaseOf(id))
		switch {
		case t.Joined:
			t.Failure = Failure{}
			trials[id] = t
		case t.failed():
			t.Failure.Release = t.Release
			trials[id] = Trial{Release: t.Release, Failure: t.Failure, Since: t.Since}
		case len(t.Starting) > 0 || len(t.Losses) > 0 || !t.Since.IsZero():
			trials[id] = t
		default:
			delete(trials, id)
		}
	}
	return trials
}

// recorded joins the ledger's trials with the verdicts on the sets.
func (s Snapshot) recorded(stored Trials) Trials {
	trials := Trials{}
	maps.Copy(trials, stored)
	for _, set := range s.Sets {
		adopted, _ := time.Parse(time.RFC3339Nano, set.Marks.Adopted)
		for _, id := range []string{set.Marks.Applied, set.Marks.Retried} {
			if t := trials[id]; id != "" && adopted.After(t.Since) {
				trials[id] = Trial{Release: t.Release, Joined: t.Joined, Since: adopted}
			}
		}
	}
	for _, set := range s.Sets {
		for _, entry := range set.Marks.joined() {
			id, version, _ := strings.Cut(entry, "=")
			t := trials[id]
			t.Release, t.Joined = cmp.Or(version, t.Release), true
			trials[id] = t
		}
		for id, failure := range set.Marks.failures() {
			if t := trials[id]; !t.failed() && !failure.At.Before(t.Since) {
				t.Failure = failure
				trials[id] = t
			}
		}
	}
	return trials
}

// weigh looks for a failure among an image's Machines.
func (s Snapshot) weigh(t *Trial, machines []*Machine) {
	for _, m := range machines {
		switch {
		case m.ImageFault, m.Failed && endedAtLaunch(s.Instances[m.InstanceID]):
			t.fail(s.Now, finding.ImageFailed, "%s", s.whatFailed(*m))
		case m.starting() && s.Now.Sub(m.LaunchedAt) >= joinTime:
			t.fail(s.Now, finding.NodeNotJoined, "%s launched over %.0f minutes ago, and has not become a working node.", m.Name, joinTime.Minutes())
		default:
			continue
		}
		t.Failure.ByCanary = m.Canary
		return
	}
}

// witnesses picks the Machines that may speak against an image. A set that amiferry
// must leave alone may be an experiment, so only its nodes count.
func (t Trial) witnesses(machines []*Machine, sets map[string]MachineSet) []*Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *Machine) bool {
		set, inSet := sets[m.SetUID]
		return !inSet && !m.Canary || set.Skip != "" || m.NodeErr != nil || m.Created.Before(t.Since.Truncate(time.Second))
	})
}

// endedAtLaunch picks out the client errors that are neither a person's doing nor a quota.
func endedAtLaunch(i cloud.Instance) bool {
	return strings.HasPrefix(i.ReasonCode, "Client.") && !strings.Contains(i.ReasonCode, "Initiated") && !strings.Contains(i.ReasonCode, "LimitExceeded")
}

// whatFailed gives a Machine's own error, and EC2's state reason if it has one.
func (s Snapshot) whatFailed(m Machine) string {
	words := fmt.Sprintf("%s failed: %s.", m.Name, strings.TrimSuffix(cmp.Or(m.Error, "it gives no error"), "."))
	if !m.Failed {
		words = fmt.Sprintf("%s cannot launch, and is tried again: %s.", m.Name, strings.TrimSuffix(m.Error, "."))
	}
	switch instance, listed := s.Instances[m.InstanceID]; {
	case instance.Reason != "":
		words += fmt.Sprintf(" EC2 says of %s: %s.", instance.ID, instance.Reason)
	case m.InstanceID != "" && s.InstancesErr != nil:
		words += " EC2 could not be asked why."
	case m.InstanceID != "" && !listed && !m.HasNode:
		words += " EC2 does not list its instance, so the cause is not known."
	}
	return words
}

// instancesToAsk lists the instances whose end says something of an image or a Machine.
func (s Snapshot) instancesToAsk(stored Trials) (ids []string) {
	starting := map[string]bool{}
	for _, m := range s.Machines {
		starting[m.UID] = m.starting() || m.HasNode
		if m.Failed && !m.HasNode && m.InstanceID != "" {
			ids = append(ids, m.InstanceID)
		}
	}
	for _, t := range stored {
		for uid, m := range t.Starting {
			if !starting[uid] && m.InstanceID != "" {
				ids = append(ids, m.InstanceID)
			}
		}
	}
	return ids
}

// bootsFailedImage reports whether a set names an image that has failed.
func (s Snapshot) bootsFailedImage() bool {
	return slices.ContainsFunc(s.Sets, func(set MachineSet) bool { return set.Skip == "" && s.Trials[set.Spec.AMI.ID].failed() })
}
