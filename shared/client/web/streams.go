package web

import (
	"context"
	"net/http"
	"net/url"
	"sync"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/input"
)

const checkURL = "Check the stream's URL: it must serve the raw JSON document."

// Streams downloads documents, and asks again only for changes. The zero value is ready.
type Streams struct {
	Client *http.Client

	cache sync.Map // of cached, by address
}

type cached struct {
	etag, modified string
	doc            stream.Document
}

// Fetch returns the document at a URL.
func (f *Streams) Fetch(ctx context.Context, address string) (stream.Document, error) {
	u, err := url.Parse(address)
	if err != nil {
		return stream.Document{}, finding.Problemf(finding.StreamUnreachable, checkURL, "the stream's address is not a URL")
	}
	name := Name(u)

	entry, _ := f.cache.Load(address)
	last, known := entry.(cached)
	header, wanted := http.Header{}, []int{http.StatusOK}
	if known {
		wanted = append(wanted, http.StatusNotModified)
	}
	if last.etag != "" {
		header.Set("If-None-Match", last.etag)
	} else if last.modified != "" {
		header.Set("If-Modified-Since", last.modified)
	}
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	resp, err := Client{HTTP: f.Client, unpack: true}.Do(ctx, http.MethodGet, address, header, wanted...)
	if err != nil {
		return stream.Document{}, Problem(finding.StreamUnreachable, checkURL, "fetch "+name, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotModified {
		return last.doc, nil
	}
	data, err := input.Read(name, resp.Body, stream.MaxSize)
	if err != nil && len(data) <= stream.MaxSize {
		return stream.Document{}, finding.Transientf(finding.StreamUnreachable, "%w", err)
	}
	doc, err := stream.Parse(name, data)
	if err != nil {
		return stream.Document{}, finding.Problemf(finding.StreamInvalid, checkURL, "%w", err)
	}
	f.cache.Store(address, cached{etag: resp.Header.Get("ETag"), modified: resp.Header.Get("Last-Modified"), doc: doc})
	return doc, nil
}
