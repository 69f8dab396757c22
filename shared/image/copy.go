package image

import (
	"cmp"
	"strconv"
	"time"
)

// Tags on every copy and its snapshots.
const (
	TagPrefix        = "amiferry:"
	TagSchema        = TagPrefix + "schema"
	TagSourceImage   = TagPrefix + "source-image"
	TagSourceRegion  = TagPrefix + "source-region"
	TagSourceOwner   = TagPrefix + "source-owner"
	TagSourceCreated = TagPrefix + "source-created"
	TagKey           = TagPrefix + "key"
	TagAttempt       = TagPrefix + "attempt"
	TagVia           = TagPrefix + "via"

	// Schema is the version of the tags above.
	Schema = "1"
)

// Tags added later in a copy's life.
const (
	// TagShared holds a digest of the principals that an image is shared with.
	TagShared = TagPrefix + "shared"
	// TagAccessReviewed is set by a person, to keep access that amiferry has no record of granting.
	TagAccessReviewed = TagPrefix + "access-reviewed"
	// TagPruned, on a snapshot, names the image whose deletion has begun.
	TagPruned = TagPrefix + "pruned"
)

// Values of TagKey other than a KMS key.
const (
	KeyNone    = "none"
	KeyDefault = "default"
)

// Lineage says where a copy came from and how it was made.
type Lineage struct {
	Source      Ref
	SourceOwner string
	// SourceCreated orders releases. A copy's own date cannot: an old release
	// may be copied last.
	SourceCreated time.Time
	Key           string
	Attempt       int
	// Via is the copy that this one was made from, once the source had gone.
	Via Ref
}

// AsTags is the stored form of l.
func (l Lineage) AsTags() map[string]string {
	tags := map[string]string{
		TagSchema:       Schema,
		TagSourceImage:  l.Source.ID,
		TagSourceRegion: l.Source.Region,
		TagSourceOwner:  l.SourceOwner,
		TagKey:          l.Key,
		TagAttempt:      strconv.Itoa(l.Attempt),
	}
	if !l.SourceCreated.IsZero() {
		tags[TagSourceCreated] = l.SourceCreated.UTC().Format(time.RFC3339)
	}
	if !l.Via.IsZero() {
		tags[TagVia] = l.Via.String()
	}
	return tags
}

// Copy is an image that amiferry made.
type Copy struct {
	Image
	Lineage
}

// Upstream is the source image, as far as the copy's tags and attributes describe it.
func (c Copy) Upstream() Image {
	return Image{Ref: c.Source, Name: c.Name, Owner: c.SourceOwner, Created: c.SourceCreated, Boot: c.Boot}
}

// AsCopy reads the lineage of an image that the caller knows to be the
// account's own. Anyone with CreateTags can write tags, so they count only
// where EC2's own record of the source does not contradict them.
func AsCopy(img Image) (Copy, bool) {
	source, ok := ParseRef(img.Tags[TagSourceRegion] + "/" + img.Tags[TagSourceImage])
	if !ok || img.Tags[TagSchema] != Schema {
		return Copy{}, false
	}
	l := Lineage{Source: source, SourceOwner: img.Tags[TagSourceOwner], Key: img.Tags[TagKey]}
	l.Via, _ = ParseRef(img.Tags[TagVia])
	l.Attempt, _ = strconv.Atoi(img.Tags[TagAttempt])
	l.SourceCreated, _ = time.Parse(time.RFC3339, img.Tags[TagSourceCreated])
	if img.CopiedFrom != "" && img.CopiedFrom != cmp.Or(l.Via.ID, source.ID) {
		return Copy{}, false
	}
	return Copy{Image: img, Lineage: l}, true
}

// Copies picks out the copies among the account's own images.
func Copies(own []Image) (copies []Copy) {
	for _, img := range own {
		if c, ok := AsCopy(img); ok {
			copies = append(copies, c)
		}
	}
	return copies
}

// Live reports whether the copy is usable or on its way.
func (c Copy) Live() bool { return c.State == Available || c.State == Pending }

// Choose picks the live copy of a source under a key. Should there be several,
// every caller picks the same: an available one first, then the oldest.
func Choose(copies []Copy, source Ref, key string) (best Copy, found bool) {
	for _, c := range copies {
		if c.Source != source || c.Key != key || !c.Live() {
			continue
		}
		sameState := c.State == best.State
		if !found || sameState && ByAge(c.Image, best.Image) < 0 || !sameState && c.State == Available {
			best, found = c, true
		}
	}
	return best, found
}

// ByRelease orders copies from the oldest source to the newest.
func ByRelease(a, b Copy) int {
	return cmp.Or(a.SourceCreated.Compare(b.SourceCreated), cmp.Compare(a.Source.ID, b.Source.ID), ByAge(a.Image, b.Image))
}
