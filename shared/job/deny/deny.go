// Package deny finds the release behind an id in deny, in whichever account of
// an organization that copy is, or was. Only its owner sees the tags that say so. What
// denial then means is left to image/release.
package deny

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

const (
	// LookupTimeout bounds a search, so that an account that hangs delays no other for long.
	LookupTimeout = 5 * time.Second
	atOnce        = 64
)

// Place is a region of an account.
type Place struct {
	Account cloud.Account
	Region  string
}

func (p Place) String() string { return p.Account.Owner() + "/" + p.Region }

// Finder searches each place at most once for an id, as what an id holds never
// changes. A nil Finder finds nothing.
type Finder struct {
	// Accounts are the ids of the hub and its members.
	Accounts []string
	// Places lists where there may be copies, and where the hub may see sources.
	Places func() (copies, sources []Place)
	Ledger ledger.Store
	// Common is the top-level deny of the config.
	Common []string

	searches singleflight.Group
	settled  sync.Map
}

// record is the ledger's record of an id.
type record struct {
	// Source is the id itself for an image that is no copy.
	Source string `json:"source,omitempty"`
	// Release is its name, if it is an image of AWS's or CoreOS's. Named says that its name has been read, which earlier releases did not do.
	Release string `json:"release,omitempty"`
	Named   bool   `json:"named,omitempty"`
	// Original is as in answer.
	Original string `json:"original,omitempty"`
	// Searched lists the places that do not have it.
	Searched []string `json:"searched,omitempty"`
}

// Sources says what is known of some ids.
type Sources map[string]answer

type answer struct {
	source, release string
	// original is the image of the same name that someone else's copy, such as Packer's, was made from. Either may be a mirror's source.
	original string
	err      error
	// absent says that every place was searched in vain.
	absent bool
	// unsaved is what a search has added to the record.
	unsaved *record
}

func (f *Finder) records() ledger.Table[record] {
	return ledger.Table[record]{Store: f.Ledger, Kind: "denied", Lasting: true}
}

// List joins the deny of a cluster or mirror with the top-level one.
func (f *Finder) List(own []string) []string {
	if f == nil {
		return own
	}
	return slices.Concat(own, f.Common)
}

// Register records a copy and its source, so that either id means their release in deny
// after the image has gone. It reports whether the ledger holds them.
func (f *Finder) Register(ctx context.Context, c image.Copy) bool {
	rec := record{Source: c.Source.ID, Release: f.releaseOf(c).String(), Named: true}
	return f.save(ctx, c.ID, rec) && f.save(ctx, c.Source.ID, rec)
}

func (f *Finder) save(ctx context.Context, id string, rec record) bool {
	_, stored := f.records().TryUpdate(ctx, id, func(stored *record) {
		// A copy that showed before its tags did may have passed for a source.
		if stored.Source == "" || stored.Source == id && rec.Source != "" || rec.Named && !stored.Named && stored.Source == rec.Source {
			*stored = rec
		}
	})
	return stored
}

// Save records what the searches of Look have found.
func (f *Finder) Save(ctx context.Context, sources Sources) {
	for _, id := range slices.Sorted(maps.Keys(sources)) {
		if rec := sources[id].unsaved; rec != nil {
			f.save(ctx, id, *rec) // if that fails, the next run searches again
		}
	}
}

// Look looks up the image ids among ids, and records nothing new.
func (f *Finder) Look(ctx context.Context, ids []string) Sources {
	if f == nil {
		return nil
	}
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return !image.IsID(id) })
	sources := Sources{}
	for i, a := range parallel.Map(ids, func(id string) answer {
		a, _, _ := f.searches.Do(id, func() (any, error) { return f.find(ctx, id), nil })
		return a.(answer)
	}) {
		sources[ids[i]] = a
	}
	return sources
}

// Widen adds to a deny list the source and the release of each image in it. The error says that
// an id may be a copy in a place that could not be read.
func (s Sources) Widen(deny []string) (wider []string, doubt error) {
	wider = slices.Clone(deny)
	for _, id := range deny {
		if a := s[id]; finding.Is(a.err, finding.LedgerUnreadable) {
			doubt = a.err
		} else if a.err != nil {
			doubt = &finding.Problem{
				Reason: finding.DenyUnresolved, Transient: true, Next: "Make that account readable, or deny the release by the id of its source image.",
				Err: fmt.Errorf("nothing is moved to a new release, since %s in deny may be a copy in %w", id, a.err),
			}
		}
		for _, more := range []string{s[id].source, s[id].original, s[id].release} {
			if more != "" && !slices.Contains(wider, more) {
				wider = append(wider, more)
			}
		}
	}
	return wider, doubt
}

// Of gives the source of an id, and its release if that is one of AWS's or CoreOS's.
func (s Sources) Of(id string) (source string, name release.Name, err error) {
	return s[id].source, release.ParseName(s[id].release), s[id].err
}

// Original is the image that a copy of someone else's was made from, or "".
func (s Sources) Original(id string) string { return s[id].original }

