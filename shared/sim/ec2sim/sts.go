package ec2sim

import (
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// Trust says whether a member lets Account assume its roles, as its stack would.
func (s *Sim) Trust(member string, trusts bool) {
	defer s.lock()()
	s.trusting[member] = trusts
}

// assumeRole hands out the member's id as the access key, and the role as the session token.
func (s *Sim) assumeRole(r request) (any, error) {
	role, err := arn.Parse(r.Get("RoleArn"))
	seconds, _ := strconv.Atoi(r.Get("DurationSeconds"))
	switch {
	case err != nil || r.Get("RoleSessionName") == "":
		return nil, refuse("ValidationError", "RoleArn and RoleSessionName must be given.")
	case seconds > 3600:
		return nil, refuse("ValidationError", "The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.")
	case r.Account != Account || !s.trusting[role.AccountID]:
		return nil, &Error{http.StatusForbidden, "AccessDenied", "User: " + r.callerArn() + " is not authorized to perform: sts:AssumeRole on resource: " + role.String()}
	}
	return struct {
		Key     string `xml:"AssumeRoleResult>Credentials>AccessKeyId"`
		Secret  string `xml:"AssumeRoleResult>Credentials>SecretAccessKey"`
		Token   string `xml:"AssumeRoleResult>Credentials>SessionToken"`
		Expires string `xml:"AssumeRoleResult>Credentials>Expiration"`
	}{
		// The SDK's cache goes by the real clock.
		role.AccountID, "made-up", role.String(), time.Now().Add(time.Duration(seconds) * time.Second).UTC().Format(time.RFC3339),
	}, nil
}

func (r request) callerArn() string { return "arn:aws:iam::" + r.Account + ":user/operator" }

func (s *Sim) getCallerIdentity(r request) (any, error) {
	return struct {
		Account string `xml:"GetCallerIdentityResult>Account"`
		Arn     string `xml:"GetCallerIdentityResult>Arn"`
	}{r.Account, r.callerArn()}, nil
}
