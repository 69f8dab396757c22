package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// SNS takes 256 KiB for the text and the JSON together, and a subject of 99
// printable ASCII characters.
const (
	maxListed  = 100
	maxBytes   = 200 << 10
	maxField   = 2000
	maxSubject = 99
)

// Message is one notification.
type Message struct {
	Subject string
	// Text is for people.
	Text string
	// Findings are for programs, the most urgent first. Omitted counts those
	// that did not fit.
	Findings []finding.Finding
	Omitted  int
}

// Compose words a message about findings of one cluster or mirror.
func Compose(findings []finding.Finding) Message {
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b finding.Finding) int { return cmp.Compare(b.State.Urgency(), a.State.Urgency()) })
	m := Message{Subject: subject(findings)}
	size := 0
	for _, f := range findings {
		f = f.Plain()
		for _, field := range []*string{&f.Object, &f.Message, &f.Next, &f.From, &f.To} {
			*field = truncate(*field, maxField)
		}
		// As sent, where escaping can make a field many times longer.
		size += len(encode(encode(f))) + len(encode(entry(f)))
		if size > maxBytes || len(m.Findings) == maxListed {
			break
		}
		m.Findings = append(m.Findings, f)
	}
	m.Omitted = len(findings) - len(m.Findings)
	m.Text = text(m)
	return m
}

func subject(findings []finding.Finding) string {
	if len(findings) == 0 {
		return "amiferry"
	}
	first := findings[0]
	line := "amiferry: "
	if name := cmp.Or(first.Cluster, first.Mirror); name != "" {
		line += name + ": "
	}
	if first.State == finding.Attention {
		line += "needs you: "
	}
	line += fmt.Sprintf("%s %s", first.Reason, first.Object)
	if len(findings) > 1 {
		line += fmt.Sprintf(" (+%d)", len(findings)-1)
	}
	return truncate(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, line), maxSubject)
}

var headings = map[finding.State]string{
	finding.Attention: "NEEDS YOU", finding.Changed: "DONE", finding.Warning: "WORTH KNOWING",
	finding.Planned: "PLANNED", finding.Waiting: "WAITING", finding.OK: "ALL CLEAR",
}

func text(m Message) string {
	var b strings.Builder
	var state finding.State
	for i, f := range m.Findings {
		if i == 0 && f.Cluster != "" {
			fmt.Fprintf(&b, "Cluster %s\n\n", f.Cluster)
		} else if i == 0 && f.Mirror != "" {
			fmt.Fprintf(&b, "Mirror %s\n\n", f.Mirror)
		}
		if f.State != state {
			state = f.State
			fmt.Fprintf(&b, "%s\n\n", headings[state])
		}
		b.WriteString(entry(f) + "\n")
	}
	if m.Omitted > 0 {
		fmt.Fprintf(&b, "%d more did not fit. The function's log has them all.\n", m.Omitted)
	}
	return strings.TrimRight(b.String(), "\n") + "\n"
}

func entry(f finding.Finding) string {
	s := fmt.Sprintf("* %s (%s)\n  %s\n", f.Object, f.Reason, f.Message)
	if f.From != "" && f.To != "" {
		s += fmt.Sprintf("  %s -> %s\n", f.From, f.To)
	}
	if f.Next != "" {
		s += fmt.Sprintf("  Next: %s\n", strings.ReplaceAll(f.Next, "\n", "\n        "))
	}
	return s
}

func truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-3], "") + "..."
}
