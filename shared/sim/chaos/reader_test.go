package chaos

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// reader is a person who has read every notification and believes the latest.
type reader struct {
	inbox []notify.Message
	// beliefs holds the last word on each object, by topicOf.
	beliefs map[string]belief
	// ready holds the copies that were announced to the people who asked for them.
	ready map[string]bool
}

type belief struct {
	findings []finding.Finding
	from     *invocation
	// earlier is the belief that it replaced.
	earlier *belief
}

// lastWord looks behind the CLI's messages, which list only its changes and take back an alert only by its key.
func (b belief) lastWord() []finding.Finding {
	if b.from == nil || !b.from.function.isCommand() {
		return b.findings
	}
	word := slices.Clone(b.findings)
	for _, f := range b.earlier.lastWord() {
		if !slices.ContainsFunc(b.findings, func(g finding.Finding) bool { return g.Key == f.Key }) {
			word = append(word, f)
		}
	}
	return word
}

func newReader() reader { return reader{beliefs: map[string]belief{}, ready: map[string]bool{}} }

func topicOf(f finding.Finding) string {
	return strings.TrimSpace(f.Account + " " + incident.ScopeOf(f) + " " + f.Subject())
}

func alarming(f finding.Finding) bool {
	return f.State == finding.Attention || f.State == finding.Warning
}

func (w *world) read(from *invocation, m notify.Message) {
	w.inbox = append(w.inbox, m)
	fresh := map[string][]finding.Finding{}
	for _, f := range m.Findings {
		w.note("notified", "    mail: %s %s %s %s", topicOf(f), f.State, f.Reason, f.To)
		if slices.Contains([]finding.Reason{finding.ControlGiven, finding.ControlUndone, finding.ControlExpired}, f.Reason) {
			w.controlNews = append(w.controlNews, f)
			continue
		}
		w.checkNotSilenced(from, f)
		if f.State != finding.Waiting && f.State != finding.Planned {
			fresh[topicOf(f)] = append(fresh[topicOf(f)], f)
		}
		if f.Reason == finding.CopyReady && incident.ScopeOf(f) == "" {
			w.ready[cmp.Or(f.Account, hub)+" "+f.Object] = true
		}
		w.checkLabel(from, f)
		if o := w.objectOf(f); o != nil && f.State == finding.Changed && f.To != "" && o.patches[o.about(f.To).value] == 0 {
			w.violate(trueNews, "%s says that it gave %s %s, and it never did", from, o.name, f.To)
		}
	}
	for topic, findings := range fresh {
		// A flapping alert stays open while it is quiet, and other messages then leave it out.
		// A message from the CLI lists only its changes, so any alert stays open until its key comes.
		earlier := w.beliefs[topic]
		for _, f := range earlier.findings {
			if (f.Flapping || from.function.isCommand() && alarming(f)) && w.onRecord(earlier, f) && !slices.ContainsFunc(findings, func(g finding.Finding) bool { return g.Key == f.Key }) {
				findings = append(findings, f)
			}
		}
		w.beliefs[topic] = belief{findings, from, &earlier}
	}
}

// heard reports whether the reader thinks that an object needs them, for the
// given reason or for any.
func (w *world) heard(object string, reason finding.Reason) bool {
	return w.believes(object, finding.Attention, reason)
}

func (w *world) everTold(object string, reason finding.Reason) bool {
	return w.everMailed(func(f finding.Finding) bool { return f.Object == object && f.Reason == reason })
}

func (w *world) everMailed(match func(finding.Finding) bool) bool {
	return slices.ContainsFunc(w.inbox, func(m notify.Message) bool { return slices.ContainsFunc(m.Findings, match) })
}

// heardIn is heard for an object whose name is the same in every account.
func (w *world) heardIn(account, object string, reason finding.Reason) bool {
	return w.holds(func(f finding.Finding) bool {
		return cmp.Or(f.Account, hub) == account && f.Object == object && f.State == finding.Attention && f.Reason == reason
	})
}

