// Package awsconfig loads the AWS SDK's settings the way all of amiferry uses
// them, and names the failures that every AWS service has in common.
package awsconfig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/amiferry/amiferry/shared/finding"
)

// AppID shows in the user agent as "app/amiferry". It is how triage knows
// amiferry's own calls in CloudTrail.
const AppID = "amiferry"

// attemptTimeout bounds each try of a call; the SDK sets no limit of its own.
const attemptTimeout = 15 * time.Second

// Load reads the usual credentials, region and AWS_ENDPOINT_URL variables.
func Load(ctx context.Context) (aws.Config, error) { return LoadProfile(ctx, "") }

// LoadProfile is Load with the credentials of a profile, unless its name is "".
func LoadProfile(ctx context.Context, name string) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithAppID(AppID), config.WithSharedConfigProfile(name),
		config.WithLogger(logging.Nop{}), // it would warn on stderr of each call that is cancelled
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(attemptTimeout)))
	if err != nil {
		return cfg, fmt.Errorf("load the AWS settings: %w", err)
	}
	return cfg, nil
}

// WithTimeout gives each try of a call another limit than Load's, for a call that is slow by design.
func WithTimeout(cfg aws.Config, timeout time.Duration) aws.Config {
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		cfg.HTTPClient = client.WithTimeout(timeout)
	}
	return cfg
}

// Code is the error code that AWS answered with, or "".
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Words is what AWS said of a failure, as text that carries no error code.
func Words(err error) string { return brief{err}.Error() }

// HasCode reports whether AWS answered with one of the codes.
func HasCode(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

// Explain turns a failed call into a finding.Problem that starts with what was
// being done. It returns nil for nil.
func Explain(what string, err error) error {
	if err == nil {
		return nil
	}
	if noCredentials, ok := errors.AsType[*finding.Problem](err); ok {
		return noCredentials // the call was never sent, and what it was for does not matter
	}
	cause := brief{err}
	switch {
	case Code(err) != "" && isTransient(err): // even if it was STS, on the way to the credentials
		return finding.Transientf(finding.AWSUnavailable, "%s: %w", what, cause)
	case strings.Contains(err.Error(), "get credentials: request canceled"): // the caller stopped waiting; a source's own time-out has the same type
		return finding.Transientf(finding.AWSUnavailable, "%s: %w", what, cause)
	case HasCode(err, "AuthFailure", "OptInRequired") && !strings.Contains(err.Error(), "Not authorized"):
		return finding.Problemf(finding.RegionDisabled, "Enable the region for this account. If it is enabled, check the credentials.", "%s: %w", what, cause)
	case HasCode(err, "AuthFailure", "UnauthorizedOperation", "AccessDenied", "AccessDeniedException", "AuthorizationError"):
		return finding.Problemf(finding.AWSAccessDenied, "Allow this action for the caller, in IAM and in any service control policy.", "%s: %w", what, cause)
	case HasCode(err, "ExpiredToken", "ExpiredTokenException", "RequestExpired", "InvalidClientTokenId", "UnrecognizedClientException", "SignatureDoesNotMatch", "InvalidSignatureException"),
		strings.Contains(err.Error(), "get identity: "):
		return finding.Problemf(finding.AWSAccessDenied, "Sign in to AWS, or choose a profile with AWS_PROFILE.", "%s: %w", what, cause)
	case Code(err) == "" && strings.Contains(err.Error(), "Missing Region"): // the endpoint rules give no typed error
		return finding.Problemf(finding.UnexpectedError, SetRegion, "%s: no AWS region is set: %w", what, cause)
	case isTransient(err):
		return finding.Transientf(finding.AWSUnavailable, "%s: %w", what, cause)
	}
	return finding.Problemf(finding.UnexpectedError, "", "%s: %w", what, cause)
}

// isTransient covers throttling, server faults and calls that got no answer.
func isTransient(err error) bool {
	if _, neverSent := errors.AsType[smithy.InvalidParamsError](err); neverSent {
		return false
	}
	if _, throttled := retry.DefaultThrottleErrorCodes[Code(err)]; throttled || Code(err) == "" {
		return true
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusInternalServerError
}

// brief shows AWS's own words without the SDK's request ids and retry counts.
type brief struct{ err error }

func (b brief) Unwrap() error { return b.err }

func (b brief) Error() string {
	if api, ok := errors.AsType[smithy.APIError](b.err); ok {
		return api.ErrorCode() + ": " + api.ErrorMessage()
	}
	return b.err.Error()
}

// SetRegion is the advice where no region is known.
const SetRegion = "Set region in amiferry.yaml, or AWS_REGION."

// CorrectEKSEntry is the advice where EKS has no cluster of an entry's name.
func CorrectEKSEntry(region string) string {
	return "Correct the entry's eksCluster, region or account in amiferry.yaml. This lists an account's clusters:\n" +
		finding.Command("aws", "eks", "list-clusters", "--region", region)
}
