package connect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// Token is a token Secret of the ServiceAccount.
type Token struct {
	Metadata struct {
		Name    string    `json:"name"`
		Created time.Time `json:"creationTimestamp"`
	} `json:"metadata"`
	Type string `json:"type"`
	Data struct {
		Token []byte `json:"token"`
		CA    []byte `json:"ca.crt"`
	} `json:"data"`
}

// asAdmin corrects the advice for a refusal, which is to run this very command.
func asAdmin(err error) error {
	if p, ok := errors.AsType[*finding.Problem](err); ok && p.Reason == finding.ClusterForbidden {
		p.Next = "Run this as a cluster administrator, or hand one the output of:\namiferry connect --print"
	}
	return err
}

// tokens lists the ServiceAccount's tokens, from the newest, and finds the stored one among them.
func (c *Connection) tokens(ctx context.Context) (tokens []Token, storedAt int, err error) {
	tokens, err = kube.List[Token](ctx, c.admin, secrets)
	tokens = slices.DeleteFunc(tokens, func(t Token) bool { return t.Type != tokenType || !strings.HasPrefix(t.Metadata.Name, tokenName) })
	slices.SortStableFunc(tokens, func(x, y Token) int { return y.Metadata.Created.Compare(x.Metadata.Created) })
	storedAt = slices.IndexFunc(tokens, func(t Token) bool {
		return c.storedCfg != nil && len(t.Data.Token) > 0 && string(t.Data.Token) == c.storedCfg.BearerToken
	})
	return tokens, storedAt, asAdmin(err)
}

// newToken makes another token, and waits for the cluster to fill it in.
func (c *Connection) newToken(ctx context.Context) (token Token, err error) {
	secret := tokenSecret(tokenName + "-" + strings.ToLower(rand.Text()[:5]))
	if err := c.admin.Create(ctx, secrets, secret, nil); err != nil {
		return token, asAdmin(err)
	}
	err = c.soon(ctx, func() (err error) {
		if token, err = kube.Get[Token](ctx, c.admin, secrets, secret.Metadata.Name); err == nil && len(token.Data.Token) == 0 {
			err = fmt.Errorf("the cluster has not filled in secret %s/%s; check that kube-controller-manager is running", Namespace, secret.Metadata.Name)
		}
		return err
	})
	return token, err
}

// soon retries a check for as long as a cluster's controllers and caches may need.
func (c *Connection) soon(ctx context.Context, check func() error) (err error) {
	const pause, tries = 250 * time.Millisecond, 120
	for range tries {
		if err = check(); err == nil || finding.Is(err, finding.ClusterUnreachable) || c.clock.Sleep(ctx, pause) != nil {
			break
		}
	}
	return err
}

// revoke deletes tokens, which ends them.
func (c *Connection) revoke(ctx context.Context, tokens []Token) error {
	for _, t := range tokens {
		if err := c.admin.Delete(ctx, secrets, t.Metadata.Name, nil); err != nil && !apierrors.IsNotFound(err) {
			return asAdmin(err)
		}
	}
	return nil
}

// removeIdentity deletes all that grant and newToken made, the tokens first.
func (c *Connection) removeIdentity(ctx context.Context, tokens []Token) error {
	if err := c.revoke(ctx, tokens); err != nil {
		return err
	}
	return withdrawConfined(ctx, c.admin, c.Cluster, identity(c.rights))
}

// kubeconfig is a self-contained kubeconfig for a token. It never skips verification.
func kubeconfig(endpoint api.Cluster, token Token) ([]byte, error) {
	return clientcmd.Write(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*api.Cluster{name: &endpoint},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: string(token.Data.Token)}},
	})
}

// try connects with a token exactly as the stack will, and runs a check.
func (c *Connection) try(endpoint api.Cluster, token Token, check func(*kube.Client) error) error {
	text, err := kubeconfig(endpoint, token)
	if err != nil {
		return err
	}
	stored, err := kube.ParseStored(c.KubeconfigSecret, text)
	if err != nil {
		return err
	}
	client, err := kube.New(stored.Config)
	if err != nil {
		return err
	}
	defer client.Close()
	return check(client)
}
