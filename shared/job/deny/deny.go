// Package deny finds the release behind an id in deny, in whichever account of
// an organization that copy is. Only its owner sees the tags that say so. What
// denial then means is left to image/release.
package deny

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	// patience bounds a search, so that an account that hangs delays no other for long.
	patience = 5 * time.Second
	atOnce   = 64
)

// Place is a region of an account.
type Place struct {
	Account cloud.Account
	Region  string
}

func (p Place) String() string { return cmp.Or(p.Account.Member, p.Account.Hub.ID) + "/" + p.Region }

// Finder searches each place at most once for an id, as what an id holds never
// changes. A nil Finder serves a single account, whose own listings say it all.
type Finder struct {
	// Accounts are the ids of the hub and its members.
	Accounts []string
	// Places lists where there may be copies, and where the hub may see sources.
	Places func() (copies, sources []Place)
	Ledger ledger.Store

	searches singleflight.Group
	settled  sync.Map
}

// record is the ledger's record of an id.
type record struct {
	// Source is the id itself for an image that is no copy.
	Source string `json:"source,omitempty"`
	// Searched lists the places that do not have it.
	Searched []string `json:"searched,omitempty"`
}

// Sources says what is known of some ids.
type Sources map[string]answer

type answer struct {
	source string
	err    error
}

// Find looks up the image ids among ids.
func (f *Finder) Find(ctx context.Context, ids []string) Sources {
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

// Widen adds to a deny list the source of each copy in it. The error says that
// an id may be a copy in a place that could not be read.
func (s Sources) Widen(deny []string) (wider []string, doubt error) {
	wider = slices.Clone(deny)
	for _, id := range deny {
		if a := s[id]; a.err != nil {
			doubt = &finding.Problem{
				Reason: finding.DenyUnresolved, Transient: true, Next: "Make that account readable, or deny the release by the id of its source image.",
				Err: fmt.Errorf("nothing is moved to a new release, since %s in deny may be a copy in %w", id, a.err),
			}
		} else if a.source != "" && !slices.Contains(wider, a.source) {
			wider = append(wider, a.source)
		}
	}
	return wider, doubt
}

func (f *Finder) find(ctx context.Context, id string) answer {
	if known, ok := f.settled.Load(id); ok {
		return known.(answer)
	}
	records := ledger.Table[record]{Store: f.Ledger, Kind: "denied"}
	rec := records.Get(ctx, id)
	var err error
	if rec.Source == "" {
		// Most ids are sources, which the hub settles with no call to a member.
		copies, sources := f.Places()
		_ = f.search(ctx, id, sources, &rec) // no copy can hide there
		err = f.search(ctx, id, copies, &rec)
		records.Update(ctx, id, func(stored *record) {
			if stored.Source == "" {
				*stored = rec
			}
		})
	}
	if rec.Source == "" && err != nil {
		return answer{err: err}
	}
	f.settled.Store(id, answer{source: rec.Source})
	return answer{source: rec.Source}
}

// search adds to rec what the places show, unless its source is known.
func (f *Finder) search(ctx context.Context, id string, places []Place, rec *record) (unread error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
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
			*rec = record{Source: a.source}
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
		return answer{source: c.Source.ID}
	}
	// A copy that another of the accounts shares shows here without its tags.
	if own := img.Owner == cmp.Or(p.Account.Member, p.Account.Hub.ID); seen && (own || !slices.Contains(f.Accounts, img.Owner)) {
		return answer{source: id}
	}
	return answer{err: err}
}
