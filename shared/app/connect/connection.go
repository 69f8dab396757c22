package connect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

// Connection is one cluster's stored access, and the means to change it.
type Connection struct {
	config.Cluster
	rights []kube.Right
	// admin has a person's own credentials, from adminCfg.
	admin     *kube.Client
	adminCfg  *rest.Config
	secrets   secret.Manager
	clock     clock.Clock
	directory *fleet.Directory
	server    string
	replace   bool
	// seen is the server's certificate, as the person's own kubeconfig got it.
	seen handshake
	// found is what the cluster says of itself.
	found config.Cluster
	// stored is the secret's value. storedCfg is nil unless that is a usable kubeconfig.
	stored    []byte
	storedCfg *rest.Config
}

// Request says which entry to connect, and with what.
type Request struct {
	Cluster config.Cluster
	// Own is a person's own kubeconfig.
	Own *rest.Config
	// Server, if set, is the API server's address for the stack.
	Server string
	// Replace allows a secret that seems to be another cluster's to be overwritten.
	Replace bool

	Directory *fleet.Directory
	Secrets   secret.Manager
	Clock     clock.Clock
}

// Open reads the stored access to a cluster, once a person's own kubeconfig is
// seen to point at one of its kind and region.
func Open(ctx context.Context, req Request) (c *Connection, err error) {
	cluster := req.Cluster
	c = &Connection{
		Cluster: cluster, rights: fleet.Rights(cluster), adminCfg: req.Own, server: req.Server, replace: req.Replace,
		directory: req.Directory, secrets: req.Secrets, clock: req.Clock,
	}
	if c.admin, err = kube.New(c.seen.watch(c.adminCfg)); err != nil {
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
		c.storedCfg = stored.Config
	}
	c.found = found
	return c, nil
}

// elsewhere refuses to touch a secret that seems to be another cluster's.
func (c *Connection) elsewhere(ctx context.Context, storedAt int, override string) error {
	switch {
	case storedAt >= 0:
		return nil
	case kind.Of(c.Kind).Groups && c.found.Name != c.Name: // such an entry has its cluster's own name
		return wrongCluster(c.found.Name, c.Name, override)
	case c.storedCfg == nil:
		return nil
	}
	own, stored := fleet.Identify(ctx, c.Cluster, c.admin), c.directory.Of(c.Cluster)
	stored.Server = c.storedCfg.Host // which is known even if its credential has expired
	if stored.Is(own) {
		return nil
	}
	return fmt.Errorf("secret %s points at %s, and your kubeconfig at %s; choose the right cluster with --context, or %s", c.KubeconfigSecret, stored, own, override)
}

// misplaced refuses to store a cluster that seems to be another entry's.
func (c *Connection) misplaced(ctx context.Context, storedAt int) error {
	if storedAt >= 0 || c.replace {
		return nil
	}
	const override = "store it all the same with --replace"
	other, named := c.directory.Entry(c.found.Name)
	if same, _ := c.directory.Others(c.Cluster, fleet.Identify(ctx, c.Cluster, c.admin)); len(same) > 0 {
		other = same[0]
	} else if !named || other.Name == c.Name || other.Kind != c.Kind || other.Region != c.Region || c.directory.Of(other).Err == nil {
		return c.elsewhere(ctx, storedAt, override)
	}
	return wrongCluster(other.Name, c.Name, override)
}

func wrongCluster(reached, meant, override string) error {
	return fmt.Errorf("your kubeconfig points at cluster %s, and not at %s; choose the right cluster with --context, or %s", reached, meant, override)
}

