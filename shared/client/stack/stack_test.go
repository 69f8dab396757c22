package stack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func TestFind(t *testing.T) {
	const (
		stack   = "<R><DescribeStacksResult><Stacks><member><StackStatus>%s</StackStatus><Outputs>%s</Outputs></member></Stacks></DescribeStacksResult></R>"
		refusal = "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>"
	)
	for _, tc := range []struct{ region, answer, want string }{
		{"eu-west-1", fmt.Sprintf(stack, "CREATE_COMPLETE", "<member><OutputKey>TableName</OutputKey><OutputValue>t</OutputValue></member>"), "CREATE_COMPLETE, table t in eu-west-1"},
		{"eu-west-1", fmt.Sprintf(stack, "ROLLBACK_COMPLETE", ""), "StackMissing: stack s is ROLLBACK_COMPLETE"},
		{"eu-west-1", fmt.Sprintf(refusal, "ValidationError", "Stack with id s does not exist"), "StackMissing: there is no stack s in eu-west-1"},
		{"eu-west-1", fmt.Sprintf(refusal, "AccessDenied", "no"), "AWSAccessDenied"},
		{"", "", "StackMissing: the stack's region is not known"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if strings.HasPrefix(tc.answer, "<Error") {
				w.WriteHeader(http.StatusBadRequest)
			}
			fmt.Fprint(w, tc.answer)
		}))
		found, err := Find(t.Context(), aws.Config{BaseEndpoint: &server.URL}, config.Config{StackName: "s", Region: tc.region})
		server.Close()
		var got string
		if store, ok := found.Ledger.(ledger.Dynamo); ok {
			got = fmt.Sprintf("%s, table %s in %s", found.Status, store.Table, store.Client.Options().Region)
		} else {
			got = fmt.Sprintf("%s: %v", finding.FromError("", err).Reason, err)
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}
