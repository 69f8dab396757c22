package eksa

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/sim/eksatest"
)

type served struct {
	content string
	header  map[string]string
	noHead  bool
}

func (s served) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.noHead && r.Method == http.MethodHead {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	for name, value := range s.header {
		w.Header().Set(name, value)
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(s.content))
}

func TestTellingAMove(t *testing.T) {
	sum := sha256.Sum256([]byte("aaa"))
	asHex, asBase64 := hex.EncodeToString(sum[:]), base64.StdEncoding.EncodeToString(sum[:])
	with := func(content string, header ...string) served {
		s := served{content: content, header: map[string]string{}}
		for i := 0; i < len(header); i += 2 {
			s.header[header[i]] = header[i+1]
		}
		return s
	}
	for _, tc := range []struct {
		name   string
		a, b   served
		verify bool
		want   string
	}{
		{"Artifactory and S3", with("aaa", "X-Checksum-Sha256", asHex), with("aaa", "X-Amz-Checksum-Sha256", asBase64), false, "sha256 headers"},
		{"Digest and Repr-Digest", with("aaa", "Digest", "SHA-256="+asBase64), with("aaa", "Repr-Digest", "sha-256=:"+asBase64+":"), false, "sha256 headers"},
		{"ETag and length", with("aaa", "ETag", `"1"`), with("aaa", "ETag", `"1"`), false, "ETag and length"},
		{"no HEAD", with("aaa", "ETag", `"1"`), served{"aaa", map[string]string{"ETag": `"1"`}, true}, false, "ETag and length"},
		{"checksums overrule ETags", with("aaa", "ETag", `"1"`, "X-Checksum-Sha256", asHex), with("bbb", "ETag", `"1"`, "X-Checksum-Sha256", strings.Repeat("0", 64)), false, ""},
		{"other length", with("aaa", "ETag", `"1"`), with("aaaa", "ETag", `"1"`), false, ""},
		{"weak ETags", with("aaa", "ETag", `W/"1"`), with("aaa", "ETag", `W/"1"`), false, "may be a move"},
		{"other ETags", with("aaa", "ETag", `"1"`), with("aaa", "ETag", `"2"`), false, "may be a move"},
		{"verified", with("aaa", "ETag", `"1"`), with("aaa", "ETag", `"2"`), true, asHex},
		{"hashes overrule headers", with("aaa", "ETag", `"1"`), with("bbb", "ETag", `"1"`), true, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, b := httptest.NewServer(tc.a), httptest.NewServer(tc.b)
			defer a.Close()
			defer b.Close()
			var p Prober
			if tc.verify {
				p.Hash = []string{a.URL, b.URL}
			}
			found := p.Probe(t.Context(), []string{a.URL, b.URL}).moved(a.URL, group{image: b.URL}, false)
			if tc.want != "" {
				expect(t, found, "warning ImageURLMoved", tc.want)
			} else if len(found) > 0 {
				t.Errorf("different files are called a move: %v", found)
			}
		})
	}
}

func TestServersThatServeNoImage(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, tc := range map[string]struct {
		handler http.Handler
		want    string
	}{
		"404":        {status(http.StatusNotFound), "attention ImageURLGone"},
		"empty":      {served{}, "attention ImageURLGone"},
		"403":        {status(http.StatusForbidden), "warning ImageURLUnreachable"},
		"503":        {status(http.StatusServiceUnavailable), "warning ImageURLUnreachable"},
		"login page": {served{content: "<html>Sign in</html>"}, "warning ImageURLUnreachable"},
		"hangs up":   {http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "warning ImageURLUnreachable"},
		"cut short": {http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = w.Write([]byte{0})
		}), "warning ImageURLUnreachable"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(tc.handler)
			defer server.Close()
			urls := []string{strings.Replace(server.URL, "://", "://me:SECRET@", 1) + "/a.gz?token=SECRET"}
			expect(t, Prober{Hash: urls}.Probe(t.Context(), urls).proposed(group{image: urls[0]}), tc.want)
		})
	}
}

func TestExpires(t *testing.T) {
	for query, want := range map[string]bool{
		"": false, "?versionId=3": false, "?release=se": false,
		"?X-Amz-Expires=60": true, "?Expires=1&Signature=s": true, "?sv=1&se=2030-01-01&sig=s": true, "?X-Goog-Expires=9": true,
	} {
		if got := expires("https://h/a.gz" + query); got != want {
			t.Errorf("expires(%q) = %t", query, got)
		}
	}
}

func TestARedirectPassesOnNoSignature(t *testing.T) {
	client := serve(func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Errorf("%s was told of %s", r.URL.Host, r.Referer())
		}
		if r.URL.Host == "images.example.com" {
			http.Redirect(w, r, "https://cdn.example.com/old/a.gz", http.StatusFound)
		} else {
			eksatest.Images(w, r)
		}
	})
	const signed = eksatest.OldURL + "?sig=SECRET"
	if a := (Prober{Web: client}).Probe(t.Context(), []string{signed})[signed]; a.fault != "" {
		t.Error(a.fault)
	}
}
