package eksa

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/web"
)

const maxProbes = 8

// Prober asks image servers about their files.
type Prober struct {
	// Web may be nil.
	Web *http.Client
	// Hash lists URLs to download and hash, in place of trusting their headers.
	Hash []string
}

// Answers holds what each URL's server said. It is empty if none was asked.
type Answers map[string]answer

type answer struct {
	// fault is empty if the file is there. gone means the server says it is not.
	fault string
	gone  bool
	// size is negative if unknown.
	size int64
	etag string
	// sums holds hex digests by algorithm.
	sums   map[string]string
	hashed bool
}

// Probe asks about each HTTP URL once. A failure is an answer like any other.
func (p Prober) Probe(ctx context.Context, urls []string) Answers {
	// Racks often serve their images without TLS.
	client := web.Client{HTTP: cmp.Or(p.Web, web.NoLinkLocal()), AllowHTTP: true}
	urls = filter(appendNew(nil, urls...), isHTTP)
	results := parallel.MapLimit(maxProbes, urls, func(u string) answer {
		a := ask(ctx, client, u)
		if a.fault == "" && slices.Contains(p.Hash, u) {
			return hash(ctx, client, u)
		}
		return a
	})
	answers := Answers{}
	for i, u := range urls {
		answers[u] = results[i]
	}
	return answers
}

func ask(ctx context.Context, client web.Client, u string) answer {
	ctx, cancel := context.WithTimeout(ctx, web.ProbeTimeout)
	defer cancel()
	head, err := client.Do(ctx, http.MethodHead, u, http.Header{"X-Amz-Checksum-Mode": {"ENABLED"}})
	if err != nil {
		return failed(err)
	}
	defer head.Body.Close()
	if head.StatusCode == http.StatusOK && head.ContentLength != 0 {
		return read(head)
	}
	// Some servers answer HEAD badly, and a signature holds for GET alone.
	get, err := client.Do(ctx, http.MethodGet, u, http.Header{"Range": {"bytes=0-0"}})
	if err != nil {
		return failed(err)
	}
	defer get.Body.Close()
	return read(get)
}

func hash(ctx context.Context, client web.Client, u string) answer {
	ctx, cancel := context.WithTimeout(ctx, web.HashTimeout)
	defer cancel()
	resp, err := client.Do(ctx, http.MethodGet, u, nil)
	if err != nil {
		return failed(err)
	}
	defer resp.Body.Close()
	if a := read(resp); a.fault != "" {
		return a
	}
	sum := sha256.New()
	size, err := io.Copy(sum, resp.Body)
	if err != nil {
		return failed(fmt.Errorf("the download broke off after %d bytes: %w", size, err))
	}
	return answer{size: size, hashed: true, sums: map[string]string{"sha256": hex.EncodeToString(sum.Sum(nil))}}
}

func failed(err error) answer {
	if errors.Is(err, context.DeadlineExceeded) {
		return answer{fault: "no answer in time"}
	}
	return answer{fault: oneLine(web.Describe(err))}
}

func read(resp *http.Response) answer {
	a := answer{size: resp.ContentLength, etag: web.StrongETag(resp.Header)}
	switch code := resp.StatusCode; code {
	case http.StatusOK:
		a.sums = checksums(resp.Header)
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		// A checksum here may be of the one byte, so only the total is taken.
		_, total, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
		var err error
		if a.size, err = strconv.ParseInt(total, 10, 64); err != nil {
			a.size = -1
		}
	default:
		return answer{fault: fmt.Sprintf("HTTP %d %s", code, http.StatusText(code)), gone: code == http.StatusNotFound || code == http.StatusGone}
	}
	if a.size == 0 {
		return answer{fault: "an empty file", gone: true}
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		return answer{fault: "a web page in place of an image"}
	}
	return a
}

// algorithms are those that image servers offer, strongest first, with their sizes.
var algorithms = []struct {
	name string
	size int
}{{"sha512", 64}, {"sha256", 32}, {"sha1", 20}, {"md5", 16}}

// checksums reads the headers of Artifactory, Nexus, S3, Google, Azure and RFC 9530.
func checksums(h http.Header) map[string]string {
	offered := map[string]string{"md5": h.Get("Content-MD5")}
	for _, name := range []string{"Digest", "Content-Digest", "Repr-Digest", "X-Goog-Hash"} {
		for item := range strings.SplitSeq(strings.Join(h.Values(name), ","), ",") {
			algorithm, value, _ := strings.Cut(strings.TrimSpace(item), "=")
			offered[separators.Replace(strings.ToLower(algorithm))] = strings.Trim(value, ":")
		}
	}
	sums := map[string]string{}
	for _, a := range algorithms {
		value := cmp.Or(h.Get("X-Checksum-"+a.name), h.Get("X-Amz-Checksum-"+a.name), h.Get("X-Amz-Meta-"+a.name), offered[a.name])
		for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.StdEncoding.DecodeString} {
			if sum, err := decode(value); err == nil && len(sum) == a.size {
				sums[a.name] = hex.EncodeToString(sum)
			}
		}
	}
	return sums
}
