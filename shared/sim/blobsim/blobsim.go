// Package blobsim stands in for one container of Azure Blob Storage, following
// the REST reference. Unlike Azurite it has Put Page From URL and the 4 MiB
// limit. It checks no credentials.
package blobsim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Container is the URL of the only container that exists.
const Container = "https://store.blob.core.windows.net/vhd"

const (
	pageSize = 512
	// newestVersion is that of an account which the latest rollouts have not reached.
	newestVersion = "2025-11-05"
)

// Blob is a stored blob.
type Blob struct {
	// Type is PageBlob or BlockBlob.
	Type string
	Data []byte
	// Metadata has lower-case keys.
	Metadata map[string]string
	// Lease is the last holder's id. One that a test puts here does not run out.
	Lease         string
	LeaseInfinite bool

	written []bool // by page
	version int
	// leaseFor is zero unless the lease runs out, that long after leasedAt.
	leaseFor time.Duration
	leasedAt time.Time
}

// Counts says what the server has done.
type Counts struct {
	// Changes counts every PUT that succeeded.
	Changes int
	// The bytes of pages that clients sent, that the server fetched, and that clients read.
	Uploaded, Copied, Downloaded int
}

// Server is the storage account. The zero value is ready.
type Server struct {
	// Sources serves what Put Page From URL fetches. If it is nil, no source can be reached.
	Sources http.Handler

	mu     sync.Mutex
	blobs  map[string]*Blob
	counts Counts
}

// failure is an error answer. The zero value is success.
type failure struct {
	status int
	code   string
}

// Get returns a copy of a blob.
func (s *Server) Get(name string) (Blob, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, ok := s.blobs[name]
	if !ok {
		return Blob{}, false
	}
	c := *b
	c.Data, c.Metadata, c.written = bytes.Clone(b.Data), maps.Clone(b.Metadata), slices.Clone(b.written)
	return c, true
}

// With lets f read or change a blob in place, which spares a large one the copy
// that Get makes. If there is none, f gets the zero Blob.
func (s *Server) With(name string, f func(*Blob)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(cmp.Or(s.blobs[name], &Blob{}))
}

// Put stores a blob, as another client might have.
func (s *Server) Put(name string, b Blob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(name, &b)
}

func (s *Server) put(name string, b *Blob) {
	if s.blobs == nil {
		s.blobs = map[string]*Blob{}
	}
	if b.written == nil {
		b.written = slices.Repeat([]bool{true}, len(b.Data)/pageSize)
	}
	s.blobs[name] = b
}

// TakeCounts returns the counts since it was last called.
func (s *Server) TakeCounts() (c Counts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, s.counts = s.counts, Counts{}
	return c
}

// Refuse answers as Azure Storage does when it fails a request.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("x-ms-error-code", code)
	w.WriteHeader(status)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		Refuse(w, http.StatusBadRequest, "InvalidInput")
		return
	}
	// With no socket between, the SDK's header names arrive in lower case.
	r = r.Clone(r.Context())
	versions := slices.Concat(r.Header["x-ms-version"], r.Header["X-Ms-Version"]) //nolint:staticcheck // both spellings would be sent
	if len(versions) != 1 || versions[0] > newestVersion {
		Refuse(w, http.StatusBadRequest, "InvalidHeaderValue")
		return
	}
	for key, values := range maps.Clone(r.Header) {
		r.Header[http.CanonicalHeaderKey(key)] = values
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.route(w, r, body); f != (failure{}) {
		Refuse(w, f.status, f.code)
	} else if r.Method == http.MethodPut {
		s.counts.Changes++
	}
}

func (s *Server) route(w http.ResponseWriter, r *http.Request, body []byte) failure {
	name, ok := strings.CutPrefix(r.URL.Path, "/vhd/")
	b, comp := s.blobs[name], r.URL.Query().Get("comp")
	switch {
	case !ok:
		return failure{http.StatusNotFound, "ContainerNotFound"}
	case r.Method == http.MethodPut && comp == "":
		return s.create(w, r, name, body)
	case b == nil:
		return failure{http.StatusNotFound, "BlobNotFound"}
	case comp == "lease":
		return b.lease(w, r)
	case comp == "pagelist":
		b.listPages(w)
		return failure{}
	case r.Method != http.MethodPut:
		return s.read(w, r, b)
	}
	if f := b.guard(r); f != (failure{}) {
		return f
	}
	b.version++
	switch comp {
	case "metadata":
		b.Metadata = metadata(r)
		return failure{}
	case "properties":
		return b.resize(r)
	case "page":
		return s.putPage(w, r, b, body)
	}
	return failure{http.StatusBadRequest, "InvalidQueryParameterValue"}
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, name string, body []byte) failure {
	b := &Blob{Type: r.Header.Get("x-ms-blob-type"), Data: body, Metadata: metadata(r)}
	if old := s.blobs[name]; old != nil {
		if r.Header.Get("If-None-Match") == "*" {
			return failure{http.StatusConflict, "BlobAlreadyExists"}
		}
		if f := old.guard(r); f != (failure{}) {
			return f
		}
		b.Lease, b.leaseFor, b.leasedAt, b.version = old.Lease, old.leaseFor, old.leasedAt, old.version+1
	}
	if b.Type == "PageBlob" {
		if f := b.resize(r); f != (failure{}) {
			return f
		}
	}
	s.put(name, b)
	w.WriteHeader(http.StatusCreated)
	return failure{}
}

func (s *Server) read(w http.ResponseWriter, r *http.Request, b *Blob) failure {
	w.Header().Set("ETag", b.etag())
	w.Header().Set("x-ms-blob-type", b.Type)
	for key, value := range b.Metadata {
		w.Header().Set("x-ms-meta-"+key, value)
	}
	if b.LeaseInfinite {
		w.Header().Set("x-ms-lease-duration", "infinite")
	}
	if start, end, ok := byteRange(r.Header.Get("x-ms-range")); ok {
		r.Header.Set("Range", r.Header.Get("x-ms-range"))
		s.counts.Downloaded += end - start
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(b.Data))
	return failure{}
}

func (b *Blob) etag() string { return strconv.Quote(strconv.Itoa(b.version)) }

func metadata(r *http.Request) map[string]string {
	values := map[string]string{}
	for header := range r.Header {
		if key, ok := strings.CutPrefix(strings.ToLower(header), "x-ms-meta-"); ok {
			values[key] = r.Header.Get(header)
		}
	}
	return values
}

// byteRange reads a range header. end is past the last byte.
func byteRange(header string) (start, end int, ok bool) {
	_, err := fmt.Sscanf(header, "bytes=%d-%d", &start, &end)
	return start, end + 1, err == nil
}
