package doctor

import (
	"fmt"
	"strings"
	"testing"

	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/amiferry/amiferry/shared/config"
)

func TestEncryptionByDefaultIsForeseen(t *testing.T) {
	const keyARN = "arn:aws:kms:eu-west-1:111122223333:key/1"
	for name, tc := range map[string]struct {
		defaultKey string // "" if encryption by default is off
		manager    kmstypes.KeyManagerType
		shares     bool
		err        error
		want, fix  string
	}{
		"off":                    {shares: true, want: "ok CheckPassed"},
		"on, and nothing shared": {defaultKey: "alias/aws/ebs", want: "warning DefaultEncryption", fix: "Remove copies.encrypted"},
		"the managed key":        {defaultKey: "alias/aws/ebs", shares: true, want: "attention KeyNotShareable", fix: "copies.kmsKeys.eu-west-1"},
		"the managed key by ARN": {defaultKey: keyARN, manager: kmstypes.KeyManagerTypeAws, shares: true, want: "attention KeyNotShareable", fix: "copies.kmsKeys.eu-west-1"},
		"a customer key":         {defaultKey: keyARN, manager: kmstypes.KeyManagerTypeCustomer, shares: true, want: "warning DefaultEncryption", fix: "copies.kmsKeys.eu-west-1"},
		"not readable":           {err: errDenied, want: "attention AWSAccessDenied", fix: "Allow"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			a.Config.Copies = config.Copies{Encrypted: new(false)}
			a.defaultEBSKey, a.kmsKey.KeyManager, a.errs["ebs"] = tc.defaultKey, tc.manager, tc.err
			if tc.shares {
				a.Config.Mirrors = []config.Mirror{{Name: "m", Regions: []string{"eu-west-1"}, ShareWith: []string{"444455556666"}}}
			}
			var got, next string
			for _, f := range a.Run(t.Context()) {
				if f.Object == "encryption/eu-west-1" {
					got, next = fmt.Sprint(f.State, " ", f.Reason), f.Next
				}
			}
			if got != tc.want || !strings.Contains(next, tc.fix) {
				t.Errorf("got %q with the fix %q, want %q with %q", got, next, tc.want, tc.fix)
			}
		})
	}
}

func TestTheManagedKeyByItsARNCannotBeShared(t *testing.T) {
	for want, shareWith := range map[string][]string{"ok CheckPassed": nil, "attention KeyNotShareable": {"444455556666"}} {
		a := newAccount(t)
		a.Config.Copies.KMSKeys["eu-west-1"], a.kmsKey.KeyManager = "arn:aws:kms:eu-west-1:111122223333:key/1", kmstypes.KeyManagerTypeAws
		a.Config.Mirrors = []config.Mirror{{Name: "m", Regions: []string{"eu-west-1"}, ShareWith: shareWith}}
		if f := a.key(t.Context(), "eu-west-1")[0]; fmt.Sprint(f.State, " ", f.Reason) != want {
			t.Errorf("got %+v, want %s", f, want)
		}
	}
}
