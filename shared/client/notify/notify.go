// Package notify decides when findings are worth a message, words it, and
// publishes it to SNS. A finding that has not changed is not sent on every run.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	waitingNotice = time.Hour
	reminder      = 24 * time.Hour
	// forget is how long an alert stays open once partial reports stop mentioning it.
	forget     = 7 * 24 * time.Hour
	maxHistory = 50
)

// Report is what one run found about one cluster or mirror.
type Report struct {
	// Scope names what was looked at, such as "cluster/prod". A report is
	// compared with the last one of the same scope.
	Scope    string
	Findings []finding.Finding
	// Partial says that the run did not see everything, so an earlier finding
	// clears only if its object is in this report.
	Partial bool
	// Force sends the report even if it repeats the last one.
	Force bool
	// Applied gives, by object, the image id that amiferry last wrote there. It
	// reveals a change whose run died between the patch and the report.
	Applied map[string]string
}

// ClusterScope is the scope of a cluster's own sweep.
func ClusterScope(name string) string { return "cluster/" + name }

// MirrorScope is the scope of a mirror's own sweep.
func MirrorScope(name string) string { return "mirror/" + name }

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

// Publisher delivers a message.
type Publisher interface {
	Publish(ctx context.Context, m Message) error
}

// Notifier sends at most one message for each report.
type Notifier struct {
	Publisher Publisher
	Ledger    ledger.Store
	Clock     clock.Clock
}

// Send logs a report's findings, and publishes them if they are news.
func (n Notifier) Send(ctx context.Context, report Report) error {
	log(ctx, report.Findings)
	now, records := n.Clock.Now(), Records(n.Ledger)
	changes := slices.DeleteFunc(slices.Clone(report.Findings), func(f finding.Finding) bool { return f.State != finding.Changed })

	var unsent, cleared []finding.Finding
	var open map[string]OpenAlert
	var news bool
	record := records.Update(ctx, report.Scope, func(r *Record) {
		missed := r.missed(report, changes)
		unsent = slices.DeleteFunc(slices.Concat(r.Unsent, missed), func(f finding.Finding) bool { return slices.Contains(changes, f) })
		if len(missed)+len(changes) > 0 {
			// A change that is reported again after a failed publish happened only once.
			r.Remember(now, slices.DeleteFunc(slices.Concat(missed, changes), func(f finding.Finding) bool { return slices.Contains(r.Unsent, f) }))
			r.Scope, r.Unsent = report.Scope, last(slices.Concat(unsent, changes), maxListed)
		}
		open, cleared, news = compare(r.Open, report, now)
		if news {
			r.Scope, r.Open = report.Scope, inDoubt(r.Open, open, report, now)
		}
	})

	if news || report.Force || len(record.Unsent) > 0 {
		notOK := slices.DeleteFunc(slices.Clone(report.Findings), func(f finding.Finding) bool { return f.State == finding.OK })
		if err := n.Publisher.Publish(ctx, Compose(slices.Concat(unsent, notOK, cleared))); err != nil {
			return fmt.Errorf("notify about %s: %w", report.Scope, err)
		}
		resendAfter(open, unsent)
		markSent(open, report, now)
	} else if maps.Equal(open, record.Open) {
		return nil
	}
	records.Update(ctx, report.Scope, func(r *Record) {
		// Keep the alerts that this run did not read, as when the ledger was down, so
		// that a later run can report them as cleared.
		maps.DeleteFunc(r.Open, func(k string, _ OpenAlert) bool { _, read := record.Open[k]; return read })
		merged := maps.Clone(open)
		for k, s := range r.Open {
			merged[k] = cmp.Or(open[k], s)
		}
		r.Scope, r.Open = report.Scope, merged
		r.Unsent = slices.DeleteFunc(r.Unsent, func(f finding.Finding) bool { return slices.Contains(record.Unsent, f) })
	})
	return nil
}

func log(ctx context.Context, findings []finding.Finding) {
	for _, f := range findings {
		level := zerolog.InfoLevel
		switch f.State {
		case finding.OK:
			level = zerolog.DebugLevel
		case finding.Warning, finding.Attention:
			level = zerolog.WarnLevel
		}
		event := zerolog.Ctx(ctx).WithLevel(level)
		for _, field := range [][2]string{
			{"cluster", f.Cluster}, {"mirror", f.Mirror}, {"object", f.Object},
			{"reason", string(f.Reason)}, {"state", string(f.State)}, {"from", f.From}, {"to", f.To},
		} {
			if field[1] != "" {
				event.Str(field[0], field[1])
			}
		}
		event.Msg(f.Message)
	}
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// Record is what the ledger holds for a scope.
type Record struct {
	Scope string `json:"scope"`
	// Open holds warnings, attentions and waits, by object and reason.
	Open map[string]OpenAlert `json:"standing,omitempty"`
	// Unsent keeps changes until SNS has taken them: the next run would not
	// find them again.
	Unsent  []finding.Finding `json:"unsent,omitempty"`
	History []Change          `json:"history,omitempty"`
}

// Change is a past finding in the state "changed".
type Change struct {
	At time.Time `json:"at"`
	finding.Finding
}

// Records is the table of Records, by scope.
func Records(store ledger.Store) ledger.Table[Record] {
	return ledger.Table[Record]{Store: store, Kind: "notified"}
}

// Remember adds the changes among findings to the record's history.
func (r *Record) Remember(now time.Time, findings []finding.Finding) {
	for _, f := range findings {
		if f.State == finding.Changed {
			r.History = append(r.History, Change{At: now, Finding: f})
		}
	}
	r.History = last(r.History, maxHistory)
}

// missed returns a change for each object whose applied id is not the last one in
// the history. Nobody was told of those writes.
func (r *Record) missed(report Report, changes []finding.Finding) (list []finding.Finding) {
	if report.Partial {
		return nil // what it read may predate its own patches
	}
	known := map[string]bool{}
	for _, f := range changes {
		known[f.Object] = f.To != "" || known[f.Object]
	}
	for _, c := range slices.Backward(r.History) {
		if c.To == "" || known[c.Object] {
			continue
		}
		known[c.Object] = true
		if id := report.Applied[c.Object]; id != "" && id != c.To {
			reason := finding.ImageInOrder
			if c.Mirror != "" {
				reason = finding.Published
			}
			list = append(list, finding.Finding{
				Cluster: c.Cluster, Mirror: c.Mirror, Object: c.Object, Reason: reason, State: finding.Changed, From: c.To, To: id,
				Message: "It was given " + id + " by the CLI, or by a run that ended before it could report.",
			})
		}
	}
	return list
}
