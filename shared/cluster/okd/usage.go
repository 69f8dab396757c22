package okd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

// Usage is the images that a cluster has a use for, as pruning must know them.
type Usage struct {
	Identity
	// Named says, for each id, which object names it.
	Named map[string]string
	// Filters are the references without an id, by object.
	Filters map[string]AMI
	// Wanted holds every source in the cluster's stream, in use or not.
	Wanted []image.Ref
	wants  []want
}

// Fallbacks lists the copies that a set could be given at any moment, for each
// wanted source that is denied, soaking or not yet copied: the newest earlier
// release that is fit to follow, and any that still soaks.
func (u Usage) Fallbacks(copies []image.Copy, l config.Lifecycle, now time.Time) (ids []string) {
	denied := image.DeniedSources(l.Deny, copies)
	copies = slices.DeleteFunc(slices.Clone(copies), func(c image.Copy) bool { return c.State != image.Available || denied[c.Source.ID] })
	slices.SortFunc(copies, image.ByRelease)
	soaking := func(c image.Copy) bool { return now.Sub(c.Created) < time.Duration(l.Soak) }

	for _, w := range u.wants {
		source := w.source
		atHand := source.Region == u.Region || slices.ContainsFunc(copies, func(c image.Copy) bool { return c.Source == source.Ref && !soaking(c) })
		if atHand && !l.Denies(source.ID, w.regional) {
			continue
		}
		// The stream does not say who its publisher is, so each one's newest stays.
		newest := map[[4]string]image.Copy{}
		for _, c := range copies {
			switch date, line := built(c.Release()), [4]string{c.SourceOwner, c.Family(), stream.Major(c.Release()), c.Key}; {
			case c.Arch != source.Arch || c.Source == source.Ref || date == "" || date > built(source.Release):
			case soaking(c):
				ids = append(ids, c.ID)
			case newest[line].Source != c.Source:
				newest[line] = c
			}
		}
		for _, c := range newest {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// ReadUsage fails unless it can account for every object.
func ReadUsage(ctx context.Context, c *kube.Client) (Usage, error) {
	var s Snapshot
	identity, err := Identify(ctx, c)
	if err == nil {
		err = readCluster(ctx, c, &s)
	}
	if err != nil {
		return Usage{}, err
	}
	u := Usage{Identity: identity, Named: map[string]string{}, Filters: map[string]AMI{}}
	note := func(object string, ami AMI) {
		if id := ami.named(); id != "" {
			u.Named[id] = object
		} else if len(ami.Filters) > 0 {
			u.Filters[object] = ami
		}
	}
	for _, m := range s.Machines {
		note(m.Object(), AMI{ID: m.AMI.named()})
	}
	for _, set := range s.allSets() {
		note("the "+AnnotationPrevious+" of "+set.Object(), AMI{ID: set.previous().named()})
	}
	for _, set := range s.allSets() {
		if set.Invalid != "" {
			return Usage{}, fmt.Errorf("%s: %s", set.Object(), set.Invalid)
		}
		note(set.Object(), set.Spec.AMI)
	}
	documents := []stream.Document{s.Catalog.Default}
	for _, doc := range s.Catalog.Named {
		documents = append(documents, doc)
	}
	for _, doc := range documents {
		for arch := range doc.AMIs {
			if source, ok := doc.Source(arch, u.Region); ok {
				u.Wanted = append(u.Wanted, source.Ref)
				u.wants = append(u.wants, want{source: source, regional: doc.AMIs[arch][u.Region].ID})
			}
		}
	}
	return u, nil
}
