package chaos

import (
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// adapter is all that the rules of a rollout know of a platform. It answers from what the
// simulators did, never from what amiferry says. The rules are in the rules_*_test.go files.
type adapter interface {
	// watch returns the check to run after a call, or nil if the call is not this cluster's.
	// It hands a write to watchWrite, and a new canary to checkCanary.
	watch(*call) (check func())
	// names gives the value that an object has now, and wanted the release that its source names.
	names(*object) string
	wanted(*object) release
	about(value string) boot
	history(release) history
	denial(config.Lifecycle, release) denial
	// flaw says why a run may not give an object a value, or is "". The object is nil for a canary.
	flaw(by *invocation, o *object, value string) string
	// nodeKnown reports whether a run could know of a node that forbids it to take an object back from a value.
	nodeKnown(by *invocation, o *object, value string) bool
	lives(canary) bool
	// failuresIn lists the values that a finished run reports as failed.
	failuresIn(*invocation) []string
	// busy reports whether time alone may still change something. It decides only how long to wait.
	busy(lastWrite time.Time) bool
	// checkSettled holds a settled object to the platform's own rules, and reports whether it should follow its source.
	checkSettled(*object) (follows bool)
}

// site is the test's own account of a cluster that has a driver.
type site struct {
	adapter
	name, account string
	// replaces says that a write replaces the running nodes, and writesAWS that the cluster's runs may write to AWS.
	replaces, writesAWS bool
	// noSpare says that it boots no canary whatever its settings, since its smallest object goes first.
	noSpare bool
	objects []*object
	// canaries holds those that amiferry has made, and props what it made for them to stand on.
	canaries, props []canary
	paused          bool
	// alarmedAt is when its alarm went into ALARM, or zero if it is not.
	alarmedAt time.Time
	// newImagesAt is when an upgrade of Kubernetes gave each alias other images, or zero.
	newImagesAt time.Time
	// releases holds the runs of `amiferry release`.
	releases []*invocation
}

// object names an image for some nodes.
type object struct {
	*site
	// name is as commands take it, and ref as findings spell it.
	name, ref string
	// owned is set if a tool such as Flux tracks it.
	ignored, owned, adopted bool
	// proposedOnly is set while it is a Cluster API set, which amiferry repairs and never advances.
	proposedOnly bool
	// chosen is the value that a person last gave it on purpose.
	chosen string
	// undone is set once something has taken back a write that replaced its nodes.
	undone bool
	// left is the newest release that a person rolled it back from.
	left *release

	// previous is what it named before amiferry's last write, which patchedBy made. patches counts the writes of each value.
	previous  string
	patchedBy *invocation
	patches   map[string]int
	// advanced says that its present value was written over one that launched.
	advanced bool
	// changedAt is when amiferry or a person last changed its value.
	changedAt time.Time
	// undoneFrom is the value that amiferry last took it back from, unasked.
	undoneFrom string
}

// release means the same in every cluster. The zero release is none, as for a person's own image.
type release struct {
	// line and version are as a control names it.
	line, version string
	serial        int
	arch          image.Arch
}

func (r release) String() string { return r.line + "@" + r.version }

// boot is the truth about a value, in one cluster.
type boot struct {
	release
	value string
	// floats says that it follows its source by itself, as @latest does.
	floats bool
	// since is when its soak began.
	since, recalled time.Time
	launches        bool
	// dud says that it gives no node anywhere, and failed that one of its launches here was bound to give none.
	dud, failed bool
	// shownDead says that it gives no node here, and that a sweep after the faults had the proof.
	shownDead bool
	// nodes counts the nodes that have ever been Ready.
	nodes int
}

// history is what has come of a release in one cluster.
type history struct {
	// values are those that stand for it.
	values []string
	// booted says that it has given a Ready node, and everBad that its launches have at some time been bound to fail.
	booted, everBad bool
	// turnedDown says that a person has taken the cluster off it, and showsNode that a sweep is sure to see a node of it.
	turnedDown, showsNode bool
	// workedFrom is when its first worker was Ready, and works says that it has one now. Only a story with bakes needs them.
	workedFrom time.Time
	works      bool
}

// denial is what deny in the config says of a release.
type denial int

const (
	allowed denial = iota
	denied
	// deniedAfar is by an id that only another account or region can explain.
	deniedAfar
)

// canary is one attempt to boot a value.
type canary struct {
	name, value string
	by          *invocation
	// recorded is the earliest that the attempt can have been noted.
	recorded, made time.Time
	// number is that of its attempt, and repeated says that it got no instance and was made again under that number.
	number   int
	repeated bool
}

// view is what a run was last shown of a cluster's nodes.
type view struct {
	// failing holds, by ref, the objects that get no node. A run may call one ok only if it has a finding on each of the refs in its list.
	failing map[string][]string
	// withNode holds the values, as nodeKnown keys them, that had a Ready node.
	withNode map[string]bool
	// shown is what those two come from, in OKD.
	shown shown
}

func (w *world) addSite(settings config.Cluster, s site) *site {
	s.name, s.account = settings.Name, accountOf(settings)
	w.sites = append(w.sites, &s)
	return &s
}

// site is nil for a cluster that amiferry only watches.
func (w *world) site(name string) *site {
	if i := slices.IndexFunc(w.sites, func(s *site) bool { return s.name == name }); i >= 0 {
		return w.sites[i]
	}
	return nil
}

func (s *site) add(o *object, kind string) {
	o.site, o.ref, o.patches = s, kind+"/"+o.name, map[string]int{}
	s.objects = append(s.objects, o)
}

// objectOf is nil for a finding on anything else.
func (w *world) objectOf(f finding.Finding) *object {
	if s := w.site(f.Cluster); s != nil {
		if i := slices.IndexFunc(s.objects, func(o *object) bool { return o.ref == f.Object }); i >= 0 {
			return s.objects[i]
		}
	}
	return nil
}

// edited notes that someone other than amiferry has written the object's value.
func (o *object) edited(chosen string) { o.chosen, o.patchedBy, o.changedAt = chosen, nil, time.Now() }

// needsPerson reports whether its changes are only proposed.
func (o *object) needsPerson(mode config.Mode) bool {
	return o.owned || o.proposedOnly || mode == config.Propose || o.replaces && (!o.adopted || o.undone)
}
