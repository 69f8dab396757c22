package mirror

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Stock is what a mirror has for the clusters in one region of the account.
type Stock struct {
	// Serves says that it keeps copies there.
	Serves bool
	// Items start with the oldest.
	Items []Item
	// Deny has the names and ids that the mirror may not use, disabled images included.
	Deny release.List
	// Err says that there may be more items, or a deny or a recall that is not known.
	Err error
}

// Item is one upstream image of a mirror.
type Item struct {
	// Upstream is the image or, once that is gone, what a copy tells of it.
	Upstream image.Image
	// IDs are its own, and those of its copies in all of the mirror's regions.
	IDs []string
	// Here is the available image to launch in the region. It is zero if there is none.
	Here image.Image
	// Coming says that the mirror is making one, or will.
	Coming   bool
	Recalled bool
	// Outranked says that an earlier image has a higher version.
	Outranked bool
	// Former says that it is from a source that the mirror no longer follows.
	Former bool
}

// Stock reads any mirror of the organization, also one that keeps no copies in this account.
func (s Service) Stock(ctx context.Context, m config.Mirror, region string) Stock {
	stock := Stock{Serves: slices.Contains(m.Holders(), s.Account.Member) && slices.Contains(m.Regions, region)}
	if !stock.Serves {
		m.Regions = []string{region}
	}
	sn := s.Observe(ctx, CopiesOnly, m)
	v, r := sn.views[0], sn.regions[region]
	stock.Deny, stock.Err = v.policy.Deny, cmp.Or(v.err, r.err, v.denyErr)

	items := v.items()
	here := v.withInPlace(r)
	for _, c := range here.copies {
		item := items[c.Source]
		switch {
		case item == nil || !stock.Serves || !v.holds(c) && !v.mayHaveHeld(c) || here.choices.Among(c).ID != c.ID:
		case c.State == image.Pending:
			item.Coming = true
		case item.Here.ID == "" || c.Key == r.key:
			item.Here = c.Image
		}
	}
	for _, w := range v.wanted {
		if item := items[w.Ref]; item != nil && stock.Serves {
			item.Coming = true
		}
	}
	for item := range maps.Values(items) {
		stock.Items = append(stock.Items, *item)
	}
	slices.SortFunc(stock.Items, func(a, b Item) int { return image.ByAge(a.Upstream, b.Upstream) })
	return stock
}

// items gives, by source, what the mirror's source offers and what it has copied before.
func (v view) items() map[image.Ref]*Item {
	items := map[image.Ref]*Item{}
	add := func(upstream image.Image, former bool) {
		if items[upstream.Ref] == nil {
			_, lower := v.outranked[upstream.Ref]
			items[upstream.Ref] = &Item{Upstream: upstream, IDs: []string{upstream.ID}, Recalled: v.recalled[upstream.Ref], Outranked: lower, Former: true}
		}
		items[upstream.Ref].Former = items[upstream.Ref].Former && former
	}
	for _, w := range v.images {
		if w.Image != nil {
			add(*w.Image, false)
		}
	}
	for _, img := range v.inPlace {
		add(img, false)
	}
	for _, c := range v.copies {
		if v.holds(c) || v.mayHaveHeld(c) {
			add(c.Upstream(), !v.holds(c))
		}
	}
	for _, c := range v.copies {
		if item := items[c.Source]; item != nil {
			item.IDs = append(item.IDs, c.ID)
		}
	}
	return items
}
