package kube

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Connector connects to a configured cluster, with warnings about its credential.
type Connector func(context.Context, config.Cluster) (*Client, []finding.Finding, error)

// FromSecrets is the Connector that uses each cluster's stored kubeconfig.
func FromSecrets(secrets secret.Reader, c clock.Clock) Connector {
	return func(ctx context.Context, cluster config.Cluster) (*Client, []finding.Finding, error) {
		return Open(ctx, secrets, cluster.KubeconfigSecret, c.Now())
	}
}

// Open connects through the kubeconfig in a secret. The findings warn of a
// credential that is close to its end.
func Open(ctx context.Context, secrets secret.Reader, id string, now time.Time) (*Client, []finding.Finding, error) {
	value, err := secrets.Read(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	stored, err := ParseStored(id, value)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := stored.Expiry(now)
	if err != nil {
		return nil, nil, err
	}
	client, err := New(stored.Config)
	return client, warnings, err
}

const expiryNotice = 14 * 24 * time.Hour

const renew = "Check the job that renews the secret. If there is none, store a token that lasts:\namiferry connect --rotate"

// shortLived reports whether the token was issued for less time than the usual notice.
func (s Stored) shortLived() bool { return s.Lifetime > 0 && s.Lifetime <= expiryNotice }

// Expiry warns of a credential that ends soon, and fails one that has ended.
func (s Stored) Expiry(now time.Time) ([]finding.Finding, error) {
	date := s.Expires.UTC().Format(time.RFC3339)
	short := s.shortLived()
	switch {
	case short && !s.Expires.After(now):
		return nil, finding.Problemf(finding.CredentialRejected, renew, "the short-lived token in secret %s expired at %s", s.Secret, date)
	case short && s.Expires.Sub(now) > s.Lifetime/10: // whatever issues it is expected to renew it first
		return nil, nil
	case short:
		return []finding.Finding{{
			Object: "secret/" + s.Secret, Reason: finding.CredentialExpiring, State: finding.Warning,
			Message: "The stored token is short-lived, has not been renewed, and expires at " + date + ".", Next: renew,
		}}, nil
	case s.Expires.IsZero() || s.Expires.Sub(now) > expiryNotice:
		return nil, nil
	case !s.Expires.After(now):
		return nil, finding.Problemf(finding.CredentialRejected, rotate, "the credential in secret %s expired at %s", s.Secret, date)
	}
	return []finding.Finding{{
		Object: "secret/" + s.Secret, Reason: finding.CredentialExpiring, State: finding.Warning,
		Message: "The stored credential expires at " + date + ".", Next: "amiferry connect --rotate",
	}}, nil
}

// expiry is when the last credential ends: the API server tries both.
func expiry(cfg *rest.Config) time.Time {
	var ends []time.Time
	if block, _ := pem.Decode(cfg.CertData); block != nil {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			ends = append(ends, cert.NotAfter)
		}
	}
	if cfg.BearerToken != "" {
		end, _ := tokenExpiry(cfg.BearerToken)
		ends = append(ends, end)
	}
	if len(ends) == 0 || slices.ContainsFunc(ends, time.Time.IsZero) {
		return time.Time{}
	}
	return slices.MaxFunc(ends, time.Time.Compare)
}

func tokenExpiry(token string) (end time.Time, lifetime time.Duration) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		var claims struct {
			Exp float64 `json:"exp"`
			Iat float64 `json:"iat"`
		}
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			end = time.Unix(int64(claims.Exp), 0)
			if claims.Iat > 0 {
				lifetime = end.Sub(time.Unix(int64(claims.Iat), 0))
			}
		}
	}
	return end, lifetime
}
