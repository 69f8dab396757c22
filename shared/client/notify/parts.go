package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// maxBytes is the 256 KiB that SNS takes, less room for the attributes and a part's number.
const maxBytes = 252 << 10

// part is one message of SNS. It can be read without the others.
type part struct {
	Message
	// number counts from 1 to of. Both are 0 for a Message that is whole.
	number, of int
}

// parts gives m whole if SNS can take it. Otherwise it fills each part before it
// starts another, since every part is also a mail.
func (m Message) parts() []part {
	if whole := (part{Message: m}); mayFit(m.Findings) == len(m.Findings) && len(whole.body()) <= maxBytes {
		return []part{whole}
	}
	var shares [][]finding.Finding
	for rest := m.Findings; len(rest) > 0; {
		n := m.fitting(rest)
		shares, rest = append(shares, rest[:n]), rest[n:]
	}
	parts := make([]part, len(shares))
	for i, share := range shares {
		parts[i] = m.part(share, i+1, len(shares))
	}
	return parts
}

// fitting is how many of the findings the next part takes. A part's size is near
// enough in proportion to their number that two or three tries find it.
func (m Message) fitting(findings []finding.Finding) int {
	n := mayFit(findings)
	for n > 1 {
		size := len(m.part(findings[:n], 1, 1).body())
		if size <= maxBytes {
			break
		}
		n = n * maxBytes / size
	}
	return max(n, 1)
}

// mayFit bounds how many of the findings one part can hold. Encoding thousands
// only to see that they are too many would take more memory than the repair did.
func mayFit(findings []finding.Finding) int {
	size := 0
	for i, f := range findings {
		if size += len(f.Object) + len(f.Message) + len(f.Next) + len(f.Key); size > maxBytes {
			return i
		}
	}
	return len(findings)
}

// part keeps the subject and the summary of the whole, which tie the parts together.
func (m Message) part(share []finding.Finding, number, of int) part {
	mark := fmt.Sprintf(" [%d/%d]", number, of)
	m.Subject = Truncate(m.Subject, maxSubject-len(mark)) + mark
	m.Text = fmt.Sprintf("%s%s\nThis is part %d of %d, with %d of the %d findings.\n%s\n",
		m.stamp(), text(share), number, of, len(share), len(m.Findings), finding.Summary(m.Findings))
	m.Findings = share
	return part{m, number, of}
}

// document is the part as JSON.
func (p part) document() string {
	return encode(struct {
		finding.Document
		Part  int       `json:"part,omitempty"`
		Parts int       `json:"parts,omitempty"`
		Time  time.Time `json:"time,omitzero"`
		Origin
	}{finding.NewDocument(p.Findings), p.number, p.of, p.Time, p.Origin})
}

// body has text for email subscribers and JSON for all others.
func (p part) body() string {
	return encode(map[string]string{"default": p.document(), "email": p.Text + p.keys()})
}

// keys ends a mail with the key of each alert that it lists, which a program finds in the JSON.
func (p part) keys() string {
	var keys []string
	for _, f := range finding.Grouped(finding.Filter(p.Findings, finding.Finding.Alerts)) {
		keys = append(keys, f.Key)
	}
	if len(keys) == 0 {
		return ""
	}
	return "\nKeys, for amiferry silence:\n" + strings.Join(slices.Compact(keys), "\n") + "\n"
}
