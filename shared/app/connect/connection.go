package connect

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Connection is one cluster's stored access, and the means to change it.
type Connection struct {
	config.Cluster
	rights []kube.Right
	// admin has a person's own credentials, from adminCfg.
	admin    *kube.Client
	adminCfg *rest.Config
	secrets  secret.Manager
	clock    clock.Clock
	server   string
	// stored is the secret's value, and storedServer where it points. They are
	// empty if there is no usable one.
	stored       []byte
	storedServer string
	storedToken  string
}

// Open reads the stored access to a cluster, once a person's own kubeconfig is
// seen to point at it. server, if set, is the API server's address for the stack.
func Open(ctx context.Context, cluster config.Cluster, own *rest.Config, server string, secrets secret.Manager, clk clock.Clock) (c *Connection, err error) {
	c = &Connection{Cluster: cluster, rights: fleet.Rights(cluster), clock: clk, adminCfg: own, secrets: secrets, server: server}
	if c.admin, err = kube.New(c.adminCfg); err != nil {
		return nil, err
	}
	// The current context is easily another cluster than the one that is meant.
	found, err := fleet.Detect(ctx, c.admin)
	if err != nil {
		return nil, err
	}
	if found.Kind != cluster.Kind || found.Region != "" && found.Region != cluster.Region {
		return nil, fmt.Errorf("your kubeconfig points at %s (%s %s), and %s is configured as %s %s; choose the cluster with --context, or correct the config",
			found.Name, found.Kind, found.Region, cluster.Name, cluster.Kind, cluster.Region)
	}
	if c.stored, err = c.secrets.Read(ctx, cluster.KubeconfigSecret); err != nil && !finding.Is(err, finding.SecretUnreadable) {
		return nil, err
	}
	if stored, err := kube.ParseStored(cluster.KubeconfigSecret, c.stored); err == nil {
		c.storedServer, c.storedToken = stored.Config.Host, stored.Config.BearerToken
	}
	return c, nil
}

// elsewhere refuses to touch a secret that seems to be another cluster's.
func (c *Connection) elsewhere(storedAt int, override string) error {
	if storedAt >= 0 || c.storedServer == "" || c.storedServer == cmp.Or(c.server, c.adminCfg.Host) {
		return nil
	}
	return fmt.Errorf("secret %s points at %s, and your kubeconfig at %s; choose the right cluster with --context, or %s",
		c.KubeconfigSecret, c.storedServer, c.adminCfg.Host, override)
}

// Connect grants the rights, stores a kubeconfig that works, and says so in f.
func (c *Connection) Connect(ctx context.Context, f *finding.Finding, rotate bool) error {
	tokens, storedAt, err := c.tokens(ctx)
	if err == nil && c.server == "" {
		err = c.elsewhere(storedAt, "replace the secret by naming the new address with --server")
	}
	if err == nil {
		err = c.grant(ctx)
	}
	if err != nil {
		return err
	}
	if storedAt >= 0 { // an earlier --server still holds
		c.server = cmp.Or(c.server, c.storedServer)
	}

	var token Token
	if at := max(storedAt, 0); !rotate && len(tokens) > 0 && len(tokens[at].Data.Token) > 0 {
		token = tokens[at]
	} else if token, err = c.newToken(ctx); err != nil {
		return err
	}
	kubeconfig, err := c.kubeconfig(cmp.Or(c.server, c.adminCfg.Host), token)
	if err == nil {
		err = c.prove(ctx, token)
	}
	if err != nil {
		return err
	}

	f.Reason, f.State, f.Message = finding.Connected, finding.OK, "The stored kubeconfig works, and its rights match the config."
	if !bytes.Equal(kubeconfig, c.stored) {
		f.State, f.Message, f.Next = finding.Changed, "Stored a kubeconfig for "+User+", which has every right that it needs.", "cdk deploy --all"
		err = c.secrets.Write(ctx, c.KubeconfigSecret, kubeconfig, "amiferry's kubeconfig for cluster "+c.Name)
	}
	// Only now, so that a failure above leaves the stack with a token that works.
	if err == nil && rotate {
		f.Message, f.Next = "Stored a new token, and revoked the earlier ones.", ""
		err = c.revoke(ctx, tokens)
	}
	return err
}

// Remove undoes Connect, and says so in f.
func (c *Connection) Remove(ctx context.Context, f *finding.Finding) error {
	tokens, storedAt, err := c.tokens(ctx)
	if err == nil {
		err = c.elsewhere(storedAt, "delete the secret by hand")
	}
	if err == nil {
		err = c.removeIdentity(ctx, tokens)
	}
	if err == nil {
		err = c.secrets.Delete(ctx, c.KubeconfigSecret)
	}
	f.Reason, f.State, f.Message = finding.Disconnected, finding.Changed, "The tokens are revoked, and the ServiceAccount, its RBAC and the secret are deleted."
	return err
}
