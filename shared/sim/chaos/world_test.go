package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	upstream = "us-east-1"
	home     = "eu-west-1"
	abroad   = "eu-central-1"

	streamPath = "/scos.json"
	parameter  = "/amiferry/scos/x86_64"
	// mirrorYAML lacks its closing brace, so that more keys can follow.
	mirrorYAML = `{name: scos, source: {stream: "https://127.0.0.1` + streamPath + `", architectures: [x86_64]},
  regions: [` + home + `, ` + abroad + `], publish: /amiferry/scos`
)

// world is an account with the stack deployed, any members, and all that is true in it.
type world struct {
	engine
	stack
	record
	reader
	members
	rejections

	t      *testing.T
	config config.Config
	ec2    *ec2sim.Sim
	web    sim.Web
	ledger ledger.Memory
	events *sim.Events
	parsed parsed
	// sites holds every cluster that has a driver, and clusters those of OKD.
	sites    []*site
	clusters []*cluster
	releases []okdsim.Release
	// mirrored is the release in the mirror's stream.
	mirrored int
	// apis holds each cluster's API server by name, whatever its kind.
	apis  map[string]*kubesim.Server
	group *group
	rack  *rack
	// pins follow AWS's releases, and builds the hub's own.
	pins, builds *pinned
	azure        storage
	// windows holds when each cluster that has one may advance.
	windows map[string]span

	// steered says that people give controls in this seed.
	steered     bool
	controls    []*given
	controlNews []finding.Finding

	// clusterAPI is the chance that an OKD cluster serves that API.
	clusterAPI float64

	// whole says that the fleet has all of its parts.
	whole bool

	// bakes says that the clusters have alarms and bakes.
	bakes bool

	weather  weather
	outages  map[string]outage
	sabotage sabotage
	// sought is the invariant that the sabotage should break. Once it is caught, the schedule stops.
	sought       invariant
	rarity       rarity
	caught       bool
	serving      *call
	scheduleOnly bool
	wipedAt      time.Time

	// count says how often each thing happened, to show that the seeds reach it.
	count      map[string]int
	violations []violation
}

type cluster struct {
	*okdsim.Cluster
	*site
	trials
	api *kubesim.Server
	// capi is nil unless it serves Cluster API. templates holds the names of the copies that amiferry has made there.
	capi      *capisim.Cluster
	templates map[string]bool
	release   int
	sets      []*set
	// installed is the image that its sets start on, where people go back to that.
	installed string
	// putBack holds the releases that amiferry gave a set, and that a person's edit left every set behind.
	putBack []release
	// stirred is set while the controllers are due to run.
	stirred bool
	read    struct {
		sets     listing[okdsim.MachineSet]
		machines listing[okdsim.Machine]
	}
}

// set is what the test knows of a MachineSet.
type set struct {
	object
	authority
	// pausedAt is when a person paused it, or zero if it is not.
	pausedAt time.Time
	// arch is that of its instance type. A misfit is annotated with the other.
	arch   image.Arch
	misfit bool
}

func (c *cluster) place() place { return place{c.Account, c.Region} }

// simulate plays a story in a world of its own, and returns what is left of it.
func simulate(t *testing.T, seed uint64, story func(*world)) (w *world) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC)))
		dice := rand.NewPCG(seed, seed)
		w = &world{
			engine: engine{rng: rand.New(dice), dice: dice, calls: rand.New(rand.NewPCG(seed, 0)), bell: make(chan struct{}, 1)}, record: newRecord(), reader: newReader(),
			t: t, ec2: ec2sim.New(clock.Real{}), events: &sim.Events{Account: ec2sim.Account, Now: time.Now},
			stack: newStack(), azure: storage{complete: map[string]bool{}},
			apis: map[string]*kubesim.Server{}, outages: map[string]outage{}, count: map[string]int{},
		}
		w.ec2.Around = w.aroundEC2
		story(w)
		w.purge()
		w.drain()
	})
	return w
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Helper()
		w.t.Fatalf("%v\n%s", err, w.told())
	}
}

// note tells the story and counts.
func (w *world) note(kind, format string, args ...any) {
	w.count[kind]++
	w.tell(format, args...)
}

func (w *world) configure(yaml string) {
	w.tell("the config is\n%s", yaml)
	w.config = w.parse([]byte(yaml))
	w.deploy()
}

func (w *world) parse(yaml []byte) config.Config {
	cfg, err := config.Parse("amiferry.yaml", yaml)
	w.must(err)
	return cfg
}

// edited returns a config with a change, and leaves the present one as it is.
func (w *world) edited(change func(*config.Config)) config.Config {
	cfg := w.config
	cfg.Clusters, cfg.Mirrors = slices.Clone(cfg.Clusters), slices.Clone(cfg.Mirrors)
	change(&cfg)
	yaml, err := cfg.YAML()
	w.must(err)
	return w.parse(yaml)
}

