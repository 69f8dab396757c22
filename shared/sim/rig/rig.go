// Package rig runs the real handlers in one process, on the simulators and a
// virtual clock. It stands in for the stack's rules, queue, table and topic;
// make e2e checks those against the template.
package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/copier"
	"github.com/amiferry/amiferry/shared/handler/discover"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// Region is the stack's.
const Region = "eu-west-1"

// Rig is an account with the stack deployed in it, and the members that its config names.
type Rig struct {
	Clock  *sim.Clock
	EC2    *ec2sim.Sim
	Ledger *ledger.Memory
	Events *sim.Events
	Web    *sim.Web
	// Tests may replace Config and Cloud. Each invocation is wired anew.
	Config   config.Config
	Cloud    *cloud.Client
	Notifier incident.Notifier
	// Own, if set, is amiferry's clock, which may be off from Clock.
	Own clock.Clock

	streams  *web.Streams
	mu       sync.Mutex
	clusters map[string]*Cluster
	servers  map[string]*rest.Config
	bus      []json.RawMessage
	queue    []triage.Message
	seen     map[string]time.Time
	sent     []notify.Message
	failures []error
}

// Cluster is a simulated OKD cluster and its API server.
type Cluster struct {
	*okdsim.Cluster
	API *kubesim.Server
	// CAPI is nil until ServeClusterAPI.
	CAPI *capisim.Cluster

	busy sync.Mutex
}

// New deploys a config.
func New(cfg config.Config) *Rig {
	clock := sim.NewClock(time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC))
	r := &Rig{
		Clock: clock, EC2: ec2sim.New(clock), Ledger: &ledger.Memory{}, Web: &sim.Web{},
		Events: &sim.Events{Account: ec2sim.Account, Now: clock.Now}, clusters: map[string]*Cluster{}, servers: map[string]*rest.Config{}, seen: map[string]time.Time{},
	}
	r.Config, r.Cloud = cfg, cloud.New(r.EC2.Config(ec2sim.Account, Region))
	r.streams = &web.Streams{Client: &http.Client{Transport: sim.Transport{Handler: r.Web}}}
	r.Notifier = incident.Notifier{Publisher: r, Ledger: r.Ledger, Clock: clock}
	return r
}

// Organization wires the accounts, as a caller reaches them.
func (r *Rig) Organization(caller env.Caller) jobs.Organization {
	access := accounts.New(r.deployed(), r.EC2.Config(ec2sim.Account, Region), caller, r.Clock)
	return jobs.Wire(access.Config, func(account string) *cloud.Client {
		if account == "" {
			return r.Cloud
		}
		return jobs.Through(access)(account)
	}, r.Ledger, cmp.Or[clock.Clock](r.Own, r.Clock), r.streams)
}

func (r *Rig) deployed() config.Config {
	if !r.Config.NamesAccounts() {
		return r.Config
	}
	return r.Config.InHub(ec2sim.Account)
}

// Jobs wires the hub.
func (r *Rig) Jobs() jobs.Set { return r.Organization(env.CLI).Hub }

// Fleet wires the platforms.
func (r *Rig) Fleet() fleet.Fleet { return fleet.New(r.Organization(env.CLI), r.Connect, nil) }

// Install creates the cluster that the config knows by a name. Its MCO runs
// whenever time passes.
func (r *Rig) Install(ctx context.Context, name string, opts okdsim.Options) (*Cluster, error) {
	c := &Cluster{API: kubesim.New(r.Clock)}
	var err error
	if c.Cluster, err = okdsim.Install(ctx, c.API.Config(), r.EC2, opts); err != nil {
		return nil, err
	}
	r.clusters[name] = c
	synced := 0
	r.Clock.OnAdvance(func() {
		if !c.busy.TryLock() {
			return
		}
		defer c.busy.Unlock()
		// Each cluster's wait moves the one clock, so a run that can neither change nor show anything is left out.
		if version := c.API.Version(); version != synced || c.Fallback || c.API.Before != nil {
			if err := c.RunMCO(ctx); err != nil {
				r.fail(err)
			} else {
				synced = version
			}
		}
	})
	return c, nil
}

// Alias lets another entry, or with "" a run with no config, reach an installed cluster.
func (r *Rig) Alias(name, installed string) { r.clusters[name] = r.clusters[installed] }

