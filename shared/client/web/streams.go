// Package web fetches from web servers.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/input"
)

const fetchTimeout = 20 * time.Second

// Streams downloads documents, and asks again only for changes. The zero value is ready.
type Streams struct {
	Client *http.Client

	mu    sync.Mutex
	cache map[string]cached
}

type cached struct {
	etag, modified string
	doc            stream.Document
}

// Fetch returns the document at a URL.
func (f *Streams) Fetch(ctx context.Context, address string) (stream.Document, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return stream.Document{}, finding.Problemf(finding.StreamUnreachable, checkURL, "the stream's address is not a URL")
	}
	// A query may hold a credential.
	name := (&url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: req.URL.Path}).String()

	f.mu.Lock()
	last, known := f.cache[address]
	f.mu.Unlock()
	if last.etag != "" {
		req.Header.Set("If-None-Match", last.etag)
	} else if last.modified != "" {
		req.Header.Set("If-Modified-Since", last.modified)
	}
	client := *cmp.Or(f.Client, http.DefaultClient)
	client.CheckRedirect = stayEncrypted
	resp, err := client.Do(req)
	if err != nil {
		return stream.Document{}, unanswered(name, err)
	}
	defer resp.Body.Close()

	switch code := resp.StatusCode; {
	case code == http.StatusNotModified && known:
		return last.doc, nil
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return stream.Document{}, finding.Transientf(finding.StreamUnreachable, "fetch %s: %s", name, resp.Status)
	case code != http.StatusOK:
		return stream.Document{}, finding.Problemf(finding.StreamUnreachable, checkURL, "fetch %s: %s", name, resp.Status)
	}
	data, err := input.Read(name, resp.Body, stream.MaxSize)
	if err != nil && len(data) <= stream.MaxSize {
		return stream.Document{}, finding.Transientf(finding.StreamUnreachable, "%w", err)
	}
	doc, err := stream.Parse(name, data)
	if err != nil {
		return stream.Document{}, finding.Problemf(finding.StreamInvalid, checkURL, "%w", err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cache == nil {
		f.cache = map[string]cached{}
	}
	f.cache[address] = cached{etag: resp.Header.Get("ETag"), modified: resp.Header.Get("Last-Modified"), doc: doc}
	return doc, nil
}

const checkURL = "Check the stream's URL: it must serve the raw JSON document."

var (
	errRedirectLoop = errors.New("too many redirects")
	errDowngrade    = errors.New("redirected to an address without TLS")
)

func stayEncrypted(req *http.Request, via []*http.Request) error {
	req.Header.Del("Referer") // it would pass the query on to another host
	if len(via) >= 10 {
		return errRedirectLoop
	}
	if req.URL.Scheme != "https" && (via[len(via)-1].URL.Scheme == "https" || !config.Secure(req.URL)) {
		return errDowngrade
	}
	return nil
}

// unanswered tells a network fault, which may pass, from one that will not.
func unanswered(name string, err error) error {
	if withQuery, ok := errors.AsType[*url.Error](err); ok {
		err = withQuery.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, errRedirectLoop) || errors.Is(err, errDowngrade) {
		return finding.Problemf(finding.StreamUnreachable, checkURL, "fetch %s: %w", name, err)
	}
	return finding.Transientf(finding.StreamUnreachable, "fetch %s: %w", name, err)
}
