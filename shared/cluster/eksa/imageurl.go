package eksa

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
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
	return slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(expiryParameters, strings.ToLower(name))
	})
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

const lastingURL = "Serve the image from a URL that does not expire."

// inUse judges the image that a group already has.
func (answers Answers) inUse(g group) []finding.Finding {
	var found []finding.Finding
	if expires(g.image) {
		found = append(found, warning(finding.ImageURLExpires, g.imageHolder, lastingURL+" Changing the URL re-images the nodes, so check the edit first.",
			"%s is signed and expires; after that no machine can be added or replaced", web.Redact(g.image)))
	}
	switch a := answers[g.image]; {
	case a.gone:
		found = append(found, attention(finding.ImageURLGone, g.imageHolder,
			"Put the file back at that URL, or redirect it to the new place. Changing osImageURL instead re-images every node that it covers.",
			"%s has stopped answering (%s), so no machine can be added or replaced", web.Redact(g.image), a.fault))
	case a.fault != "":
		found = append(found, unreachable(g, a))
	}
	return found
}

// proposed judges the image that a group is to get.
func (answers Answers) proposed(g group) []finding.Finding {
	switch a := answers[g.image]; {
	case expires(g.image):
		return []finding.Finding{attention(finding.ImageURLExpires, g.imageHolder, lastingURL,
			"%s is signed and expires. Machines download it whenever they are provisioned, and renewing it re-images them all", web.Redact(g.image))}
	case a.gone:
		return []finding.Finding{attention(finding.ImageURLGone, g.imageHolder, "Correct the URL, or upload the image first. If the rack sees another server under that name, use --offline.",
			"%s has no image (%s)", web.Redact(g.image), a.fault)}
	case a.fault != "":
		return []finding.Finding{unreachable(g, a)}
	}
	return nil
}

func unreachable(g group, a answer) finding.Finding {
	return warning(finding.ImageURLUnreachable, g.imageHolder, "Try the URL from the machines' network.",
		"%s cannot be fetched from here (%s); the rack may still reach it", web.Redact(g.image), a.fault)
}

// moved reports a new URL that serves what the old one does.
func (answers Answers) moved(from string, g group, scaleNow bool) []finding.Finding {
	before, asked := answers[from]
	after, askedToo := answers[g.image]
	if !asked || !askedToo || before.fault != "" || after.fault != "" {
		return nil
	}
	next := "Keep the old URL, and keep it working. Change it with the next real upgrade, which rolls the nodes anyway."
	if scaleNow {
		next = "Keep the old URL and scale now. Change the URL with the next real upgrade, which rolls the nodes anyway."
	}
	var f finding.Finding
	switch proof, differ := compare(before, after); {
	case proof != "":
		f = warning(finding.ImageURLMoved, g.imageHolder, next, "this is a move: both URLs serve the same bytes (%s), so the roll gains nothing", proof)
	case !differ && before.size > 0 && before.size == after.size:
		f = warning(finding.ImageURLMoved, g.imageHolder, "Run again with --verify, which downloads and hashes both.",
			"this may be a move: both files have %d bytes, but the servers give no checksum to compare", after.size)
	default:
		return nil
	}
	f.From, f.To = web.Redact(from), web.Redact(g.image)
	return []finding.Finding{f}
}

// compare says what shows two files to be the same, or whether they surely differ.
// ETags that differ prove nothing: most servers derive them from the file's date.
func compare(a, b answer) (proof string, differ bool) {
	if a.size >= 0 && b.size >= 0 && a.size != b.size {
		return "", true
	}
	for _, algorithm := range algorithms {
		switch x, y := a.sums[algorithm.name], b.sums[algorithm.name]; {
		case x == "" || y == "":
		case x != y:
			return "", true
		case a.hashed && b.hashed:
			return fmt.Sprintf("downloaded, sha256 %s", x), false
		default:
			return fmt.Sprintf("by their %s headers", algorithm.name), false
		}
	}
	if a.etag != "" && a.etag == b.etag && a.size > 0 && a.size == b.size {
		return "by ETag and length", false
	}
	return "", false
}
