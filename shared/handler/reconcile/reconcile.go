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
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
)

// Handler is the reconcile function.
type Handler struct {
	Org      jobs.Organization
	Fleet    fleet.Fleet
	Notifier incident.Notifier
}

// New wires the function. web, if set, carries the requests to image servers.
func New(org jobs.Organization, connect kube.Connector, web *http.Client, n incident.Notifier) Handler {
	return Handler{Org: org, Fleet: fleet.New(org, connect, web), Notifier: n}
}

// Response is the function's answer.
type Response struct {
	finding.Document
	Usage *Usage `json:"usage,omitempty"`
}

// Handle works through a batch from the queue. It fails only for a payload that
// it cannot read: an error would hold up the cluster's later messages, and the
// schedule is the retry.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (Response, error) {
	const hint = "see events/reconcile-wakeup.json"
	var batch struct {
		events.SQSEvent
		question
	}
	err := json.Unmarshal(payload, &batch)
	if err == nil && batch.Cluster != "" {
		return Response{Document: finding.NewDocument(nil), Usage: h.answer(ctx, batch.question)}, nil
	}
	if err != nil || len(batch.Records) == 0 {
		return Response{}, fmt.Errorf("the payload is not a batch of SQS records; %s", hint)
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
	return Response{Document: finding.NewDocument(findings)}, nil
}

func (h Handler) wake(ctx context.Context, w event.Wakeup) []finding.Finding {
	work, cancel := handler.Working(ctx)
	defer cancel()
	if w.Drill != "" {
		return h.drill(work, w.Drill)
	}
	if _, err := h.Org.Config.FindAccount(w.Account); err != nil {
		handler.Ignore(ctx, "account "+w.Account+" has left the config")
		return nil
	}
	if w.Prune {
		return h.prune(ctx, work, h.Org.In(w.Account))
	}
	if w.Launch != nil {
		return h.diagnose(ctx, work, w)
	}
	// One wake-up of each round sees to what belongs to no cluster: the first cluster's, or with none, one of its own.
	clusters := h.Org.Config.Clusters
	first := len(clusters) == 0 || clusters[0].Name == w.Cluster
	if first && (w.Cause == event.CauseSchedule || w.Cause == event.CauseControl) {
		if err := h.Notifier.TellControls(ctx); err != nil {
			zerolog.Ctx(ctx).Error().Err(err).Msg("the notification is left for the next run")
		}
	}
	var findings []finding.Finding
	if cluster, configured := h.Org.Config.Cluster(w.Cluster); configured {
		findings = h.visit(ctx, work, cluster, w.Cause)
	} else if w.Cluster != "" {
		handler.Ignore(ctx, "no cluster is configured as "+w.Cluster)
	}
	if first && w.Cause == event.CauseSchedule {
		strays, err := h.Fleet.StrayCanaries(ctx)
		if err := h.Notifier.Send(ctx, incident.Report{Scope: "canaries", Findings: strays, Partial: err != nil}); err != nil {
			zerolog.Ctx(ctx).Error().Err(err).Msg("the notification is left for the next run")
		}
		findings = append(findings, strays...)
		if err := h.Notifier.CloseDeparted(ctx, scopesOf(h.Org.Config)); err != nil {
			zerolog.Ctx(ctx).Error().Err(err).Msg("the notification is left for the next run")
		}
	}
	return findings
}

func (h Handler) visit(ctx, work context.Context, cluster config.Cluster, cause event.Cause) []finding.Finding {
	scope := incident.ClusterScope(cluster.Name)
	work = zerolog.Ctx(ctx).With().Str("cluster", cluster.Name).Logger().WithContext(work)
	began := h.Notifier.Clock.Now()
	out := h.Fleet.Run(work, fleet.Visit{Cluster: cluster, Hurried: cause == event.CauseControl})
	h.send(ctx, cluster.Account, incident.Report{
		Scope: scope, Findings: out.Findings, Partial: out.Partial, Unchecked: out.Unchecked, Writes: out.Writes, Images: out.Named(), Began: began,
	})
	if h.Org.Config.Notify.Paging {
		h.page(ctx, cluster.Name, out)
	}
	if cause == event.CauseSchedule {
		handler.SweepFinished(ctx, h.Notifier, scope)
	}
	return out.Findings
}

func (h Handler) diagnose(ctx, work context.Context, w event.Wakeup) []finding.Finding {
	j := h.Org.In(w.Account)
	d := diagnose.Diagnoser{Account: j.Account, Checker: j.Checker, Ledger: j.Ledger, Clusters: j.Config.Clusters, Platforms: fleet.GroupMakers(j)}
	report := d.Launch(work, w.Region, *w.Launch)
	if len(report.Findings) == 0 {
		handler.Ignore(ctx, "EC2 shows no fault behind the failed launch")
		return nil
	}
	h.send(ctx, w.Account, report)
	return report.Findings
}

func (h Handler) send(ctx context.Context, account string, report incident.Report) {
	finding.InAccount(account, report.Findings)
	if err := h.Notifier.In(account).Send(ctx, report); err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Msg("the notification is left for the next run")
	}
}
