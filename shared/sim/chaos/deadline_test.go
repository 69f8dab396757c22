package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	redYAML  = "{name: red, region: " + home + ", kubeconfigSecret: red}"
	blueYAML = "{name: blue, region: " + abroad + ", kubeconfigSecret: blue}"
)

// broken installs clusters whose sets all name another region's image. Their
// failed launches go unheard.
func (w *world) broken(yaml string, sets int) {
	w.publish()
	w.configure(yaml)
	w.mirror(1)
	w.scheduleOnly = true
	for _, settings := range w.config.Clusters {
		c := w.install(settings, 1, false)
		for range sets {
			w.addSet(c, set{arch: image.X86}, okdsim.Set{AMI: okd.AMI{ID: w.source(1, image.X86).ID}, Replicas: 1})
		}
		w.stir(c)
	}
	w.ec2.TakeChanges()
	w.runFor(2 * time.Second)
}

// sweepOnce returns the invocations that one tick of the schedule leads to.
func (w *world) sweepOnce() []*invocation {
	first := len(w.invocations)
	w.sweep()
	w.drain()
	return w.invocations[first:]
}

func runOf(runs []*invocation, fn function, cause string) *invocation {
	return runs[slices.IndexFunc(runs, func(inv *invocation) bool { return inv.function == fn && inv.cause == cause })]
}

func (inv *invocation) took() time.Duration { return inv.ended.Sub(inv.started) }

func (inv *invocation) found(reason finding.Reason) bool {
	return slices.ContainsFunc(inv.findings, func(f finding.Finding) bool { return f.Reason == reason })
}

// repaired counts a cluster's sets that can launch.
func (w *world) repaired(name string) (n int) {
	c := w.cluster(name)
	for _, s := range c.sets {
		if w.launches(c.place(), w.stored(c, s.name).AMI().ID) {
			n++
		}
	}
	return n
}

func (w *world) expect(holds bool, format string, args ...any) {
	if !holds {
		w.t.Helper()
		w.t.Errorf(format, args...)
	}
}

// scene plays a story that needs no seed of its own. It fails on any violation,
// and on any function that Lambda had to stop.
func scene(t *testing.T, story func(*world)) {
	simulate(t, 1, func(w *world) {
		story(w)
		for _, inv := range w.invocations {
			w.expect(!inv.timedOut, "%s ran out of time", inv)
		}
		w.expect(len(w.violations) == 0, "violations: %v", w.violations)
		if w.t.Failed() {
			w.t.Log("\n" + w.told())
		}
	})
}

// silence has an endpoint accept calls and never answer. An empty action means all.
func silence(s service, place, action string) weather {
	return weather{script: func(c *call) fault {
		if c.service == s && c.place == place && (action == "" || c.action == action) {
			return hung
		}
		return none
	}}
}

func TestSilentEndpointHoldsUpNoOtherCluster(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		weather
		want   finding.Reason
		within time.Duration
	}{
		// A write with no answer is followed by the usual 2 seconds and one more look, since it may have landed.
		"the cluster":   {silence(kubeService, "red", ""), finding.ClusterUnreachable, 11 * time.Second},
		"its lists":     {silence(kubeService, "red", "LIST machines"), finding.ClusterUnreachable, 11 * time.Second},
		"its patches":   {silence(kubeService, "red", "PATCH machinesets"), finding.ClusterUnreachable, 13 * time.Second},
		"its deletions": {silence(kubeService, "red", "DELETE machines"), finding.ClusterUnreachable, 15 * time.Second},
		"its region":    {silence(awsService, home, ""), finding.AWSUnavailable, time.Minute},
		"its images":    {silence(awsService, home, "DescribeImages"), finding.AWSUnavailable, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, func(w *world) {
				w.broken("clusters: ["+redYAML+", "+blueYAML+"]", 2)
				w.sweepOnce()
				w.runFor(w.ec2.CopyTime)
				w.weather = tc.weather
				runs := w.sweepOnce()
				red, blue := runOf(runs, reconcileFunction, "cluster/red"), runOf(runs, reconcileFunction, "cluster/blue")
				w.expect(red.err == nil && red.found(tc.want), "red ended with %v and %v, want %s", red.err, red.findings, tc.want)
				w.expect(red.took() < tc.within, "red took %s, want under %s", red.took(), tc.within)
				w.expect(w.repaired("blue") == 2 && blue.ended.Before(red.ended), "blue was held up")
				w.settle()
			})
		})
	}
}

func TestSilentRegionHoldsUpNoOtherCopy(t *testing.T) {
	t.Parallel()
	scene(t, func(w *world) {
		w.broken("mirrors: ["+mirrorYAML+"}]", 0)
		w.weather = silence(awsService, abroad, "")
		w.expect(runOf(w.sweepOnce(), discoverFunction, "the schedule").found(finding.AWSUnavailable), "discover says nothing of the region")
		w.expect(len(w.ec2.Copies(home)) == 1, "the mirror's other region got no copy")
		w.copyByHand(w.source(2, image.X86), []string{abroad, home})
		w.drain()
		w.expect(len(w.ec2.Copies(home)) == 2 && len(w.requests) == 2, "the request's other region got no copy")
		w.settle()
	})
}

