package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

const vendor = "999988887777"

// channel is a line of upstream images, and the parameter that names its present one.
type channel struct {
	parameter, family string
	// builds are those that have not been recalled, from the oldest.
	builds []*build
}

func (ch *channel) head() *build { return ch.builds[len(ch.builds)-1] }

// build is one upstream image.
type build struct {
	image.Image
	*channel
	serial int
	// rebuilt is a late build of a lower version, which the parameter never names.
	rebuilt bool
	// superseded is when the channel moved on from the recall.
	recalled, superseded, disabled time.Time
	disabledCopy                   image.Ref
	// publishedBy holds the publish paths that have held it.
	publishedBy map[string]bool
}

// sharedAccount is a world in which two stacks each have a mirror of one name.
type sharedAccount struct {
	*world
	other                  *neighbour
	server, daily, private *channel
	builds                 []*build
	// followed holds the channels that each publish path's mirror has ever had as its source.
	followed map[string][]*channel
}

func byName(pattern string) string {
	return fmt.Sprintf("{owner: %q, name: %q, region: %s}", vendor, pattern, upstream)
}

func byParameter(ch *channel) string {
	return fmt.Sprintf("{ssmParameter: %s, region: %s}", ch.parameter, upstream)
}

// twoStacksDay is a story of mirrors: sources are corrected, releases are recalled
// and copies are disabled, all under faults and beside another stack.
func twoStacksDay(w *world) {
	w.weather = w.drawWeather()
	a := &sharedAccount{world: w, followed: map[string][]*channel{}}
	a.draw()
	w.ec2.Around = a.around
	length := w.between(4*sweepInterval, 8*sweepInterval)
	a.schedule(length)
	for range 3 + w.rng.IntN(10) {
		w.after(w.between(0, length), a.happen)
	}
	w.runFor(length)
	a.settle()
}

func (a *sharedAccount) schedule(length time.Duration) {
	for _, sweep := range []func(){a.sweep, a.other.sweep} {
		for at := a.between(0, time.Minute); at < length; at += sweepInterval {
			a.after(at, sweep)
		}
	}
}

func (a *sharedAccount) draw() {
	e := &a.engine
	a.ec2.InvisibleFor = a.between(0, copies.Grace/4)
	a.ec2.CopyTime = a.ec2.InvisibleFor + a.between(time.Second, 4*time.Minute)
	a.server, a.daily = &channel{parameter: "/server", family: "os-server-"}, &channel{parameter: "/daily", family: "os-daily-"}
	a.private = &channel{parameter: "/private", family: "private-"}
	first := pick(e, byName("os-*"), byName("os-server-*"), byParameter(a.daily), byParameter(a.server), byParameter(a.server))
	second := pick(e, byName("private-*"), byParameter(a.private), byParameter(a.private), byParameter(a.server))
	// Only the claim tells two channels of one family apart, so those start with no old copies.
	namesakes := first == byParameter(a.server) && second == byParameter(a.private) && a.chance(0.7)
	if namesakes {
		a.private.family = a.server.family
	}
	yaml := func(stack, source, path, principal string) string {
		return fmt.Sprintf("{%s, copies: {encrypted: false}, mirrors: [{name: scos, source: %s, regions: [%s, %s], publish: %s, prune: {keep: 1}%s%s}]}",
			stack, source, home, abroad, path, pick(e, "", fmt.Sprint(", soak: ", 2*soakTime)), pick(e, "", fmt.Sprintf(", shareWith: [%q]", principal)))
	}
	a.configure(yaml("region: "+home, first, "/amiferry/scos", partner))
	a.other = a.deployNeighbour(yaml(pick(e, "stackName: other", "region: "+abroad), second, "/other", customer))
	for _, ch := range []*channel{a.server, a.daily, a.private} {
		a.release(ch)
		time.Sleep(time.Second)
	}
	for _, m := range a.mirrors() {
		a.followed[m.Publish] = a.channels(m)
		for _, ch := range a.channels(m) {
			if b := ch.head(); !namesakes && len(a.made[route{b.ID, inHub(home)}]) == 0 && a.chance(0.6) {
				a.addUnscopedCopy(b)
			}
		}
	}
	a.ec2.TakeChanges()
}

func (a *sharedAccount) mirrors() []config.Mirror {
	return []config.Mirror{a.config.Mirrors[0], a.other.config.Mirrors[0]}
}

// channels lists those that a mirror's source means.
func (a *sharedAccount) channels(m config.Mirror) []*channel {
	return slices.DeleteFunc([]*channel{a.server, a.daily, a.private}, func(ch *channel) bool {
		return m.Source.SSMParameter != ch.parameter && !image.Match(m.Source.Name, ch.family+"1")
	})
}

// addUnscopedCopy leaves a copy as the first release did, with a claim that names no stack.
func (a *sharedAccount) addUnscopedCopy(b *build) {
	tags := image.Lineage{Source: b.Ref, SourceOwner: vendor, SourceCreated: b.Created, Key: image.KeyNone, Attempt: 1}.AsTags()
	tags[string(image.MirrorClaim("scos"))] = "true"
	id := a.addOwn(inHub(home), b.Name, b.ID, tags)
	a.noteCopy(route{b.ID, inHub(home)}, id)
	a.note("old claim", "%s is an old copy of %s", id, b.Name)
}

