package eksami

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
)

// Reading is one read of a variant's recommended parameter.
type Reading struct {
	// Release is "" if the image that it names cannot be seen.
	Release Alias `json:"release"`
	// Number counts the parameter's writes, and Modified is the time of the last.
	Number   int64     `json:"number"`
	Modified time.Time `json:"modified,omitzero"`
}

// History is what one variant's recommended parameter has been seen to hold.
type History struct {
	Last Reading `json:"last"`
	// Standing lists the releases that it has not gone back from, the oldest first.
	Standing []Recommended `json:"standing"`
	Recalled []Alias       `json:"recalled,omitempty"`
}

// Recommended is a release, and since when AWS has recommended it.
type Recommended struct {
	Release Alias     `json:"release"`
	Since   time.Time `json:"since,omitzero"`
}

// with returns the history after a sighting.
func (h History) with(s Reading) History {
	// Clusters share the record, and a slow run's old read would look like a recall.
	if s.Release == "" || cmp.Or(s.Modified.Compare(h.Last.Modified), cmp.Compare(s.Number, h.Last.Number)) < 0 {
		return h
	}
	var standing []Recommended
	for _, r := range h.Standing {
		switch {
		case r.Release.Newer(s.Release):
			h.Recalled = Newest(append(slices.DeleteFunc(slices.Clone(h.Recalled), r.Release.Same), r.Release))
		case s.Number <= h.Last.Number+1:
			// After a write that nobody saw, any of them may have been recalled.
			standing = append(standing, r)
		}
	}
	if !slices.ContainsFunc(standing, func(r Recommended) bool { return r.Release == s.Release }) {
		standing = Newest(append(standing, Recommended{s.Release, s.Modified}))
	}
	h.Last, h.Standing = s, standing
	return h
}

func (h History) equal(other History) bool {
	return h.Last.Release == other.Last.Release && h.Last.Number == other.Last.Number && slices.Equal(h.Recalled, other.Recalled) &&
		slices.EqualFunc(h.Standing, other.Standing, func(a, b Recommended) bool { return a.Release == b.Release })
}

// Histories is the ledger's record for one region, family and version of Kubernetes.
type Histories map[Variant]History

func (old Histories) with(readings map[Variant]Reading) Histories {
	now := Histories{}
	maps.Copy(now, old)
	for v, s := range readings {
		now[v] = now[v].with(s)
	}
	return now
}

// Recommendations is what AWS recommends in one family, now and earlier.
type Recommendations struct {
	Now       map[Variant]Reading
	Histories Histories
	// Fresh is set if the ledger gave no earlier history, perhaps because it failed.
	Fresh bool
}

// Variants lists those that AWS makes today.
func (rec Recommendations) Variants() []Variant { return slices.Sorted(maps.Keys(rec.Now)) }

// unclear lists the variants whose recommended image cannot be seen, which may hide a recall.
func (rec Recommendations) unclear() []Variant {
	return slices.DeleteFunc(rec.Variants(), func(v Variant) bool { return rec.Now[v].Release != "" })
}

// Current is the release that every variant has reached, or "".
func (rec Recommendations) Current() (lowest Alias) {
	for v := range rec.Now {
		if r := rec.Histories[v].Last.Release; lowest == "" || lowest.Newer(r) {
			lowest = r
		}
	}
	return lowest
}

// Recalled reports whether AWS has gone back from a release.
func (rec Recommendations) Recalled(release Alias) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(rec.Histories)), func(h History) bool { return slices.ContainsFunc(h.Recalled, release.Same) })
}

// Allows reports whether a release is neither ahead of the recommendation nor known to be recalled.
func (rec Recommendations) Allows(release Alias) bool {
	return !release.Newer(rec.Current()) && !rec.Recalled(release)
}

// Releases lists those that some variant has recommended and none has gone back from, the newest first.
func (rec Recommendations) Releases() (list []Alias) {
	for v := range rec.Now {
		for _, r := range rec.Histories[v].Standing {
			if !slices.Contains(list, r.Release) {
				list = append(list, r.Release)
			}
		}
	}
	slices.SortFunc(list, func(a, b Alias) int { return Compare(b, a) })
	return slices.DeleteFunc(list, rec.Recalled)
}

// since is when the last variant came to recommend a release. lacking lists those that have not.
func (rec Recommendations) since(release Alias) (since time.Time, lacking []Variant) {
	for _, v := range rec.Variants() {
		standing := rec.Histories[v].Standing
		i := slices.IndexFunc(standing, func(r Recommended) bool { return r.Release == release })
		if i < 0 {
			lacking = append(lacking, v)
		} else {
			since = clock.Later(since, standing[i].Since)
		}
	}
	return since, lacking
}

// MaxListed bounds each list of releases that is stored. At one a week, it is over half a year.
const MaxListed = 32

// Newest cuts a list, which starts with the oldest, to MaxListed.
func Newest[T any](list []T) []T { return list[max(0, len(list)-MaxListed):] }