// Connect grants the rights and stores a kubeconfig that works. The findings say
// what it changed, even if it then failed.
func (c *Connection) Connect(ctx context.Context, rotate bool) (findings []finding.Finding, err error) {
	tokens, storedAt, err := c.tokens(ctx)
	if err == nil {
		err = c.misplaced(ctx, storedAt)
	}
	var has features
	if err == nil {
		has, err = featuresOf(ctx, c.admin, c.rights)
	}
	if err == nil {
		findings, err = grantConfined(ctx, c.admin, c.Cluster, has, identity(has.rights(c.rights)))
	}
	if err != nil {
		return findings, err
	}
	if storedAt >= 0 { // an earlier --server still holds
		c.server = cmp.Or(c.server, c.storedCfg.Host)
	}

	var token Token
	if at := max(storedAt, 0); !rotate && len(tokens) > 0 && len(tokens[at].Data.Token) > 0 {
		token = tokens[at]
	} else if token, err = c.newToken(ctx); err != nil {
		return findings, err
	}
	own, confined, err := c.proven(ctx, token)
	if err != nil {
		return findings, err
	}
	findings = finding.Merge(findings, confined)
	endpoint, doubt, err := c.stackEndpoint(ctx, own, token)
	if err != nil {
		return findings, err
	}
	text, err := kubeconfig(endpoint, token)
	if err != nil {
		return findings, err
	}

	f := finding.Finding{Object: c.object(), Reason: finding.Connected, State: finding.OK, Message: "The stored kubeconfig works, and its rights match the config."}
	if !bytes.Equal(text, c.stored) {
		f.State, f.Next = finding.Changed, "cdk deploy --all"
		f.Message = "Stored a kubeconfig for " + User + " in " + c.found.Name + ", which has every right that it needs."
		if err := c.secrets.Write(ctx, c.KubeconfigSecret, text, "amiferry's kubeconfig for cluster "+c.Name); err != nil {
			return findings, err
		}
	}
	// Only now, so that a failure above leaves the stack with a token that works.
	if rotate {
		if err := c.revoke(ctx, tokens); err != nil {
			return append(findings, f), err
		}
		f.Message, f.Next = "Stored a new token, and revoked the earlier ones.", ""
	}
	findings = append(findings, f)
	if doubt != "" {
		findings = append(findings, finding.Finding{
			Object: c.object(), Reason: finding.ServerUnproven, State: finding.Warning, Message: doubt,
			Next: "If the stack needs another address, give it with --server. After the first sweep, run:\namiferry doctor",
		})
	}
	return findings, nil
}

func (c *Connection) object() string { return kube.CredentialOf(c.Cluster) }

// proven checks a token's rights, and judges its confinement. It does so at the
// person's own address, which it returns, as the stack's may not be reachable from here.
func (c *Connection) proven(ctx context.Context, token Token) (own api.Cluster, confined []finding.Finding, err error) {
	if own, err = c.ownEndpoint(token); err != nil {
		return own, nil, err
	}
	err = c.try(own, token, func(client *kube.Client) error {
		if err := c.soon(ctx, func() error { return Check(ctx, client, c.rights) }); err != nil {
			return err
		}
		// An API server takes a moment to load a new policy. If it never does, the finding says so.
		_ = c.soon(ctx, func() error {
			if confined = Confined(ctx, client, c.Cluster); finding.Any(confined, finding.Attention) {
				return errNotYet
			}
			return nil
		})
		return nil
	})
	return own, confined, err
}

var errNotYet = errors.New("not yet")

// Remove undoes Connect.
func (c *Connection) Remove(ctx context.Context) ([]finding.Finding, error) {
	tokens, storedAt, err := c.tokens(ctx)
	if err == nil {
		err = c.elsewhere(ctx, storedAt, "delete the secret by hand")
	}
	if err == nil {
		if same, _ := c.directory.Others(c.Cluster, fleet.Identify(ctx, c.Cluster, c.admin)); len(same) > 0 {
			err = fmt.Errorf("cluster %s uses the access that this would remove; choose the right cluster with --context, or delete the secret by hand", same[0].Name)
		}
	}
	if err == nil {
		err = c.removeIdentity(ctx, tokens)
	}
	if err == nil {
		err = c.secrets.Delete(ctx, c.KubeconfigSecret)
	}
	if err != nil {
		return nil, err
	}
	return []finding.Finding{{
		Object: c.object(), Reason: finding.Disconnected, State: finding.Changed,
		Message: "The tokens are revoked, and the ServiceAccount, its RBAC, any admission policies and the secret are deleted.",
	}}, nil
}
