package programs

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"k8s.io/client-go/rest"
)

// Proxy passes requests to the server, each with its own token. The answers are not compressed.
func (s *APIServer) Proxy(t testing.TB) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(s.Admin.Host)
	Must(t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		ErrorLog: log.New(io.Discard, "", 0), // of each watch that ends
	}
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(s.Admin))
	Must(t, err)
	return proxy
}

// Behind serves a handler that leads to a Proxy, and returns an administrator's config for it.
func (s *APIServer) Behind(t testing.TB, handler http.Handler) *rest.Config {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)

	admin := rest.CopyConfig(s.Admin)
	admin.Host, admin.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return admin
}
