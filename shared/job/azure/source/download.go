package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

const defaultStall = time.Minute

var (
	errStalled  = errors.New("the server stopped sending")
	errInsecure = errors.New("the address has no TLS, and there is no hash to check the file by")
)

// Opener opens sources. The zero value is ready.
type Opener struct {
	Client *http.Client
	// Stall is how long a server may send nothing. A download as a whole has no limit.
	Stall time.Duration
	// AllowHTTP lets a download go without TLS, which is safe when its hash is known.
	AllowHTTP bool
}

// response is a download that ends when its server stalls.
type response struct {
	*http.Response
	opener Opener
	url    *url.URL
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func (o Opener) download(ctx context.Context, location string) (*Source, error) {
	const checkURL = "Check the URL: it must serve the file itself, with no sign-in."
	u, err := url.Parse(location)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, finding.Problemf(finding.DownloadFailed, "Write a URL that starts with https://, or a path.", "the source is not a valid https URL")
	}
	name := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
	o.Stall = cmp.Or(o.Stall, defaultStall)
	r, err := o.get(ctx, u, "")
	switch {
	case errors.Is(err, errInsecure):
		return nil, finding.Problemf(finding.DownloadFailed, "Use https, or give the file's sha256.", "download %s: %w", name, Redact(err))
	case err != nil:
		return nil, finding.Transientf(finding.DownloadFailed, "download %s: %w", name, Redact(err))
	case r.StatusCode != http.StatusOK:
		r.Close()
		if r.StatusCode == http.StatusTooManyRequests || r.StatusCode >= http.StatusInternalServerError {
			return nil, finding.Transientf(finding.DownloadFailed, "download %s: %s", name, r.Status)
		}
		return nil, finding.Problemf(finding.DownloadFailed, checkURL, "download %s: %s", name, r.Status)
	}
	s := &Source{Name: name, Size: r.ContentLength, origin: r}
	if stamp := cmp.Or(r.Header.Get("ETag"), r.Header.Get("Last-Modified")); stamp != "" {
		s.Version = version(name, s.Size, stamp)
	}
	return s, nil
}

func (o Opener) permit(u *url.URL) error {
	if !o.AllowHTTP && !config.Secure(u) {
		return errInsecure
	}
	return nil
}

func (o Opener) get(ctx context.Context, u *url.URL, byteRange string) (*response, error) {
	if err := o.permit(u); err != nil {
		return nil, err
	}
	client := *cmp.Or(o.Client, http.DefaultClient)
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		req.Header.Del("Referer") // it would hand a SAS to the next server
		return o.permit(req.URL)
	}
	// Left alone, net/http would unpack a .gz served with Content-Encoding, and its hash would be wrong.
	req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"Accept-Encoding": {"identity"}}}
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	r := &response{opener: o, url: u}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.timer = time.AfterFunc(o.Stall, func() { r.cancel(errStalled) })
	defer r.timer.Stop()
	var err error
	if r.Response, err = client.Do(req.WithContext(r.ctx)); err != nil { //nolint:bodyclose // r.Close does
		err = cmp.Or(context.Cause(r.ctx), err)
		r.cancel(nil)
		return nil, err
	}
	return r, nil
}

// Read times only the wait for the server, so a slow upload is not taken for a stall.
func (r *response) Read(p []byte) (int, error) {
	r.timer.Reset(r.opener.Stall)
	defer r.timer.Stop()
	n, err := r.Body.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
	}
	return n, err
}

func (r *response) Close() error {
	defer r.cancel(nil)
	return r.Body.Close()
}

func (r *response) tail(ctx context.Context, size, n int64) ([]byte, bool) {
	// Azure Storage does not take the suffix form, "bytes=-512".
	part, err := r.opener.get(ctx, r.url, fmt.Sprintf("bytes=%d-%d", size-n, size-1))
	if err != nil {
		return nil, false
	}
	defer part.Close()
	if part.StatusCode != http.StatusPartialContent {
		return nil, false
	}
	data := make([]byte, n)
	_, err = io.ReadFull(part, data)
	return data, err == nil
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
	r, ok := s.origin.(*response)
	if !ok || r.Request.URL.User != nil {
		return Remote{}, false
	}
	remote := Remote{URL: r.Request.URL.String()}
	if etag := r.Header.Get("ETag"); !strings.HasPrefix(etag, "W/") {
		remote.ETag = etag
	}
	return remote, true
}

var query = regexp.MustCompile(`\?[^\s"]+`)

// Redact rewords a failed request's error without the query of any URL, where a SAS would be.
func Redact(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return errors.New(query.ReplaceAllString(err.Error(), ""))
}
