package web

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	urlInText   = regexp.MustCompile(`(?i)https?://[^\s"]+`)
	queryInText = regexp.MustCompile(`\?[^\s"]+`)
)

// Name is a URL without its user and query, which may hold a credential.
func Name(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Redact is Name for a URL that a person wrote, and marks where a query was.
// It works on the text, since a URL that does not parse has secrets too.
func Redact(raw string) string {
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

// RedactAll redacts the URLs in someone else's message.
func RedactAll(text string) string { return urlInText.ReplaceAllStringFunc(text, Redact) }

// Describe words a failed request without the user or query of any URL, even a
// relative one from a redirect.
func Describe(err error) string {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the wrapper quotes the whole URL
	}
	return queryInText.ReplaceAllString(RedactAll(err.Error()), "")
}
