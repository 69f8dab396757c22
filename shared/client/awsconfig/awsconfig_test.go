package awsconfig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestExplain(t *testing.T) {
	// The secret's id is the status and code to answer with.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var status int
		var code string
		if _, err := fmt.Fscanf(r.Body, `{"SecretId":"%d %s `, &status, &code); err != nil || !strings.Contains(r.UserAgent(), "app/"+AppID) {
			t.Errorf("error %v, user agent %q", err, r.UserAgent())
		}
		http.Error(w, fmt.Sprintf(`{"__type": %q, "message": "no"}`, code), status)
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "eu-west-1", "AWS_MAX_ATTEMPTS": "1",
		"AWS_ENDPOINT_URL_SECRETS_MANAGER": server.URL,
	} {
		t.Setenv(name, value)
	}
	cfg, err := Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	client := secretsmanager.NewFromConfig(cfg)
	call := func(id *string, options ...func(*secretsmanager.Options)) error {
		_, err := client.GetSecretValue(t.Context(), &secretsmanager.GetSecretValueInput{SecretId: id}, options...)
		return err
	}
	answer := func(s string) error { return call(new(s + " ")) }
	signedOut := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, errors.New("none") })
	down := httptest.NewServer(nil)
	down.Close()

	for _, tc := range []struct {
		err  error
		want string
	}{
		{answer("401 AuthFailure"), "RegionDisabled attention: Enable"},
		{answer("400 AccessDeniedException"), "AWSAccessDenied attention: Allow"},
		{answer("400 ExpiredTokenException"), "AWSAccessDenied attention: Sign in"},
		{answer("400 InvalidSignatureException"), "AWSAccessDenied attention: Sign in"},
		{answer("400 ThrottlingException"), "AWSUnavailable waiting"},
		{answer("500 InternalFailure"), "AWSUnavailable waiting"},
		{answer("400 Novel"), "UnexpectedError attention"},
		{call(nil), "UnexpectedError attention"},
		{call(new("a"), func(o *secretsmanager.Options) { o.Credentials = signedOut }), "AWSAccessDenied attention: Sign in"},
		{call(new("a"), func(o *secretsmanager.Options) { o.BaseEndpoint = &down.URL }), "AWSUnavailable waiting"},
		{call(new("a"), func(o *secretsmanager.Options) { o.BaseEndpoint, o.Region = nil, "" }), "UnexpectedError attention: Set region"},
	} {
		f := finding.FromError("", Explain("read", tc.err))
		if got := fmt.Sprintf("%s %s: %s", f.Reason, f.State, f.Next); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%v\ngave %q, want %q", tc.err, got, tc.want)
		}
		if code := Code(tc.err); code != "" && f.Message != "read: "+code+": no" {
			t.Errorf("%q has more than AWS's own words", f.Message)
		}
	}
}

func TestRunningOutOfTimeForCredentialsIsNoDenial(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	slow := aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		cancel()
		<-t.Context().Done()
		return aws.Credentials{}, errors.New("too late")
	}))
	client := secretsmanager.NewFromConfig(aws.Config{Region: "eu-west-1", BaseEndpoint: aws.String("http://127.0.0.1"), Credentials: slow})
	_, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: aws.String("a")})
	if err := Explain("read", err); !finding.Is(err, finding.AWSUnavailable) {
		t.Errorf("got %+v", finding.FromError("secret", err))
	}
}
