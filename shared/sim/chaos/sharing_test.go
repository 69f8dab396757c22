package chaos

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

const (
	partner      = "444455556666"
	customer     = "777788889999"
	organization = "arn:aws:organizations::444455556666:organization/o-a1b2c3d4e5"
	// outsider is never in shareWith.
	outsider = "123456789012"
)

func (w *world) mirrorHolds(region, id string) bool {
	return w.trusted[id].route != route{} && slices.ContainsFunc(image.Copy{Image: w.image(region, id).Image}.Claims(), func(claim image.Claim) bool {
		name, _ := claim.Mirror()
		return name == "scos"
	})
}

// shareByHand lets an outsider launch a copy that the mirror shares.
func (w *world) shareByHand() {
	for _, img := range w.ec2.Copies(home) {
		if len(img.SharedWith) > 0 && w.mayTakeUp(home, img.ID) {
			w.note("shared by hand", "a person shares %s with %s", img.ID, outsider)
			w.ec2.EditImage(img.Ref, func(img *ec2sim.Image) { img.SharedWith = append(img.SharedWith, outsider) })
			return
		}
	}
}

// checkSharing judges a change to the permissions of an image or its snapshot.
func (w *world) checkSharing(c *call) {
	form, err := url.ParseQuery(string(c.body))
	w.must(err)
	id := form.Get("ImageId")
	var m config.Mirror
	if len(c.by.config.Mirrors) > 0 { // only the first is ever shared
		m = c.by.config.Mirrors[0]
	}
	for _, img := range w.ec2.Images(c.place) {
		if img.Snapshots[0] == form.Get("SnapshotId") {
			id = img.ID
		}
	}
	for _, key := range slices.Sorted(maps.Keys(form)) {
		switch principal := form.Get(key); {
		case strings.Contains(key, ".Remove."):
			w.count["unshared"]++
		case !strings.Contains(key, ".Add."):
		case c.at() == inHub(upstream) && slices.ContainsFunc(mirrorPlaces(c.by.config), func(at place) bool { return at.account == principal }):
			w.count["lent"]++
		case !slices.Contains(m.ShareWith, principal) || !w.mirrorHolds(c.place, id):
			w.violate(rightlyShared, "%s shares %s with %s", c.by, id, principal)
		default:
			w.count["shared"]++
			if form.Has("ImageId") && len(w.image(c.place, id).SharedWith) <= len(m.ShareWith) {
				w.firstShared[id] = grant{c.by, time.Now()}
			}
			w.checkDeny(c.by, m.Lifecycle, id)
			w.checkNotDenied(deed{c.by, "", w.releaseOf(id), fmt.Sprintf("%s shares %s", c.by, id)}, false)
		}
	}
}

// checkShared compares who has each settled copy, and its snapshot, with shareWith.
func (w *world) checkShared() {
	for _, at := range w.soundMirrorPlaces() {
		m := w.mirrorSettings()
		for _, img := range w.ec2.Copies(at.region) {
			if img.Owner == at.account && img.State == image.Available && w.mirrorHolds(at.region, img.ID) {
				var snapshot ec2sim.Snapshot
				w.ec2.EditSnapshot(img.Snapshots[0], func(s *ec2sim.Snapshot) { snapshot = *s })
				w.checkAccess(m, img, img.ID, img.SharedWith, m.ShareWith)
				w.checkAccess(m, img, snapshot.ID, snapshot.SharedWith, cloud.Accounts(m.ShareWith))
			}
		}
	}
}

func (w *world) checkAccess(m config.Mirror, img ec2sim.Image, what string, have, want []string) {
	for _, principal := range want {
		if !slices.Contains(have, principal) && !w.denies(m.Lifecycle, img.ID) {
			w.violate(converges, "%s is not shared with %s", what, principal)
		}
	}
	for _, principal := range have {
		// What a person has shared is theirs on a copy that has another user, or that the mirror does not share.
		theirs := principal == outsider && (len(image.Copy{Image: img.Image}.Holders()) > 1 || len(m.ShareWith) == 0)
		if !slices.Contains(want, principal) && !theirs && !w.heardIn(img.Owner, "image/"+img.String(), finding.AccessUnexplained) {
			w.violate(accessEnds, "%s is still shared with %s", what, principal)
		}
	}
}

type grant struct {
	by *invocation
	at time.Time
}

// sharedUnseen reports whether a run with another shareWith shared a copy after the
// pruner's last look at it. EC2 cannot make a deletion depend on anything.
func (w *world) sharedUnseen(pruner *invocation, id string) bool {
	g, shared := w.firstShared[id]
	return shared && g.at.After(pruner.sawAt[id]) && len(pruner.config.Mirrors[0].ShareWith) == 0
}
