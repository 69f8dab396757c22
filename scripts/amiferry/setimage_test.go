package main

import (
	"context"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func eksaWithCluster(t testing.TB) (*eksaCLI, eksatest.Site, *kubesim.Server) {
	c := eksaNewCLI(t)
	server := kubesim.New(c.clock)
	cfg := server.Config()
	cfg.UserAgent = "controller"
	client, err := kube.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	api := httptest.NewServer(server)
	t.Cleanup(api.Close)
	c.write("kubeconfig", "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: '"+api.URL+"'}}]}")
	t.Setenv("KUBECONFIG", "kubeconfig")
	return c, eksatest.NewSite(t, client, c.manifest), server
}

func (c *eksaCLI) setImage() string { return "set-image --url " + c.images + "/other/ubuntu-1-31.gz" }

// play has the controller take one step each time that the command waits.
func (c *eksaCLI) play(steps ...func()) {
	c.clock.OnAdvance(func() {
		if len(steps) > 0 {
			steps[0]()
			steps = steps[1:]
		}
	})
}

func eksaWrites(server *kubesim.Server) []kubesim.Request {
	return slices.DeleteFunc(server.TakeRequests(), func(r kubesim.Request) bool { return !r.Writes() })
}

// eksaSlowYes lets something happen while the question is on the screen.
type eksaSlowYes func()

func (meanwhile eksaSlowYes) Read(p []byte) (int, error) {
	meanwhile()
	return copy(p, "y\n"), io.EOF
}

func TestSetImageWritesNothingUnlessAllIsWell(t *testing.T) {
	c, site, server := eksaWithCluster(t)
	c.run(c.setImage()+" --yes", exitRemains, "type=cp has 0 spares and needs 1", "Nothing was changed")
	c.run(c.setImage()+" --yes --fail-on waiting", exitRemains, "Nothing was changed")
	site.AddHost("cp-4", "cp", false)
	c.run(c.setImage()+" --yes --dry-run", exitRemains, "planned", "every node is re-imaged")
	c.run(c.setImage()+"?Expires=1&Signature=made-up --yes", exitRemains, "ImageURLExpires")
	c.run("set-image --url ubuntu.gz", exitError, "not an HTTP URL")
	c.run("set-image", exitError, "--url")
	c.run(c.setImage(), exitRemains, "[y/N]", "Nothing was changed")
	if got := eksaReasons(t, c.run(c.setImage()+" -o json", exitRemains, "SPARES FREE")); !strings.HasSuffix(got, "ImageURLSet") {
		t.Errorf("declined: got %s", got)
	}

	c.stdin = eksaSlowYes(func() { site.Patch(eksatest.Datacenters, "prod", `{"metadata":{"labels":{"a":"b"}}}`) })
	c.run(c.setImage()+" --fail-on warning", exitRemains, "changed after it was checked")
	c.stdin = eksaSlowYes(func() { site.Patch(eksatest.Hosts, "cp-4", `{"metadata":{"labels":{"type":"other"}}}`) })
	c.run(c.setImage(), exitRemains, "type=cp has 0 spares")

	if writes := eksaWrites(server); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestSetImageRefusesAURLThatDoesNotAnswer(t *testing.T) {
	c, site, server := eksaWithCluster(t)
	site.AddHost("cp-4", "cp", false)
	silent := "set-image --yes --no-wait --url http://" + programs.Address(t) + "/ubuntu-1-31.gz"
	c.run(silent, exitRemains, "ImageURLUnreachable", "--offline", "Nothing was changed")

	// A group with no machine installs nothing now, and would be left unable to grow.
	site.Patch(eksatest.Datacenters, "prod", `{"spec": {"osImageURL": null}}`)
	for _, name := range []string{"prod-cp", "prod-workers"} {
		site.Patch(eksatest.MachineConfigs, name, `{"spec": {"osImageURL": "`+c.images+`/old/ubuntu-1-31.gz"}}`)
	}
	site.StartScaling(0)
	site.Settle()
	site.Status(eksatest.Deployments, "prod-md-0", `{"replicas": 0, "readyReplicas": 0, "upToDateReplicas": 0}`)
	silent += " --machine-config prod-workers"
	c.run(silent, exitRemains, "ImageURLUnreachable", "!re-imaged")
	if writes := eksaWrites(server); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
	c.run(silent+" --offline", exitDone, "ImageURLSet")
}

func TestSetImagePatchesOnceAndWatches(t *testing.T) {
	c, site, server := eksaWithCluster(t)
	site.AddHost("cp-4", "cp", false)
	var down atomic.Bool
	server.Before = func(kubesim.Request) error {
		if down.Load() {
			return apierrors.NewServiceUnavailable("rolling")
		}
		return nil
	}
	c.play(site.StartRoll, func() { down.Store(true) }, func() { down.Store(false) }, site.Settle)
	c.stdin = strings.NewReader("y\n")
	c.run(c.setImage(), exitDone, "do not put the old URL back", "still watching", "ReimageDone")
	c.run(c.setImage(), exitDone, "is already")

	want := []kubesim.Request{{Manager: kube.Manager, Method: "PATCH", Plural: "tinkerbelldatacenterconfigs", Name: "prod", Group: "anywhere.eks.amazonaws.com"}}
	if diff := cmp.Diff(want, eksaWrites(server)); diff != "" {
		t.Error(diff)
	}
	if got := site.Get(eksatest.Datacenters, "prod").Metadata.Annotations["amiferry/previous"]; got != c.images+"/old/ubuntu-1-31.gz" {
		t.Errorf("recorded %q", got)
	}
}

// Ctrl-C comes before each request in turn, while the roll never ends.
func TestAnInterruptedSetImageNeverSucceeds(t *testing.T) {
	for last, watched := int32(1), false; !watched; last++ {
		c, site, server := eksaWithCluster(t)
		site.AddHost("cp-4", "cp", false)
		ctx, interrupt := context.WithCancel(t.Context())
		var seen atomic.Int32
		server.Before = func(kubesim.Request) error {
			if seen.Add(1) == last {
				interrupt()
			}
			return nil
		}
		c.play(func() { watched = true; interrupt() })
		var out strings.Builder
		a := &app{stdin: c.stdin, stdout: &out, stderr: &out, clock: c.clock, loadAWS: noAWS}
		if a.run(ctx, strings.Fields(c.setImage()+" --yes")) == exitDone {
			t.Errorf("exit status 0 after Ctrl-C at request %d:\n%s", last, out.String())
		}
		interrupt()
		if last > 100 {
			t.Fatalf("the command never came to wait:\n%s", out.String())
		}
	}
}

func TestSetImageCarriesOnWatching(t *testing.T) {
	c, site, _ := eksaWithCluster(t)
	site.AddHost("cp-4", "cp", false)
	if got := eksaReasons(t, c.run(c.setImage()+" --yes --no-wait -o json", exitDone)); got != "NodesReimaged PreflightPassed ImageURLSet" {
		t.Errorf("got %s", got)
	}
	c.run(c.setImage()+" --timeout 5s", exitRemains, "ReimageRunning", "Stopped waiting")
	c.play(func() { site.Refuse(eksatest.NoSpare) })
	c.run(c.setImage()+" --kubeconfig kubeconfig", exitRemains, "put the old URL back", "kubectl --kubeconfig kubeconfig patch tinkerbelldatacenterconfigs", "/old/ubuntu-1-31.gz")
}
