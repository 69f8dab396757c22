package chaos

import (
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// route is what there is one copy for. Every region has one key.
type route struct{ source, region string }

// pedigree is the release that an image truly holds.
type pedigree struct {
	release int
	arch    image.Arch
	// onlyFor is the cluster whose installer made it, and route is set for a copy.
	onlyFor *cluster
	route   route
}

// record is the test's own account of the images. It never goes by their tags.
type record struct {
	trusted  map[string]pedigree
	made     map[route][]string
	failures map[route]int
	choices  map[route]string
	// held says what, outside the clusters, uses an image.
	held     map[string]string
	requests []request
	// lastFailure is when the last copy that is bound to fail does so.
	lastFailure time.Time
	// writes lists the calls that changed something, or tried to.
	writes []*call

	old      map[string][]string // by region
	custom   map[string]string   // by region
	stranger image.Ref
}

func newRecord() record {
	return record{
		trusted: map[string]pedigree{}, made: map[route][]string{}, failures: map[route]int{}, choices: map[route]string{},
		held: map[string]string{}, old: map[string][]string{}, custom: map[string]string{},
	}
}

func (w *world) noteCopy(r route, id string) {
	w.made[r] = append(w.made[r], id)
	if p, ok := w.trusted[r.source]; ok {
		p.route = r
		w.trusted[id] = p
	}
}

// copies lists a route's images that are in one of the states, visible or not.
func (w *world) copies(r route, states ...image.State) (ids []string) {
	for _, img := range w.ec2.Images(r.region) {
		if slices.Contains(w.made[r], img.ID) && slices.Contains(states, img.State) {
			ids = append(ids, img.ID)
		}
	}
	return ids
}

// image returns an image as EC2 has it, visible or not. One that is gone is the zero Image.
func (w *world) image(region, id string) ec2sim.Image {
	for _, img := range w.ec2.Images(region) {
		if img.ID == id {
			return img
		}
	}
	return ec2sim.Image{}
}

func (w *world) available(region, id string) bool {
	img, visible := w.ec2.Lookup(ec2sim.Account, image.Ref{Region: region, ID: id})
	return visible && img.State == image.Available
}
