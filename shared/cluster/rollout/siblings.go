package rollout

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
)

// Siblings is what a cluster's objects of another kind have given up. The zero value holds nothing.
type Siblings struct {
	// Singular and Plural name their kind.
	Singular, Plural string
	Rejections       []Rejection
	// Unread is the reason why they could not be read.
	Unread finding.Reason
	// Disproved lists the releases whose working nodes here outweigh a sibling's failure.
	Disproved []Release
}

// Rejection is a release that a sibling has given up. Name is as a retry of its failure takes it.
type Rejection struct {
	Release
	Standing
	Name string
}

// Hold keeps an offer from what the siblings have given up, or may have. A failure counts for its architecture, and a rollback for all.
func (s Siblings) Hold(o Offer) (hold Hold) {
	if s.Unread != "" {
		return NewHold(Unread, finding.Waiting, s.Unread, fmt.Sprintf("%s waits until the cluster's %s can be read, since they may have given it up.", o.Value, s.Plural))
	}
	for _, r := range s.Rejections {
		shares := func(own Release) bool { return own.sameBuild(r.Release) && !slices.Contains(s.Disproved, own) }
		switch {
		case r.Version != o.Key:
		case r.Stage == RolledBack:
			return NewHold(RolledBack, finding.OK, finding.RolledBack, fmt.Sprintf(
				"%s is passed over, since a person has taken a %s of this cluster back from it. To take it after all, adopt that %[2]s, or write it in yourself.", o.Value, s.Singular))
		// A recall may be for their version of Kubernetes alone, and their standing then hides any failure.
		case r.Stage == Denied && slices.ContainsFunc(o.Releases, r.sameBuild):
			hold = NewHold(Denied, finding.OK, finding.ImageDenied, fmt.Sprintf("%s is passed over, since it is denied or was recalled for the cluster's %s.", o.Value, s.Plural))
			hold.Arch = r.Arch
			return hold
		case r.Stage == Failed && slices.ContainsFunc(o.Releases, shares):
			hold = failedHold(o, "a "+s.Singular+" of this cluster", r.Cause, r.Name)
			hold.Arch = r.Arch
			return hold
		}
	}
	return hold
}
