// Package inventory finds the nodes of Kubernetes clusters in EC2, by their tags,
// and dates their boot images. It only reads, and needs no way into a cluster.
package inventory

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	// parallelPlaces bounds memory, as each place holds a page of instances while it is read.
	parallelPlaces = 24
	// progressStep is how many nodes are found between two reports of progress.
	progressStep = 500
)

// Place is one region of one account.
type Place struct {
	Account cloud.Account
	Region  string
	// Tag, if set, narrows the listing to the cluster that has this name in its tags.
	Tag string
}

// Node is a running instance of a cluster.
type Node struct {
	// Account is always an id. Member is as in the config: "" for the hub.
	Account, Member, Region string
	// Tag is the cluster's name in the tags. Cluster is the same, unless it is Configured.
	Tag, Cluster string
	Configured   bool
	Platform     Platform
	// Group is its MachineSet, node group, pool or the like, or "" if nothing shows one.
	Group string
	// Class is its EC2NodeClass, if Karpenter launched it.
	Class    string
	Role     Role
	Instance string
	Launched time.Time
	// Image is shared by the nodes that booted it, and is never nil.
	Image *Image

	// machine is the name of an instance that no Auto Scaling group launched.
	machine string
	// onEKS says that EKS has tagged it as one of a cluster's.
	onEKS bool
}

// InOwnEKSGroup reports whether it is in a self-managed Auto Scaling group of an EKS cluster.
func (n Node) InOwnEKSGroup() bool { return n.Platform == SelfManaged && n.onEKS && n.Group != "" }

// Image is a boot image. What is not known is empty.
type Image struct {
	ID, Name string
	Arch     image.Arch
	// Release is the version in its original's name, or else in that of the earliest copy that has one.
	Release string
	// Built is when the original was made. Undated says why that is not known.
	Built   time.Time
	Undated string
	// Newest is the latest release in its series, by the same publisher.
	Newest string
	// Sources lists the ids that it was copied from, the nearest first.
	Sources []string
	// Original is the image whose name gave the Release.
	Original image.Image
}

// Age is how long ago the image was built.
func (i *Image) Age(now time.Time) (age time.Duration, known bool) {
	if i.Built.IsZero() {
		return 0, false
	}
	return max(0, now.Sub(i.Built)), true
}

// Days is Age in whole days.
func (i *Image) Days(now time.Time) (days int, known bool) {
	age, known := i.Age(now)
	return int(age / (24 * time.Hour)), known
}

// OlderThan is true of an image of unknown age too.
func (i *Image) OlderThan(limit time.Duration, now time.Time) bool {
	age, known := i.Age(now)
	return !known || age > limit
}

// Unread is a look that failed. Nodes of that place may be missing or undated.
type Unread struct {
	Member, Region string
	Err            error
	// Listed says that the place's nodes are all there, and only some ages are missing.
	Listed bool
}

// Inventory is what was read.
type Inventory struct {
	// Nodes is in the order of Sort.
	Nodes  []Node
	Unread []Unread
}

// Reader reads places side by side. Its calls grow with pages and distinct images.
type Reader struct {
	// Newest adds a search for each publisher's latest releases.
	Newest bool
	// Progress, if set, is called as the reading goes on, never concurrently.
	Progress func(Progress)
}

// Progress counts the places that are done, and the nodes so far.
type Progress struct{ Done, Places, Nodes int }

// Read lists the places' nodes. A place that fails holds up no other.
func (r Reader) Read(ctx context.Context, places ...Place) (all Inventory) {
	var mu sync.Mutex
	progress := Progress{Places: len(places)}
	advance := func(done, nodes int) {
		mu.Lock()
		defer mu.Unlock()
		progress.Done, progress.Nodes = progress.Done+done, progress.Nodes+nodes
		if r.Progress != nil && (nodes == 0 || progress.Nodes%progressStep == 0) {
			r.Progress(progress)
		}
	}
	advance(0, 0)
	for _, part := range parallel.MapLimit(parallelPlaces, places, func(p Place) Inventory {
		defer advance(1, 0)
		return r.read(ctx, p, func() { advance(0, 1) })
	}) {
		all.Nodes, all.Unread = append(all.Nodes, part.Nodes...), append(all.Unread, part.Unread...)
	}
	Sort(all.Nodes)
	return all
}

func (r Reader) read(ctx context.Context, p Place, count func()) (part Inventory) {
	images, seen := map[string]*Image{}, map[string]bool{}
	for _, filter := range filtersFor(p.Tag) {
		err := p.Account.EachRunning(ctx, p.Region, filter, func(i cloud.Running) {
			n, isNode := fromTags(i.Tags)
			if !isNode || seen[i.ID] || p.Tag != "" && n.Tag != p.Tag {
				return
			}
			if images[i.ImageID] == nil {
				images[i.ImageID] = &Image{ID: i.ImageID}
			}
			n.Account, n.Member, n.Region, n.Cluster = i.Account, p.Account.Member, p.Region, n.Tag
			n.Instance, n.Launched, n.Image = i.ID, i.Launched, images[i.ImageID]
			part.Nodes, seen[i.ID] = append(part.Nodes, n), true
			count()
		})
		if err != nil { // half a list would pass for a whole one
			return Inventory{Unread: []Unread{{Member: p.Account.Member, Region: p.Region, Err: err}}}
		}
	}
	for _, err := range date(ctx, p, images) {
		part.Unread = append(part.Unread, Unread{Member: p.Account.Member, Region: p.Region, Err: err, Listed: true})
	}
	for i := range part.Nodes {
		part.Nodes[i].recognizeOKD()
	}
	if r.Newest {
		findNewest(ctx, p.Account, images)
	}
	return part
}

// Sort orders nodes by account, region, cluster and group, and then from the oldest image.
func Sort(nodes []Node) {
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Tag, b.Tag),
			cmp.Compare(a.Group, b.Group), a.Image.Built.Compare(b.Image.Built), cmp.Compare(a.Image.ID, b.Image.ID), cmp.Compare(a.Instance, b.Instance))
	})
}

// ByCluster splits sorted nodes into those of each cluster.
func ByCluster(nodes []Node) [][]Node { return runs(nodes, sameCluster) }

// ByGroup splits sorted nodes into those of each cluster, group and image.
func ByGroup(nodes []Node) [][]Node {
	return runs(nodes, func(a, b Node) bool { return sameCluster(a, b) && a.Group == b.Group && a.Image.ID == b.Image.ID })
}

// sameCluster goes by the tags, since an entry may have the name that another cluster has there.
func sameCluster(a, b Node) bool {
	return a.Account == b.Account && a.Region == b.Region && a.Tag == b.Tag
}

func runs(nodes []Node, same func(a, b Node) bool) (list [][]Node) {
	start := 0
	for i := range nodes {
		if i+1 == len(nodes) || !same(nodes[i], nodes[i+1]) {
			list, start = append(list, nodes[start:i+1:i+1]), i+1
		}
	}
	return list
}
