package karpentersim

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
)

const older, newer = "al2023@v20260707", "al2023@v20260714"

type world struct {
	*Cluster
	t     *testing.T
	api   *kubesim.Server
	clock *sim.Clock
}

func start(t *testing.T, pool Pool) world {
	w := world{t: t, clock: sim.NewClock(time.Date(2026, 7, 20, 9, 0, 0, 0, time.UTC))}
	w.api = kubesim.New(w.clock)
	aws := &AWS{EC2: ec2sim.New(w.clock), Region: "eu-west-1"}
	aws.Release(older, "1.34")
	var err error
	w.Cluster, err = Install(t.Context(), w.api.Config(), aws, "shop")
	w.must(err)
	pool.Name, pool.Class = "general", "default"
	w.must(w.AddClass(t.Context(), Class{Name: "default", Alias: older}))
	w.must(w.AddPool(t.Context(), pool))
	w.pass(0)
	return w
}

func (w world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) pass(d time.Duration) {
	w.clock.Advance(d)
	w.must(w.Run(w.t.Context()))
}

func (w world) pin(alias string) { w.must(w.SetAlias(w.t.Context(), "default", alias)) }

func (w world) hasNodes(want string) {
	w.t.Helper()
	if got, err := w.Fleet(w.t.Context(), "general"); got != want || err != nil {
		w.t.Errorf("the nodes are %q, want %q: %v", got, want, err)
	}
}

