package mirrorami

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Catalog is what has been read of the mirrors, for one region of one account.
type Catalog struct {
	Region string
	// Images has an entry for each id that was looked up. One that the account cannot see there has only its id.
	Images map[string]image.Image
	// Lines holds the mirrors that have been read, by name.
	Lines map[string]*Line

	items map[string][]mirror.Item
	// doubts says, for an id, why it may belong to a mirror that does not show it.
	doubts map[string]error
}

// NewCatalog is an empty one.
func NewCatalog(region string) Catalog {
	return Catalog{Region: region, Images: map[string]image.Image{}, Lines: map[string]*Line{}, items: map[string][]mirror.Item{}, doubts: map[string]error{}}
}

// Owners lists the mirrors that an id belongs to. One that keeps copies for the cluster
// outweighs one that does not, and one that has it from its present source one that had it before.
func (c Catalog) Owners(id string) (lines []*Line) {
	best := 0
	for _, name := range slices.Sorted(maps.Keys(c.Lines)) {
		l := c.Lines[name]
		b, _, found := l.Of(id)
		if !found {
			continue
		}
		weight := 1 + map[bool]int{true: 2}[l.Serves] + map[bool]int{false: 1}[b.Former]
		if weight > best {
			best, lines = weight, nil
		}
		if weight == best {
			lines = append(lines, l)
		}
	}
	return lines
}

// Doubt says why an id that has no owner may have one after all.
func (c Catalog) Doubt(id string) error {
	if len(c.Owners(id)) > 0 {
		return nil
	}
	return c.doubts[id]
}

// Pin is some ids that follow a mirror together. The zero Pin follows none.
type Pin struct {
	Line *Line
	// Archs has the architecture of each id.
	Archs []image.Arch
	// Oldest and Newest name the builds of the ids. They differ only if a person has mixed two.
	Oldest, Newest string
}

// Pin finds the mirror that the ids of one object follow. With no error and no Line, none belongs to a mirror.
func (c Catalog) Pin(ids ...string) (pin Pin, _ error) {
	refuse := func(next, format string, args ...any) error {
		return finding.Problemf(finding.MirrorNotFollowed, next, format, args...)
	}
	var strays []string
	for _, id := range ids {
		owners := c.Owners(id)
		switch {
		case c.Doubt(id) != nil:
			return Pin{}, c.Doubt(id)
		case len(owners) == 0:
			strays = append(strays, id)
			continue
		case len(owners) > 1:
			return Pin{}, refuse("In amiferry.yaml, remove one of them, or narrow its source.", "%s belongs to both mirror %s and mirror %s", id, owners[0].Mirror.Name, owners[1].Mirror.Name)
		case pin.Line != nil && pin.Line != owners[0]:
			return Pin{}, refuse("Give one mirror a source.name that matches both, or use one image in each place.",
				"its ids belong to two mirrors, %s and %s", pin.Line.Mirror.Name, owners[0].Mirror.Name)
		}
		b, arch, _ := owners[0].Of(id)
		if slices.Contains(pin.Archs, arch) {
			return Pin{}, refuse("Keep one id for each architecture.", "it names two %s images of mirror %s", arch, owners[0].Mirror.Name)
		}
		pin.Line, pin.Archs = owners[0], append(pin.Archs, arch)
		if pin.Oldest == "" || pin.Line.Newer(pin.Oldest, b.Name) {
			pin.Oldest = b.Name
		}
		if pin.Newest == "" || pin.Line.Newer(b.Name, pin.Newest) {
			pin.Newest = b.Name
		}
	}
	switch {
	case pin.Line == nil:
	case len(strays) > 0:
		return Pin{}, refuse("Widen the mirror's source to cover it, or take it out.", "%s is not from mirror %s, as its other image is", strings.Join(strays, " and "), pin.Line.Mirror.Name)
	case slices.Contains([]string{release.AL2023, release.AL2, release.Bottlerocket, release.CoreOS}, pin.Line.Mirror.Name):
		// Nodes on the stock image would vouch for a build of the same version.
		return Pin{}, refuse("Rename the mirror in amiferry.yaml.", "mirror %s has the name of a public line of releases", pin.Line.Mirror.Name)
	}
	return pin, nil
}

// Reader fills in a Catalog. It asks nothing twice, and reads only the mirrors that an id may belong to.
type Reader struct {
	// Mirrors is that of the cluster's account.
	Mirrors mirror.Service
	// Remembers is set if it stores whose each id is.
	Remembers bool
}

// member is the ledger's record of an id that an object has named. A mirror forgets an image once its
// source has moved on or it is deregistered, and whatever names it must still follow that mirror.
type member struct {
	Mirror  string     `json:"mirror"`
	Source  image.Ref  `json:"source"`
	Name    string     `json:"name"`
	Owner   string     `json:"owner"`
	Arch    image.Arch `json:"architecture"`
	Created time.Time  `json:"created"`
}

