package chaos

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/client/web"
	platform "github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/copier"
	"github.com/amiferry/amiferry/shared/handler/discover"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/handler/stage"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// handlers is one deployment. A run keeps the one that it started with.
type handlers struct {
	copier    copier.Handler
	discover  discover.Handler
	triage    triage.Handler
	reconcile reconcile.Handler
	stage     stage.Handler
}

// deploy wires the handlers as the mains in functions/ do.
func (w *world) deploy() {
	cfg := w.config
	if w.sabotage.onConfig != nil {
		cfg = w.edited(w.sabotage.onConfig)
	}
	sdk := w.ec2.Config(ec2sim.Account, home)
	sdk.HTTPClient = &http.Client{Timeout: attemptTimeout, Transport: wire{w, awsService, "", w.ec2}}
	s, client := services{w}, &http.Client{Transport: wire{w, webService, "", &w.web}}
	streams := &web.Streams{Client: client}
	org := jobs.Wire(cfg, jobs.Through(accounts.New(cfg, sdk, env.Reconcile, clock.Real{})), table{s}, clock.Real{}, streams)
	notifier := notify.Notifier{Publisher: s, Ledger: org.Hub.Ledger, Clock: clock.Real{}}
	w.deployedAt, w.handlers = time.Now(), handlers{
		copier:    copier.Handler{Org: org, Notifier: notifier, Region: home},
		discover:  discover.Handler{Org: org, Bus: s, Notifier: notifier},
		triage:    triage.Handler{Config: cfg, Queue: s, Clock: clock.Real{}},
		reconcile: reconcile.New(org, w.connect, client, notifier),
		stage: stage.Handler{
			Config: cfg, Streams: streams, Secrets: s, Ledger: org.Hub.Ledger, Notifier: notifier, Clock: clock.Real{},
			Client: &http.Client{Transport: azureWire{w}},
		},
	}
}

func (h handlers) handle(ctx context.Context, fn function, payload json.RawMessage) (_ []finding.Finding, _ []copies.Result, err error) {
	var doc finding.Document
	var response copier.Response
	switch fn {
	case copyFunction:
		response, err = h.copier.Handle(ctx, payload)
	case discoverFunction:
		doc, err = h.discover.Handle(ctx, payload)
	case triageFunction:
		_, err = h.triage.Handle(ctx, payload)
	case reconcileFunction:
		var response reconcile.Response
		response, err = h.reconcile.Handle(ctx, payload)
		doc = response.Document
	case stageFunction:
		doc, err = h.stage.Handle(ctx, payload)
	case classCommand:
		doc.Findings, err = h.commandOnClass(ctx, payload)
	case releaseCommand:
		settings, _ := h.reconcile.Org.Config.Cluster(string(payload))
		doc.Findings = h.reconcile.Fleet.Run(ctx, fleet.Visit{Cluster: settings, Command: platform.Command{Verb: platform.Release}}).Findings
	}
	return doc.Findings, response.Copies, err
}

// redeploy is a person's edit of amiferry.yaml, and cdk deploy.
func (w *world) redeploy(change func(*config.Config)) {
	w.count["redeployed"]++
	w.config = w.edited(change)
	w.deploy()
}
