package web

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
)

// site answers as its request's path says. The body of /file shows what the request gave away.
func site(w http.ResponseWriter, r *http.Request) {
	switch verb, rest, _ := strings.Cut(r.URL.Path[1:], "/"); verb {
	case "file":
		fmt.Fprint(w, "file", r.Referer())
	case "encoding":
		fmt.Fprint(w, r.Header.Get("Accept-Encoding"))
	case "http", "https":
		http.Redirect(w, r, verb+"://"+rest, http.StatusFound)
	case "loop":
		http.Redirect(w, r, r.URL.String(), http.StatusFound)
	case "broken":
		w.Header().Set("Location", "/%zz?sig=SECRET")
		w.WriteHeader(http.StatusFound)
	case "status":
		code, _ := strconv.Atoi(rest)
		w.WriteHeader(code)
	case "half":
		fmt.Fprint(w, "fi")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	case "silent":
		<-r.Context().Done()
	}
}

// get returns the body, or the state and message of the failure.
func get(ctx context.Context, c Client, address string) string {
	var body []byte
	resp, err := c.Do(ctx, http.MethodGet, address+"?sig=SECRET", nil, http.StatusOK)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(resp.Body)
	}
	if err != nil {
		f := finding.FromError("", Problem(finding.DownloadFailed, "next", "get", err))
		return fmt.Sprint(f.State, " ", f.Message)
	}
	return string(body)
}

func TestPolicy(t *testing.T) {
	const noTLS, redirected = "attention get: the address has no TLS", "attention get: after a redirect, the address has no TLS"
	for _, tc := range []struct {
		address   string
		allowHTTP bool
		want      string
	}{
		{"https://a.test/file", false, "file"},
		{"https://a.test/encoding", false, "identity"},
		{"http://a.test/file", false, noTLS},
		{"http://a.test/file", true, "file"},
		{"http://localhost/file", false, "file"},
		{"https://a.test/https/b.test/file", false, "file"},
		{"https://a.test/http/b.test/file", false, redirected},
		{"https://a.test/http/localhost/file", false, redirected},
		{"https://a.test/http/b.test/file", true, "file"},
		{"http://localhost/http/b.test/file", false, redirected},
		{"http://localhost/http/localhost/file", false, "file"},
		{"https://me:SECRET@a.test/loop", true, "attention get: too many redirects"},
		{"https://a.test/broken", false, `waiting get: failed to parse Location header "/%zz": parse "/%zz": invalid URL escape "%zz"`},
		{"https://a.test/status/304", false, "attention get: 304 Not Modified"},
		{"https://a.test/status/404", false, "attention get: 404 Not Found"},
		{"https://a.test/status/429", false, "waiting get: 429 Too Many Requests"},
		{"https://a.test/status/502", false, "waiting get: 502 Bad Gateway"},
	} {
		c := Client{HTTP: &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(site)}}, AllowHTTP: tc.allowHTTP}
		if got := get(t.Context(), c, tc.address); got != tc.want {
			t.Errorf("%s with AllowHTTP %t: got %q, want %q", tc.address, tc.allowHTTP, got, tc.want)
		}
	}
}

func TestPolicyOverASocket(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(site))
	defer server.Close()
	impatient := Client{HTTP: server.Client(), Stall: 200 * time.Millisecond}
	for _, tc := range []struct {
		client     Client
		path, want string
	}{
		{impatient, "/silent", "waiting get: the server stopped sending"},
		{impatient, "/half", "waiting get: the server stopped sending"},
		{Client{}, "/file", "attention get: tls: failed to verify certificate"},
	} {
		if got := get(t.Context(), tc.client, server.URL+tc.path); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.path, got, tc.want)
		}
	}
}

func TestASlowReaderIsNotAStall(t *testing.T) {
	c := Client{HTTP: &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(site)}}, Stall: 200 * time.Millisecond}
	resp, err := c.Do(t.Context(), http.MethodGet, "https://a.test/file", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	time.Sleep(2 * c.Stall)
	if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "file" {
		t.Errorf("got %q and %v", body, err)
	}
}

func TestAStreamMayBeSentCompressed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		fmt.Fprint(packer, document("c10s", "10.0"))
	}))
	defer server.Close()
	if doc, err := new(Streams).Fetch(t.Context(), server.URL); err != nil || doc.Name != "c10s" {
		t.Errorf("got %q and %v", doc.Name, err)
	}
}

func TestDescribe(t *testing.T) {
	if got := Describe(errors.New(`get "https://me:SECRET@a.test/f?sig=SECRET": no`)); got != `get "https://a.test/f": no` {
		t.Errorf("got %q", got)
	}
}

func TestRedact(t *testing.T) {
	for raw, want := range map[string]string{
		"https://h/a@1.gz":             "https://h/a@1.gz",
		"https://me:pw@h/a.gz?sig=s":   "https://h/a.gz?REDACTED",
		"https://h/a.gz?by=a@b&sig=s":  "https://h/a.gz?REDACTED",
		"https://h/a.gz#s":             "https://h/a.gz#REDACTED",
		"https://me:p w@h/a.gz":        "https://h/a.gz",
		"https://me:p#w@h/a.gz":        "https://REDACTED",
		"https://h/%zz?by=a@b&sig=s":   "https://REDACTED",
		"me:pw@h/a.gz?X-Amz-Expires=1": "h/a.gz?REDACTED",
	} {
		if got := Redact(raw); got != want {
			t.Errorf("Redact(%q) = %q, want %q", raw, got, want)
		}
	}
}

// The guard is called as a function; nothing is dialled.
func TestRefuseLinkLocal(t *testing.T) {
	for address, want := range map[string]bool{"169.254.0.1:80": true, "[fe80::1]:80": true, "[fd00:ec2::1]:80": true, "[fd00:1::1]:80": false, "192.0.2.1:80": false} {
		if got := refuseLinkLocal("tcp", address, nil) != nil; got != want {
			t.Errorf("%s refused: %t", address, got)
		}
	}
}
