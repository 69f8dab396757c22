package okd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// prove sets Joined from the Nodes of an image's Machines.
func (t *Trial) prove(machines []*Machine) {
	some := func(state nodeState) bool {
		return slices.ContainsFunc(machines, func(m *Machine) bool { return m.Node == state })
	}
	switch {
	case some(nodeReady):
		t.Joined, t.Ready, t.Refuted = true, true, false
	case t.Joined && !t.Ready && some(nodeNotReady) && !some(nodeLost) && !some(nodeUnread):
		t.Joined, t.Refuted = false, true
	}
}

// weigh looks for a failure among an image's Machines.
func (s Snapshot) weigh(t *Trial, machines []*Machine) {
	for _, m := range machines {
		boot := rollout.Boot{Name: m.Name, Canary: m.Canary}
		if m.ImageFault || m.Failed && s.Instances[m.InstanceID].EndedAtLaunch() {
			boot.Fault = s.whatFailed(*m)
		} else if m.starting() {
			boot.Launched = m.LaunchedAt
		}
		if f := boot.Failure(s.Now); f.Reason != "" && t.Failure.Reason == "" && !t.Unjudged {
			t.Failure = f
		}
	}
}

// witnesses picks the Machines that may speak against an image. A set that amiferry
// must leave alone may be an experiment, so only its nodes count.
func (t Trial) witnesses(machines []*Machine, sets map[string]MachineSet) []*Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *Machine) bool {
		set, inSet := sets[m.SetUID]
		return !inSet && !m.Canary || set.Skip != "" || m.predates(t.Since)
	})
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
	case m.InstanceID != "" && !listed && !m.registered():
		words += " EC2 does not list its instance, so the cause is not known."
	}
	return words
}

// instancesToAsk lists the instances whose end says something of an image or a Machine.
func (s Snapshot) instancesToAsk(stored Trials) (ids []string) {
	starting := map[string]bool{}
	for _, m := range s.Machines {
		starting[m.UID] = m.starting() || m.pastStart()
		if m.Failed && !m.registered() && m.InstanceID != "" {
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
