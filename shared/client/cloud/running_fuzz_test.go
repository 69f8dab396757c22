package cloud

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Trimming must keep a tag's text whatever it is, and drop the other fields whole.
func FuzzKeepFields(f *testing.F) {
	for _, seed := range mutate.Corpus("worker", "a>b/>", "</tagSet><?x?>", "") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := keepFields(strings.NewReader(text), "<tagSet>"); err != nil || len(text) > 1000 {
			return // EC2 has no such tag
		}
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text))
		value := strings.ReplaceAll(escaped.String(), "&gt;", ">") // which XML allows
		page := func(other string) string {
			return `<?xml version="1.0"?><R><reservationSet><item><instancesSet><item>` + other + "<tagSet><item><value>" + value + "</value></item></tagSet>" + other +
				"</item></instancesSet></item></reservationSet><nextToken>" + value + "</nextToken></R>"
		}
		kept, err := keepFields(strings.NewReader(page("<other><tagSet>"+value+"</tagSet><empty/></other>")), "<tagSet>")
		if err != nil || kept.String() != page("") {
			t.Errorf("kept %q, %v; want %q", kept, err, page(""))
		}
	})
}
