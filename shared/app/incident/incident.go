// Package incident decides when findings are worth a message: one that has not
// changed is not sent on every run. Wording and sending are left to client/notify.
package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	waitingNotice = time.Hour
	reminder      = 24 * time.Hour
	// forget is how long an alert stays open once reports stop mentioning it, if no sweep will look for it.
	forget = 7 * 24 * time.Hour
	// The changes of a scope share one ledger item, of 400 KB at most.
	maxUnsent = 100
)

// NextSweep is the least age at which a fault has lasted into another sweep. Sweeps
// run early and late, and an event may start a run seconds after one.
const NextSweep = event.SweepInterval / 2

// CLIScope holds the CLI's changes that are about no cluster or mirror.
const CLIScope = "cli"

// Report is what one run found about one cluster or mirror.
type Report struct {
	// Scope names what was looked at, such as "cluster/prod". A report is
	// compared with the last one of the same scope.
	Scope    string
	Findings []finding.Finding
	// Partial says that the run did not see everything, so an earlier finding
	// clears only if its object is in this report.
	Partial bool
	// Unchecked lists the reasons that a failed look-up may have kept out of Findings.
	Unchecked []finding.Reason
	// Unswept says that only events bring reports of this scope, so a passing fault
	// may have ended, unseen, between two of them.
	Unswept bool
	// Piecemeal says that every report of this scope is partial.
	Piecemeal bool
	// Force sends the report even if it repeats the last one.
	Force bool
	// Writes gives each object's last change by its own marks, and Applied the id in each
	// parameter, which has none. They reveal a change whose run died before its report.
	Writes  map[string]finding.Write
	Applied map[string]string
	// Images gives what each object names, as read by a run that began at Began. They reveal the changes that others make.
	Images map[string]string
	Began  time.Time
	// relayed says that it lists only the CLI's changes, and not what they left wrong.
	relayed bool
	// departed says that the scope has left the config, so its alerts end with no look.
	departed bool
}

// ClusterScope is the scope of a cluster's own sweep.
func ClusterScope(name string) string { return "cluster/" + name }

// MirrorScope is the scope of a mirror's own sweep.
func MirrorScope(name string) string { return "mirror/" + name }

// DiskScope is the scope of a mirror's disks in Azure.
func DiskScope(mirror string, arch image.Arch) string {
	return MirrorScope(mirror) + "/azure/" + string(arch)
}

// CopiesScope is the scope of the copies that a claimant has asked for.
func CopiesScope(claim image.Claim) string { return "copies/" + claim.User() }

// ScopeOf is the scope of the cluster or mirror that a finding is about, or "".
func ScopeOf(f finding.Finding) string {
	switch {
	case f.Cluster != "":
		return ClusterScope(f.Cluster)
	case f.Mirror != "":
		return MirrorScope(f.Mirror)
	}
	return ""
}

// Notifier sends at most one message for each report.
type Notifier struct {
	Publisher notify.Publisher
	Ledger    ledger.Store
	Clock     clock.Clock

	// hub and account are set by In. All accounts share the hub's history.
	hub     ledger.Store
	account string
}

// In is the hub's Notifier for what is found in an account, whose scopes are its own.
func (n Notifier) In(account string) Notifier {
	n.hub, n.account = cmp.Or(n.hub, n.Ledger), account
	n.Ledger = ledger.In(n.Ledger, account)
	return n
}

// Send logs a report's findings, and publishes them if they differ from what was last sent.
func (n Notifier) Send(ctx context.Context, report Report) error {
	log(ctx, report.Findings)
	return n.send(ctx, report, n.Clock.Now())
}

// Relay records and publishes the changes that the CLI made at a time. They go
// in the scopes of the stack's own sweeps, which then do not send them again.
// writes is as in Report, if the findings are of one cluster.
func (n Notifier) Relay(ctx context.Context, at time.Time, findings []finding.Finding, writes map[string]finding.Write) error {
	type thread struct{ account, scope string }
	var threads []thread
	changes := map[thread][]finding.Finding{}
	for _, f := range findings {
		if t := (thread{f.Account, cmp.Or(ScopeOf(f), CLIScope)}); f.State == finding.Changed {
			if changes[t] == nil {
				threads = append(threads, t)
			}
			changes[t] = append(changes[t], f)
		}
	}
	var errs []error
	for _, t := range threads {
		err := n.In(t.account).send(ctx, Report{Scope: t.scope, Findings: changes[t], Writes: writes, Partial: true, relayed: true}, at)
		if errs = append(errs, err); err == nil {
			n.In(t.account).noteRelayed(ctx, at, changes[t], writes)
		}
	}
	return errors.Join(errs...)
}

