package karpenter

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Usage implements cluster.ImageUser.
func (p Platform) Usage(ctx context.Context, req cluster.Request) (u prune.Usage, err error) {
	u.Named = map[string]string{}
	// A NodeClaim outlives its class, so they are not read by way of the classes.
	if err := kube.Each(ctx, req.Client, NodeClaims, func(c NodeClaim) { u.Named[c.Status.ImageID] = "nodeclaim/" + c.Meta.Name }); err != nil {
		return u, err
	}
	classes, err := NoteClasses(ctx, req.Client, u.Named)
	u.OtherRegions = []string{regionOf(req.Client, classes)}
	if err == nil && len(p.Mirrors.Organization.Mirrors) > 0 {
		u.Fallbacks, err = p.choosable(ctx, req, classes)
	}
	return u, err
}

// NoteClasses reads a cluster's classes, and adds to named the images that each names, launches or had before.
func NoteClasses(ctx context.Context, client *kube.Client, named map[string]string) ([]Class, error) {
	classes, err := kube.List[Class](ctx, client, Classes)
	for i, class := range classes {
		classes[i].Marks = readMarks(class.Meta)
		for _, id := range slices.Concat(mirrorami.IDs(classes[i].Marks.Previous), class.launching()) {
			named[id] = class.Object()
		}
		for _, term := range class.Spec.Terms {
			named[term.ID] = class.Object()
		}
	}
	delete(named, "")
	return classes, err
}

// HasNodes reports whether EC2 shows a node that Karpenter has launched for a cluster. EKS Auto Mode's are none.
func HasNodes(ctx context.Context, client *cloud.Client, region, clusterName string) (bool, error) {
	_, found, err := client.FindInstance(ctx, region, cloud.NotTerminated(),
		cloud.Filter{Name: "tag-key", Values: []string{image.TagCluster + clusterName}}, cloud.Filter{Name: "tag:" + cloud.TagNodeClass, Values: []string{"*"}})
	return found, err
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
