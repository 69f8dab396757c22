// Package eksatest gives tests one bare metal cluster, as files or in an API
// server, and plays the controllers that neither server runs.
package eksatest

import (
	_ "embed" // for the example files
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// Manifest has 3 control plane machines and 1 worker.
//
//go:embed example/old.yaml
var Manifest string

// Hardware has no spare for the control plane, and 2 for workers.
//
//go:embed example/hardware.csv
var Hardware string

// The image's host in Manifest, and its URL before and after a move.
const (
	ImageHost = "https://images.example.com"
	OldURL    = ImageHost + "/old/ubuntu-1-31.gz"
	NewURL    = ImageHost + "/new/ubuntu-1-31.gz"
)

// Edit replaces the first match of old, and fails the test if there is none.
func Edit(t testing.TB, text string, oldNew ...string) string {
	t.Helper()
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("%q is not in the text to edit", oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

// Row is one more line for Hardware. n makes its addresses unique.
func Row(n int, labels string) string {
	return fmt.Sprintf("extra-%d,,,,00:00:5e:00:54:%02x,192.0.2.%d,255.255.255.0,192.0.2.1,192.0.2.2,%s,/dev/sda\n", n, n, 100+n, labels)
}

// Images serves one file under /old/ and /new/, another under /other/, and nothing else.
func Images(w http.ResponseWriter, r *http.Request) {
	folder, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	content, ok := map[string]string{"old": "first", "new": "first", "other": "second"}[folder]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", `"`+content+`"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

// ServeImages runs Images on loopback, and returns the address to put in place of ImageHost.
func ServeImages(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(Images))
	t.Cleanup(server.Close)
	return server.URL
}
