package karpenter

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Usage implements cluster.ImageUser.
func (p Platform) Usage(ctx context.Context, req cluster.Request) (u prune.Usage, err error) {
	u.Named = map[string]string{}
	// A claim outlives its class, so they are not read by way of the classes.
	if err := kube.Each(ctx, req.Client, Claims, func(c NodeClaim) { u.Named[c.Status.ImageID] = "nodeclaim/" + c.Meta.Name }); err != nil {
		return u, err
	}
	classes, err := kube.List[Class](ctx, req.Client, Classes)
	for i, class := range classes {
		classes[i].Marks = readMarks(class.Meta)
		for _, id := range slices.Concat(mirrorami.IDs(classes[i].Marks.Previous), class.launching()) {
			u.Named[id] = class.Object()
		}
		for _, term := range class.Spec.Terms {
			u.Named[term.ID] = class.Object()
		}
	}
	delete(u.Named, "")
	u.OtherRegions = []string{regionOf(req.Client, classes)}
	if err == nil && len(p.Mirrors.Organization.Mirrors) > 0 {
		u.Fallbacks, err = p.choosable(ctx, req, classes)
	}
	return u, err
}

// choosable lists the mirrors' images that classes may move to, or go back to.
func (p Platform) choosable(ctx context.Context, req cluster.Request, classes []Class) (ids []string, _ error) {
	s := newSnapshot(p.Clock.Now(), req.Settings)
	if s.Classes = slices.DeleteFunc(classes, func(c Class) bool { return c.ids() == nil }); len(s.Classes) == 0 {
		return nil, nil
	}
	s.Memory, s.LedgerErr = p.memories().Read(ctx, cmp.Or(req.Settings.Name, req.Client.Host()))
	err := p.imageReader(&s, false).readMirrors(ctx)
	for _, c := range s.Classes {
		if m := c.Mirrored; m != nil {
			joined := slices.Concat(s.Memory.Joined, c.Marks.Joined)
			ids = appendNew(ids, m.Line.Keep(s.mirrorPolicy(m.Archs...), m.Oldest, func(b mirrorami.Build) bool {
				return slices.ContainsFunc(joined, func(key string) bool { return string(releaseIn(key)) == b.Name })
			})...)
		}
	}
	return ids, cmp.Or(err, s.MirrorErr, s.LedgerErr)
}
