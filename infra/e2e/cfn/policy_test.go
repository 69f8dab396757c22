package cfn

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// failure stands in for a test, and keeps the message that would have ended it.
type failure struct {
	testing.TB
	message string
}

func (f *failure) Fatal(args ...any) {
	f.message = fmt.Sprint(args...)
	runtime.Goexit()
}

func (f *failure) Fatalf(format string, args ...any) { f.Fatal(fmt.Sprintf(format, args...)) }

func TestADenyIsAppliedOrFailsTheTest(t *testing.T) {
	for operator, want := range map[string]string{
		"StringEquals":    "allowed: true",
		"StringLike":      "allowed: false",
		"StringNotEquals": "does not know the condition operator StringNotEquals",
	} {
		tp := Template{Resources: map[string]Resource{
			"Role": {Type: "AWS::IAM::Role"},
			"Policy": {Type: "AWS::IAM::Policy", Properties: json.RawMessage(`{"Roles": [{"Ref": "Role"}], "PolicyDocument": {"Statement": [
				{"Effect": "Allow", "Action": "kms:*", "Resource": "*"},
				{"Effect": "Deny", "Action": "kms:Decrypt", "Resource": "*", "Condition": {"` + operator + `": {"kms:ViaService": "ssm.*"}}}]}}`)},
		}}
		inner := &failure{TB: t}
		var run sync.WaitGroup
		run.Go(func() {
			access := Access{Action: "kms:Decrypt", Resource: "key", Context: map[string][]string{"kms:ViaService": {"ssm.eu-west-1"}}}
			inner.message = fmt.Sprint("allowed: ", tp.Policy(inner, "Role").Allows(access))
		})
		run.Wait()
		if !strings.Contains(inner.message, want) {
			t.Errorf("%s: got %q, want %q", operator, inner.message, want)
		}
	}
}
