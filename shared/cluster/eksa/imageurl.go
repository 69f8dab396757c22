package eksa

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/web"
)

// scrub redacts the URLs in someone else's message.
func scrub(text string) string { return oneLine(web.RedactAll(text)) }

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
