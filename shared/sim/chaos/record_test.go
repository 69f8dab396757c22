package chaos

import (
	"cmp"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// place is a region of an account.
type place struct{ account, region string }

// route is what there is one copy for. Every place has one key.
type route struct {
	source string
	place
}

func inHub(region string) place { return place{hub, region} }

// pedigree is the release that an image truly holds.
type pedigree struct {
	release int
	arch    image.Arch
	// built says that release counts the hub's own builds, and not the stream's releases.
	built bool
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
	// asked holds the places to which a person has asked for a copy.
	asked map[place]bool
	// firstShared holds the call that began to share each copy, and when it landed.
	firstShared map[string]grant
	// lastFailure is when the last copy that is bound to fail does so.
	lastFailure time.Time
	// writes lists the calls that changed something, or tried to.
	writes []*call

	old      map[place][]string
	custom   map[place]string
	stranger image.Ref
}

func newRecord() record {
	return record{
		trusted: map[string]pedigree{}, made: map[route][]string{}, failures: map[route]int{}, choices: map[route]string{},
		held: map[string]string{}, old: map[place][]string{}, custom: map[place]string{}, asked: map[place]bool{},
		firstShared: map[string]grant{},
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

// available is as a copy's own account sees it, or else the hub.
func (w *world) available(region, id string) bool {
	return w.launches(place{cmp.Or(w.trusted[id].route.account, hub), region}, id)
}

func (w *world) launches(at place, id string) bool {
	img, visible := w.ec2.Lookup(at.account, image.Ref{Region: at.region, ID: id})
	return visible && img.State == image.Available
}

// published is what the mirror's parameter holds in a place.
func (w *world) published(at place) string {
	return w.ec2.Parameter(at.region, "arn:aws:ssm:"+at.region+":"+at.account+":parameter"+parameter)
}
