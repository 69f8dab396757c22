package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

type invariant string

const (
	oneCopy       invariant = "one live copy for each source, region and key"
	sameChoice    invariant = "all callers choose the same copy"
	fitImage      invariant = "only an available, compatible and trusted image is used"
	usedImageKept invariant = "no image in use is pruned"
	ownObjects    invariant = "nothing else in a cluster is written"
	modeKept      invariant = "a cluster's kind and mode limit what is written"
	denyKept      invariant = "no denied release is written, published or newly shared"
	soakKept      invariant = "no image is followed or published before it has soaked"
	rightlyShared invariant = "only a mirror's copy is shared, and only with those configured"
	wholeDisk     invariant = "a complete blob holds the published disk, and is not written again"
	converges     invariant = "the schedule alone converges"
	staysQuiet    invariant = "a settled system writes nothing"
	trueNews      invariant = "the last notification is true"
)

type violation struct {
	invariant
	detail string
}

func (w *world) violate(i invariant, format string, args ...any) {
	v := violation{i, fmt.Sprintf(format, args...)}
	w.tell("VIOLATED: %s: %s", v.invariant, v.detail)
	w.violations = append(w.violations, v)
	w.caught = w.caught || i == w.sought
}

// watchOutside is watch for a call that no cluster's adapter takes.
func (w *world) watchOutside(c *call) func() {
	if c.service == kubeService && c.writes {
		w.violate(ownObjects, "%s sends %s", c.by, c)
	}
	check := func() {}
	switch c.action {
	case "DescribeImages":
		if c.fault != lost {
			check = func() { noteShown(c) }
		}
	case "CopyImage":
		check = w.watchCopy(c)
	case "DeregisterImage":
		check = w.watchPrune(c)
	case "PutParameter":
		check = w.watchPublish(c)
	case "ModifyImageAttribute", "ModifySnapshotAttribute":
		check = func() { w.checkSharing(c) }
	case markBlob, writePages, resizeBlob, createBlob:
		check = func() { w.checkBlob(c) }
	}
	return check
}

// watch looks at the world before a call, and returns the check to run after it.
func (w *world) watch(c *call) func() {
	if c.writes {
		w.writes = append(w.writes, c)
		w.checkMode(c)
		w.checkAccount(c)
	}
	if c.service == kubeService && c.by.lookedAt[c.place].IsZero() {
		c.by.lookedAt[c.place] = time.Now()
	}
	var check func()
	for _, s := range w.sites {
		if check == nil {
			check = s.watch(c)
		}
	}
	if check == nil {
		check = w.watchOutside(c)
	}
	return func() {
		if c.status == http.StatusOK || c.status == http.StatusCreated {
			check()
		}
	}
}

func noteShown(c *call) {
	for _, item := range bytes.Split(c.reply, []byte("<imageId>"))[1:] {
		c.by.saw[image.Ref{Region: c.place, ID: field(item, "", "<")}] = image.State(field(item, "<imageState>", "<"))
		c.by.sawAt[field(item, "", "<")] = time.Now()
	}
}

func (w *world) watchCopy(c *call) (check func()) {
	r := route{field(c.body, "SourceImageId=", "&"), c.at()}
	if _, trusted := w.trusted[r.source]; !trusted {
		w.violate(fitImage, "%s copies %s, which no stream or person named", c.by, r.source)
	}
	w.ec2.Heal() // an earlier call may have left its late failure unused
	doomed := w.chance(w.weather.failLate)
	if doomed {
		w.ec2.FailLate("An internal error has occurred.")
	}
	return func() {
		id := field(c.reply, "<imageId>", "<")
		if slices.Contains(w.made[r], id) {
			w.note("token reused", "EC2 knows the token, and answers %s", id)
			return
		}
		w.noteCopy(r, id)
		w.note("copied", "%s is a new copy of %s in %s", id, r.source, r.place)
		w.after(w.ec2.CopyTime, w.announceChanges)
		if doomed {
			w.count["failed late"]++
			w.failures[r]++
			w.lastFailure = time.Now().Add(w.ec2.CopyTime)
		}
		if live := w.copies(r, image.Pending, image.Available); len(live) > 1 && w.ec2.InvisibleFor < copies.Grace {
			w.violate(oneCopy, "%v are all copies of %s in %s", live, r.source, r.place)
		} else if len(live) > 1 {
			w.count["duplicated"]++
		}
	}
}

// flawOf says why a run may not give an image to a cluster, or else publish it. It is "" for a fit one.
func (w *world) flawOf(by *invocation, region, id string, arch image.Arch, c *cluster) string {
	shown := by.saw[image.Ref{Region: region, ID: id}]
	switch p, trusted := w.trusted[id]; {
	case !trusted, p.onlyFor != nil && p.onlyFor != c, c != nil && p.release > c.release:
		return "is not of this stream"
	case p.arch != arch:
		return fmt.Sprintf("is %s, for %s", p.arch, arch)
	case shown != image.Available:
		return fmt.Sprintf("EC2 showed it as %q", shown)
	}
	return ""
}

// checkCopy holds that a run uses the one copy of its place.
func (w *world) checkCopy(by *invocation, at place, id string) {
	if r := w.trusted[id].route; r != (route{}) && r.place != at {
		w.violate(ownAccount, "%s uses %s, a copy in %s, in %s", by, id, r.place, at)
	} else {
		w.checkChoice(by, at.region, id)
	}
}

func (w *world) checkChoice(by *invocation, region, id string) {
	r := w.trusted[id].route
	if r == (route{}) {
		return
	}
	if earlier := w.choices[r]; earlier != id && w.available(region, earlier) {
		w.violate(sameChoice, "%s chooses %s, and another chose %s", by, id, earlier)
	}
	w.choices[r] = id
}

func (w *world) watchPrune(c *call) (check func()) {
	id := field(c.body, "ImageId=", "&")
	img, user := w.image(c.place, id), w.userOf(c.at(), id)
	if user == "" && len(img.SharedWith) > 0 && !w.sharedUnseen(c.by, id) {
		user = "its being shared"
	}
	return func() {
		w.count["pruned"]++
		w.checkPruneNotFrozen(c.by, img.Image)
		if user != "" {
			w.violate(usedImageKept, "%s deletes %s, in spite of %s", c.by, id, user)
		}
		w.announceChanges()
	}
}

func (w *world) userOf(at place, id string) string {
	switch r := w.trusted[id].route; {
	case r == route{}:
		return "its not being amiferry's"
	case w.held[id] != "":
		return w.held[id]
	case w.published(at) == id:
		return "the published parameter"
	case w.group.names(id):
		return "the kops group"
	case w.trusted[id].built:
		return w.builds.objectOn(id)
	}
	for _, c := range slices.Concat(w.clusters, w.gone) {
		for _, s := range c.sets {
			if stored := w.stored(c, s.name); stored.AMI().ID == id || strings.Contains(stored.Annotations[rollout.AnnotationPrevious], id) {
				return s.ref
			}
		}
		if user := w.templateUsing(c, id); user != "" {
			return user
		}
		for _, m := range w.machines(c) {
			if m.Spec.ProviderSpec.Value.AMI.ID == id {
				return "machine/" + m.Name
			}
		}
	}
	return ""
}

func asJSON(value any) []byte {
	data, _ := json.Marshal(value) // plain data
	return data
}