func TestStatusOfAClass(t *testing.T) {
	for name, c := range map[string]struct {
		change func(world)
		want   string
	}{
		"all variants": {func(world) {}, "5 images, AMIsReady True at 1 of 1, ready true"},
		"some variants": {
			func(w world) { w.AWS.Publish(newer, "1.34", X86Nvidia); w.pin(newer) }, "4 images, AMIsReady True at 2 of 2, ready true",
		},
		"an upgrade leaves it stale and ready": {func(w world) { w.api.SetVersion("1.35") }, "5 images, AMIsReady True at 1 of 1, ready true"},
		"an edit to a pin that does not exist": {func(w world) { w.pin(newer) }, "5 images, AMIsReady True at 1 of 2, ready false"},
		"parameters with no image": {func(w world) {
			for _, img := range w.AWS.EC2.Images(w.AWS.Region) {
				w.AWS.EC2.Deregister(img.Ref)
			}
		}, "0 images, AMIsReady False at 1 of 1, ready false"},
		"a policy denies the image": {func(w world) { w.Fate = func(image.Image) Fate { return Denied } }, "5 images, AMIsReady True at 1 of 1, ready false"},
		"al2 from 1.33":             {func(w world) { w.pin("al2@v20250101") }, "5 images, AMIsReady False at 2 of 2, ready false"},
		"Bottlerocket's plain image serves twice": {
			func(w world) { w.AWS.Release("bottlerocket@v1.46.0", "1.34"); w.pin("bottlerocket@1.46.0") }, "5 images, AMIsReady True at 2 of 2, ready true",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, Pool{})
			c.change(w)
			w.pass(time.Minute)
			class, err := w.Class(t.Context(), "default")
			w.must(err)
			amis := meta.FindStatusCondition(class.Status.Conditions, "AMIsReady")
			got := fmt.Sprintf("%d images, AMIsReady %s at %d of %d, ready %t", len(class.Status.AMIs), amis.Status, amis.ObservedGeneration, class.Generation, class.Ready())
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestDriftKeepsToTheStrictestBudget(t *testing.T) {
	w := start(t, Pool{Nodes: 5, Budgets: []Budget{
		{Nodes: "30%"}, {Nodes: "0", Reasons: []string{"Empty"}}, {Nodes: "0", Schedule: "@daily", Duration: "1h"},
	}})
	w.AWS.Release(newer, "1.34")
	w.pin(newer)
	w.pass(time.Minute)
	w.hasNodes(older + ": 3, " + newer + ": 2")
	w.InSchedule = true
	w.Scale("general", 6)
	w.pass(time.Minute)
	w.hasNodes(older + ": 3, " + newer + ": 3")
}

func TestNodesThatNeverRegisterMarkThePoolUntilTheClassIsEdited(t *testing.T) {
	w := start(t, Pool{Nodes: 2})
	w.AWS.Release(newer, "1.34")
	w.Fate = func(image.Image) Fate { return NeverRegisters }
	w.pin(newer)
	for range 7 {
		w.pass(5 * time.Minute)
	}
	w.hasNodes(older + ": 2")
	failed := w.health()
	w.pin(older)
	w.pass(0)
	if got := failed + " " + w.health(); got != "False Unknown" {
		t.Errorf("the pool's health went %s", got)
	}
}

func (w world) health() string {
	pool, err := kube.Get[NodePool](w.t.Context(), w.Client, Pools, "general")
	w.must(err)
	return string(meta.FindStatusCondition(pool.Status.Conditions, "NodeRegistrationHealthy").Status)
}

// spoiled pins a release whose launches have a fate, and has two more nodes' worth of pods wait.
func spoiled(t *testing.T, fate Fate) world {
	w := start(t, Pool{Nodes: 1})
	w.AWS.Release(newer, "1.34")
	w.Fate = func(img image.Image) Fate { return map[bool]Fate{true: fate}[w.AWS.AliasOf(img.ID) == newer] }
	w.pin(newer)
	w.Scale("general", 3)
	return w
}

func (w world) state() string {
	claims, err := w.Claims(w.t.Context())
	w.must(err)
	pending, err := w.Pending(w.t.Context(), "general")
	w.must(err)
	return fmt.Sprintf("%d claims, %d pending, health %s", len(claims), pending, w.health())
}

func TestFailuresAndTheWayBack(t *testing.T) {
	for name, c := range map[string]struct {
		fate Fate
		// failing is after 10 minutes, back at once after the old pin is put back, and later 10 minutes on.
		failing, back, later string
	}{
		"a policy":           {Denied, "1 claims, 2 pending, health Unknown", "3 claims, 0 pending, health True", "3 claims, 0 pending, health True"},
		"no capacity":        {NoCapacity, "1 claims, 2 pending, health Unknown", "3 claims, 0 pending, health True", "3 claims, 0 pending, health True"},
		"death at launch":    {DiesAtLaunch, "1 claims, 2 pending, health Unknown", "3 claims, 0 pending, health True", "3 claims, 0 pending, health True"},
		"a launch fails":     {LaunchFails, "3 claims, 2 pending, health False", "3 claims, 2 pending, health Unknown", "3 claims, 0 pending, health False"},
		"it never registers": {NeverRegisters, "3 claims, 2 pending, health Unknown", "3 claims, 2 pending, health Unknown", "3 claims, 0 pending, health False"},
		"it is never ready":  {NeverReady, "3 claims, 2 pending, health True", "3 claims, 2 pending, health Unknown", "3 claims, 2 pending, health Unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			w := spoiled(t, c.fate)
			w.InterruptionQueue = true
			w.pass(0)
			w.pass(10 * time.Minute)
			got := [3]string{w.state()}
			w.pin(older)
			w.pass(0)
			got[1] = w.state()
			w.pass(10 * time.Minute)
			if got[2] = w.state(); got != [3]string{c.failing, c.back, c.later} {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestALostNodeUsesUpTheBudget(t *testing.T) {
	w := start(t, Pool{Nodes: 2})
	w.must(w.Lose(t.Context(), "general-00001"))
	w.pass(time.Minute)
	w.AWS.Release(newer, "1.34")
	w.pin(newer)
	w.pass(time.Hour)
	w.hasNodes(older + ": 2")
	w.must(w.Client.Delete(t.Context(), Claims, "general-00001", nil))
	w.pass(time.Minute)
	w.hasNodes(older + ": 1, " + newer + ": 1")
}

func TestAClaimWithNoPoolNeverDrifts(t *testing.T) {
	w := start(t, Pool{})
	w.must(w.AddClaim(t.Context(), "alone", "default", ArmNvidia))
	w.must(w.AddClaim(t.Context(), "orphan", "absent", X86))
	w.pass(0)
	w.AWS.Release(newer, "1.34")
	w.pin(newer)
	w.pass(time.Hour)
	claims, err := w.Claims(t.Context())
	if err != nil || len(claims) != 1 || !claims[0].Is("Initialized") || claims[0].Is("Drifted") || claims[0].Status.ImageID != w.AWS.Image(older, "1.34", ArmNvidia).ID {
		t.Errorf("got %+v, %v", claims, err)
	}
}