// Absent reports whether an id is no image that amiferry can see or remembers.
func (s Sources) Absent(id string) bool { return s[id].absent }

// Unknown warns of each of the ids that is Absent.
func (s Sources) Unknown(ids []string) (findings []finding.Finding) {
	for _, id := range ids {
		if s.Absent(id) {
			findings = append(findings, finding.Finding{
				Object: "deny/" + id, State: finding.Warning, Reason: finding.DenyUnknown, Next: "Correct the id in amiferry.yaml, or take it out.",
				Message: id + " in deny is no image that amiferry can see, and none that it remembers, so it denies no copy.",
			})
		}
	}
	return findings
}

func (f *Finder) find(ctx context.Context, id string) answer {
	if known, ok := f.settled.Load(id); ok {
		return known.(answer)
	}
	rec, ledgerErr := f.records().Read(ctx, id)
	known := answer{source: rec.Source, original: rec.Original, release: rec.Release}
	if rec.Named {
		f.settled.Store(id, known)
		return known
	}
	rec.Source = ""
	// Most ids are sources, which the hub settles with no call to a member.
	copies, sources := f.Places()
	searched := len(rec.Searched)
	sourcesErr := f.search(ctx, id, sources, &rec) // no copy can hide there
	copiesErr := f.search(ctx, id, copies, &rec)
	if rec.Source == "" && known.source != "" { // its name went with it
		rec, copiesErr = record{Source: known.source, Named: sourcesErr == nil && copiesErr == nil}, nil
	}
	a := answer{source: rec.Source, original: rec.Original, release: rec.Release}
	if rec.Source != "" || len(rec.Searched) > searched {
		a.unsaved = &rec
	}
	if rec.Source == "" {
		// Only the ledger knows a copy that has been deregistered.
		a.err = cmp.Or(copiesErr, ledgerErr)
		a.absent = a.err == nil && sourcesErr == nil
	}
	return a
}

// search adds to rec what the places show, unless its source is known.
func (f *Finder) search(ctx context.Context, id string, places []Place, rec *record) (unread error) {
	ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()
	places = slices.DeleteFunc(slices.Clone(places), func(p Place) bool { return rec.Source != "" || slices.Contains(rec.Searched, p.String()) })
	for i, a := range parallel.MapLimit(atOnce, places, func(p Place) answer {
		a := f.look(ctx, id, p)
		if a.source != "" {
			cancel()
		}
		return a
	}) {
		switch {
		case a.source != "":
			*rec = record{Source: a.source, Original: a.original, Release: a.release, Named: true}
			return nil
		case a.err != nil:
			unread = cmp.Or(unread, fmt.Errorf("%s, which cannot be read: %v", places[i], a.err)) //nolint:errorlint // its reason is not this finding's
		default:
			rec.Searched = append(rec.Searched, places[i].String())
		}
	}
	return unread
}

func (f *Finder) look(ctx context.Context, id string, p Place) answer {
	found, err := p.Account.ImagesOrDisabled(ctx, p.Region, id)
	img, seen := found[id]
	if c, isCopy := image.AsCopy(img); isCopy {
		return answer{source: c.Source.ID, release: f.releaseOf(c).String()}
	}
	if source, isCopy := img.InstallerSource(); isCopy && img.BuiltFrom == "" && image.Partition(source.Region) == image.Partition(p.Region) {
		originals, err := p.Account.ImagesOrDisabled(ctx, cmp.Or(source.Region, p.Region), source.ID)
		if finding.IsTransient(err) { // the answer is kept for good
			return answer{err: err}
		}
		return answer{source: source.ID, release: ReleaseOfSource(originals[source.ID]).String()}
	}
	// A copy that another of the accounts shares shows here without its tags.
	if own := img.Owner == p.Account.Owner(); seen && (own || !slices.Contains(f.Accounts, img.Owner)) {
		original, err := p.originalOf(ctx, img)
		if finding.IsTransient(err) {
			return answer{err: err}
		}
		return answer{source: id, original: original, release: ReleaseOfSource(img).String()}
	}
	if err != nil || seen {
		return answer{err: err}
	}
	// A source that has gone is known by its copies, which an earlier release did not register.
	made, err := p.Account.Images(ctx, p.Region, cloud.Query{
		Owners: []string{cloud.Self}, Filters: []cloud.Filter{{Name: "tag:" + image.TagSourceImage, Values: []string{id}}}, Disabled: true,
	})
	if copies := image.Copies(made); len(copies) > 0 {
		return answer{source: id, release: f.releaseOf(copies[0]).String()}
	}
	return answer{err: err}
}

// originalOf goes by the name, since EC2 also gives a source to an image that was built on it.
func (p Place) originalOf(ctx context.Context, img image.Image) (string, error) {
	if img.Public || img.CopiedFrom == "" || img.BuiltFrom != "" {
		return "", nil
	}
	found, err := p.Account.ImagesOrDisabled(ctx, cmp.Or(img.CopiedFromRegion, p.Region), img.CopiedFrom)
	if found[img.CopiedFrom].Name != img.Name {
		return "", err
	}
	return img.CopiedFrom, err
}
