package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// allClear is the finding that ends an alert.
func (c comparison) allClear(s OpenAlert) finding.Finding {
	words := fmt.Sprintf("%s ended after %s.", s.Reason, span(c.now.Sub(s.Since))) + c.meaning(s)
	if c.departed {
		words = fmt.Sprintf("%s is no longer watched, since what it was about has left the config. Its cause may remain.", s.Reason)
	} else if !s.Quiet.IsZero() {
		words = fmt.Sprintf("%s came and went for %s, and has not been seen for %s.", s.Reason, span(s.Quiet.Sub(s.Since)), span(c.now.Sub(s.Quiet))) + c.meaning(s)
	}
	if s.Message != "" {
		words += " The alert said: " + s.Message
	}
	return finding.Finding{Account: s.Account, Cluster: s.Cluster, Mirror: s.Mirror, Object: s.Object, Reason: finding.Cleared, State: finding.OK, Message: words, Key: s.key()}
}

// meaning is what to append where the end of an alert could be misread. An alert about
// a bad release also ends when that is denied, replaced by a newer one, or tried again.
func (c comparison) meaning(s OpenAlert) string {
	switch s.Reason {
	case finding.AWSAccessDenied:
		return " The credentials were those of amiferry's own role. Work that they held up was only delayed, since each run looks afresh."
	case finding.ImageFailed, finding.NodeNotJoined, finding.FailedEarlier, finding.UpdateFailed, finding.GateStuck:
		if denial, denied := c.denial(s); denied {
			return " That does not mean that the release works: a deny is in force. " + denial.Message
		} else if s.Reason != finding.GateStuck {
			return " That alone does not show that the release works: amiferry status says where it stands."
		}
	}
	return ""
}

// denial finds the report's word on a denied release that an alert's object is kept from.
// An image has no finding once it is denied, so there the objects that wanted it speak.
func (c comparison) denial(s OpenAlert) (finding.Finding, bool) {
	among := c.about(s.Object)
	if s.Finding().Kind() == "image" {
		among = c.Findings
	}
	i := slices.IndexFunc(among, func(f finding.Finding) bool { return f.Reason == finding.ImageDenied })
	if i < 0 {
		return finding.Finding{}, false
	}
	return among[i], true
}

func span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return "a minute or so"
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f hours", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
