//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median(runs int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times)
	return times[runs/2]
}

func wakeup(cluster string) []byte {
	return fmt.Appendf(nil, `{"Records": [{"body": %q}]}`, fmt.Sprintf(`{"cluster": %q, "cause": "schedule"}`, cluster))
}

// connectAsAnother lets one API server stand for many clusters, by giving each
// entry its own infrastructure id, instance, and installer's copy in place of installed.
func (s *stack) connectAsAnother(c *cluster, name string, source image.Ref, installed string) {
	original, infraID := c.InfraID, name+"-x7k2p"
	c.InfraID = infraID
	rename := strings.NewReplacer(original, infraID, installed, c.AddInstallerCopy(source).ID)
	c.InfraID = original
	s.ec2.AddInstance(ec2sim.Instance{Region: c.Region, Tags: map[string]string{"kubernetes.io/cluster/" + infraID: "owned"}})
	s.storeKubeconfig(name, s.proxy(c, c.api.Admin, func(r *http.Response) error {
		defer r.Body.Close()
		body, err := io.ReadAll(r.Body)
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(rename.Replace(string(body)))), -1
		r.Header.Del("Content-Length")
		return err
	}))
}

// repairBarely times the writes of a repair alone, through the same kind of proxy and as many at a time as amiferry makes.
func (s *stack) repairBarely(c *cluster) time.Duration {
	ctx := s.t.Context()
	client, err := kube.New(s.proxy(c, c.api.AsUser(s.t, connect.User, time.Now().AddDate(1, 0, 0)), nil))
	programs.Must(s.t, err)
	defer client.Close()
	sets, setsErr := c.Sets(ctx)
	machines, machinesErr := c.Machines(ctx)
	programs.Must(s.t, errors.Join(setsErr, machinesErr))
	const id = "ami-0123456789abcdef0"
	patch := json.RawMessage(fmt.Sprintf(
		`{"metadata": {"annotations": {%[2]q: %[1]q, %[3]q: %[1]q, %[4]q: %[1]q}}, "spec": {"template": {"spec": {"providerSpec": {"value": {"ami": {"id": %[1]q}}}}}}}`,
		id, rollout.AnnotationApplied, okd.AnnotationSource, rollout.AnnotationPrevious))
	return timed(func() {
		programs.Must(s.t, errors.Join(parallel.MapLimit(converge.ParallelWrites, sets, func(set okdsim.MachineSet) error {
			return client.Patch(ctx, okd.MachineSets, set.Name, patch)
		})...))
		programs.Must(s.t, errors.Join(parallel.MapLimit(converge.ParallelWrites, machines, func(m okdsim.Machine) error {
			return client.Delete(ctx, okd.Machines, m.Name, &metav1.Preconditions{UID: &m.UID, ResourceVersion: &m.ResourceVersion})
		})...))
	})
}

// brokenCluster has five Machines to a set, all of which have failed. The copy that mends them is ready, and its event waits for settle.
func brokenCluster(b *testing.B, m *moto, sets int) (*stack, *cluster) {
	s := deploy(b, m, oneCluster)
	release := s.publish(scos9)
	c := s.install(startOKDServer(b, "4.19"), okdsim.Options{Stream: release.JSON})
	s.connectCounting(c, "prod")
	for i := range sets {
		c.addSet(okdsim.Set{Name: fmt.Sprint("set-", i), AMI: okd.AMI{ID: release.Source(image.X86).ID}, Replicas: 5})
	}
	c.launch()
	s.sweep()
	s.finishCopies()
	return s, c
}

