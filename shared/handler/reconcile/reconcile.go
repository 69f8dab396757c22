// Package reconcile is the function that looks after one cluster for each
// message, looks into a failed launch, or prunes. It is the only one that holds
// kubeconfigs.
package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/aws/aws-lambda-go/events"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/diagnose"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Handler is the reconcile function.
type Handler struct {
	Config    config.Config
	Fleet     fleet.Fleet
	Diagnoser diagnose.Diagnoser
	Pruner    prune.Pruner
	Notifier  notify.Notifier
}

// New wires the function. web, if set, carries the requests to image servers.
func New(cfg config.Config, j jobs.Set, connect kube.Connector, web *http.Client, n notify.Notifier) Handler {
	f := fleet.New(cfg.Clusters, j, connect, web)
	return Handler{
		Config: cfg, Fleet: f, Pruner: j.Pruner(f), Notifier: n,
		Diagnoser: diagnose.Diagnoser{Account: j.Account, Checker: j.Checker, Ledger: j.Ledger, Clusters: cfg.Clusters, Platforms: f.GroupMakers()},
	}
}

// Handle works through a batch from the queue. It fails only for a payload that
// it cannot read: an error would hold up the cluster's later messages, and the
// schedule is the retry.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (finding.Document, error) {
	const hint = "see events/reconcile-wakeup.json"
	var batch events.SQSEvent
	if err := json.Unmarshal(payload, &batch); err != nil || len(batch.Records) == 0 {
		return finding.Document{}, fmt.Errorf("the payload is not a batch of SQS records; %s", hint)
	}
	var findings []finding.Finding
	for _, record := range batch.Records {
		var w event.Wakeup
		if err := json.Unmarshal([]byte(record.Body), &w); err != nil {
			zerolog.Ctx(ctx).Error().Err(err).Str("messageId", record.MessageId).Msg("dropped a message that is not a wake-up; " + hint)
			continue
		}
		findings = append(findings, h.wake(ctx, w)...)
	}
	return finding.NewDocument(findings), nil
}

func (h Handler) wake(ctx context.Context, w event.Wakeup) []finding.Finding {
	work, cancel := handler.Working(ctx)
	defer cancel()
	if w.Drill != "" {
		return h.drill(work, w.Drill)
	}
	if w.Prune {
		return h.prune(ctx, work)
	}
	if w.Launch != nil {
		report := h.Diagnoser.Launch(work, w.Region, *w.Launch)
		if len(report.Findings) == 0 {
			handler.Ignore(ctx, "EC2 shows no fault behind the failed launch")
			return nil
		}
		h.send(ctx, report)
		return report.Findings
	}
	cluster, configured := h.Config.Cluster(w.Cluster)
	if !configured {
		handler.Ignore(ctx, "no cluster is configured as "+w.Cluster)
		return nil
	}
	scope := notify.ClusterScope(cluster.Name)
	work = zerolog.Ctx(ctx).With().Str("cluster", cluster.Name).Logger().WithContext(work)
	out := h.Fleet.Run(work, fleet.Visit{Cluster: cluster})
	h.send(ctx, notify.Report{Scope: scope, Findings: out.Findings, Partial: out.Partial, Unchecked: out.Unchecked, Applied: out.Applied})
	if h.Config.Notify.Paging {
		h.page(ctx, cluster.Name, out)
	}
	if w.Cause == event.CauseSchedule {
		handler.SweepFinished(ctx, h.Notifier, scope)
	}
	return out.Findings
}

func (h Handler) send(ctx context.Context, report notify.Report) {
	if err := h.Notifier.Send(ctx, report); err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Msg("the notification is left for the next run")
	}
}
