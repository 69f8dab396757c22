// Package source opens the file or URL that is to be staged, tells what it is
// by its bytes, and unpacks and hashes it. It knows nothing of blobs.
package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

// Source is an open file or download. Reading it gives the unpacked content.
type Source struct {
	// Name is the location with no credential in it.
	Name string
	// Size counts the bytes as stored. It is -1 if unknown.
	Size int64
	// Version is a digest that changes when the file does, or "" if that cannot be told.
	Version string
	Packing Packing
	// JSON is set for a JSON document. A fixed VHD has no mark at its start, so
	// whatever is not known to be something else is taken for a disk.
	JSON bool
	// Remote is the address after redirects, where another server can fetch the same
	// bytes. It may hold a credential. It is "" for a file, and for a URL with a password.
	Remote string
	// ETag is "" unless the server gave a strong one.
	ETag string

	stored  *storedReader
	content io.Reader
	origin  io.ReadCloser
	// readAt fills p from an offset, and does not move the reader.
	readAt func(p []byte, offset int64) (int, error)
}

// IsURL tells a URL from a path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Open opens a path or URL. The context covers all reads.
func Open(ctx context.Context, client web.Client, location string) (s *Source, err error) {
	if IsURL(location) {
		s, err = openURL(ctx, client, location)
	} else {
		s, err = openFile(location)
	}
	if err != nil {
		return nil, err
	}
	s.stored = &storedReader{ctx: ctx, from: s.origin}
	if err := s.identify(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the download or closes the file.
func (s *Source) Close() error { return s.origin.Close() }

// Read implements io.Reader. Any error but io.EOF says what is wrong with the source.
func (s *Source) Read(p []byte) (int, error) {
	n, err := s.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = s.explain(err)
	}
	return n, err
}

// Fraction is how much has been read, from 0 to 1, or negative if that is not
// known. It may be called during a Read.
func (s *Source) Fraction() float64 {
	if s.Size <= 0 {
		return -1
	}
	return float64(s.stored.count.Load()) / float64(s.Size)
}

// Footer returns the last bytes of an uncompressed source, or nil if they cannot
// be had without reading the rest.
func (s *Source) Footer() []byte {
	if s.Packing != Plain || s.Size < vhd.FooterSize {
		return nil
	}
	footer := make([]byte, vhd.FooterSize)
	if _, err := s.readAt(footer, s.Size-vhd.FooterSize); err != nil {
		return nil
	}
	return footer
}

// storedReader sees the bytes before they are unpacked. It keeps their error,
// so that a broken download is not blamed on the decompressor.
type storedReader struct {
	ctx   context.Context
	from  io.Reader
	hash  hash.Hash // nil for a plain source, whose reader hashes the same bytes
	count atomic.Int64
	err   error
}

func (r *storedReader) Read(p []byte) (n int, err error) {
	if err = r.ctx.Err(); err == nil {
		n, err = r.from.Read(p)
	}
	r.count.Add(int64(n))
	if r.hash != nil {
		r.hash.Write(p[:n])
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// peek buffers r and returns its first bytes, which are still to be read.
func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	const buffer, head = input.MiB / 4, 4096
	buffered := bufio.NewReaderSize(r, buffer)
	start, err := buffered.Peek(head)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, bytes.Clone(start), err
}

func openFile(path string) (*Source, error) {
	// A URL that lost its scheme still carries its SAS.
	name, _, _ := strings.Cut(path, "?")
	f, err := os.Open(path)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, finding.Problemf(finding.DownloadFailed, "Give the path of a file, or a URL that starts with https://.", "open %s: %w", name, e.Err)
	}
	s := &Source{Name: name, Size: -1, origin: f, readAt: f.ReadAt}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		s.Size, s.Version = info.Size(), version(path, info.Size(), fmt.Sprint(info.ModTime().UnixNano()))
	}
	return s, nil
}

func openURL(ctx context.Context, client web.Client, address string) (*Source, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, finding.Problemf(finding.DownloadFailed, "Write a URL that starts with https://, or a path.", "the source is not a valid https URL")
	}
	name := web.Name(u)
	resp, err := client.Do(ctx, http.MethodGet, address, nil, http.StatusOK) //nolint:bodyclose // Source.Close does
	if errors.Is(err, web.ErrNoTLS) {
		return nil, finding.Problemf(finding.DownloadFailed, "Use https, or give the file's sha256.", "download %s: %s, and there is no hash to check the file by", name, web.Describe(err))
	} else if err != nil {
		return nil, web.Problem(finding.DownloadFailed, "Check the URL: it must serve the file itself, with no sign-in.", "download "+name, err)
	}
	s := &Source{Name: name, Size: resp.ContentLength, origin: resp.Body, ETag: web.StrongETag(resp.Header)}
	if stamp := cmp.Or(resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")); stamp != "" {
		s.Version = version(name, s.Size, stamp)
	}
	if final := resp.Request.URL; final.User == nil {
		s.Remote = final.String()
	}
	s.readAt = func(p []byte, offset int64) (int, error) {
		// Azure Storage does not take the suffix form, "bytes=-512".
		header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)}}
		part, err := client.Do(ctx, http.MethodGet, address, header, http.StatusPartialContent)
		if err != nil {
			return 0, err
		}
		defer part.Body.Close()
		return io.ReadFull(part.Body, p)
	}
	return s, nil
}

func version(name string, size int64, stamp string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %d %q", name, size, stamp)))
}
