package chaos

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/copier"
	"github.com/amiferry/amiferry/shared/handler/discover"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/handler/stage"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// handlers is one process, which serves one run at a time.
type handlers struct {
	copier    copier.Handler
	discover  discover.Handler
	triage    triage.Handler
	reconcile reconcile.Handler
	stage     stage.Handler
	// connect and stack, the deployed stack's Notifier, are for the CLI.
	connect kube.Connector
	stack   incident.Notifier
}

// process says which runs a process can serve.
type process struct {
	function function
	network  string
}

// deployment is one cdk deploy. A run keeps the one that it started with.
type deployment struct {
	*world
	config    config.Config
	table     ledger.Store
	publisher notify.Publisher
	bus       discover.Bus
	// warm holds the idle processes, with the credentials and answers that they have cached.
	warm map[process][]handlers
}

// answer is what a run returns.
type answer struct {
	findings []finding.Finding
	copies   []copies.Result
	usage    *reconcile.Usage
}

func (w *world) deploy() {
	cfg, s := w.config, services{w}
	if w.sabotage.onConfig != nil {
		cfg = w.edited(w.sabotage.onConfig)
	}
	if len(cfg.Members()) > 0 {
		cfg = cfg.InHub(hub)
	}
	w.deployment = &deployment{w, cfg, lossy{table{s}, w.sabotage.loseKind}, s, s, map[process][]handlers{}}
}

// take gives a warm process, or wires a new one as the mains in functions/ and the CLI do.
func (d *deployment) take(p process) handlers {
	if idle := d.warm[p]; len(idle) > 0 {
		d.warm[p] = idle[1:]
		return idle[0]
	}
	w, cfg := d.world, d.config
	sdk := w.ec2.Config(hub, home)
	sdk.HTTPClient = &http.Client{Timeout: attemptTimeout, Transport: wire{w, awsService, "", w.ec2}}
	sdk.APIOptions = append(sdk.APIOptions, w.parsed.install)
	s, client := services{w}, &http.Client{Transport: wire{w, webService, "", &w.web}}
	streams := &web.Streams{Client: client}
	org := jobs.Wire(cfg, jobs.Through(accounts.New(cfg, sdk, p.function.caller(), clock.Real{})), d.table, clock.Real{}, streams)
	notifier := incident.Notifier{Publisher: d.publisher, Ledger: d.table, Clock: clock.Real{}}
	h := handlers{
		copier:    copier.Handler{Org: org, Notifier: notifier, Region: home},
		discover:  discover.Handler{Org: org, Bus: d.bus, Notifier: notifier},
		triage:    triage.Handler{Config: cfg, Queue: s, Clock: clock.Real{}},
		reconcile: reconcile.New(org, w.connect, client, notifier),
		stage: stage.Handler{
			Config: cfg, Streams: streams, Secrets: s, Ledger: org.Hub.Ledger, Notifier: notifier, Clock: clock.Real{},
			Client: &http.Client{Transport: azureWire{w}},
		},
		connect: w.connect, stack: notifier,
	}
	if p.function == reconcileFunction {
		h.reconcile = h.reconcile.Across(s.invokeAcross)
	}
	return h
}

func (h handlers) handle(ctx context.Context, fn function, payload json.RawMessage) (answer, error) {
	switch fn {
	case copyFunction:
		response, err := h.copier.Handle(ctx, payload)
		return answer{copies: response.Copies}, err
	case discoverFunction:
		doc, err := h.discover.Handle(ctx, payload)
		return answer{findings: doc.Findings}, err
	case triageFunction:
		_, err := h.triage.Handle(ctx, payload)
		return answer{}, err
	case reconcileFunction:
		response, err := h.reconcile.Handle(ctx, payload)
		return answer{findings: response.Findings, usage: response.Usage}, err
	case stageFunction:
		doc, err := h.stage.Handle(ctx, payload)
		return answer{findings: doc.Findings}, err
	}
	findings, err := h.command(ctx, fn, payload)
	return answer{findings: findings}, err
}

// redeploy is a person's edit of amiferry.yaml, and cdk deploy.
func (w *world) redeploy(change func(*config.Config)) {
	w.count["redeployed"]++
	w.config = w.edited(change)
	w.deploy()
}

// reconfigure is redeploy for one cluster's settings.
func (w *world) reconfigure(name string, change func(*config.Cluster)) {
	w.redeploy(func(cfg *config.Config) {
		change(&cfg.Clusters[slices.IndexFunc(cfg.Clusters, func(c config.Cluster) bool { return c.Name == name })])
	})
}
