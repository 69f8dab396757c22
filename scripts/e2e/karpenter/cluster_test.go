//go:build e2e

package karpenter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/ekssim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/karpenterstory"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// cluster is a real API server with Karpenter's controllers, on the world's clock.
type cluster struct {
	t *testing.T
	w *karpenterstory.World
	// settings is its entry in the config, and account the one that it is in.
	settings config.Cluster
	account  string
	// objects only makes and reads objects. Its simulation never runs.
	objects *karpentersim.Cluster
	// admin may do anything, and confined what amiferry may.
	admin, confined *kube.Client
	queue           *queue
	// replicas is the number of pods that each pool should have.
	replicas map[string]int
	// booted has the instances that have met their fate, and ended those that the queue has heard the end of.
	booted, ended map[string]bool
	podsMade      int
	checkPolicies sync.Once
	// rested is the version of the cluster when it last came to rest.
	rested string
}

func start(w *karpenterstory.World) karpenterstory.Karpenter { return startAs(w, w.Config.Clusters[0]) }

func startAs(w *karpenterstory.World, settings config.Cluster) *cluster {
	t := w.T
	c := &cluster{t: t, w: w, queue: newQueue(), replicas: map[string]int{}, booted: map[string]bool{}, ended: map[string]bool{}}
	c.settings, c.account = settings, cmp.Or(settings.Account, ec2sim.Account)
	// These two plugins count on controllers that do not run.
	api := programs.StartAPIServer(t, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition", "--watch-cache=false", "--enable-priority-and-fairness=false")
	api.Apply(t, programs.CRDs(t, "karpenter"))
	admin := api.OnClock(t, w.Clock)
	var err error
	c.objects, err = karpentersim.Install(t.Context(), admin, w.AWS, c.settings.Name)
	c.must(err)
	c.admin = c.objects.Client

	clock := c.startKarpenter(admin)
	tell := func() {
		_, err := fmt.Fprintln(clock, w.Clock.Now().Format(time.RFC3339Nano))
		c.must(err)
	}
	tell()
	w.Clock.OnAdvance(func() {
		tell()
		c.awaitClasses() // amiferry sleeps to give Karpenter time for them
	})
	c.connect(api, admin)
	return c
}

// startKarpenter returns the input that sets its clock.
func (c *cluster) startKarpenter(admin *rest.Config) io.Writer {
	env := []string{
		"KUBECONFIG=" + programs.KubeconfigFile(c.t, admin), "CLUSTER_NAME=" + c.settings.Name,
		"AWS_ENDPOINT_URL=" + c.startAWS(), "AWS_REGION=" + rig.Region, "AWS_ACCESS_KEY_ID=" + c.account, "AWS_SECRET_ACCESS_KEY=made-up",
		"ISOLATED_VPC=true", "DISABLE_CLUSTER_STATE_OBSERVABILITY=true",
	}
	if c.w.Story.InterruptionQueue {
		env = append(env, "INTERRUPTION_QUEUE=interruptions")
	}
	cmd := exec.Command(programs.Controllers(c.t, "karpenter"))
	cmd.Env = programs.Env(c.t, env...)
	clock, err := cmd.StdinPipe()
	c.must(err)
	logPath := programs.Start(c.t, cmd)
	c.t.Cleanup(func() { c.logErrors(logPath) })
	return clock
}

// logErrors shows each error of Karpenter's once.
func (c *cluster) logErrors(path string) {
	output, err := os.ReadFile(path)
	c.must(err)
	type entry struct{ Level, Controller, Message, Error string }
	seen := map[entry]bool{}
	for line := range bytes.Lines(output) {
		if e := (entry{}); json.Unmarshal(line, &e) == nil && e.Level == "ERROR" && !seen[e] {
			seen[e] = true
			c.t.Logf("Karpenter's %s: %s %s", e.Controller, e.Message, e.Error)
		}
	}
}

// startAWS returns the URL of every service that Karpenter calls.
func (c *cluster) startAWS() string {
	c.w.EC2.AddNetwork(rig.Region, map[string]string{"karpenter.sh/discovery": c.settings.Name})
	c.w.EC2.DeniesLaunch = func(img image.Image) bool { return c.w.Fate(img) == karpentersim.Denied }
	clusters := ekssim.New(c.w.Clock)
	described := clusters.Add(ekssim.Cluster{Account: c.account, Region: rig.Region, Name: c.settings.Name}, http.NotFoundHandler())
	c.t.Cleanup(described.Server.Close)
	server := httptest.NewServer(clusters.Before(c.queue.before(c.w.EC2)))
	c.t.Cleanup(server.Close)
	return server.URL
}

// connect leaves amiferry with only the rights that amiferry connect prints, under its admission policies.
func (c *cluster) connect(api *programs.APIServer, admin *rest.Config) {
	rbac, err := connect.EKSManifests(c.settings, nil)
	c.must(err)
	policies, err := connect.PolicyManifests(c.settings)
	c.must(err)
	api.Apply(c.t, string(rbac)+string(policies))

	amiferry := rest.CopyConfig(admin)
	amiferry.UserAgent, amiferry.Impersonate = "", rest.ImpersonationConfig{UserName: "reconcile", Groups: []string{eks.Group}}
	c.w.Reach(c.settings.Name, amiferry)
	c.confined, err = kube.New(amiferry)
	c.must(err)
}

// awaitConfined needs a class to try its write on.
func (c *cluster) awaitConfined() {
	programs.Eventually(c.t, "the admission policies", func() error {
		if found := connect.Confined(c.t.Context(), c.confined, c.settings); len(found) != 1 || found[0].State != finding.OK {
			return fmt.Errorf("%+v", found)
		}
		return nil
	})
}

func (c *cluster) Objects() *karpentersim.Cluster { return c.objects }

func (c *cluster) must(err error) {
	c.t.Helper()
	programs.Must(c.t, err)
}
