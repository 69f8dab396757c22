package status

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// Ages is how old the workers' boot images are.
type Ages struct {
	Images []Aged
	// Uncounted names the clusters whose nodes were not found.
	Uncounted []string
}

// Aged is the workers of one cluster that booted one image. Built is zero if that is not known.
type Aged struct {
	Cluster, Image, Release string
	Built                   time.Time
	Nodes                   int
}

type place struct{ account, region string }

// lookUp reads the workers' images, with a few calls for each account and region. Unless
// ages are wanted, it reads only those whose release the visits did not learn.
func (r Reader) lookUp(ctx context.Context, clusters []config.Cluster, outcomes []cluster.Outcome) (map[place]map[string]*inventory.Image, []finding.Finding) {
	ids := map[place][]string{}
	for i, out := range outcomes {
		for _, w := range out.Workers {
			if at := (place{clusters[i].Account, w.Image.Region}); w.Image.ID != "" && (r.Ages || w.Release.Version == "") {
				ids[at] = append(ids[at], w.Image.ID)
			}
		}
	}
	type result struct {
		images map[string]*inventory.Image
		err    error
	}
	places := slices.SortedFunc(maps.Keys(ids), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.account, b.account), cmp.Compare(a.region, b.region))
	})
	images := map[place]map[string]*inventory.Image{}
	var unread []finding.Finding
	for i, found := range parallel.MapLimit(parallelAccounts, places, func(at place) (found result) {
		found.images, found.err = inventory.Images(ctx, inventory.Place{Account: r.Org.In(at.account).Account, Region: at.region}, slices.Compact(slices.Sorted(slices.Values(ids[at])))...)
		return found
	}) {
		if images[places[i]] = found.images; found.err != nil {
			unread = append(unread, places[i].warning("The release or age of some nodes is not known.", found.err))
		}
	}
	return images, unread
}

func (at place) warning(cost string, err error) finding.Finding {
	f := unreadWarning("region/"+at.region, cost, err)
	f.Account = at.account
	return f
}

// nameReleases fills in the release of the workers whose image is one that no object names any more.
func nameReleases(workers []cluster.Workers, images func(cluster.Workers) *inventory.Image) {
	for i, w := range workers {
		img := images(w)
		if w.Release.Version != "" || img == nil {
			continue
		}
		name, r := release.Published(img.Original), &workers[i].Release
		if r.Line, r.Version, r.Arch = name.Line, name.Version, name.Arch; eksami.Family(name.Line).Known() {
			r.Version = string(eksami.Family(name.Line).At(name.Version).Release())
		}
	}
}

// countNodes completes each outcome's Workers in place, and dates them if that is wanted.
func (r Reader) countNodes(ctx context.Context, clusters []config.Cluster, outcomes []cluster.Outcome) (ages Ages, unread []finding.Finding) {
	images, unread := r.lookUp(ctx, clusters, outcomes)
	for i, out := range outcomes {
		imageOf := func(w cluster.Workers) *inventory.Image {
			return images[place{clusters[i].Account, w.Image.Region}][w.Image.ID]
		}
		nameReleases(out.Workers, imageOf)
		for _, w := range out.Workers {
			aged := Aged{Cluster: out.Report(clusters[i].Name).Cluster, Image: w.Image.ID, Release: w.Release.Version, Nodes: w.Count}
			if img := imageOf(w); img != nil {
				aged.Built = img.Built
			}
			ages.Images = append(ages.Images, aged)
		}
	}
	if !r.Ages {
		return Ages{}, unread
	}
	unread = append(unread, r.addFromEC2(ctx, &ages, clusters, outcomes)...)
	return ages, unread
}

// addFromEC2 adds the workers that no visit counts: those of a platform that amiferry only
// watches, of a cluster that did not answer, and of the node groups beside Karpenter.
func (r Reader) addFromEC2(ctx context.Context, ages *Ages, clusters []config.Cluster, outcomes []cluster.Outcome) (unread []finding.Finding) {
	var asked []config.Cluster
	visited := map[string]bool{}
	for i, c := range clusters {
		if visited[c.Name] = outcomes[i].Workers != nil; !visited[c.Name] || c.EKSCluster != "" {
			asked = append(asked, c)
		}
	}
	listed := r.Fleet.Nodes(ctx, asked)
	for _, u := range listed.Unread {
		unread = append(unread, place{u.Member, u.Region}.warning("Some nodes are missing from the chart, or have no age.", u.Err))
	}
	found := listed.Configured()
	for _, c := range asked {
		if len(found[c.Name]) == 0 && !visited[c.Name] {
			ages.Uncounted = append(ages.Uncounted, cmp.Or(c.Name, "kubectl's cluster"))
		}
		for _, group := range inventory.ByGroup(found[c.Name]) {
			n := group[0]
			missed := !visited[c.Name] || n.Platform == inventory.SelfManaged || n.Platform == inventory.NodeGroup && !kind.Of(c.Kind).NodeGroups
			if missed && n.Role == inventory.Worker {
				ages.Images = append(ages.Images, Aged{Cluster: c.Name, Image: n.Image.ID, Release: n.Image.Release, Built: n.Image.Built, Nodes: len(group)})
			}
		}
	}
	return unread
}
