package handler_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/copier"
	"github.com/amiferry/amiferry/shared/handler/discover"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// BenchmarkOrganization sweeps 300 clusters in 50 accounts, each of which also
// holds a mirror's copy, under EC2's request buckets. In the second run, one
// account's role and another's EC2 never answer, and nor do six clusters.
func BenchmarkOrganization(b *testing.B) {
	o := newOrganization(b)
	for _, hanging := range []bool{false, true} {
		b.Run(fmt.Sprint("hanging=", hanging), func(b *testing.B) {
			o.hanging.Store(hanging)
			o.EC2.Meter()
			o.EC2.TakeCalls()
			start := time.Now()
			lastHealthy := o.sweep(b)
			b.ReportMetric(time.Since(start).Seconds(), "sweep-s")
			b.ReportMetric(lastHealthy.Sub(start).Seconds(), "last-healthy-s")
			calls := o.EC2.TakeCalls()
			b.ReportMetric(float64(len(calls)), "calls")
			b.ReportMetric(float64(calls.Count("AssumeRole", "")), "AssumeRole")
			b.ReportMetric(float64(o.EC2.Throttled()), "throttled")
			b.ReportMetric(0, "ns/op")
		})
	}
}

const (
	accountCount, clusterCount = 50, 300
	// workerCount is what the stack gives that many clusters.
	workerCount = 12
	latency     = 50 * time.Millisecond
)

func memberID(i int) string { return fmt.Sprintf("4000000000%02d", i%accountCount) }

type organization struct {
	*rig.Rig
	clusters []*rig.Cluster
	apis     map[string]*rest.Config
	aws      aws.Config
	silent   string
	hanging  atomic.Bool
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func newOrganization(b *testing.B) *organization {
	cfg := config.Config{StackName: "amiferry", Region: rig.Region, Mirrors: []config.Mirror{{
		Name: "base", Source: config.Source{Owner: okdsim.Publisher, Name: "scos-*-x86_64", Region: "us-east-1"}, Regions: []string{rig.Region}, Publish: "/images/base",
	}}}
	for i := range clusterCount {
		name := fmt.Sprint("c", i)
		// An account's clusters stand together, as they would in a file.
		cfg.Clusters = append(cfg.Clusters, config.Cluster{
			Name: name, Kind: config.OKD, Mode: config.Follow, Region: rig.Region, KubeconfigSecret: name, Account: memberID(i * accountCount / clusterCount),
		})
	}
	cfg.Mirrors[0].Accounts = cfg.Members()
	o := &organization{Rig: rig.New(cfg), apis: map[string]*rest.Config{}}
	release, err := okdsim.Publish(o.EC2, okdsim.Stream("9.0.20250510-0"))
	must(b, err)
	for _, settings := range cfg.Clusters {
		o.EC2.Trust(settings.Account, true)
		c, err := o.Install(b.Context(), settings.Name, okdsim.Options{InfraID: settings.Name + "-x7k2p", Account: settings.Account, Stream: release.JSON})
		must(b, err)
		for zone := range 3 {
			must(b, c.AddSet(b.Context(), okdsim.Set{Name: fmt.Sprint("worker-", zone), AMI: okd.AMI{ID: release.Source(image.X86).ID}}))
		}
		o.apis[settings.Name], o.clusters = c.API.Config(), append(o.clusters, c)
	}
	o.EC2.CopyTime, o.EC2.InvisibleFor = 0, 0
	for range 2 {
		_, err = o.Sweep(b.Context())
		must(b, err)
	}
	o.serve(b)
	return o
}

// serve puts AWS behind a socket, so that the SDK's own time-outs end a call that hangs.
func (o *organization) serve(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if key, _, service := ec2sim.Scope(r); o.hanging.Load() && (key == memberID(10) || service == "sts" && bytes.Contains(body, []byte(memberID(20)))) {
			<-r.Context().Done()
			return
		}
		time.Sleep(latency)
		o.EC2.ServeHTTP(w, r)
	}))
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	b.Cleanup(server.Close)
	b.Cleanup(silent.Close)
	for key, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": rig.Region, "AWS_ACCESS_KEY_ID": hub, "AWS_SECRET_ACCESS_KEY": "made-up",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		b.Setenv(key, value)
	}
	var err error
	o.silent = silent.URL
	o.aws, err = awsconfig.Load(b.Context())
	must(b, err)
}

func (o *organization) sick(c config.Cluster) (cluster, account bool) {
	if !o.hanging.Load() {
		return false, false
	}
	return strings.HasSuffix(c.Name, "45") || strings.HasSuffix(c.Name, "95"), c.Account == memberID(10) || c.Account == memberID(20)
}

func (o *organization) connect(_ context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
	api := o.apis[c.Name]
	if hangs, _ := o.sick(c); hangs {
		api = &rest.Config{Host: o.silent}
	}
	client, err := kube.New(api)
	return client, nil, err
}

// process wires a function as a cold start does.
func (o *organization) process(caller env.Caller) jobs.Organization {
	cfg := o.Config.InHub(hub)
	return jobs.Wire(cfg, jobs.Through(accounts.New(cfg, o.aws, caller, clock.Real{})), o.Ledger, o.Clock, &web.Streams{})
}

// sweep runs the functions side by side, and says when the last healthy cluster was done.
func (o *organization) sweep(b *testing.B) (lastHealthy time.Time) {
	tick := o.Events.Schedule(rig.Region)
	_, err := o.Triage(b.Context(), tick)
	must(b, err)
	queue := make(chan triage.Message, clusterCount)
	for _, m := range o.TakeWakeups() {
		queue <- m
	}
	close(queue)

	var g errgroup.Group
	var mu sync.Mutex
	g.Go(func() error {
		_, err := copier.Handler{Org: o.process(env.Copy), Notifier: o.Notifier}.Handle(b.Context(), tick)
		return err
	})
	g.Go(func() error {
		_, err := discover.Handler{Org: o.process(env.Discover), Bus: o, Notifier: o.Notifier}.Handle(b.Context(), tick)
		return err
	})
	for range workerCount {
		g.Go(func() error {
			h := reconcile.New(o.process(env.Reconcile), o.connect, nil, o.Notifier)
			for m := range queue {
				response, err := h.Handle(b.Context(), fmt.Appendf(nil, `{"Records": [{"body": %q}]}`, fmt.Sprintf(`{"cluster": %q}`, m.Cluster)))
				c, _ := o.Config.Cluster(m.Cluster)
				hangs, accountHangs := o.sick(c)
				if healthy := !hangs && !accountHangs; err != nil || healthy != (response.Findings[0].Reason == finding.ImageInOrder) {
					return errors.Join(err, fmt.Errorf("cluster %s: %v", c.Name, response.Findings))
				} else if healthy {
					mu.Lock()
					lastHealthy = time.Now()
					mu.Unlock()
				}
			}
			return nil
		})
	}
	must(b, g.Wait())
	if lastHealthy.IsZero() {
		b.Fatal("no cluster was swept")
	}
	return lastHealthy
}
