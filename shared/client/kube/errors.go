package kube

import (
	"crypto/tls"
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/finding"
)

const (
	reconnect   = "Store a self-contained kubeconfig with:\namiferry connect"
	rotate      = "Log in again. For a stored kubeconfig, run:\namiferry connect --rotate"
	checkServer = "Check that the kubeconfig's server is up and can be reached from here. For the stack, a private API server needs `network` in amiferry.yaml."
)

// Admission also answers 403, but never to a read and not in RBAC's words.
var rbacDenial = regexp.MustCompile(`User ".*" cannot `)

// redacted hides the token, should a proxy's error page echo the request.
type redacted struct {
	err   error
	token string
}

func (r redacted) Unwrap() error { return r.err }

func (r redacted) Error() string {
	if r.token == "" {
		return r.err.Error()
	}
	return strings.ReplaceAll(r.err.Error(), r.token, "[token]")
}

func explain(what string, err error) error {
	reading := strings.HasPrefix(what, "get ") || strings.HasPrefix(what, "list ")
	problem := func(reason finding.Reason, next string) error {
		return finding.Problemf(reason, next, "%s: %w", what, err)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsUnauthorized(err), strings.Contains(err.Error(), "tls: expired certificate"):
		return finding.Problemf(finding.CredentialRejected, rotate, "%s: the token or certificate has expired or was revoked: %w", what, err)
	case apierrors.IsForbidden(err) && (reading || rbacDenial.MatchString(err.Error())):
		return problem(finding.ClusterForbidden, "Grant the missing right with:\namiferry connect")
	case !reading && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)):
		return problem(finding.WriteRefused, "Allow the change, or make it by hand.")
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return finding.Transientf(finding.WriteConflict, "%s: %w", what, err)
	case apierrors.IsNotFound(err):
		return problem(finding.UnexpectedError, "Check that the kubeconfig points at the right cluster.")
	case untrusted:
		return problem(finding.ClusterUnreachable, "Put the API server's certificate authority in the kubeconfig's certificate-authority-data.")
	case answered:
		return finding.Transientf(finding.ClusterUnreachable, "%s: %w", what, err)
	}
	return problem(finding.ClusterUnreachable, checkServer)
}
