package kube

import (
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

type secretReader interface {
	Read(ctx context.Context, id string) ([]byte, error)
}

// Connector connects to a configured cluster, with warnings about its credential.
type Connector func(context.Context, config.Cluster) (*Client, []finding.Finding, error)

// FromSecrets is the Connector that uses each cluster's stored kubeconfig.
func FromSecrets(secrets secretReader, c clock.Clock) Connector {
	return func(ctx context.Context, cluster config.Cluster) (*Client, []finding.Finding, error) {
		return Open(ctx, secrets, cluster.KubeconfigSecret, c.Now())
	}
}

// Open connects through the kubeconfig in a secret. The findings warn of a
// credential that is close to its end.
func Open(ctx context.Context, secrets secretReader, id string, now time.Time) (*Client, []finding.Finding, error) {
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
