package bootcheck

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// deprecationNotice is how long before an image's deprecation its name draws a warning.
const deprecationNotice = 30 * 24 * time.Hour

// snapshot is all that the plan knows of a region.
type snapshot struct {
	// member is "" in the hub.
	member, region string
	images         map[Source]resolved
	types          compat.Types

	// The rest is read only after a failure. families is by image id.
	allTypes        compat.Types
	families        map[string][]image.Image
	alternativesErr error
}

// resolved is what a Source leads to.
type resolved struct {
	// image is the zero Image if there is none.
	image image.Image
	// id is the id that was asked for, by itself or through a parameter.
	id string
	// parameterExists is set even if its value is no id.
	parameterExists bool
	// expiring says that the name will soon match nothing.
	expiring bool
	// sizesAssumed says that a volume seems too small, and that its snapshot could not be read.
	sizesAssumed bool
	err          error
	trace
}

func (r resolved) found() bool { return r.image.ID != "" }

type observer struct {
	Checker
	region string
}

func (o observer) observe(ctx context.Context, subjects []Subject) (snap snapshot, err error) {
	snap = snapshot{member: o.Account.Member, region: o.region, images: map[Source]resolved{}, families: map[string][]image.Image{}}
	var names, ids []string
	for _, s := range subjects {
		names = append(append(names, s.typeNames()...), s.Default.Candidates...)
		for _, t := range s.Unused {
			names = append(names, t.Name)
		}
	}
	if snap.types, err = o.Account.InstanceTypes(ctx, o.region, names...); err != nil {
		return snap, err
	}
	for _, s := range subjects {
		if _, done := snap.images[s.Image]; !done {
			snap.images[s.Image] = o.resolve(ctx, s.Image)
			ids = append(ids, snap.images[s.Image].id)
		}
	}
	byID, err := o.Account.ImagesByID(ctx, o.region, ids...)
	if err != nil {
		return snap, err
	}
	for source, r := range snap.images {
		if image.IsID(r.id) {
			r.image = byID[r.id]
			if !r.found() {
				r.trace = o.traceID(ctx, r.id)
			}
			snap.images[source] = r
		}
	}
	o.readSnapshotSizes(ctx, subjects, snap.images)
	o.readAlternatives(ctx, subjects, &snap)
	return snap, nil
}

// resolve leaves ids to be described together.
func (o observer) resolve(ctx context.Context, source Source) (r resolved) {
	switch {
	case source.Parameter != "":
		var value string
		// Any other value is dropped: the name may point at a secret by mistake.
		value, r.parameterExists, r.err = o.Account.Parameter(ctx, o.region, source.Parameter)
		if image.IsID(value) {
			r.id = value
		}
	case source.Name != "":
		r.image, r.err = o.newestNamed(ctx, source.Owner, source.Name, true)
		if r.found() {
			r.expiring = o.expiring(ctx, r.image)
		} else if r.err == nil {
			r.trace = o.traceName(ctx, source)
		}
	default:
		r.id = source.ID
	}
	return r
}

// EC2 fails the whole call for any other owner.
var validOwner = regexp.MustCompile(`^(\d{12}|self|amazon|aws-marketplace|aws-backup-vault)$`)

func (o observer) newestNamed(ctx context.Context, owner, name string, hideDeprecated bool) (image.Image, error) {
	if !validOwner.MatchString(owner) {
		return image.Image{}, nil
	}
	matches, err := o.named(ctx, owner, name, hideDeprecated)
	if len(matches) == 0 {
		return image.Image{}, err
	}
	return slices.MaxFunc(matches, image.ByAge), nil
}

func (o observer) named(ctx context.Context, owner, pattern string, hideDeprecated bool) ([]image.Image, error) {
	return o.Account.Images(ctx, o.region, cloud.Query{
		Owners: []string{owner}, Filters: []cloud.Filter{{Name: "name", Values: []string{pattern}}}, HideDeprecated: hideDeprecated,
	})
}

// expiring spares the account's own images, which it still finds once deprecated.
func (o observer) expiring(ctx context.Context, img image.Image) bool {
	if !img.Deprecated(o.Clock.Now().Add(deprecationNotice)) {
		return false
	}
	// If this fails, a needless warning is the worst that follows.
	own, _ := o.Account.Images(ctx, o.region, cloud.Query{Owners: []string{cloud.Self}, Filters: []cloud.Filter{{Name: "image-id", Values: []string{img.ID}}}})
	return len(own) == 0
}

var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// readAlternatives does not fail the run: the fault is worth telling without them.
func (o observer) readAlternatives(ctx context.Context, subjects []Subject, snap *snapshot) {
	failed := false
	for _, s := range subjects {
		if !slices.ContainsFunc(snap.verdicts(snap.withDefault(s)), func(v verdict) bool { return v.issues.Fails() }) {
			continue
		}
		failed = true
		img := snap.images[s.Image].image
		if _, done := snap.families[img.ID]; !done && img.Name != "" {
			family, err := o.named(ctx, img.Owner, literal.Replace(img.Family())+"*", true)
			snap.families[img.ID], snap.alternativesErr = family, cmp.Or(snap.alternativesErr, err)
		}
	}
	if failed {
		all, err := o.Account.AllInstanceTypes(ctx, o.region)
		snap.allTypes, snap.alternativesErr = all, cmp.Or(snap.alternativesErr, err)
	}
}

// Image finds the image that a source leads to. It is the zero Image if there is none.
func (c Checker) Image(ctx context.Context, region string, source Source) (image.Image, error) {
	r := observer{c, region}.resolve(ctx, source)
	if r.id == "" {
		return r.image, r.err
	}
	byID, err := c.Account.ImagesByID(ctx, region, r.id)
	return byID[r.id], err
}
