package eksa

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// redact drops the parts of a URL that can hold a secret: the user and the query.
// It works on the text, since a URL that does not parse has secrets too.
func redact(raw string) string {
	scheme, rest, ok := strings.Cut(raw, "://")
	if ok {
		scheme += "://"
	} else {
		scheme, rest = "", raw
	}
	if u, err := url.Parse(raw); err == nil && u.User != nil {
		u.User = nil
		rest = strings.TrimPrefix(u.String(), u.Scheme+"://")
	} else if at := strings.LastIndex(rest, "@"); at >= 0 && (err != nil || u.Host == "") {
		if strings.ContainsAny(rest[:at], "?#") {
			return scheme + "REDACTED" // the @ may end a password or sit in a query
		}
		rest = rest[at+1:]
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i+1] + "REDACTED"
	}
	return scheme + rest
}

var urlInText = regexp.MustCompile(`(?i)https?://[^\s"]+`)

// scrub redacts the URLs in someone else's message.
func scrub(text string) string { return oneLine(urlInText.ReplaceAllStringFunc(text, redact)) }

func isHTTP(raw string) bool {
	u, err := url.Parse(raw)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !strings.Contains(raw, " ")
}

// expiryParameters are how S3, CloudFront, Google, Azure, Swift and nginx give a signature an end.
var expiryParameters = []string{"x-amz-expires", "x-amz-signature", "expires", "key-pair-id", "x-goog-expires", "se", "temp_url_expires", "exp"}

func expires(raw string) bool {
	_, query, _ := strings.Cut(raw, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(expiryParameters, strings.ToLower(name)) {
			return true
		}
	}
	return false
}

var separators = strings.NewReplacer("-", "", ".", "", "_", "")

// containsVersion is EKS Anywhere's rule. A date or an address can satisfy it.
func containsVersion(raw, version string) bool {
	return strings.Contains(separators.Replace(raw), separators.Replace(version))
}

// namesVersion wants the version in the file's name, with no digit on either side.
func namesVersion(raw, version string) bool {
	withoutQuery, _, _ := strings.Cut(raw, "?")
	major, minor, _ := strings.Cut(version, ".")
	found, _ := regexp.MatchString(`(^|\D)`+regexp.QuoteMeta(major)+`[._-]?`+regexp.QuoteMeta(minor)+`(\D|$)`, path.Base(withoutQuery))
	return found
}