func (n Notifier) send(ctx context.Context, report Report, now time.Time) error {
	if slices.ContainsFunc(report.Findings, heldByGate) {
		report.Findings = slices.Clone(report.Findings)
	}
	for i, f := range report.Findings {
		if heldByGate(f) {
			report.Findings[i].State = finding.OK
		}
	}
	records := Records(n.Ledger)
	found, relayed := report.Findings, sync.OnceValue(func() relayedSet { return n.relayed().Get(ctx, CLIScope).set() })
	controls := sync.OnceValue(func() control.Set { return ledger.Controls{Store: cmp.Or(n.hub, n.Ledger)}.InForce(ctx, now) })

	var changes, unsent, allClears []finding.Finding
	var late untold
	var c comparison
	var entries []history.Change
	record, stored := records.TryUpdate(ctx, report.Scope, func(r *Record) {
		if report.relayed { // a sweep may have seen the change first
			report.Findings = slices.DeleteFunc(slices.Clone(found), func(f finding.Finding) bool { return f.To != "" && r.knows(f.Object, report.Writes[f.Object]) })
		}
		changes = finding.Changes(report.Findings)
		r.recallParameters()
		others := r.follow(report, changes, now)
		late = r.untold(report, changes, now, relayed)
		missed := slices.Concat(r.missed(report, changes, now), late.changes)
		unsent = slices.DeleteFunc(slices.Concat(r.Unsent, missed), func(f finding.Finding) bool { return slices.Contains(changes, f) })
		// A change that is reported again after a failed publish happened only once.
		known := func(f finding.Finding) bool { return slices.Contains(r.Unsent, f) }
		// So did one that is repeated after the CLI.
		knownLate := func(f finding.Finding) bool { return known(f) || late.repeats[f] }
		entries = r.queue(
			backdate(history.Of(now, "", slices.DeleteFunc(slices.Concat(others, missed), knownLate)), late.changes, report.Writes),
			history.Of(now, notify.OriginOf(ctx).Actor, finding.Filter(changes, func(f finding.Finding) bool { return !known(f) })),
		)
		if len(missed)+len(changes) > 0 {
			r.Scope, r.Unsent = report.Scope, last(slices.Concat(unsent, last(changes, maxUnsent)), maxUnsent)
		}
		c = compare(*r, report, now, controls)
		if c.news {
			r.Scope, r.Open = report.Scope, c.inDoubt()
		}
	})

	if !stored { // the unread record may show that the untold changes were sent, so leave them for the next run
		// The write may have landed all the same, and then they must stay on record as unsent.
		unsent, record.Unsent = slices.DeleteFunc(unsent, late.has), slices.DeleteFunc(slices.Clone(record.Unsent), late.has)
		entries, record.Pending = history.Of(now, notify.OriginOf(ctx).Actor, changes), nil
	}
	// A message is the more urgent, so a slow table must not hold it up. A failure is logged, and tried again.
	defer func() { _ = n.archive(ctx, report.Scope, entries, record.Pending) }()

	open := c.open
	if c.news || report.Force || len(record.Unsent) > 0 {
		var listed []finding.Finding
		listed, allClears = c.listed()
		if !stored && !c.alertDue() && !report.Force && len(unsent)+len(changes) == 0 {
			return nil // an all-clear can wait, and one that is not on record would hide the fault's return
		}
		if findings := slices.Concat(unsent, listed, allClears); len(findings) > 0 {
			if err := n.Publisher.Publish(ctx, notify.ComposeNews(findings, c.repeated).Stamped(ctx, now)); err != nil {
				return fmt.Errorf("notify about %s: %w", report.Scope, err)
			}
		}
		resendAfter(open, unsent)
		c.markSent()
	} else if maps.Equal(open, record.Open) {
		return nil
	}
	records.Update(ctx, report.Scope, func(r *Record) {
		// Keep the alerts that this run did not read, as when the ledger was down, so
		// that a later run can report them as cleared.
		maps.DeleteFunc(r.Open, func(k string, _ OpenAlert) bool { _, read := record.Open[k]; return read })
		merged := maps.Clone(open)
		for k, s := range r.Open {
			if !open[k].told() {
				merged[k] = s
			}
		}
		r.Scope, r.Open = report.Scope, merged
		r.noteCleared(now, allClears)
		r.noteSent(record.Unsent, n.Clock.Now())
	})
	return nil
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
