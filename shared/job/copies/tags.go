package copies

import (
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// LateTags picks out, from its source's tags, those that copies.sourceTags lists and a copy lacks.
// Packer tags an image only once it is available, and by then the copy may have begun.
func LateTags(keys []string, source map[string]string, c image.Copy) map[string]string {
	late := map[string]string{}
	c.Tags = maps.Clone(c.Tags)
	for _, key := range keys {
		value, given := source[key]
		if own, has := c.Tags[key]; given && (has && own != value || !has && c.HasRoom()) {
			late[key], c.Tags[key] = value, value
		}
	}
	return late
}

// Tag sets tags, if there are any, on a copy and its snapshots.
func Tag(ctx context.Context, account cloud.Account, c image.Copy, tags map[string]string) error {
	if len(tags) == 0 {
		return nil
	}
	return account.Tag(ctx, c.Region, tags, append([]string{c.ID}, c.Snapshots...)...)
}

// tagLate gives a copy that has just ended its LateTags. A source that has gone has none to give.
// Another owner's is not asked, so that no repair waits for that region.
func (a attempt) tagLate(ctx context.Context, c image.Copy) error {
	if len(a.settings.SourceTags) == 0 || c.SourceOwner != c.Owner && c.SourceOwner != a.account.Hub.ID {
		return nil
	}
	from, err := a.origin()
	if finding.IsTransient(err) {
		return err
	}
	return Tag(ctx, a.account, c, LateTags(a.settings.SourceTags, from.tags, c))
}

// sourceTags asks the hub about its own image, since EC2 shows a tag only to the account that set it.
func (s *Service) sourceTags(ctx context.Context, source image.Image) (map[string]string, error) {
	if hub := s.account.Hub; len(s.settings.SourceTags) > 0 && s.account.Member != "" && source.Owner == hub.ID {
		found, err := hub.ImagesByID(ctx, source.Region, source.ID)
		return s.listedTags(found[source.ID]), err
	}
	return s.listedTags(source), nil
}

func (s *Service) listedTags(img image.Image) map[string]string {
	tags := maps.Clone(img.Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return !slices.Contains(s.settings.SourceTags, key) })
	return tags
}
