package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	// maxCopies ends a line of copies that tags have bent into a circle.
	maxCopies = 16
	// lookupTimeout bounds a look at images, which may be in a region that does not answer.
	lookupTimeout = 15 * time.Second
)

// sighting is the result of looking an image up. With neither field set, EC2 does not show it.
type sighting struct {
	image *image.Image
	err   error
}

// date fills in a place's images, by following each copy back to its original. It
// makes one look for each region and generation, and returns the failures that cost an age.
func date(ctx context.Context, p Place, images map[string]*Image) (failures []error) {
	seen := map[image.Ref]sighting{}
	var wanted []image.Ref
	for id := range images {
		wanted = append(wanted, image.Ref{Region: p.Region, ID: id})
	}
	for generation := 0; len(wanted) > 0 && generation <= maxCopies; generation++ {
		found := lookUp(ctx, p.Account, wanted)
		maps.Copy(seen, found)
		wanted = nil
		for _, s := range found {
			if s.image == nil {
				continue
			}
			source, _ := sourceOf(*s.image)
			if _, known := seen[source]; !known && !source.IsZero() && image.Partition(source.Region) == image.Partition(p.Region) {
				wanted = append(wanted, source)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(images)) {
		if err := images[id].trace(image.Ref{Region: p.Region, ID: id}, seen); err != nil && !slices.Contains(failures, err) {
			failures = append(failures, err)
		}
	}
	return failures
}

func lookUp(ctx context.Context, account cloud.Account, refs []image.Ref) map[image.Ref]sighting {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ids := map[string][]string{}
	for _, ref := range refs {
		ids[ref.Region] = append(ids[ref.Region], ref.ID)
	}
	all := map[image.Ref]sighting{}
	for _, found := range parallel.Map(slices.Collect(maps.Keys(ids)), func(region string) map[image.Ref]sighting {
		return lookIn(ctx, account, region, ids[region])
	}) {
		maps.Copy(all, found)
	}
	return all
}

// lookIn also asks the hub about a member's images. Only an image's owner sees its tags, or sees it once it is disabled.
func lookIn(ctx context.Context, account cloud.Account, region string, ids []string) map[image.Ref]sighting {
	found := map[image.Ref]sighting{}
	ask := func(client *cloud.Client, ids []string) {
		images, err := client.ImagesOrDisabled(ctx, region, ids...)
		for _, id := range ids {
			ref := image.Ref{Region: region, ID: id}
			if img, ok := images[id]; ok {
				found[ref] = sighting{image: &img}
			} else {
				found[ref] = sighting{found[ref].image, cmp.Or(found[ref].err, err)}
			}
		}
	}
	ask(account.Client, ids)
	if account.Member != "" {
		ask(account.Hub.Client, slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			img := found[image.Ref{Region: region, ID: id}].image
			return img != nil && img.Owner != account.Hub.ID
		}))
	}
	return found
}

// sourceOf is zero for an original. created is the source's date, if amiferry noted it on the copy.
func sourceOf(img image.Image) (source image.Ref, created time.Time) {
	if img.BuiltFrom != "" || img.CopiedFrom == img.ID {
		return source, created
	}
	if c, ok := image.AsCopy(img); ok {
		return c.Source, c.SourceCreated
	}
	// The tags of OKD's installer count where EC2 has no record, or half of one.
	tagged, _ := image.ParseRef(img.Tags[image.TagInstallerRegion] + "/" + img.Tags[image.TagInstallerSource])
	if img.CopiedFrom == "" || img.CopiedFrom == tagged.ID && img.CopiedFromRegion == "" {
		return tagged, created
	}
	return image.Ref{Region: cmp.Or(img.CopiedFromRegion, img.Region), ID: img.CopiedFrom}, created
}

// trace follows the image back from ref. It returns the failed look that left it undated, if any.
func (i *Image) trace(ref image.Ref, seen map[image.Ref]sighting) (failure error) {
	at := seen[ref].image
	if at == nil {
		i.Undated = "it is gone, or this account may not see it"
		if failure = seen[ref].err; failure != nil {
			i.Undated = "it could not be read"
		}
		return failure
	}
	i.Name, i.Arch = at.Name, at.Arch
	for range maxCopies {
		// The installer names its copy after the cluster, whose name may hold a number.
		if release, _ := releaseOf(*at); release != "" && at.Tags[image.TagInstallerSource] == "" {
			i.Release, i.Original = release, *at
		}
		source, created := sourceOf(*at)
		if source.IsZero() {
			i.Built = at.Created
			break
		}
		i.Sources = append(i.Sources, source.ID)
		if next := seen[source].image; next != nil {
			at = next
			continue
		}
		// AWS publishes copies of images that it keeps private, and in a new region long after they were built.
		if named := dateInName(*at); at.Verified && created.IsZero() && !named.IsZero() {
			created = slices.MinFunc([]time.Time{named, at.Created}, time.Time.Compare)
		}
		if i.Built = created; created.IsZero() {
			i.Undated = "it is a copy of " + source.String() + ", which is gone or cannot be read"
			return cmp.Or(seen[source].err, seen[at.Ref].err)
		}
		break
	}
	if i.Built.IsZero() {
		i.Undated = "its sources lead to no original with a date"
	}
	return nil
}

// Images dates images that need have no instance. The error says that some are undated for a failed look.
func Images(ctx context.Context, p Place, ids ...string) (map[string]*Image, error) {
	images := map[string]*Image{}
	for _, id := range ids {
		images[id] = &Image{ID: id}
	}
	return images, cmp.Or(date(ctx, p, images)...)
}