// BenchmarkApply is the largest repair of BenchmarkCluster, by the CLI.
func BenchmarkApply(b *testing.B) {
	s, c := brokenCluster(b, startMoto(b), 1000)
	cmd := exec.Command(binary(b, "scripts/amiferry"), "apply")
	cmd.Dir, cmd.Env = s.dir, append(s.awsEnv("person"), "XDG_STATE_HOME="+s.dir)
	b.ReportMetric(timed(func() { b.ReportMetric(float64(programs.RunForPeak(b, cmd))/1e6, "peak-MB") }).Seconds(), "repair-s")
	if machines, err := c.Machines(b.Context()); err != nil || len(machines) > 0 {
		b.Fatalf("the repair left %d failed Machines: %v", len(machines), err)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkCluster repairs and then sweeps a cluster. A bare client has one of its own, since a repair leaves an API server slower.
func BenchmarkCluster(b *testing.B) {
	m := startMoto(b)
	for _, sets := range []int{10, 100, 1000} {
		var bare time.Duration
		b.Run(fmt.Sprint(sets, " sets, bare"), func(b *testing.B) {
			s, c := brokenCluster(b, m, sets)
			bare = s.repairBarely(c)
			b.ReportMetric(bare.Seconds(), "bare-s")
			b.ReportMetric(0, "ns/op")
		})
		b.Run(fmt.Sprint(sets, " sets"), func(b *testing.B) {
			s, c := brokenCluster(b, m, sets)
			start := time.Now()
			repair := timed(s.settle)
			b.ReportMetric(repair.Seconds(), "repair-s")
			b.ReportMetric(repair.Seconds()/bare.Seconds(), "times-bare")
			b.ReportMetric(c.lastPatch.Sub(start).Seconds(), "event-to-patched-s")
			if machines, err := c.Machines(b.Context()); err != nil || len(machines) > 0 || len(c.launch()) > 0 {
				b.Fatalf("the repair left %d failed Machines, or new ones fail: %v", len(machines), err)
			}
			b.ReportMetric(median(5, func() time.Duration { return timed(func() { s.invoke("reconcile", wakeup("prod")) }) }).Seconds(), "sweep-s")
			b.ReportMetric(float64(programs.Peak(s.functions["reconcile"].pids[0]))/1e6, "peak-MB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkHangingClusters sweeps 100 clusters, 16 at a time. Every tenth
// accepts the connection and never answers.
func BenchmarkHangingClusters(b *testing.B) {
	text := "region: eu-west-1\nclusters:\n"
	for i := range 100 {
		text += fmt.Sprintf("- {name: c%d, kubeconfigSecret: amiferry/c%[1]d}\n", i)
	}
	s := deploy(b, startMoto(b), text)
	release := s.publish(scos9)
	c := s.install(startOKDServer(b, "4.19"), okdsim.Options{Stream: release.JSON})
	source := release.Source(image.X86)
	installed := c.AddInstallerCopy(source).ID
	c.addSet(okdsim.Set{Name: "worker", AMI: okd.AMI{ID: installed}})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	programs.Must(b, err)
	defer silent.Close()
	for i := range 100 {
		if name := fmt.Sprint("c", i); i%10 == 0 {
			s.storeKubeconfig(name, &rest.Config{Host: "https://" + silent.Addr().String(), BearerToken: "t"})
		} else {
			s.connectAsAnother(c, name, source, installed)
		}
	}

	var mu sync.Mutex
	slowest := map[bool]time.Duration{}
	var g errgroup.Group
	g.SetLimit(16)
	start := time.Now()
	for i := range 100 {
		g.Go(func() error {
			var answer []byte
			took := timed(func() { answer = s.invoke("reconcile", wakeup(fmt.Sprint("c", i))) })
			hangs := i%10 == 0
			if want := map[bool]string{true: "ClusterUnreachable", false: "ImageInOrder"}[hangs]; !strings.Contains(string(answer), want) {
				return fmt.Errorf("cluster %d: %s", i, answer)
			}
			mu.Lock()
			defer mu.Unlock()
			slowest[hangs] = max(slowest[hangs], took)
			return nil
		})
	}
	programs.Must(b, g.Wait())
	b.ReportMetric(time.Since(start).Seconds(), "all-s")
	b.ReportMetric(slowest[true].Seconds(), "slowest-hanging-s")
	b.ReportMetric(slowest[false].Seconds(), "slowest-healthy-s")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkRegions copies one image to 1 and to 30 regions, with 100 ms added to each EC2 call.
func BenchmarkRegions(b *testing.B) {
	copyTo := func(count int) time.Duration {
		r := rig.New(config.Config{})
		source := r.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: "us-east-1"}, Name: "base"}})
		r.EC2.Around = func(_ ec2sim.Call, run func() error) error {
			time.Sleep(100 * time.Millisecond)
			return run()
		}
		var regions []string
		for i := range count {
			regions = append(regions, fmt.Sprint("eu-west-", i+1))
		}
		return timed(func() {
			_, err := r.Copy(b.Context(), fmt.Appendf(nil, `{"sourceImageId": %s, "sourceRegion": us-east-1, "regions": [%s]}`, source.ID, strings.Join(regions, ", ")))
			if started := r.EC2.TakeCalls().Count("CopyImage", ""); err != nil || started != count {
				b.Fatalf("%d copies were started: %v", started, err)
			}
		})
	}
	one, thirty := median(5, func() time.Duration { return copyTo(1) }), median(5, func() time.Duration { return copyTo(30) })
	b.ReportMetric(one.Seconds(), "one-s")
	b.ReportMetric(thirty.Seconds(), "thirty-s")
	b.ReportMetric(0, "ns/op")
}
