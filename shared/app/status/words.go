package status

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/finding"
)

// Count is a number and its noun, such as "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Detail says in a line what an entry of the history changed.
func Detail(c history.Change) string {
	switch {
	case c.Control.Kind != "":
		control := strings.TrimSpace(c.Control.Kind + " " + c.Control.Target)
		if c.Control.Comment == "" {
			return control
		}
		return control + `: "` + c.Control.Comment + `"`
	case c.From != "" && c.To != "":
		return c.From + " -> " + c.To
	case c.Reason == finding.HistoryIncomplete:
		return c.Message
	}
	return cmp.Or(c.To, c.From, c.Message)
}
