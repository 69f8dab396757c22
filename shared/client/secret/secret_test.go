package secret

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestManager(t *testing.T) {
	const (
		arn      = "arn:aws:secretsmanager:us-east-2:111122223333:secret:s-AbCdEf"
		missing  = `{"__type": "ResourceNotFoundException"}`
		deleting = `{"__type": "InvalidRequestException", "message": "It is already scheduled for deletion."}`
	)
	for name, tc := range map[string]struct {
		do, id  string
		answers []string
		want    string // each call with its region, then the value or the reason
	}{
		"string":            {"read", "s", []string{`{"SecretString": "v"}`}, "GetSecretValue@eu-west-1 v"},
		"binary, by ARN":    {"read", arn, []string{`{"SecretBinary": "dg=="}`}, "GetSecretValue@us-east-2 v"},
		"missing":           {"read", "s", []string{missing}, "GetSecretValue@eu-west-1 SecretUnreadable"},
		"denied":            {"read", "s", []string{`{"__type": "AccessDeniedException"}`}, "GetSecretValue@eu-west-1 AWSAccessDenied"},
		"replace":           {"write", "s", []string{"{}"}, "PutSecretValue@eu-west-1 "},
		"create":            {"write", "s", []string{missing, "{}"}, "PutSecretValue@eu-west-1 CreateSecret@eu-west-1 "},
		"created meanwhile": {"write", "s", []string{missing, `{"__type": "ResourceExistsException"}`, "{}"}, "PutSecretValue@eu-west-1 CreateSecret@eu-west-1 PutSecretValue@eu-west-1 "},
		"restore":           {"write", "s", []string{deleting, "{}", "{}"}, "PutSecretValue@eu-west-1 RestoreSecret@eu-west-1 PutSecretValue@eu-west-1 "},
		"an ARN is no name": {"write", arn, []string{missing}, "PutSecretValue@us-east-2 UnexpectedError"},
		"already gone":      {"delete", "s", []string{missing}, "DeleteSecret@eu-west-1 "},
		"already going":     {"delete", "s", []string{deleting}, "DeleteSecret@eu-west-1 "},
		"has replicas":      {"delete", "s", []string{`{"__type": "InvalidRequestException"}`}, "DeleteSecret@eu-west-1 UnexpectedError"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls []string
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer := tc.answers[min(len(calls), len(tc.answers)-1)]
				calls = append(calls, strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "secretsmanager.")+"@"+strings.Split(r.Header.Get("Authorization"), "/")[2])
				if strings.Contains(answer, "__type") {
					w.WriteHeader(http.StatusBadRequest)
				}
				fmt.Fprint(w, answer)
			}))
			m := New(aws.Config{Region: "us-west-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("made-up", "made-up", "")}, "eu-west-1")
			var result []byte
			var err error
			switch tc.do {
			case "read":
				result, err = m.Read(t.Context(), tc.id)
			case "write":
				err = m.Write(t.Context(), tc.id, []byte("v"), "")
			case "delete":
				err = m.Delete(t.Context(), tc.id)
			}
			server.Close()
			if err != nil {
				result = []byte(finding.FromError("", err).Reason)
			}
			if diff := cmp.Diff(tc.want, strings.Join(append(calls, string(result)), " ")); diff != "" {
				t.Errorf("error %v\n%s", err, diff)
			}
		})
	}
}
