package status

import (
	"cmp"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/finding"
)

// Count is a number and its noun, such as "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number has commas between its thousands.
func Number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// Detail says in a line what an entry of the history changed. The arrow goes between two images.
func Detail(c history.Change, arrow string) string {
	switch {
	case c.Control.Kind != "":
		control := strings.TrimSpace(c.Control.Kind + " " + c.Control.Target)
		if c.Control.Comment == "" {
			return control
		}
		return control + `: "` + c.Control.Comment + `"`
	case c.From != "" && c.To != "":
		return c.From + " " + arrow + " " + c.To
	case c.Reason == finding.HistoryIncomplete:
		return c.Message
	}
	return cmp.Or(c.To, c.From, c.Message)
}
