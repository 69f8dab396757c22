package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
)

// download is the answer to a GET, with what it takes to ask again.
type download struct {
	io.ReadCloser
	response *http.Response
	client   web.Client
	address  string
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
	s := &Source{Name: name, Size: resp.ContentLength, origin: download{resp.Body, resp, client, address}}
	if stamp := cmp.Or(resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")); stamp != "" {
		s.Version = version(name, s.Size, stamp)
	}
	return s, nil
}

func (d download) readAt(ctx context.Context, p []byte, offset int64) error {
	// Azure Storage does not take the suffix form, "bytes=-512".
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)}}
	part, err := d.client.Do(ctx, http.MethodGet, d.address, header, http.StatusPartialContent)
	if err != nil {
		return err
	}
	defer part.Body.Close()
	_, err = io.ReadFull(part.Body, p)
	return err
}

// Remote says where another server can fetch the same bytes.
type Remote struct {
	// URL is the address after redirects. It may hold a credential.
	URL string
	// ETag is "" unless the server gave a strong one.
	ETag string
}

// Remote returns false for a file, and for a URL with a password.
func (s *Source) Remote() (Remote, bool) {
	d, ok := s.origin.(download)
	if !ok || d.response.Request.URL.User != nil {
		return Remote{}, false
	}
	return Remote{URL: d.response.Request.URL.String(), ETag: web.StrongETag(d.response.Header)}, true
}
