package kube

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/finding"
)

const expiryNotice = 14 * 24 * time.Hour

// Expiry warns of a credential that ends soon, and fails one that has ended.
func (s Stored) Expiry(now time.Time) ([]finding.Finding, error) {
	date := s.Expires.UTC().Format(time.RFC3339)
	switch {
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
		ends = append(ends, tokenExpiry(cfg.BearerToken))
	}
	if len(ends) == 0 || slices.ContainsFunc(ends, time.Time.IsZero) {
		return time.Time{}
	}
	return slices.MaxFunc(ends, time.Time.Compare)
}

func tokenExpiry(token string) time.Time {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		var claims struct {
			Exp float64 `json:"exp"`
		}
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			return time.Unix(int64(claims.Exp), 0)
		}
	}
	return time.Time{}
}
