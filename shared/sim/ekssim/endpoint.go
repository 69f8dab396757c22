package ekssim

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"
)

// endpoint hands on an IAM token's request as its access entry's user, by
// impersonation. Any other token is the API server's own business.
func (s *Sim) endpoint(c *Cluster, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if token != "" && !strings.HasPrefix(token, tokenPrefix) {
			api.ServeHTTP(w, r)
			return
		}
		principal, err := s.Verify(c.Name, token)
		unlock := s.lock()
		e, exists := c.entries[principal]
		admitted := err == nil && exists && e.roleID == s.roles[principal]
		unlock()
		if !admitted { // EKS never says why
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "Unauthorized", "reason": "Unauthorized", "code": 401}`)
			return
		}
		r.Header.Del("Authorization")
		r.Header["Impersonate-User"], r.Header["Impersonate-Group"] = []string{principal}, e.groups
		api.ServeHTTP(w, r)
	})
}

// Proxy is the handler for a real API server. admin must have a token that may impersonate.
func Proxy(admin *rest.Config) (http.Handler, error) {
	target, err := url.Parse(admin.Host)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	// This adds the token only to requests that have none.
	proxy.Transport, err = rest.TransportFor(admin)
	return proxy, err
}
