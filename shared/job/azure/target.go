package azure

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
)

// Target is a blob's address. Printing it never shows its SAS.
type Target struct {
	// service is the account's endpoint, with no slash at its end.
	service                  string
	account, container, name string
	sas                      string
}

// ParseTarget reads a blob's URL. Errors do not echo it, as it may hold a SAS.
func ParseTarget(raw string) (Target, error) {
	const example = "https://ACCOUNT.blob.core.windows.net/CONTAINER/NAME.vhd"
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Host == "" || u.User != nil || !config.Secure(u) {
		return Target{}, errors.New("not the https URL of a blob; write " + example)
	}
	t := Target{service: u.Scheme + "://" + strings.ToLower(u.Host), sas: u.RawQuery}
	path := strings.TrimPrefix(u.Path, "/")
	if _, err := netip.ParseAddr(u.Hostname()); err == nil || u.Hostname() == "localhost" {
		// An emulator has the account in the path.
		t.account, path, _ = strings.Cut(path, "/")
		t.service += "/" + t.account
	} else {
		t.account, _, _ = strings.Cut(strings.ToLower(u.Hostname()), ".")
	}
	t.container, t.name, _ = strings.Cut(path, "/")
	if t.container == "" || t.name == "" || strings.HasSuffix(t.name, "/") {
		return Target{}, errors.New("the URL needs a container and a blob name, as in " + example)
	}
	if t.sas != "" && !u.Query().Has("sig") {
		return Target{}, errors.New("the URL's query is not a whole SAS, as it has no sig; put the URL in quotes, or the shell cuts it at the first &")
	}
	return t, nil
}

// HasSAS reports whether the URL brought its own credential.
func (t Target) HasSAS() bool { return t.sas != "" }

// String is the URL without its SAS.
func (t Target) String() string {
	return t.service + (&url.URL{Path: "/" + t.container + "/" + t.name}).EscapedPath()
}
