package kube

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestAShortLivedTokenIsNoNewsWhileItIsRenewed(t *testing.T) {
	issued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	claims := fmt.Appendf(nil, `{"iat": %d, "exp": %d}`, issued.Unix(), issued.Add(time.Hour).Unix())
	stored, err := ParseStored("s", []byte(withUser("token: h."+base64.RawURLEncoding.EncodeToString(claims)+".s")))
	if err != nil {
		t.Fatal(err)
	}
	for age, want := range map[time.Duration]finding.Reason{50 * time.Minute: "", 55 * time.Minute: finding.CredentialExpiring, time.Hour: finding.CredentialRejected} {
		var got finding.Finding
		if findings, err := stored.Expiry(issued.Add(age)); err != nil {
			got = finding.FromError("", err)
		} else if len(findings) > 0 {
			got = findings[0]
		}
		if got.Reason != want || want != "" && got.Next != renew {
			t.Errorf("after %s: got %+v, want %q", age, got, want)
		}
	}
}
