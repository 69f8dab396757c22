package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

// OpenAlert is a finding that has not cleared.
type OpenAlert struct {
	Account string `json:"account,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Mirror  string `json:"mirror,omitempty"`
	// Object is the finding's subject.
	Object string         `json:"object"`
	Reason finding.Reason `json:"reason"`
	State  finding.State  `json:"state"`
	// Message is the start of what was first said, for the all-clear to quote.
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since"`
	Sent    time.Time `json:"sent,omitzero"`
	// Seen is when a run last found it, to within a day, which spares a write on each sweep.
	Seen time.Time `json:"seen,omitzero"`
	// InDoubt is set while a message that raises or clears it may or may not have
	// gone out. The next run then reports its state, whether open or cleared.
	InDoubt bool `json:"inDoubt,omitempty"`
	// Flapping is set if it came back soon after its all-clear. Quiet is then the
	// time since which no run has found it.
	Flapping bool      `json:"flapping,omitempty"`
	Quiet    time.Time `json:"quiet,omitzero"`
	// Silenced is set while a silence covers it, and Owed from the end of that until it is sent.
	Silenced bool `json:"silenced,omitempty"`
	Owed     bool `json:"owed,omitempty"`
	// Benign is set if a wait was sent as one that ends by itself. Stuck is then the
	// time since which it has been at a stuck gate, which needs a message of its own.
	Benign bool      `json:"benign,omitempty"`
	Stuck  time.Time `json:"stuck,omitzero"`
}

// slot is where a finding's alert is stored. It includes the target image, so that a proposal
// for a newer one is sent too. A wait leaves it out, so that its age counts across attempts.
// A passing fault has an age of its own, apart from the wait that it interrupts.
func slot(f finding.Finding) string {
	switch {
	case f.State != finding.Waiting:
		return fmt.Sprintf("%s %s %s %s", f.Subject(), f.Reason, f.State, f.To)
	case passing(f.Reason, f.State):
		return fmt.Sprintf("%s %s %s", f.Subject(), f.Reason, f.State)
	}
	return f.Subject() + " waiting"
}

// formerSlots are where earlier releases may have stored a finding's alert.
func formerSlots(f finding.Finding) []string {
	unowned := f
	unowned.Owner = ""
	if f.State == finding.Waiting {
		return []string{f.Subject() + " waiting", f.Object + " waiting"}
	}
	return []string{slot(unowned)}
}

// passing reports whether a fault may well be gone by the next sweep. Some reasons
// cover lasting causes too, and are passing only in the state "waiting".
func passing(reason finding.Reason, state finding.State) bool {
	either := []finding.Reason{finding.LedgerUnreadable, finding.PruneBlocked, finding.DownloadFailed, finding.DownloadTruncated}
	return reason.Passing() || state == finding.Waiting && slices.Contains(either, reason)
}

// heldByGate reports whether a rollout waits at a configured gate, which needs no message.
func heldByGate(f finding.Finding) bool {
	return f.State == finding.Waiting && slices.Contains([]finding.Reason{finding.WindowClosed, finding.AwaitingCluster, finding.CanaryStarting, finding.Frozen, finding.Baking, finding.AlarmHolds}, f.Reason)
}

func newAlert(f finding.Finding, now time.Time) OpenAlert {
	// The alerts of a scope share one ledger item, of 400 KB at most.
	const maxQuote = 240
	return OpenAlert{
		Account: f.Account, Cluster: f.Cluster, Mirror: f.Mirror, Object: f.Subject(), Reason: f.Reason, State: f.State,
		Message: notify.Truncate(f.Message, maxQuote), Since: now,
	}
}

// Finding is as much of the alert's finding as is stored. Its key is what all messages about the alert carry.
func (s OpenAlert) Finding() finding.Finding {
	return finding.Finding{Account: s.Account, Cluster: s.Cluster, Mirror: s.Mirror, Object: s.Object, Reason: s.Reason, State: s.State}.Keyed()
}

func (s OpenAlert) key() string { return s.Finding().Key }

// under notes whether a silence covers the alert now.
func (s OpenAlert) under(controls control.Set) OpenAlert {
	silenced := controls.Silences(s.Finding()) || s.Silenced && controls.Err != nil
	s.Silenced, s.Owed = silenced, !silenced && (s.Silenced || s.Owed)
	return s
}

// seenWithin reports whether a run is known to have found it less than an age ago.
func (s OpenAlert) seenWithin(age time.Duration, now time.Time) bool {
	return now.Sub(s.Since) < age || now.Sub(s.Sent) < age || now.Sub(s.Seen) < age
}

// told reports whether a message about the alert was sent, or may have been.
func (s OpenAlert) told() bool { return !s.Sent.IsZero() || s.InDoubt }

func (s OpenAlert) passing() bool { return passing(s.Reason, s.State) }

// plainWait reports whether it is work under way, such as a copy, and no fault.
func (s OpenAlert) plainWait() bool { return s.State == finding.Waiting && !s.passing() }

// blip reports whether it is a passing fault that has not lasted into a second sweep.
func (s OpenAlert) blip(now time.Time) bool {
	return s.passing() && !s.told() && now.Sub(s.Since) < NextSweep
}

func (s OpenAlert) due(now time.Time) bool {
	switch {
	case s.Silenced, s.blip(now):
		return false
	case s.Owed && !s.plainWait():
		return true
	case !s.Stuck.IsZero():
		return now.Sub(s.Stuck) >= waitingNotice
	case s.plainWait():
		return s.Sent.IsZero() && now.Sub(s.Since) >= waitingNotice
	case s.State == finding.Attention:
		return s.Sent.IsZero() || now.Sub(s.Sent) >= reminder
	}
	return s.Sent.IsZero()
}

// resendAfter marks an object's open alerts as unsent when an older change to it
// was published late. That message would otherwise read as an all-clear.
func resendAfter(open map[string]OpenAlert, late []finding.Finding) {
	for k, s := range open {
		if !s.Sent.IsZero() && slices.ContainsFunc(late, func(f finding.Finding) bool { return f.Subject() == s.Object }) {
			s.Sent, s.InDoubt = time.Time{}, true
			open[k] = s
		}
	}
}
