package rollout

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
)

const (
	// MarkCanary is both the label of a canary, and the annotation that holds its ticket.
	MarkCanary = "amiferry/canary"
	// LabelNoTraffic keeps a canary's node out of load balancers.
	LabelNoTraffic = "node.kubernetes.io/exclude-from-external-load-balancers"
	// CanaryNames matches what CanaryName makes, and no name that a controller gives.
	CanaryNames = "^amiferry-canary-[0-9a-f]{16}$"
	// GrantCanary is the advice where a right is missing.
	GrantCanary = "Grant a canary's rights, or set canary: false:\namiferry connect"

	maxAttempts = 3
	// attemptPause is the time between two attempts.
	attemptPause = 30 * time.Minute
	// LaunchTime is how long a launch may wait for capacity.
	LaunchTime = 10 * time.Minute
	// JoinTime is how long it may then take to give a Ready node.
	JoinTime = 20 * time.Minute
	// longestLife is under the hour after which a cluster alerts on an instance with no node.
	longestLife = LaunchTime + 2*JoinTime
	// deleteTime is ample for an instance to end.
	deleteTime = 30 * time.Minute
	// createTime is ample for a run to get from recording an attempt to making its canary.
	createTime = time.Minute
	// sweepTime is how much later than a time-out the next sweep may look.
	sweepTime = 5 * time.Minute
)

// AwaitsCanary reports whether a cluster's advances wait for a canary. Report mode makes nothing, and so waits for none.
func AwaitsCanary(c config.Cluster) bool { return c.BootsCanary() && c.Mode != config.Report }

// TendsCanaries reports whether the run may make and delete canaries. In propose mode, only canary: true allows that.
func (in Input) TendsCanaries() bool { return in.Writes() || in.Canary && !in.ForEdit }

// CanaryDue reports whether an offer that a gate holds calls for a canary. A ledger that is lost or
// down closes an earlier gate for a while, which must not cost a canary that is booting.
func (in Input) CanaryDue(o Offer) bool {
	return o.Hold.Stage == Canary || o.Booting && o.Hold.AtGate() && !o.Hold.Rejected && !o.Joined() && (in.Canary || in.ForEdit)
}

// ProofDue reports whether an idle group's own release calls for a canary, since a later cluster waits for a node of it.
func (in Input) ProofDue(o Offer, followed bool) bool {
	return followed && in.Canary && !in.ForEdit && in.LedgerErr == nil && !in.DenyInDoubt && !o.Joined() && !o.Failed() && (o.Booting || in.MayTry(o))
}

// Attempt is one try at a canary. It is recorded before the canary is made, so that no second run makes another.
type Attempt struct {
	Number int       `json:"attempt"`
	At     time.Time `json:"at"`
	// Pending is set until the canary is known to have been made. Until then the try is not spent.
	Pending bool `json:"pending,omitempty"`
	// Blocked says why it gave no verdict.
	Blocked string `json:"blocked,omitempty"`
	// Forbidden says that amiferry had no right to make it.
	Forbidden bool `json:"forbidden,omitempty"`
	// Launched says that it got an instance, where its platform may remove it and leave no trace of that.
	Launched bool `json:"launched,omitempty"`
}

// Ticket says what a canary was made for. Its name is a digest of that, and so was never used before.
func (a Attempt) Ticket(subject string) string {
	return fmt.Sprintf("%s %d %s", subject, a.Number, a.At.UTC().Format(time.RFC3339Nano))
}

// CanaryName names the canary of a ticket.
func CanaryName(ticket string) string {
	return fmt.Sprintf("amiferry-canary-%x", sha256.Sum256([]byte(ticket)))[:32]
}

// ReadTicket is the proof that amiferry made an object. Anyone may set the label, and a copy
// has the annotation too, but only the original has the name that goes with it.
func ReadTicket(name, label, ticket string) (subject string, a Attempt, ok bool) {
	words := strings.Fields(ticket)
	if label == "" || len(words) != 3 || name != CanaryName(ticket) {
		return "", a, false
	}
	a.Number, _ = strconv.Atoi(words[1])
	a.At, _ = time.Parse(time.RFC3339Nano, words[2])
	return words[0], a, true
}

// LastAttempt picks the latest among the records of one subject. A retry, at since, voids those before it.
func LastAttempt(since time.Time, records ...Attempt) (last Attempt) {
	for _, a := range records {
		if (a.At.After(last.At) || a.At.Equal(last.At) && last.Pending) && !a.At.Before(since) {
			last = a
		}
	}
	return last
}

// Recent reports whether an attempt is worth keeping although no group waits for its subject.
func (a Attempt) Recent(now time.Time) bool { return now.Sub(a.At) < maxAttempts*attemptPause }

// Made is the attempt once its canary is known to have existed.
func (a Attempt) Made() Attempt { return Attempt{Number: a.Number, At: a.At} }

func (a Attempt) why() string { return cmp.Or(a.Blocked, "The last canary was removed.") }
