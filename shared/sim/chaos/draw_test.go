package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// draw makes up the account that a seed starts from.
func (w *world) draw() { w.drawAccount(w.drawConfig) }

func (w *world) drawAccount(drawConfig func() string) {
	w.ec2.CopyTime, w.ec2.InvisibleFor = w.between(time.Minute, 6*time.Minute), w.between(0, copies.Grace-20*time.Second)
	if w.chance(0.15) || w.rarity == unseenCopies {
		w.ec2.InvisibleFor = w.between(copies.Grace, 2*copies.Grace)
	}
	w.ec2.CopyTime = max(w.ec2.CopyTime, w.ec2.InvisibleFor)
	w.tell("a copy takes %s and is invisible for %s", w.ec2.CopyTime, w.ec2.InvisibleFor)
	w.publish(pick(&w.engine, nil, nil, []string{home})...)
	w.configure(drawConfig())
	w.mirror(pick(&w.engine, 1, 2))

	for _, settings := range w.config.Clusters {
		if settings.Kind == config.OKD {
			w.install(settings, pick(&w.engine, 1, 2), w.chance(0.35))
		}
	}
	w.stranger = w.ec2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
		Ref: image.Ref{Region: upstream}, Name: "scos-9.0.20260801-0-x86_64", Owner: "999988887777", Boot: image.Boot{ENA: true},
	}}).Ref
	for _, at := range w.places() {
		w.drawImages(at)
	}
	for _, c := range w.clusters {
		w.drawTrials(c)
		for range 1 + w.rng.IntN(3) {
			w.drawSet(c)
		}
		c.api.Admit = okdsim.Webhook
		w.stir(c)
	}
	w.drawGroup()
	w.drawRack()
	for range pick(&w.engine, 0, 0, 1, 2) {
		w.changeSettings()
	}
	w.ec2.TakeChanges()
}

func (w *world) drawConfig() string {
	prune := func() string { return pick(&w.engine, "", ", prune: {keep: 1}", ", prune: {olderThan: 1d}") }
	soak := func() string { return pick(&w.engine, "", "", fmt.Sprint(", soak: ", soakTime)) }
	var b strings.Builder
	// The default key does not allow sharing.
	fmt.Fprintf(&b, "region: %s\ncopies: %s\nclusters:\n", home, pick(&w.engine, "{}", "{encrypted: false}", "{kmsKeys: {"+home+": alias/a, "+abroad+": alias/b}}"))
	for i, name := range []string{"red", "blue"}[:pick(&w.engine, 1, 1, 1, 2)] {
		region := home
		if i > 0 && w.chance(0.3) {
			region = abroad
		}
		mode := pick(&w.engine, config.Follow, config.Follow, config.Follow, config.Repair)
		if w.chance(0.1) {
			mode = pick(&w.engine, config.Propose, config.Report)
		}
		fmt.Fprintf(&b, "- {name: %s, region: %s, kubeconfigSecret: %[1]s, mode: %[3]s%s}\n", name, region, mode, prune()+soak()+pick(&w.engine, "", ", canary: false"))
	}
	if w.chance(0.2) {
		fmt.Fprintf(&b, "- {name: %s, kind: kops}\n", kopsName)
	}
	if w.chance(0.1) {
		fmt.Fprintf(&b, "- {name: %s, kind: eks-anywhere, kubeconfigSecret: %[1]s}\n", rackName)
	}
	if w.chance(0.4) {
		fmt.Fprintf(&b, "mirrors:\n- %s%s}\n", mirrorYAML, prune()+soak()+pick(&w.engine, "", "", "", azureYAML))
	}
	return b.String()
}

// addOwn gives an account an image that is two months old.
func (w *world) addOwn(at place, name, from string, tags map[string]string) string {
	made := copiesIn(w.config, at.account)
	return w.ec2.AddImage(ec2sim.Image{Encrypted: made.Key(at.region) != image.KeyNone, KMSKey: made.KMSKeys[at.region], Image: image.Image{
		Owner: at.account, Ref: image.Ref{Region: at.region}, Name: name, CopiedFrom: from, Tags: tags, Created: time.Now().AddDate(0, -2, 0), Boot: image.Boot{ENA: true},
	}}).ID
}

