package incident_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAnAllClearSaysWhatItMeans(t *testing.T) {
	const set, quote = "machineset/w", "Release 9 is denied."
	denied, inOrder := with(found(set, finding.OK, finding.ImageDenied), quote, ""), found(set, finding.OK, finding.ImageInOrder)
	failed, held := found("image/eu-west-1/ami-1", finding.Attention, finding.ImageFailed), found(set, finding.Warning, finding.FailedEarlier)
	for name, tc := range map[string]struct {
		alert, then finding.Finding
		want        string
	}{
		"a failed image is denied":        {failed, denied, "a deny is in force. " + quote},
		"what failed earlier is denied":   {held, denied, "a deny is in force. " + quote},
		"a failed image is not wanted":    {failed, inOrder, "does not show that the release works"},
		"another set's release is denied": {found("machineset/arm", finding.Warning, finding.FailedEarlier), denied, "does not show that the release works"},
		"access is back":                  {found("cluster", finding.Attention, finding.AWSAccessDenied), inOrder, "amiferry's own role"},
	} {
		sent := sweeps(ft.New(t, "{}"), of(tc.alert), of(tc.then))
		if len(sent) != 2 || sent[1].Findings[0].Reason != finding.Cleared || !strings.Contains(sent[1].Findings[0].Message, tc.want) {
			t.Errorf("%s: want an all-clear with %q, got %+v", name, tc.want, sent)
		}
	}
}
