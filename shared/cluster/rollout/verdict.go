package rollout

import (
	"fmt"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Verdict is what has come of an image in one cluster. The platform judges the nodes, and these rules weigh that.
type Verdict struct {
	// Joined takes a Ready node, and outweighs any failure.
	Joined  bool    `json:"joined,omitempty"`
	Failure Failure `json:"failure,omitzero"`
	// Since is when it was last cleared to be tried again. Nothing earlier counts against it.
	Since time.Time `json:"since,omitzero"`
}

// Failure says why an image counts as failed. The zero Failure is none.
type Failure struct {
	At      time.Time      `json:"at"`
	Reason  finding.Reason `json:"reason"`
	Cause   string         `json:"cause"`
	Release string         `json:"release,omitempty"`
	// ByCanary says that no group had moved to the image.
	ByCanary bool `json:"byCanary,omitempty"`
	// Image and Pool say where it failed, if the verdict's key does not.
	Image string `json:"image,omitempty"`
	Pool  string `json:"pool,omitempty"`
}

// NewFailure is a failure whose cause fits in a mark.
func NewFailure(at time.Time, reason finding.Reason, cause string) Failure {
	return Failure{At: at.UTC(), Reason: reason, Cause: Clip(cause)}
}

// Clip keeps a cause short enough for a mark.
func Clip(cause string) string { return fmt.Sprintf("%.600s", cause) }

// Failed reports whether a failure stands.
func (v Verdict) Failed() bool { return !v.Joined && v.Failure.Reason != "" }

// Merge joins two records of one image. Of two failures since the last retry it keeps v's, so that the finding stays the same.
func (v Verdict) Merge(other Verdict) Verdict {
	merged := Verdict{Joined: v.Joined || other.Joined, Since: v.Since}
	if other.Since.After(v.Since) {
		merged.Since = other.Since
	}
	for _, f := range []Failure{other.Failure, v.Failure} {
		if f.Reason != "" && !f.At.Before(merged.Since) {
			merged.Failure = f
		}
	}
	return merged
}

// Boot is what has come of one launch that has given no Ready node.
type Boot struct {
	Name string
	// Launched is zero if it has no instance, or is not waiting for a node.
	Launched time.Time
	// Fault says how the image was refused, or how its instance died at launch.
	Fault string
	// Removed says that its platform has given up on it after its launch.
	Removed bool
	Canary  bool
}

// Failure is what the launch proves against its image. It is the zero Failure if it proves nothing yet.
func (b Boot) Failure(now time.Time) (f Failure) {
	switch {
	case b.Fault != "":
		f = NewFailure(now, finding.ImageFailed, b.Fault)
	case b.Removed:
		f = NewFailure(now, finding.NodeNotJoined, b.Name+" launched, and was removed before it had a Ready node.")
	case !b.Launched.IsZero() && now.Sub(b.Launched) >= JoinTime:
		f = NewFailure(now, finding.NodeNotJoined, fmt.Sprintf("%s launched over %.0f minutes ago, and has not become a working node.", b.Name, JoinTime.Minutes()))
	default:
		return f
	}
	f.ByCanary = b.Canary
	return f
}