func (w *world) believes(object string, state finding.State, reason finding.Reason) bool {
	match := func(f finding.Finding) bool {
		return f.Object == object && f.State == state && (reason == "" || reason == f.Reason)
	}
	return w.holds(match) || slices.ContainsFunc(w.lastFound(object), func(f finding.Finding) bool { return match(f) && w.stillWarned(f) })
}

// lastFound gives the findings of the last run that had one on an object.
func (w *world) lastFound(object string) []finding.Finding {
	for _, inv := range slices.Backward(w.invocations) {
		if slices.ContainsFunc(inv.findings, func(f finding.Finding) bool { return f.Object == object }) {
			return inv.findings
		}
	}
	return nil
}

func (w *world) holds(match func(finding.Finding) bool) bool {
	for _, b := range w.beliefs {
		if slices.ContainsFunc(b.findings, match) {
			return true
		}
	}
	return false
}

// forgot reports whether the ledger may have lost what a run wrote to it. Nothing
// else records what was said, so nothing can then take it back.
func (w *world) forgot(inv *invocation) bool {
	return inv.ledgerFailed.Load() || w.wipedAt.After(inv.started)
}

// lostTrack reports whether the ledger lacks its record of a message.
func (w *world) lostTrack(b belief) bool {
	return b.from.unrecorded.Load() || w.wipedAt.After(b.from.started)
}

// onRecord reports whether the ledger has an alert, from this message or from one that it repeats.
func (w *world) onRecord(b belief, alert finding.Finding) bool {
	said := slices.ContainsFunc(b.findings, func(f finding.Finding) bool { return f.Key == alert.Key && f.State == alert.State })
	return said && (!w.lostTrack(b) || w.onRecord(*b.earlier, alert))
}

// mayHide reports whether a message was sent without the ledger, and so left no sign that it took an
// alarm's place. An all-clear waits for the ledger, but it may fail just as a run beside it records the alarm.
func (w *world) mayHide(b belief) bool {
	cannotWait := slices.ContainsFunc(b.findings, func(f finding.Finding) bool { return f.Reason != finding.Cleared })
	return b.from != nil && b.from.unrecorded.Load() && (cannotWait || w.hadTwin(b.from))
}

// hadTwin reports whether another run did the same work at the same time. Every run of copy takes up the open copies.
func (w *world) hadTwin(inv *invocation) bool {
	return slices.ContainsFunc(w.invocations, func(other *invocation) bool {
		return other != inv && other.function == inv.function && (other.cause == inv.cause || inv.function == copyFunction) &&
			other.started.Before(inv.ended) && other.ended.After(inv.started)
	})
}

// stillWarned reports whether a warning was sent, and its key has had no all-clear since. A run that
// could not check it keeps it open, and leaves it out of a message about the object's other alerts.
func (w *world) stillWarned(warning finding.Finding) bool {
	key := ""
	for _, m := range w.inbox {
		for _, f := range m.Findings {
			if f.State == finding.Warning && f.Reason == warning.Reason && f.To == warning.To && topicOf(f) == topicOf(warning) {
				key = f.Key
			} else if f.Key == key {
				key = ""
			}
		}
	}
	return warning.State == finding.Warning && key != ""
}

// cannotRecheck reports whether a proposal rests on an earlier cluster that is still out of reach. Only a look that sees it gone clears an alert.
func (w *world) cannotRecheck(f finding.Finding) bool {
	c, _ := w.config.Cluster(f.Cluster)
	return f.Reason == finding.EditProposed && slices.ContainsFunc(c.After, func(name string) bool {
		earlier, _ := w.config.Cluster(name)
		return !w.sound(cmp.Or(earlier.Account, hub))
	})
}

// lastUnderKey is the last finding that was sent with an alert's key and reason.
func (w *world) lastUnderKey(alert finding.Finding) (last finding.Finding) {
	for _, m := range w.inbox {
		for _, f := range m.Findings {
			if f.Key == alert.Key && f.Reason == alert.Reason {
				last = f
			}
		}
	}
	return last
}

