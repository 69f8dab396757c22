// Package rollout decides the life of a change, for every platform: which release an
// object gets, what holds it, who may write it, and when it is taken back. It is
// pure. A platform's driver reads the cluster, judges its nodes, and makes the writes.
package rollout

import (
	"iter"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Release is one build for one kind of machine. It means the same in every cluster.
type Release struct {
	// Line is the series that it belongs to, such as "al2023".
	Line    string     `json:"line,omitempty"`
	Version string     `json:"release"`
	Arch    image.Arch `json:"architecture"`
	// Variant is "" for the plain image, or the accelerator that it has drivers for.
	Variant string `json:"variant,omitempty"`
}

// Machine names the architecture and the variant, such as "x86_64 nvidia".
func (r Release) Machine() string {
	if r.Variant == "" {
		return string(r.Arch)
	}
	return string(r.Arch) + " " + r.Variant
}

// Offer is a value that a group could name. The zero Offer is none.
type Offer struct {
	// Value is an id or an alias. It is "" for a release that has no copy yet.
	Value string
	// Key is the release as marks spell it, and Source its upstream image. Either may be unknown.
	Key, Source string
	// Aliases are the other names and ids by which a control may know it.
	Aliases release.List
	// Releases has one entry for each architecture and variant that the group
	// runs. Ready has those of them that have given this cluster a Ready node.
	Releases, Ready []Release
	// Unrun has what else the value lets through. No canary of the group can try that, so only earlier clusters are asked.
	Unrun []Release
	// Failure is set if it gave this cluster no node.
	Failure Failure
	// FailedAs is that failure's key in Marks.Failed, if it is not Value.
	FailedAs string
	// Hold is the source's: it is denied, not copied, incomplete or soaking, or it does not fit.
	Hold Hold
	// Booting says that a canary of it is running.
	Booting bool
	// Reverts counts how often amiferry has given it to the group, and something put the old value back.
	Reverts int
}

// Joined reports whether it has given a Ready node of each kind that the group runs.
func (o Offer) Joined() bool { return len(o.Releases) > 0 && len(o.Ready) == len(o.Releases) }

// Covers lists all that earlier clusters must vouch for.
func (o Offer) Covers() []Release { return append(slices.Clip(o.Releases), o.Unrun...) }

// Failed reports whether it gave this cluster no node.
func (o Offer) Failed() bool { return o.Failure.Reason != "" }

// Effect is what a write costs.
type Effect int

// The effects.
const (
	// NewNodesOnly leaves the running nodes as they are.
	NewNodesOnly Effect = iota
	ReplacesNodes
)

// Need is what the platform's own rules say of a group.
type Need int

// The needs.
const (
	Keep Need = iota
	// Advance is for a group that works, and may have a newer release.
	Advance
	// Leave is for one that works, on a release that is denied.
	Leave
	// Restate is for one whose image is good, and which cannot launch until that is written out.
	Restate
	Repair
	// AskPerson is for one that cannot launch, and that amiferry may not repair.
	AskPerson
)

func (n Need) broken() bool { return n == Restate || n == Repair || n == AskPerson }

// Object is what decides whether amiferry may write to a group.
type Object struct {
	// Name is as commands take it, and Ref as findings spell it.
	Name, Ref string
	Effect    Effect
	// Owner is the tool that would undo a patch, such as Argo CD.
	Owner string
	Marks Marks
	// Marked says that it has some annotation of amiferry's, even one that was copied from another object.
	Marked bool
	// MarksInLedger says that a retry may write them whoever may write the object.
	MarksInLedger bool
	// Reverted says that something has reverted a write which replaced its nodes.
	Reverted bool
	// Preview says that the change at hand is an advance, which the object's API is too young for amiferry to make.
	Preview bool
}

// Group is one object that names an image for some nodes. Its sequences are read
// only as far as a decision needs, since each entry may cost a look-up.
type Group struct {
	Object
	Need Need
	// Reason is the finding's, if the group is moved.
	Reason finding.Reason
	// Current is what it names, and Stored how Marks.Previous would spell that.
	Current Offer
	Stored  string
	// Served says that some node of the group has been Ready on Current. A canary's does not count.
	Served bool
	// Offers are what its source would give it, the best first.
	Offers iter.Seq[Offer]

	// Previous is the value that amiferry last replaced.
	Previous string
	// Proven has the values that have given this cluster a node, and Others
	// those that it might go back to without that. Each starts with the newest.
	Proven, Others iter.Seq[string]
	// Return is the offer of going back to a value.
	Return func(value string) Offer
	// Pin is set if a rollback lasts until the source names something else, and is what it names now.
	Pin string

	// Floor is the oldest release whose rollback an adoption ends.
	Floor string
	// Against lists the verdicts that keep the group back, by their keys in Marks.Failed.
	Against []string
}

// each lets a group leave out a sequence that it has no use for.
func each[T any](seq iter.Seq[T]) iter.Seq[T] {
	if seq == nil {
		return slices.Values([]T(nil))
	}
	return seq
}

// rolledBackUnasked reports whether amiferry's own rollback keeps the group off a release. Where a person's leaves no pin, any pin is that.
func (g Group) rolledBackUnasked() bool {
	return g.Marks.PinnedUnasked(g.Previous) || g.Pin == "" && g.Marks.Pinned != "" && g.Marks.Applied == g.Current.Value
}
