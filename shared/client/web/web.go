// Package web is the one HTTP policy for streams, disk downloads and image
// servers: time-outs, redirects, proxies, and errors that show no credential.
// The clients of AWS, Azure Storage and Kubernetes follow their own SDKs.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// ProbeTimeout bounds asking a server about a file.
	ProbeTimeout = 10 * time.Second
	// HashTimeout bounds downloading a whole image to hash it. A disk that is being staged has only the stall limit.
	HashTimeout = 2 * time.Hour

	documentTimeout = 20 * time.Second
	defaultStall    = time.Minute
	maxRequests     = 10 // for one address, redirects included
)

// The ways in which the policy ends a request.
var (
	ErrStalled      = errors.New("the server stopped sending")
	ErrNoTLS        = errors.New("the address has no TLS")
	errRedirectLoop = errors.New("too many redirects")
)

// Client sends requests under the policy. The zero value is ready, and uses
// the proxy that the environment names.
type Client struct {
	// HTTP, if set, carries the requests.
	HTTP *http.Client
	// AllowHTTP permits plain HTTP to other machines, and a redirect from TLS to it.
	AllowHTTP bool
	// Stall is how long a server may send nothing. The default is a minute.
	Stall time.Duration

	// unpack undoes a Content-Encoding. That suits a document, but would change the hash of a .gz.
	unpack bool
}

// Do sends a request. If any statuses are wanted, every other one is an error.
// Errors may quote the address, so show them through Describe or Problem.
func (c Client) Do(ctx context.Context, method, address string, header http.Header, wanted ...int) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	if !c.AllowHTTP && !config.Secure(req.URL) {
		return nil, ErrNoTLS
	}
	maps.Copy(req.Header, header)
	if !c.unpack {
		req.Header.Set("Accept-Encoding", "identity")
	}
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	client.CheckRedirect = c.checkRedirect

	body := &timedBody{stall: cmp.Or(c.Stall, defaultStall)}
	body.ctx, body.cancel = context.WithCancelCause(ctx)
	body.timer = time.AfterFunc(body.stall, func() { body.cancel(ErrStalled) })
	defer body.timer.Stop()
	resp, err := client.Do(req.WithContext(body.ctx))
	if err != nil {
		defer body.cancel(nil)
		return nil, cmp.Or(context.Cause(body.ctx), err)
	}
	body.from, resp.Body = resp.Body, body
	if len(wanted) > 0 && !slices.Contains(wanted, resp.StatusCode) {
		resp.Body.Close()
		return nil, statusError{resp.StatusCode, resp.Status}
	}
	return resp, nil
}

func (c Client) checkRedirect(req *http.Request, via []*http.Request) error {
	req.Header.Del("Referer") // it would hand a signed URL to the next server
	downgrade := via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https"
	switch {
	case len(via) >= maxRequests:
		return errRedirectLoop
	case !c.AllowHTTP && (downgrade || !config.Secure(req.URL)):
		return fmt.Errorf("after a redirect, %w", ErrNoTLS)
	}
	return nil
}

// timedBody is a response's body that ends when its server stalls.
type timedBody struct {
	from   io.ReadCloser
	stall  time.Duration
	timer  *time.Timer
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// Read times only the wait for the server, so a slow reader is not taken for a stall.
func (b *timedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stall)
	defer b.timer.Stop()
	n, err := b.from.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.cancel(nil)
	return b.from.Close()
}

type statusError struct {
	code int
	text string
}

func (e statusError) Error() string { return e.text }

// Problem turns an error of Do into a finding.Problem that starts with what was
// being done. It is transient unless trying again cannot help.
func Problem(reason finding.Reason, next, what string, err error) error {
	status, answered := errors.AsType[statusError](err)
	refused := answered && status.code != http.StatusTooManyRequests && status.code < http.StatusInternalServerError
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refused || untrusted || errors.Is(err, errRedirectLoop) || errors.Is(err, ErrNoTLS) {
		return finding.Problemf(reason, next, "%s: %s", what, Describe(err))
	}
	return finding.Transientf(reason, "%s: %s", what, Describe(err))
}

// StrongETag returns the ETag, or "" for a weak one, which does not identify the bytes.
func StrongETag(h http.Header) string {
	if etag := h.Get("ETag"); !strings.HasPrefix(etag, "W/") {
		return etag
	}
	return ""
}

// NoLinkLocal carries requests to URLs that were found in a cluster, and keeps
// them away from this machine's metadata service.
func NoLinkLocal() *http.Client {
	dialer := &net.Dialer{Timeout: ProbeTimeout, Control: refuseLinkLocal}
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, DisableKeepAlives: true}}
}

// ec2Local is where an instance finds its own services over IPv6. AWS uses it as link-local, though it is not.
var ec2Local = netip.MustParsePrefix("fd00:ec2::/32")

func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if a, err := netip.ParseAddrPort(address); err == nil && (a.Addr().Unmap().IsLinkLocalUnicast() || ec2Local.Contains(a.Addr().WithZone(""))) {
		return errors.New("amiferry does not call link-local addresses")
	}
	return nil
}