// Line reads a mirror by its name. It is nil if the config has none.
func (r Reader) Line(ctx context.Context, c *Catalog, name string) *Line {
	if m, configured := r.Mirrors.Organization.Mirror(name); configured && c.Lines[name] == nil {
		stock := r.Mirrors.Stock(ctx, m, c.Region)
		c.Lines[name] = &Line{Mirror: m, Account: r.Mirrors.Account.Member, Region: c.Region, Serves: stock.Serves, Err: stock.Err, deny: stock.Deny}
		c.items[name] = stock.Items
		c.Lines[name].setBuilds(stock.Items, r.Mirrors.Denials)
	}
	return c.Lines[name]
}

// Read looks up whose some ids are. With no mirror in the config it calls nothing.
func (r Reader) Read(ctx context.Context, c *Catalog, ids ...string) error {
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return c.Images[id].ID != "" || !image.IsID(id) })
	if len(ids) == 0 || len(r.Mirrors.Organization.Mirrors) == 0 {
		return nil
	}
	images, err := r.Mirrors.Account.ImagesOrDisabled(ctx, c.Region, ids...)
	if err != nil {
		return err
	}
	for _, id := range ids {
		img := images[id]
		img.ID = id
		c.Images[id] = img
		r.trace(ctx, c, img)
	}
	return nil
}

func (r Reader) trace(ctx context.Context, c *Catalog, img image.Image) {
	records := ledger.Table[member]{Store: r.Mirrors.Ledger, Kind: "mirrored", Lasting: true}
	rec, _ := records.Read(ctx, img.ID) // it only adds to what the mirrors show
	var lines []*Line
	for _, m := range r.Mirrors.Organization.Mirrors {
		likely := m.Name == rec.Mirror || resembles(m, img)
		if !likely && !mayHave(m, img) {
			continue
		}
		l := r.Line(ctx, c, m.Name)
		if lines = append(lines, l); l.Err != nil && (likely || finding.IsTransient(l.Err)) {
			c.doubts[img.ID] = cmp.Or(c.doubts[img.ID], l.Err)
		}
	}
	if len(lines) > 0 && len(c.Owners(img.ID)) == 0 {
		source := rec.Source.ID
		// A copy that has gone, or that another account shares, shows no tags.
		if source == "" && (img.State == "" || img.Owner != r.Mirrors.Account.Owner() && slices.Contains(r.Mirrors.Denials.Accounts, img.Owner)) {
			found := r.Mirrors.Denials.Look(ctx, []string{img.ID})
			if source, _, _ = found.Of(img.ID); r.Remembers {
				r.Mirrors.Denials.Save(ctx, found)
			}
		}
		for _, l := range lines {
			r.addID(c, l, img.ID, source, rec)
		}
	}
	if owners := c.Owners(img.ID); r.Remembers && len(owners) == 1 && owners[0].Mirror.Name != rec.Mirror {
		b, arch, _ := owners[0].Of(img.ID)
		up := b.Images[arch].Upstream
		records.Update(ctx, img.ID, func(rec *member) { *rec = member{owners[0].Mirror.Name, up.Ref, up.Name, up.Owner, arch, up.Created} })
	}
}

// addID gives a line an id that it does not show by itself, if it has that source or is on record as the id's mirror.
func (r Reader) addID(c *Catalog, l *Line, id, source string, rec member) {
	items := c.items[l.Mirror.Name]
	switch at := slices.IndexFunc(items, func(item mirror.Item) bool {
		// Packer's own copies have no tags of amiferry's. EC2 also gives a source to an image that was built on it, which has another name.
		return item.Upstream.ID == source || item.Upstream.ID == c.Images[id].CopiedFrom && item.Upstream.Name == c.Images[id].Name
	}); {
	case at >= 0:
		items[at].IDs = append(items[at].IDs, id)
	case rec.Mirror == l.Mirror.Name:
		upstream := image.Image{Ref: rec.Source, Name: rec.Name, Owner: rec.Owner, Created: rec.Created, Boot: image.Boot{Arch: rec.Arch}}
		former := l.Mirror.Source.Name != "" && !image.Match(l.Mirror.Source.Name, rec.Name)
		// One that has gone counts as the oldest, so that what names it moves to the newest that remains.
		items = append(items, mirror.Item{Upstream: upstream, IDs: []string{source, id}, Former: former || c.Images[id].State == ""})
		slices.SortFunc(items, func(a, b mirror.Item) int { return image.ByAge(a.Upstream, b.Upstream) })
	default:
		return
	}
	c.items[l.Mirror.Name] = items
	l.setBuilds(items, r.Mirrors.Denials)
}

// resembles reports whether an image has a mirror's claim, or a name that its pattern matches.
func resembles(m config.Mirror, img image.Image) bool {
	c, _ := image.AsCopy(img)
	return m.Source.Name != "" && img.Name != "" && image.Match(m.Source.Name, img.Name) || slices.ContainsFunc(c.Claims(), func(claim image.Claim) bool {
		name, _ := claim.Mirror()
		return name == m.Name
	})
}

// mayHave reports whether only a look at the mirror can tell.
func mayHave(m config.Mirror, img image.Image) bool {
	switch {
	case m.Source.Stream != "":
		return release.Published(img).Line == release.CoreOS
	case m.Source.Name != "":
		return img.State == ""
	}
	return true
}