var releaseNames = []string{"9.0.20250110-0", "9.0.20250510-0", "9.0.20250910-0", "9.0.20260110-0"}

// publish registers the releases. The last may have images in more regions.
func (w *world) publish(moreRegions ...string) {
	for i, name := range releaseNames {
		document := okdsim.Stream(name)
		if i == len(releaseNames)-1 {
			document = okdsim.Stream(name, moreRegions...)
		}
		release, err := okdsim.Publish(w.ec2, document)
		w.must(err)
		w.releases = append(w.releases, release)
		for arch, amis := range release.AMIs {
			for _, ami := range amis {
				w.trusted[ami.ID] = pedigree{release: i, arch: arch}
			}
		}
	}
}

func (w *world) source(release int, arch image.Arch) image.Ref {
	return w.releases[release].Source(arch)
}

func (w *world) mirror(release int) {
	w.mirrored = release
	w.web.Serve(streamPath, w.withDisk(release))
}

func (w *world) newAPI(name string) *kubesim.Server {
	w.apis[name] = kubesim.New(clock.Real{})
	w.apis[name].Before = w.beforeKube
	return w.apis[name]
}

func (w *world) install(settings config.Cluster, serial int, reverting bool) *cluster {
	w.tell("cluster %s is at release %d; its MCO reverts: %t", settings.Name, serial, reverting)
	c := &cluster{api: w.newAPI(settings.Name), release: serial}
	c.site = w.addSite(settings, site{adapter: okdAdapter{w, c}, writesAWS: true})
	c.trials = trials{fates: map[int]okdsim.Fate{}, everBad: map[int]bool{}, worked: map[release]time.Time{}}
	var err error
	c.Cluster, err = okdsim.Install(context.Background(), c.api.Config(), w.ec2, okdsim.Options{
		InfraID: c.name + "-x7k2p", Account: settings.Account, Region: settings.Region, Stream: w.releases[serial].JSON, Fallback: reverting,
	})
	w.must(err)
	w.clusters = append(w.clusters, c)
	return c
}

func (w *world) addSet(c *cluster, s set, spec okdsim.Set) {
	s.name = fmt.Sprintf("%s-%d", c.name, len(c.sets))
	spec.Name = s.name
	if s.arch == image.Arm {
		spec.InstanceType = "m6g.xlarge"
	}
	if s.misfit {
		spec.Annotations = map[string]string{"capacity.cluster-autoscaler.kubernetes.io/labels": "kubernetes.io/arch=amd64"}
	}
	if s.ignored {
		spec.Annotations = map[string]string{rollout.AnnotationIgnore: "true"}
	}
	w.tell("%s (%s, misfit %t, ignored %t) names %s", s.name, s.arch, s.misfit, s.ignored, spec.AMI)
	w.must(c.AddSet(context.Background(), spec))
	c.sets = append(c.sets, &s)
	c.add(&s.object, "machineset")
}

// cluster also finds one that has left the config. It is nil for another kind than OKD.
func (w *world) cluster(name string) *cluster {
	for _, c := range slices.Concat(w.clusters, w.gone) {
		if c.name == name {
			return c
		}
	}
	return nil
}

func (c *cluster) set(name string) *set {
	return c.sets[slices.IndexFunc(c.sets, func(s *set) bool { return s.name == name })]
}

// stored reads a set as the API with authority has it.
func (w *world) stored(c *cluster, name string) okdsim.MachineSet {
	if c.set(name).onClusterAPI() {
		return asMachineSet(w.objects(c), name)
	}
	sets := c.read.sets.at(w, c.api, c.Sets)
	return sets[slices.IndexFunc(sets, func(s okdsim.MachineSet) bool { return s.Name == name })]
}

// listing spares the checks from reading a cluster that has not changed.
type listing[T any] struct {
	version int
	items   []T
}

// at gives a list that its caller must not change.
func (l *listing[T]) at(w *world, api *kubesim.Server, list func(context.Context) ([]T, error)) []T {
	if version := api.Version(); version != l.version {
		items, err := list(context.Background())
		w.must(err)
		l.version, l.items = version, items
	}
	return l.items
}

func (w *world) machines(c *cluster) []okdsim.Machine {
	machines := c.read.machines.at(w, c.api, c.Machines)
	if c.capi != nil {
		return w.joinMachines(c, machines, w.objects(c))
	}
	return machines
}

// Ready reports whether a Machine of either API has a Ready node.
func (c *cluster) Ready(name string) bool {
	return c.Cluster.Ready(name) || c.capi != nil && c.capi.Ready(name)
}
