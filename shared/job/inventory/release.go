package inventory

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/image"
)

// Each of these splits a name into its series and its release.
var releaseNames = []*regexp.Regexp{
	// bottlerocket-aws-k8s-1.33-x86_64-v1.46.0-431fe75a
	regexp.MustCompile(`^(bottlerocket-.+-)(v\d+\.\d+\.\d+)(?:-[0-9a-f]+)?$`),
	// amazon-eks-node-al2023-x86_64-standard-1.33-v20260714, and Ubuntu's and Windows's, which end in a date too
	regexp.MustCompile(`^(.+[-_])(v?20\d\d[.-]?[01]\d[.-]?[0-3]\d(?:[.-]?\d+)?)$`),
}

// releaseOf reads the release in an image's name. series is how the names start that can take its place, or "".
func releaseOf(img image.Image) (release, series string) {
	if coreOS.MatchString(img.Name) {
		major, _, _ := strings.Cut(img.Release(), ".")
		return img.Release(), img.Family() + major + "."
	}
	for _, form := range releaseNames {
		if m := form.FindStringSubmatch(img.Name); m != nil {
			return m[2], m[1]
		}
	}
	if img.Version().Line == "" {
		return "", ""
	}
	return img.Release(), ""
}

var digits = regexp.MustCompile(`\d+`)

// compareReleases goes by their numbers, so that v1.10.0 follows v1.9.0.
func compareReleases(a, b string) int {
	return slices.CompareFunc(digits.FindAllString(a, -1), digits.FindAllString(b, -1), func(a, b string) int {
		width := max(len(a), len(b))
		return strings.Compare(strings.Repeat("0", width-len(a))+a, strings.Repeat("0", width-len(b))+b)
	})
}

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
		release, series := releaseOf(img)
		if l := (line{series, img.Arch}); img.State == image.Available && compareReleases(release, newest[l]) > 0 {
			newest[l] = release
		}
	}
	for _, img := range images {
		_, series := releaseOf(img.Original)
		if release := newest[line{series, img.Original.Arch}]; compareReleases(release, img.Release) >= 0 {
			img.Newest = release
		}
	}
}
