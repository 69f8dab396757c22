package okd

import (
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// maxVerdicts is how many images each annotation remembers.
const maxVerdicts = 5

var codec = rollout.Codec{Keep: maxVerdicts, Own: func(m *rollout.Marks) map[string]*string {
	return map[string]*string{
		AnnotationSource: &m.Source, AnnotationPinned: &m.Pinned, AnnotationAdvanced: &m.Advanced, AnnotationRolledBack: &m.RolledBack,
		AnnotationCanary: &m.Canary, AnnotationNewlyHeld: &m.NewlyOptedOut,
	}
}}

// readMarks takes the marks for the set's own if they name any of its UIDs.
func readMarks(meta metadata, uids ...string) rollout.Marks {
	named := meta.Annotations[rollout.AnnotationUID]
	m := codec.Decode(named, meta.Annotations)
	if named != "" && !slices.ContainsFunc(strings.Fields(named), func(uid string) bool { return slices.Contains(uids, uid) }) {
		return m.Inherited()
	}
	if adopted, err := time.Parse(time.RFC3339Nano, m.Adopted); err == nil && named == "" {
		// Before marks were bound to a UID, a retry was one id, and an adoption covered the set's own images too.
		ids := []string{m.Applied, meta.Annotations[rollout.AnnotationRetried], rollout.FromJSON[AMI](m.Previous).ID}
		m = m.Retrying(slices.DeleteFunc(ids, func(id string) bool { return !image.IsID(id) }), adopted)
	}
	return m
}

// marks is a set's marks. A person's rollback from before they listed the releases that it left shows only in its pin.
func (p *planner) marks(set MachineSet) rollout.Marks {
	if set.Marks.Pinned == "" || len(set.Marks.Left) > 0 || set.pinnedUnasked() {
		return set.Marks
	}
	keyOf := func(id string) string { return p.identify(id, p.want(set), rollout.Marks{}).releaseKey() }
	return rollout.Input{Newer: release.Newer}.Leaving(set.Marks, keyOf(set.previous().ID), keyOf(set.Spec.AMI.ID))
}

func (s MachineSet) previous() AMI { return rollout.FromJSON[AMI](s.Marks.Previous) }

func (s MachineSet) attempts() map[string]rollout.Attempt {
	return rollout.FromJSON[map[string]rollout.Attempt](s.Marks.Canary)
}

func (s MachineSet) pinnedUnasked() bool {
	return s.Marks.Pinned != "" && s.Marks.PinnedUnasked(s.previous().ID)
}

// withVerdict returns marks with an image's verdict in them. An entry of Joined is an id, with "=" and its release if that is known.
func withVerdict(m rollout.Marks, id string, t Trial) rollout.Marks {
	if t.Joined {
		m.Joined = slices.DeleteFunc(slices.Clone(m.Joined), func(entry string) bool { return strings.HasPrefix(entry+"=", id+"=") })
		m.Joined = append(m.Joined, strings.TrimSuffix(id+"="+t.Release, "="))
	}
	if t.Joined && m.Pinned != "" {
		return m // the failure still shows who made the pin
	}
	return m.With(id, t.Verdict)
}
