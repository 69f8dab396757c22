// Package notify words a message, and publishes it to SNS. Whether findings
// are worth one is left to app/incident.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// maxField keeps any one finding small enough for a message of SNS.
	maxField = 2000
	// SNS takes a subject of 99 printable ASCII characters.
	maxSubject = 99
)

const mailWidth = 80

// Calm is how long an alert must stay away before its return is a new incident.
const Calm = time.Hour

// Message is one notification.
type Message struct {
	Subject string
	// Text is for people.
	Text string
	// Findings are for programs, the most urgent first.
	Findings []finding.Finding
	// Time and Origin are set by Stamped.
	Time   time.Time
	Origin Origin
}

// Compose words a message about findings of one cluster or mirror.
func Compose(findings []finding.Finding) Message {
	return ComposeNews(slices.Clone(findings), func(finding.Finding) bool { return false })
}

// ComposeNews takes the subject from the news, and not from the alerts that are only repeated.
// The message takes findings over.
func ComposeNews(findings []finding.Finding, repeated func(finding.Finding) bool) Message {
	slices.SortStableFunc(findings, func(a, b finding.Finding) int {
		// The headings of one state sort by name, which puts STUCK before WAITING.
		return cmp.Or(cmp.Compare(b.State.Urgency(), a.State.Urgency()), cmp.Compare(section(a), section(b)))
	})
	news := finding.Filter(findings, func(f finding.Finding) bool { return !repeated(f) })
	if len(news) == 0 {
		news = findings
	}
	stillOpen := 0
	for _, f := range findings {
		if len(news) < len(findings) && repeated(f) && f.State != finding.Waiting {
			stillOpen++
		}
	}
	m := Message{Subject: subject(news, stillOpen), Findings: findings}
	for i, f := range findings {
		f = f.Keyed().Plain()
		for _, field := range f.Lines() {
			*field = Truncate(*field, maxField)
		}
		f.Next = wholeSteps(f.Next)
		findings[i] = f
	}
	m.Text = text(m.Findings)
	if len(findings) > 1 {
		m.Text += "\n" + finding.Summary(findings) + "\n"
	}
	return m
}

// Stamped adds when the message was sent, from where and by whom.
func (m Message) Stamped(ctx context.Context, now time.Time) Message {
	m.Time, m.Origin = now.UTC().Truncate(time.Second), OriginOf(ctx)
	m.Text = m.stamp() + m.Text
	return m
}

func (m Message) stamp() string {
	if m.Time.IsZero() {
		return ""
	}
	head := m.Time.Format("2006-01-02 15:04 UTC")
	if o := m.Origin; o.Account != "" {
		head += fmt.Sprintf(", account %s, %s\nBy %s", o.Account, o.Region, finding.Plain(o.Actor))
	}
	return head + "\n"
}

var headings = map[finding.State]string{
	finding.Attention: "NEEDS YOU", finding.Changed: "DONE", finding.Warning: "WORTH KNOWING",
	finding.Planned: "PLANNED", finding.Waiting: "WAITING", finding.OK: "ALL CLEAR",
}

// section is the heading that a finding comes under. A stuck gate has the state of a wait, but does not end by itself.
func section(f finding.Finding) string {
	if f.State == finding.Waiting && f.Reason == finding.GateStuck {
		return "STUCK"
	}
	return headings[f.State]
}

func text(findings []finding.Finding) string {
	var b strings.Builder
	var under string
	for i, f := range finding.Grouped(findings) {
		if heading := f.Heading(); i == 0 && heading != "" {
			fmt.Fprintf(&b, "%s%s\n\n", strings.ToUpper(heading[:1]), heading[1:])
		}
		if section(f.Finding) != under {
			under = section(f.Finding)
			fmt.Fprintf(&b, "%s\n\n", under)
		}
		b.WriteString(entry(f) + "\n")
	}
	return strings.TrimRight(b.String(), "\n") + "\n"
}

func entry(g finding.Group) string {
	s := fmt.Sprintf("* %s (%s)\n", g.Object, g.Reason) + finding.Wrap("  ", g.Message, mailWidth)
	if g.Flapping {
		s += finding.Wrap("  ", "Flapping: this came back soon after its all-clear. It now stays open until it has been quiet for "+fmt.Sprintf("%.0f minutes.", Calm.Minutes()), mailWidth)
	}
	if g.From != "" && g.To != "" {
		s += fmt.Sprintf("  %s -> %s\n", g.From, g.To)
	}
	if g.Next != "" {
		s += finding.WrapSteps("  Next: ", g.Next, mailWidth)
	}
	if len(g.Others) > 0 {
		s += finding.Wrap("  ", g.Likewise(), mailWidth)
	}
	return s
}

// wholeSteps shortens a finding's next steps by whole lines, since half a command may act on another cluster.
func wholeSteps(next string) string {
	const more = "For the steps that do not fit here, run: amiferry status"
	if len(next) <= maxField {
		return next
	}
	return next[:strings.LastIndexByte(next[:maxField-len(more)], '\n')+1] + more
}

// Truncate cuts text to a number of bytes.
func Truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-3], "") + "..."
}

// Publisher delivers a message.
type Publisher interface {
	Publish(ctx context.Context, m Message) error
}