func TestSilentStreamIsAFinding(t *testing.T) {
	t.Parallel()
	scene(t, func(w *world) {
		w.broken("mirrors: ["+mirrorYAML+"}]", 0)
		w.weather = silence(webService, "", "")
		run := runOf(w.sweepOnce(), discoverFunction, "the schedule")
		w.expect(run.found(finding.StreamUnreachable) && run.took() < 30*time.Second, "discover took %s to find %v", run.took(), run.findings)
		w.settle()
	})
}

func TestSilentAzureOnlyDelaysTheDisk(t *testing.T) {
	t.Parallel()
	for _, action := range []string{http.MethodHead, writePages} {
		t.Run(action, func(t *testing.T) {
			scene(t, func(w *world) {
				w.broken("mirrors: ["+mirrorYAML+azureYAML+"}]", 0)
				w.weather = silence(azureService, "", action)
				run := runOf(w.sweepOnce(), stageFunction, event.TypeVHDDiscovered)
				w.expect(run.found(finding.AzureUnavailable) && run.took() < sweepInterval, "stage took %s to find %v", run.took(), run.findings)
				w.expect(len(w.ec2.Copies(home)) == 1, "the mirror's copies were held up")
				w.settle()
			})
		})
	}
}

func TestSilentLedgerStopsNoRepair(t *testing.T) {
	t.Parallel()
	scene(t, func(w *world) {
		w.broken("{clusters: ["+redYAML+"], mirrors: ["+mirrorYAML+"}]}", 2)
		w.weather = silence(ledgerService, "", "")
		w.sweepOnce()
		w.runFor(w.ec2.CopyTime)
		w.sweepOnce()
		w.expect(w.repaired("red") == 2, "the cluster was not repaired")
		w.expect(w.ec2.Parameter(abroad, parameter) == "", "the mirror published with the controls unread")
		w.expect(len(w.beliefs["cluster/red machineset/red-0"].findings) > 0, "no one heard of the repair")
		w.weather = weather{}
		w.sweepOnce()
		w.expect(w.ec2.Parameter(abroad, parameter) != "", "the mirror did not publish once the ledger answered")
	})
}

func TestSilentTopicDelaysOnlyTheNews(t *testing.T) {
	t.Parallel()
	scene(t, func(w *world) {
		w.broken("clusters: ["+redYAML+"]", 2)
		w.weather = silence(snsService, "", "")
		w.sweepOnce()
		w.runFor(w.ec2.CopyTime)
		w.sweepOnce()
		w.expect(w.repaired("red") == 2 && len(w.inbox) == 0, "%d sets were repaired, with %d messages", w.repaired("red"), len(w.inbox))
		w.settle()
		w.expect(len(w.inbox) == 1, "%d messages followed, want 1", len(w.inbox))
	})
}

// Each timeout cuts the same slow repair short at another call.
func TestRepairNearItsDeadlineStopsCleanly(t *testing.T) {
	t.Parallel()
	const sets = 10
	reached := map[int]bool{}
	for timeout := 40 * time.Second; timeout < 2*time.Minute; timeout += 7 * time.Second {
		t.Run(timeout.String(), func(t *testing.T) {
			scene(t, func(w *world) {
				w.broken("clusters: ["+redYAML+"]", sets)
				w.sweepOnce()
				w.runFor(w.ec2.CopyTime)
				usual := w.timeouts[reconcileFunction]
				w.timeouts[reconcileFunction], w.weather.lag = timeout, 8*time.Second
				run := runOf(w.sweepOnce(), reconcileFunction, "cluster/red")
				reached[w.repaired("red")] = true
				w.expect(run.err == nil, "the run failed, which blocks the cluster's queue: %v", run.err)
				w.expect(!finding.Any(run.findings, finding.Attention), "a person was called for nothing: %v", run.findings)

				w.runFor(w.weather.lag)
				w.timeouts[reconcileFunction], w.weather.lag = usual, 0
				w.sweepOnce()
				w.expect(w.repaired("red") == sets, "the next run left %d sets", sets-w.repaired("red"))
				for _, s := range w.cluster("red").sets {
					w.expect(total(s.patches) == 1, "%s was patched %d times", s.name, total(s.patches))
				}
				w.settle()
			})
		})
	}
	if len(reached) < 3 {
		t.Errorf("the runs stopped after %v sets; want none, some and all", reached)
	}
}

func TestCopyNearItsDeadlineIsCarriedOn(t *testing.T) {
	t.Parallel()
	// The request is cut short in its first look-up, and in CopyImage.
	for _, action := range []string{"DescribeImages", "CopyImage"} {
		t.Run(action, func(t *testing.T) {
			scene(t, func(w *world) {
				w.broken(fmt.Sprint("region: ", home), 0)
				w.timeouts[copyFunction], w.weather = 40*time.Second, silence(awsService, home, action)
				w.copyByHand(w.source(1, image.X86), []string{home})
				w.drain()
				w.expect(len(w.requests) == 1 && len(w.ec2.Copies(home)) == 0, "want a pending answer and no copy yet")
				w.settle()
				w.expect(w.count["copied by hand"] == 1, "the schedule did not finish the copy")
			})
		})
	}
}

func total(counts map[string]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
