package kube

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Login signs in with tokens that it makes itself, in place of a kubeconfig's user.
type Login interface {
	// Token is asked before each request, so a client may outlive any one token.
	Token(context.Context) (string, error)
	// Advise replaces the advice of a failed request, which assumes a kubeconfig.
	Advise(*finding.Problem)
}

// NewWithLogin is New for a cfg that has no credential.
func NewWithLogin(cfg *rest.Config, login Login) (*Client, error) {
	c, err := New(cfg)
	if err == nil {
		c.login = login
	}
	return c, err
}

// Advised gives a failure the advice that fits how the client signs in.
func (c *Client) Advised(err error) error {
	if problem, ok := errors.AsType[*finding.Problem](err); ok && c.login != nil {
		c.login.Advise(problem)
	}
	return err
}

// CredentialOf names, as the object of a finding, what a cluster is signed in to with.
func CredentialOf(c config.Cluster) string {
	if c.EKSCluster != "" {
		return "eks/" + c.EKSCluster
	}
	return "secret/" + c.KubeconfigSecret
}
