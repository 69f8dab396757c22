package connect

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/crypto/x509roots/fallback/bundle"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// handshake records the certificates that a client is shown.
type handshake struct {
	http.RoundTripper
	state *tls.ConnectionState
}

func (h *handshake) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := h.RoundTripper.RoundTrip(req)
	if err == nil && resp.TLS != nil {
		h.state = resp.TLS
	}
	return resp, err
}

// watch returns cfg with its handshakes recorded. Its requests must not overlap.
func (h *handshake) watch(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		if h.RoundTripper != nil { // a login program's transport is built apart
			return next
		}
		h.RoundTripper = next
		return h
	})
	return cfg
}

// ownEndpoint is the person's address for the server, with all that is needed to
// verify it on another machine. It trusts what their kubeconfig trusts, since the
// token's ca.crt may not cover a custom API certificate.
func (c *Connection) ownEndpoint(token Token) (api.Cluster, error) {
	admin := rest.CopyConfig(c.adminCfg)
	if err := rest.LoadTLSFiles(admin); err != nil {
		return api.Cluster{}, err
	}
	e := api.Cluster{Server: admin.Host, CertificateAuthorityData: admin.CAData, TLSServerName: admin.ServerName}
	switch {
	case admin.Insecure:
		e.CertificateAuthorityData = token.Data.CA
	case len(admin.CAData) == 0 && c.seen.state != nil:
		e.CertificateAuthorityData = privateRoot(c.seen.state.VerifiedChains)
	}
	return e, nil
}

// privateRoot returns the root that this machine trusts and a function would
// not. It is nil for a public one, so that a change of issuer breaks nothing.
func privateRoot(chains [][]*x509.Certificate) (private []byte) {
	for _, chain := range chains {
		for public := range bundle.Roots() {
			root, err := x509.ParseCertificate(public.Certificate)
			if err == nil && slices.ContainsFunc(chain, func(c *x509.Certificate) bool {
				return bytes.Equal(c.RawSubjectPublicKeyInfo, root.RawSubjectPublicKeyInfo)
			}) {
				return nil
			}
		}
		private = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: chain[len(chain)-1].Raw})
	}
	return private
}

// stackEndpoint moves a proven endpoint to the stack's address, and finds settings
// that verify the server there. doubt, if set, says what could not be shown from here.
func (c *Connection) stackEndpoint(ctx context.Context, own api.Cluster, token Token) (e api.Cluster, doubt string, err error) {
	if c.server == "" || c.server == own.Server {
		if host := hostname(own.Server); host == "localhost" || net.ParseIP(host).IsLoopback() {
			doubt = own.Server + " is this machine, where the stack cannot reach it."
		}
		return own, doubt, nil
	}
	plain := own
	plain.Server = c.server
	// An internal address often has a certificate of the cluster's own authority,
	// and any other may serve the usual one to a client that asks for it by name.
	internal, byName := plain, plain
	internal.CertificateAuthorityData, internal.TLSServerName = token.Data.CA, ""
	if byName.TLSServerName == "" {
		byName.TLSServerName = hostname(own.Server)
	}
	for _, e = range []api.Cluster{plain, internal, byName} {
		err = c.try(e, token, func(client *kube.Client) error { return Check(ctx, client, c.rights) })
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			continue
		}
		if finding.Is(err, finding.ClusterUnreachable) && ctx.Err() == nil {
			return c.untried(plain, byName), c.server + " does not answer from here, so its certificate was not checked.", nil
		}
		break
	}
	if err != nil {
		return e, "", fmt.Errorf("the stack could not use %s; check --server: %w", c.server, err)
	}
	return e, "", nil
}

// untried chooses the settings for an address that only the stack can reach.
func (c *Connection) untried(plain, byName api.Cluster) api.Cluster {
	switch seen := c.seen.state; {
	case c.storedCfg != nil && c.storedCfg.Host == plain.Server && !c.replace: // what may be working stays
		plain.TLSServerName = c.storedCfg.ServerName
	case seen != nil && seen.PeerCertificates[0].VerifyHostname(hostname(plain.Server)) != nil:
		return byName
	}
	return plain
}

func hostname(server string) string {
	u, err := url.Parse(server)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
