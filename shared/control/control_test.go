package control

import (
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestASilenceNeedNotNameTheAccount(t *testing.T) {
	member := finding.Finding{Account: "222222222222", Cluster: "prod", Object: "machineset/worker", Reason: finding.ImageMissing}
	for key, want := range map[string]bool{
		"cluster/prod/*": true, "cluster/prod/machineset/worker/ImageMissing": true, "account/222222222222/*": true,
		"cluster/prod": false, "cluster/production/*": false, "account/333333333333/*": false,
	} {
		if (Control{Kind: Silence, Target: key}).Silences(member) != want {
			t.Errorf("%s: want %t", key, want)
		}
	}
}