// Reach makes an API server outside the rig the cluster that the config knows by a name.
func (r *Rig) Reach(name string, server *rest.Config) { r.servers[name] = server }

// Connect reaches a cluster from any network.
func (r *Rig) Connect(_ context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
	if server := r.servers[c.Name]; server != nil {
		client, err := kube.New(server)
		return client, nil, err
	}
	cluster, installed := r.clusters[c.Name]
	if !installed {
		return nil, nil, finding.Problemf(finding.ClusterUnreachable, "Install it in the rig.", "cluster %s does not answer", c.Name)
	}
	client, err := kube.New(cluster.API.Config())
	return client, nil, err
}

// Launch runs a cluster's controllers, and puts their failed calls on the bus.
func (r *Rig) Launch(ctx context.Context, c *Cluster) error {
	run := c.RunMachineAPI
	if c.CAPI != nil {
		run = c.CAPI.Run
	}
	notFound, err := run(ctx)
	for _, id := range notFound {
		r.Emit(sim.From(c.Account, r.Events.ImageNotFound("DescribeImages", image.Ref{Region: c.Region, ID: id})))
	}
	return err
}

// Copy invokes the copy function.
func (r *Rig) Copy(ctx context.Context, payload json.RawMessage) (copier.Response, error) {
	return copier.Handler{Org: r.Organization(env.Copy), Notifier: r.Notifier, Region: Region}.Handle(ctx, payload)
}

// Discover invokes the discover function.
func (r *Rig) Discover(ctx context.Context, payload json.RawMessage) (finding.Document, error) {
	return discover.Handler{Org: r.Organization(env.Discover), Bus: r, Notifier: r.Notifier}.Handle(ctx, payload)
}

// Triage invokes the triage function.
func (r *Rig) Triage(ctx context.Context, payload json.RawMessage) (triage.Response, error) {
	return triage.Handler{Config: r.deployed(), Queue: r, Clock: r.Clock}.Handle(ctx, payload)
}

// Reconcile invokes the reconcile function with one message.
func (r *Rig) Reconcile(ctx context.Context, m triage.Message) (finding.Document, error) {
	body, err := json.Marshal(m.Wakeup)
	if err != nil {
		return finding.Document{}, err
	}
	response, err := r.reconcileIn(ctx, m.Network, fmt.Appendf(nil, `{"Records": [{"body": %q}]}`, body))
	return response.Document, err
}

// reconcileIn invokes a network's function, which reaches only the clusters there.
func (r *Rig) reconcileIn(ctx context.Context, network string, payload []byte) (reconcile.Response, error) {
	connect := func(ctx context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
		if r.Config.NetworkOf(c) != network {
			return nil, nil, finding.Problemf(finding.ClusterUnreachable, "Reach it from its own network.", "there is no route to cluster %s", c.Name)
		}
		return r.Connect(ctx, c)
	}
	return reconcile.New(r.Organization(env.Reconcile), connect, nil, r.Notifier).Across(func(ctx context.Context, network string, payload []byte) ([]byte, error) {
		response, err := r.reconcileIn(ctx, network, payload)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}).Handle(ctx, payload)
}

// Sweep fires the schedule, and then is Deliver.
func (r *Rig) Sweep(ctx context.Context) ([]finding.Finding, error) {
	r.Emit(r.Events.Schedule(Region))
	return r.Deliver(ctx)
}

// Deliver hands out events and messages until none is left, and returns what
// discover and reconcile found. Every function gets every event, and must ignore
// those that are not its own.
func (r *Rig) Deliver(ctx context.Context) (findings []finding.Finding, err error) {
	collect := func(doc finding.Document, err error) {
		findings = append(findings, doc.Findings...)
		r.fail(err)
	}
	for events := r.TakeEvents(); len(events) > 0; events = r.TakeEvents() {
		for _, event := range events {
			_, copyErr := r.Copy(ctx, event)
			_, triageErr := r.Triage(ctx, event)
			r.fail(errors.Join(copyErr, triageErr))
			collect(r.Discover(ctx, event))
		}
		for _, m := range r.TakeWakeups() {
			collect(r.Reconcile(ctx, m))
		}
	}
	return findings, errors.Join(take(r, &r.failures)...)
}

func (r *Rig) fail(err error) {
	if err != nil {
		add(r, &r.failures, err)
	}
}
