package source_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure/source"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

func read(t *testing.T, client web.Client, location string) (*source.Source, []byte, error) {
	t.Helper()
	s, err := source.Open(t.Context(), client, location)
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	data, err := io.ReadAll(s)
	return s, data, err
}

func TestContentEncodingIsLeftAlone(t *testing.T) {
	disk := vhdsim.Fixed(1, 1)
	packed := vhdsim.Gzip(disk)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed)
	}))
	defer server.Close()
	s, data, err := read(t, web.Client{}, server.URL+"/misnamed.vhd.xz")
	if err != nil {
		t.Fatal(err)
	}
	want := source.Hashes{Stored: vhdsim.SHA256(packed), Content: vhdsim.SHA256(disk)}
	if diff := cmp.Diff(want, s.Hashes(vhdsim.SHA256(data))); diff != "" {
		t.Error(diff)
	}
}

func TestBootCodeIsNotTakenForText(t *testing.T) {
	for _, first := range []string{"<", "{"} {
		disk := append([]byte(first), make([]byte, 8192)...)
		client := &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(disk) })}}
		s, data, err := read(t, web.Client{HTTP: client}, "https://images.example.com/disk")
		if err != nil || s.JSON || !bytes.Equal(data, disk) {
			t.Errorf("a disk that starts with %s: %+v, %v", first, s, err)
		}
	}
}

func TestFailedDownloads(t *testing.T) {
	packed := vhdsim.Gzip(vhdsim.Fixed(1, 1))
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	half := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(packed)))
		_, _ = w.Write(packed[:len(packed)/2])
	}
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		serve  http.HandlerFunc
		stall  time.Duration
		reason finding.Reason
		later  bool
		says   string
	}{
		"not found":    {status(http.StatusNotFound), 0, finding.DownloadFailed, false, "404"},
		"server error": {status(http.StatusBadGateway), 0, finding.DownloadFailed, true, "502"},
		"broken off":   {half, 0, finding.DownloadTruncated, true, "broke off"},
		"no answer":    {silent, 50 * time.Millisecond, finding.DownloadFailed, true, "stopped sending"},
		"stalled": {func(w http.ResponseWriter, r *http.Request) { half(w, r); silent(w, r) },
			200 * time.Millisecond, finding.DownloadFailed, true, "stopped sending"},
		"bad redirect": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz?sig=SECRET")
			w.WriteHeader(http.StatusFound)
		}, 0, finding.DownloadFailed, true, "Location"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.serve)
			defer server.Close()
			_, _, err := read(t, web.Client{Stall: c.stall}, server.URL+"/disk?sig=SECRET")
			if !finding.Is(err, c.reason) || finding.IsTransient(err) != c.later || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v (later: %t)", err, finding.IsTransient(err))
			}
		})
	}
}

func TestNoTLSNeedsAHash(t *testing.T) {
	client := &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Scheme == "https" {
			http.Redirect(w, r, "http://images.example.com/disk", http.StatusFound)
			return
		}
		_, _ = w.Write(make([]byte, 512))
	})}}
	for _, scheme := range []string{"http", "https"} {
		for _, allow := range []bool{true, false} {
			_, _, err := read(t, web.Client{HTTP: client, AllowHTTP: allow}, scheme+"://images.example.com/disk")
			if allow != (err == nil) || !allow && !strings.Contains(err.Error(), "no TLS") {
				t.Errorf("%s with AllowHTTP %t: %v", scheme, allow, err)
			}
		}
	}
}

func TestJSONInUTF16NeedsItsMark(t *testing.T) {
	wide := strings.Join(strings.Split("{\r\n \"stream\": 1}", ""), "\x00")
	for text, readable := range map[string]bool{"\xff\xfe" + wide + "\x00": true, wide + "\x00": false, "\x00" + wide: false} {
		client := &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })}}
		s, _, err := read(t, web.Client{HTTP: client}, "https://images.example.com/scos.json")
		if readable && (err != nil || !s.JSON) || !readable && !strings.Contains(fmt.Sprint(err), "save the file as UTF-8") {
			t.Errorf("%q: got %+v and %v", text, s, err)
		}
	}
}
