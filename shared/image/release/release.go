// Package release decides which release of an image to use: it holds the rules
// for deny, soak, order and falling back. Clusters, mirrors and pruning all ask
// it, so they cannot disagree. Finding out what an image holds is left to them.
package release

import (
	"regexp"
	"slices"
	"sort"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

// Release is the upstream build that an image holds. The zero Release is unknown.
type Release struct {
	// Source is the id of the upstream image.
	Source string
	// Version is set where a stream has one release under several ids.
	Version string
	Arch    image.Arch
	// order sorts from the oldest. An unknown order is older than any other.
	order string
}

var buildDate = regexp.MustCompile(`20\d{6}.*`)

// Versioned is a release of a CoreOS stream. Their numbering has changed over
// the years, and each scheme ends in the build date, which orders them.
func Versioned(source, version string, arch image.Arch) Release {
	return Release{Source: source, Version: version, Arch: arch, order: buildDate.FindString(version)}
}

// IsVersion reports whether s looks like the version of a CoreOS release.
func IsVersion(s string) bool { return buildDate.MatchString(s) }

// Newer reports whether one CoreOS version was built after another.
func Newer(version, than string) bool {
	return buildDate.FindString(version) > buildDate.FindString(than)
}

// Of is the release of a copy, ordered by the date of its source.
func Of(c image.Copy) Release {
	return Release{Source: c.Source.ID, Arch: c.Arch, order: c.SourceCreated.UTC().Format(time.RFC3339) + c.Source.ID}
}

func (r Release) in(list List) bool {
	return r.Source != "" && slices.Contains(list, r.Source) || r.Version != "" && list.Has(Name{CoreOS, r.Version, r.Arch})
}

func (r Release) same(other Release) bool {
	return r.Source == other.Source || r.Version != "" && r.Version == other.Version && r.Arch == other.Arch
}

// Candidate is an image that launches. The zero Candidate is none.
type Candidate struct {
	Release
	ID      string
	Created time.Time
	// Preferred wins over the other images of its release.
	Preferred bool
	// Failed is set if it gave no node where it is to be used. Unlike deny, that
	// says nothing of the release's other images: the cause may be its key.
	Failed bool
}

func (c Candidate) before(other Candidate) bool {
	return c.order > other.order || c.order == other.order && c.Preferred && !other.Preferred
}

// Policy is the deny and soak of one cluster or mirror, at one moment.
type Policy struct {
	Deny List
	Soak time.Duration
	// Expedited need no soak.
	Expedited List
	Now       time.Time
	// denied holds the releases that the ids in Deny stand for.
	denied []Release
}

// Resolved returns p once identify has said which release each denied id holds.
func (p Policy) Resolved(identify func(id string) Release) Policy {
	p.denied = nil
	for _, id := range p.Deny {
		if !isName(id) {
			p.denied = append(p.denied, identify(id))
		}
	}
	return p
}

// Denies reports whether an image may not be used. Denying any image of a
// release denies them all, since they hold the same bytes.
func (p Policy) Denies(id string, r Release) bool {
	return slices.Contains(p.Deny, id) || r.in(p.Deny) || r.Source != "" && slices.ContainsFunc(p.denied, r.same)
}

// SoakEnds is when a candidate will have soaked.
func (p Policy) SoakEnds(c Candidate) time.Time { return c.Created.Add(p.Soak) }

func (p Policy) soaking(c Candidate) bool {
	return p.Soak > 0 && p.Now.Before(p.SoakEnds(c)) && !c.in(p.Expedited)
}

// Rank lists the candidates that are not denied, from the newest release.
func (p Policy) Rank(candidates []Candidate) []Candidate {
	list := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return p.Denies(c.ID, c.Release) })
	sort.SliceStable(list, func(i, j int) bool { return list[i].before(list[j]) })
	return list
}