func (a *sharedAccount) register(ch *channel, version int) *build {
	b := &build{channel: ch, serial: len(a.builds), publishedBy: map[string]bool{}}
	// Dates have whole seconds in tags, and two builds must not tie.
	created := time.Now().Truncate(time.Second).Add(time.Duration(b.serial-100) * time.Second)
	b.Image = a.ec2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
		Ref: image.Ref{Region: upstream}, Name: fmt.Sprintf("%s9.%d-b%d", ch.family, version, b.serial), Owner: vendor, Created: created,
	}})
	a.builds, a.trusted[b.ID] = append(a.builds, b), pedigree{release: b.serial, arch: image.X86}
	a.tell("upstream builds %s, %s", b.Name, b.ID)
	return b
}

func (a *sharedAccount) release(ch *channel) {
	ch.builds = append(ch.builds, a.register(ch, len(a.builds)+1))
	a.ec2.SetParameter(upstream, ch.parameter, ch.head().ID)
	for _, b := range a.builds {
		// A pattern can match several channels.
		if !b.recalled.IsZero() && b.superseded.IsZero() && (b.channel == ch || a.config.Mirrors[0].Source.Name == "os-*") {
			b.superseded = time.Now()
		}
	}
}

func (a *sharedAccount) happen() {
	m := pick(&a.engine, a.mirrors()...)
	ch := pick(&a.engine, a.channels(m)...)
	switch a.rng.IntN(10) {
	case 0, 1:
		a.release(ch)
	case 2, 3:
		a.release(ch)
		a.after(a.between(sweepInterval, 3*sweepInterval), func() { a.recall(ch) })
	case 4:
		a.correct()
	case 5, 6:
		a.disable(ch)
	case 7:
		a.count["rebuilt"]++
		a.register(ch, 0).rebuilt = true
	case 8:
		a.wipeLedger()
	}
	if a.chance(0.4) {
		a.pruneDue()
		a.other.pruneDue()
	}
}

func (a *sharedAccount) recall(ch *channel) {
	if len(ch.builds) == 1 || a.scheduleOnly {
		return
	}
	b := ch.head()
	a.note("recalled", "upstream takes %s back", b.Name)
	b.recalled, ch.builds = time.Now(), ch.builds[:len(ch.builds)-1]
	a.ec2.SetParameter(upstream, ch.parameter, ch.head().ID)
	a.ec2.EditImage(b.Ref, func(img *ec2sim.Image) { img.Public = false })
	if a.chance(0.5) {
		a.after(a.between(sweepInterval, 2*sweepInterval), func() {
			if !a.scheduleOnly {
				a.release(ch)
			}
		})
	}
}

func (a *sharedAccount) correct() {
	a.redeploy(func(cfg *config.Config) {
		source := &cfg.Mirrors[0].Source
		switch {
		case source.Name == "os-*":
			source.Name = "os-server-*"
		case source.SSMParameter == a.daily.parameter:
			source.SSMParameter = a.server.parameter
		default:
			return
		}
		a.note("corrected", "the source is now %+v", *source)
	})
	m := a.config.Mirrors[0]
	a.followed[m.Publish] = append(a.followed[m.Publish], a.channels(m)...)
}

// disable spares a channel's first build, so that a higher version always outranks a rebuilt one.
func (a *sharedAccount) disable(ch *channel) {
	b, region := ch.head(), pick(&a.engine, home, abroad)
	for _, id := range a.copies(route{b.ID, inHub(region)}, image.Available) {
		if len(ch.builds) > 1 && b.disabled.IsZero() && a.mayTakeUp(region, id) {
			a.note("disabled", "a person disables %s, a copy of %s", id, b.Name)
			b.disabled, b.disabledCopy = time.Now(), image.Ref{Region: region, ID: id}
			a.ec2.Disable(b.disabledCopy)
		}
	}
}

func TestSeedsOfTwoStacks(t *testing.T) {
	runSeeds(t, 60, twoStacksDay, []string{
		"old claim", "corrected", "recalled", "disabled", "rebuilt", "published", "shared", "pruned",
		"kept a recalled release back", "went back with upstream", "left a disabled release", "shared by two stacks",
	})
}

func TestSabotageOfTwoStacksIsCaught(t *testing.T) {
	t.Parallel()
	asNeighbour := func(cfg *config.Config) { cfg.StackName = "other" }
	uncorrected := func(cfg *config.Config) {
		if source := &cfg.Mirrors[0].Source; source.Name != "" {
			source.Name = "os-*"
		}
	}
	catchSabotage(t, twoStacksDay, map[string]plot{
		"claims name no stack":        {rewriteReplies(`@[^<]*</key>`, `</key>`), ownImages, 2},
		"two stacks pass for one":     {sabotage{onConfig: asNeighbour}, ownImages, 1},
		"a correction is ignored":     {sabotage{onConfig: uncorrected}, ownImages, 4},
		"a lower version goes unseen": {rewriteReplies(`-9\.0-`, `-9.999-`), versionKept, 16},
		"a recall goes unseen":        {rewriteReplies(`amiferry:source-created`, `other`), recallKept, 27},
		"a recall is forgotten":       {rewriteReplies(`recalled</value>`, `</value>`), recallKept, 33},
		"disabled copies go unseen":   {stripRequest("DescribeImages", `IncludeDisabled=true&`), disabledKept, 4},
	})
}
