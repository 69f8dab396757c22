package inventory

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// day is a date as it stands in a name.
const day = `20\d\d[.-]?[01]\d[.-]?[0-3]\d`

var anyDay = regexp.MustCompile(day)

// dateInName is the day that an image's release is named after, or zero.
func dateInName(img image.Image) time.Time {
	version, _ := releaseOf(img)
	date, _ := time.Parse("20060102", strings.Join(digits.FindAllString(anyDay.FindString(version), -1), ""))
	return date
}

// datedName splits a name that ends in a date, as Ubuntu's and Windows's do, into its series and its release.
var datedName = regexp.MustCompile(`^(.+[-_])(v?` + day + `(?:[.-]?\d+)?)$`)

// releaseOf reads the version in an image's name. series is how the names start that can take its place, or "".
func releaseOf(img image.Image) (version, series string) {
	if name := release.Published(img); name.Version != "" {
		series, _, _ = strings.Cut(img.Name, name.Version)
		if name.Line == release.CoreOS { // a cluster keeps to one major version
			major, _, found := strings.Cut(name.Version, ".")
			if !found {
				return name.Version, ""
			}
			series += major + "."
		}
		return name.Version, series
	}
	if m := datedName.FindStringSubmatch(img.Name); m != nil {
		return m[2], m[1]
	}
	if img.Version().Line == "" {
		return "", ""
	}
	return img.Release(), ""
}

var digits = regexp.MustCompile(`\d+`)

// findNewest makes one search for each publisher and region. One that fails leaves Newest empty.
func findNewest(ctx context.Context, account cloud.Account, images map[string]*Image) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	type publisher struct{ owner, region string }
	published := map[publisher][]*Image{}
	for _, img := range images {
		// Copies show what was copied, and not what has been published.
		source, _ := sourceOf(img.Original)
		if _, series := releaseOf(img.Original); series != "" && (source.IsZero() || img.Original.Verified) {
			by := publisher{img.Original.Owner, img.Original.Region}
			published[by] = append(published[by], img)
		}
	}
	parallel.Each(slices.Collect(maps.Keys(published)), func(by publisher) {
		newestOf(ctx, account, by.owner, by.region, published[by])
	})
}

func newestOf(ctx context.Context, account cloud.Account, owner, region string, images []*Image) {
	var prefixes []string
	for _, img := range images {
		_, series := releaseOf(img.Original)
		prefixes = append(prefixes, series) // a name holds no wildcard
	}
	found, err := account.ImagesNamed(ctx, region, owner, prefixes)
	if err != nil {
		return
	}
	type line struct {
		series string
		arch   image.Arch
	}
	newest := map[line]string{}
	for _, img := range found {
		version, series := releaseOf(img)
		if l := (line{series, img.Arch}); img.State == image.Available && release.CompareNumbers(version, newest[l]) > 0 {
			newest[l] = version
		}
	}
	for _, img := range images {
		_, series := releaseOf(img.Original)
		if version := newest[line{series, img.Original.Arch}]; release.CompareNumbers(version, img.Release) >= 0 {
			img.Newest = version
		}
	}
}
