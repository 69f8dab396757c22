package eksami

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/image"
)

// Owner is EC2's name for the images' publisher.
const Owner = "amazon"

var parameterStep = regexp.MustCompile(`^[\w.-]+$`)

// Reader fills in a Catalog. It asks nothing twice, so its calls grow with the distinct aliases.
type Reader struct {
	Account cloud.Account
	Ledger  ledger.Store
	// Remembers is set if it stores the recommendations that it sees.
	Remembers bool
}

// Read looks up the aliases that a catalog lacks. A family's @latest also gives its recommendations.
func (r Reader) Read(ctx context.Context, c *Catalog, aliases []Alias) error {
	aliases = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(aliases))), func(a Alias) bool { return c.Images[a] != nil })
	var names, ids []string
	for _, a := range aliases {
		for _, v := range variants[a.Family()] {
			// SSM would refuse the whole call over one name that is no name.
			if parameterStep.MatchString(a.Version()) {
				names = append(names, c.parameter(a, v))
			}
		}
	}
	revisions, err := r.Account.Revisions(ctx, c.Region, names...)
	if err != nil {
		return err
	}
	for revision := range maps.Values(revisions) {
		ids = append(ids, revision.Value)
	}
	images, err := r.Account.ImagesByID(ctx, c.Region, ids...)
	if err != nil {
		return err
	}
	for _, a := range aliases {
		c.Images[a] = Images{}
		readings := map[Variant]Reading{}
		for _, v := range variants[a.Family()] {
			revision, exists := revisions[c.parameter(a, v)]
			img := images[revision.Value]
			if img.State == image.Available {
				c.Images[a][v] = img
			}
			if exists {
				readings[v] = Reading{a.Family().ReleaseNamed(img.Name), revision.Number, revision.Modified}
			}
		}
		if a.IsLatest() && variants[a.Family()] != nil {
			c.Recommended[a.Family()] = r.recommendations(ctx, c, a.Family(), readings)
		}
	}
	return nil
}

func (r Reader) recommendations(ctx context.Context, c *Catalog, family Family, readings map[Variant]Reading) Recommendations {
	histories := ledger.Table[Histories]{Store: r.Ledger, Kind: "recommended", Lasting: true}
	name := path.Join(c.Region, string(family), c.Kubernetes)
	if c.FIPS {
		name += "-fips"
	}
	stored, err := histories.Read(ctx, name)
	c.LedgerErr = cmp.Or(c.LedgerErr, err)
	found := Recommendations{Now: readings, Fresh: len(stored) == 0 && len(readings) > 0, Histories: stored.with(readings)}
	if r.Remembers && len(readings) > 0 && !maps.EqualFunc(stored, found.Histories, History.equal) {
		histories.Update(ctx, name, func(latest *Histories) { *latest = latest.with(readings) })
	}
	return found
}

// Search lists a family's releases by the names of its plain images. SSM offers no such list but by path, with hundreds of calls.
func (r Reader) Search(ctx context.Context, c *Catalog, family Family) error {
	if c.Published[family] != nil {
		return nil
	}
	pattern := family.At("v*").imageName(c.Kubernetes, variant(image.X86, Standard))
	images, err := r.Account.Images(ctx, c.Region, cloud.Query{Owners: []string{Owner}, Filters: []cloud.Filter{{Name: "name", Values: []string{pattern}}}})
	releases := []Alias{}
	for _, img := range images {
		if release := family.ReleaseNamed(img.Name); release != "" {
			releases = append(releases, release)
		}
	}
	c.Published[family] = releases
	return err
}
