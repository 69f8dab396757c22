package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/stream"
)

func TestFetchAsksOnlyForChanges(t *testing.T) {
	for validator, condition := range map[string]string{"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"} {
		versions, bodies := make(chan string, 1), make(chan string, 4)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			version := <-versions
			if r.Header.Get(condition) == version {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			bodies <- version
			w.Header().Set(validator, version)
			fmt.Fprint(w, document(version, "10.0"))
		}))
		defer server.Close()
		var f Streams
		for _, version := range []string{"one", "one", "two", "two"} {
			versions <- version
			if doc, err := f.Fetch(t.Context(), server.URL); err != nil || doc.Name != version {
				t.Errorf("%s: got %q and %v, want %q", validator, doc.Name, err, version)
			}
		}
		if len(bodies) != 2 {
			t.Errorf("%s: %d downloads, want 2", validator, len(bodies))
		}
	}
}

func TestFetchOutcomes(t *testing.T) {
	body := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Referer()+text) }
	}
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	plain, target := httptest.NewServer(body(document("c10s", "10.0.1-0"))), httptest.NewTLSServer(body(document("c10s", "10.0.1-0")))
	defer plain.Close()
	defer target.Close()
	for name, tc := range map[string]struct {
		handler http.Handler
		want    string
	}{
		"redirect":       {http.RedirectHandler(target.URL, http.StatusFound), "c10s"},
		"downgrade":      {http.RedirectHandler(plain.URL, http.StatusFound), "StreamUnreachable attention"},
		"loop":           {http.RedirectHandler("/?sig=hunter2", http.StatusFound), "StreamUnreachable attention"},
		"not found":      {status(http.StatusNotFound), "StreamUnreachable attention"},
		"unasked 304":    {status(http.StatusNotModified), "StreamUnreachable attention"},
		"throttled":      {status(http.StatusTooManyRequests), "StreamUnreachable waiting"},
		"server fault":   {status(http.StatusBadGateway), "StreamUnreachable waiting"},
		"hung up":        {http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "StreamUnreachable waiting"},
		"cut short":      {http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }), "StreamUnreachable waiting"},
		"web page":       {body("<html>"), "StreamInvalid attention"},
		"over the limit": {body(document("c10s", "10.0.1-0") + strings.Repeat(" ", stream.MaxSize)), "StreamInvalid attention"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewTLSServer(tc.handler)
			defer server.Close()
			doc, err := (&Streams{Client: server.Client()}).Fetch(t.Context(), server.URL+"/s.json?sig=hunter2")
			got := doc.Name
			if err != nil {
				f := finding.FromError("", err)
				got = fmt.Sprint(f.Reason, " ", f.State)
				if strings.Contains(f.Message, "hunter2") || !strings.Contains(f.Message, "/s.json") {
					t.Errorf("%q should have the address, without its query", f.Message)
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("error %v\n%s", err, diff)
			}
		})
	}
}

func document(name, release string) string {
	return fmt.Sprintf(`{"stream": %q, "architectures": {"x86_64": {"images": {"aws": {"regions": {"us-east-1": {"release": %q, "image": "ami-0000000b"}}}}}}}`, name, release)
}