// asCopyOf returns a release's image, and the tags of a copy of it in a place.
func (w *world) asCopyOf(release int, at place) (image.Image, map[string]string) {
	source, _ := w.ec2.Lookup(ec2sim.Account, w.source(release, image.X86))
	return source, image.Lineage{Source: source.Ref, SourceOwner: source.Owner, SourceCreated: source.Created, Key: copiesIn(w.config, at.account).Key(at.region), Attempt: 1}.AsTags()
}

func (w *world) addOldCopy(at place, release int, claims ...image.Claim) string {
	source, tags := w.asCopyOf(release, at)
	for _, claim := range claims {
		tags[string(claim)] = "true"
	}
	id := w.addOwn(at, source.Name, source.ID, tags)
	w.noteCopy(route{source.ID, at}, id)
	w.old[at] = append(w.old[at], id)
	w.tell("%s is an old copy of release %d in %s", id, release, at)
	return id
}

// drawImages gives a place a past, and images that must never be taken for a copy.
func (w *world) drawImages(at place) {
	w.custom[at] = w.addOwn(at, "hardened", "", nil)
	if w.chance(0.3) {
		source, tags := w.asCopyOf(2, at)
		w.tell("%s has forged tags", w.addOwn(at, source.Name, w.stranger.ID, tags))
		w.tell("%s is another cluster's installer copy", w.addOwn(at, "other-master", source.ID, map[string]string{
			"kubernetes.io/cluster/other": "owned", "sourceAMI": source.ID, "sourceRegion": upstream,
		}))
	}

	for release := range pick(&w.engine, 0, 1, 2, 2) {
		var claims []image.Claim
		for _, c := range w.clusters {
			if c.place() == at && w.chance(0.8) {
				claims = append(claims, image.ClusterClaim(c.InfraID))
			}
		}
		if slices.Contains(streamPlaces(w.config), at) {
			claims = append(claims, image.MirrorClaim("scos"))
		}
		id := w.addOldCopy(at, release, claims...)
		switch w.rng.IntN(6) {
		case 0:
			w.ec2.AddInstance(ec2sim.Instance{Account: at.account, Region: at.region, ImageID: id, State: "stopped"})
			w.held[id] = "a stopped instance"
		case 1:
			w.ec2.AddTemplate(ec2sim.LaunchTemplate{Name: id, Region: at.region, Versions: []cloud.Template{{Image: id}}})
			w.held[id] = "a launch template"
		}
	}
}

func (w *world) drawSet(c *cluster) {
	s := set{arch: image.X86}
	ami := okd.AMI{ID: w.source(c.release, image.X86).ID}
	switch kind, old := w.rng.IntN(12), w.old[c.place()]; {
	case kind == 0:
		ami = c.InstallerFilter()
	case kind == 1:
		ami = c.InstallerFilter()
		id := c.AddInstallerCopy(w.source(c.release, image.X86)).ID
		w.trusted[id] = pedigree{release: c.release, arch: image.X86, onlyFor: c}
	case kind == 2:
		s.chosen = pick(&w.engine, w.custom[c.place()], missingImage)
		ami.ID = s.chosen
	case kind <= 5 && len(old) > 0:
		ami.ID, s.ignored = pick(&w.engine, old...), kind == 5
	case kind == 6 && !c.Fallback: // that MCO knows one architecture
		s.arch, ami.ID = image.Arm, w.source(c.release, image.Arm).ID
	case kind == 7 && !c.Fallback:
		s.arch, s.misfit = image.Arm, true
	}
	w.addSet(c, s, okdsim.Set{AMI: ami, Replicas: w.rng.IntN(2)})
}