// checkNews compares the reader's beliefs with what stands at the end.
func (w *world) checkNews(standing []finding.Finding) {
	same := func(f finding.Finding) func(finding.Finding) bool {
		return func(g finding.Finding) bool {
			return topicOf(f) == topicOf(g) && f.Reason == g.Reason && f.State == g.State
		}
	}
	for _, f := range standing {
		b := w.beliefs[topicOf(f)]
		if alarming(f) && !slices.ContainsFunc(b.lastWord(), same(f)) && !w.mayHide(b) && !w.stillWarned(f) {
			w.violate(trueNews, "%s stands at %s, which is not the last word on it", topicOf(f), f.Reason)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(w.beliefs)) {
		b := w.beliefs[topic]
		// No one looks at an account that has left, or is still sick.
		if w.lostTrack(b) || !w.sound(cmp.Or(b.findings[0].Account, hub)) {
			continue
		}
		var lastChange finding.Finding
		for _, f := range b.findings {
			// An alert that has eased to a wait for the same reason is one incident, and still open.
			if eased := w.lastUnderKey(f); alarming(f) && eased.State == finding.Waiting && slices.ContainsFunc(standing, same(eased)) {
				continue
			}
			// LaunchRefused rests on AWS's word alone, and the manual says that it gets no all-clear.
			if alarming(f) && !slices.ContainsFunc(standing, same(f)) && !w.stillFailed(f) && !w.lastAnswer(f, b.from) && !w.cannotRecheck(f) && f.Reason != finding.LaunchRefused {
				w.violate(trueNews, "the last word on %s is %s, which no longer holds", topic, f.Reason)
			} else if f.State == finding.Changed && f.To != "" {
				lastChange = f
			}
		}
		if o := w.objectOf(lastChange); o != nil && o.patchedBy != nil && o.names(o) != o.about(lastChange.To).value {
			w.violate(trueNews, "the last word on %s is %s, and %s has since given it %s", o.name, lastChange.To, o.patchedBy, o.names(o))
		}
		if at, isParameter := strings.CutPrefix(lastChange.Object, "parameter/"); isParameter && w.objectOf(lastChange) == nil {
			if id := w.published(place{cmp.Or(lastChange.Account, hub), strings.TrimSuffix(at, parameter)}); id != lastChange.To {
				w.violate(trueNews, "the last word on %s is %s, and it holds %s", at, lastChange.To, id)
			}
		}
	}
}

// coolOff lets the quiet hour pass after which a flapping alert is cleared.
func (w *world) coolOff(round func()) {
	if w.everMailed(func(f finding.Finding) bool { return f.Flapping }) {
		w.runFor(time.Hour)
		round()
	}
}

// stillFailed covers the news of the copy and stage functions, which no sweep repeats.
func (w *world) stillFailed(f finding.Finding) bool {
	if strings.HasSuffix(f.Object, ".vhd") {
		return !w.azure.complete[f.Object]
	}
	for r := range w.made {
		if f.Cluster == "" && f.Reason == finding.CopyFailed && r.object() == f.Object && r.account == cmp.Or(f.Account, hub) {
			return len(w.copies(r, image.Available)) == 0
		}
	}
	return false
}

// lastAnswer reports whether f refused a person's copy, which they have not asked for since,
// or one that a run beside it saw to its end with credentials from before the refusal.
func (w *world) lastAnswer(f finding.Finding, from *invocation) bool {
	askedAgain := slices.ContainsFunc(w.requests, func(r request) bool {
		return r.account == f.Account && r.object() == f.Object && r.by.started.After(from.ended) && !w.forgot(r.by)
	})
	return f.Reason == finding.MemberRefused && from.function == copyFunction && (incident.ScopeOf(f) == "" && !askedAgain || w.hadTwin(from))
}
