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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// Admin makes and removes amiferry's identity, with a person's own credentials.
type Admin struct {
	Client *kube.Client
	Clock  clock.Clock
}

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

// Grant creates or updates the ServiceAccount and its RBAC. Rights that are no
// longer listed go.
func (a Admin) Grant(ctx context.Context, rights []kube.Right) error {
	for _, o := range identity(rights) {
		if err := a.Client.Apply(ctx, o.resource, o.Metadata.Name, o); err != nil {
			return asAdmin(err)
		}
	}
	return nil
}

// asAdmin corrects the advice for a refusal, which is to run this very command.
func asAdmin(err error) error {
	if p, ok := errors.AsType[*finding.Problem](err); ok && p.Reason == finding.ClusterForbidden {
		p.Next = "Run this as a cluster administrator, or hand one the output of: amiferry connect --print"
	}
	return err
}

// Tokens lists the ServiceAccount's tokens, from the newest.
func (a Admin) Tokens(ctx context.Context) ([]Token, error) {
	tokens, err := kube.List[Token](ctx, a.Client, secrets)
	tokens = slices.DeleteFunc(tokens, func(t Token) bool { return t.Type != tokenType || !strings.HasPrefix(t.Metadata.Name, tokenName) })
	slices.SortStableFunc(tokens, func(x, y Token) int { return y.Metadata.Created.Compare(x.Metadata.Created) })
	return tokens, asAdmin(err)
}

// NewToken makes another token, and waits for the cluster to fill it in.
func (a Admin) NewToken(ctx context.Context) (token Token, err error) {
	secret := tokenSecret(tokenName + "-" + strings.ToLower(rand.Text()[:5]))
	if err := a.Client.Create(ctx, secrets, secret, nil); err != nil {
		return token, asAdmin(err)
	}
	err = a.soon(ctx, func() (err error) {
		if token, err = kube.Get[Token](ctx, a.Client, secrets, secret.Metadata.Name); err == nil && len(token.Data.Token) == 0 {
			err = fmt.Errorf("the cluster has not filled in secret %s/%s; check that kube-controller-manager is running", Namespace, secret.Metadata.Name)
		}
		return err
	})
	return token, err
}

// soon retries a check for as long as a cluster's controllers and caches may need.
func (a Admin) soon(ctx context.Context, check func() error) (err error) {
	const pause, tries = 250 * time.Millisecond, 120
	for range tries {
		if err = check(); err == nil || finding.Is(err, finding.ClusterUnreachable) || a.Clock.Sleep(ctx, pause) != nil {
			break
		}
	}
	return err
}

// Revoke deletes tokens, which ends them.
func (a Admin) Revoke(ctx context.Context, tokens []Token) error {
	for _, t := range tokens {
		if err := a.Client.Delete(ctx, secrets, t.Metadata.Name, nil); err != nil && !apierrors.IsNotFound(err) {
			return asAdmin(err)
		}
	}
	return nil
}

// Remove deletes all that Grant and NewToken made, the tokens first.
func (a Admin) Remove(ctx context.Context, rights []kube.Right) error {
	tokens, err := a.Tokens(ctx)
	if err == nil {
		err = a.Revoke(ctx, tokens)
	}
	for _, o := range slices.Backward(identity(rights)) {
		if err == nil {
			// A namespace that is already terminating answers with a conflict.
			if err = a.Client.Delete(ctx, o.resource, o.Metadata.Name, nil); apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
				err = nil
			}
		}
	}
	return asAdmin(err)
}

// Kubeconfig is a self-contained kubeconfig for a token. It trusts what the
// administrator's own trusts, since the token's ca.crt may not cover a custom
// API certificate, and it never skips verification.
func Kubeconfig(admin *rest.Config, server string, token Token) ([]byte, error) {
	admin = rest.CopyConfig(admin)
	if err := rest.LoadTLSFiles(admin); err != nil {
		return nil, err
	}
	cluster := &api.Cluster{Server: server, CertificateAuthorityData: admin.CAData, TLSServerName: admin.ServerName}
	if admin.Insecure {
		cluster.CertificateAuthorityData = token.Data.CA
	}
	return clientcmd.Write(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*api.Cluster{name: cluster},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: string(token.Data.Token)}},
	})
}

// Prove connects through a kubeconfig exactly as the stack will, and checks its rights.
func (a Admin) Prove(ctx context.Context, secret string, kubeconfig []byte, rights []kube.Right) error {
	stored, err := kube.ParseStored(secret, kubeconfig)
	if err != nil {
		return err
	}
	client, err := kube.New(stored.Config)
	if err != nil {
		return err
	}
	defer client.Close()
	return a.soon(ctx, func() error { return Check(ctx, client, rights) })
}

// Check asks the cluster whether a client has the rights, and names those that it lacks.
func Check(ctx context.Context, c *kube.Client, rights []kube.Right) error {
	type attributes struct {
		Namespace string `json:"namespace,omitempty"`
		Verb      string `json:"verb"`
		Group     string `json:"group"`
		Resource  string `json:"resource"`
		Name      string `json:"name,omitempty"`
	}
	reviews := kube.Resource{Group: "authorization.k8s.io", Version: "v1", Plural: "selfsubjectaccessreviews"}
	var missing []string
	for _, r := range rights {
		for _, verb := range r.Verbs {
			review := struct {
				object
				Spec struct {
					Attributes attributes `json:"resourceAttributes"`
				} `json:"spec"`
				Status struct {
					Allowed bool `json:"allowed"`
				} `json:"status"`
			}{object: newObject(reviews, "SelfSubjectAccessReview", "")}
			review.Spec.Attributes = attributes{r.Resource.Namespace, verb, r.Resource.Group, r.Resource.Plural, r.Name}
			if err := c.Create(ctx, reviews, review, &review); err != nil {
				return err
			}
			if !review.Status.Allowed {
				missing = append(missing, verb+" "+r.Resource.Plural)
			}
		}
	}
	if len(missing) > 0 {
		return finding.Problemf(finding.ClusterForbidden, "Grant the missing rights with: amiferry connect", "the stored credential may not %s", strings.Join(missing, ", "))
	}
	return nil
}
