// Package copier is the copy function: it starts, finishes and retries copies,
// and announces how those of people and mirrors ended.
package copier

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Handler is the copy function.
type Handler struct {
	Org      jobs.Organization
	Notifier incident.Notifier
	// Region is the function's own, where a manual copy goes by default.
	Region string
}

// Response is the function's answer.
type Response struct {
	Copies []copies.Result `json:"copies"`
}

// Handle takes an event or a manual request.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (Response, error) {
	if !event.IsEvent(payload) {
		return h.onRequest(ctx, payload)
	}
	e, account, err := handler.Admit(h.Org.Config, payload)
	switch detail := e.Detail.(type) {
	case event.Schedule:
		response, err := h.each(ctx, h.Org.All(), func(ctx context.Context, r *run) { r.resume(ctx, r.Copies.Open(ctx)) })
		if err == nil {
			handler.SweepFinished(ctx, h.Notifier, "copies")
		}
		return response, err
	case event.ImageState:
		return h.each(ctx, []jobs.Set{h.Org.In(account)}, func(ctx context.Context, r *run) {
			// A record has no id yet if another caller's CopyImage came first.
			r.resume(ctx, slices.DeleteFunc(r.Copies.Open(ctx), func(rec copies.Record) bool {
				return rec.Region != e.Region || rec.ImageID != "" && rec.ImageID != detail.ImageID
			}))
		})
	case event.ImageDiscovered:
		return h.each(ctx, []jobs.Set{h.Org.In(detail.Account)}, func(ctx context.Context, r *run) { r.onDiscovered(ctx, detail) })
	case event.Unknown:
		handler.Ignore(ctx, detail.Why)
	case nil: // it could not be parsed
	default:
		handler.Ignore(ctx, "the event is not about a copy")
	}
	return Response{Copies: []copies.Result{}}, err
}

// each works in the accounts side by side, and sends each account's messages as soon as it is done.
// The error is from the notifications that could not be sent.
func (h Handler) each(ctx context.Context, accounts []jobs.Set, do func(context.Context, *run)) (Response, error) {
	work, cancel := handler.Working(ctx)
	defer cancel()
	response := Response{Copies: []copies.Result{}}
	var errs []error
	for _, r := range parallel.Map(accounts, func(j jobs.Set) *run {
		r := &run{Set: j, notifier: h.Notifier.In(j.Account.Member), byClaim: map[image.Claim][]copies.Result{}}
		do(work, r)
		r.unsent = r.announce(ctx)
		return r
	}) {
		response.Copies, errs = append(response.Copies, r.results...), append(errs, r.unsent)
	}
	return response, errors.Join(errs...)
}

// run collects one invocation's results in one account, by the claims that are to be notified.
type run struct {
	jobs.Set
	notifier incident.Notifier
	results  []copies.Result
	byClaim  map[image.Claim][]copies.Result
	unsent   error
}

func (r *run) resume(ctx context.Context, records []copies.Record) {
	for i, result := range r.Copies.Resume(ctx, records) {
		r.results = append(r.results, result)
		for _, claim := range records[i].Announce {
			r.byClaim[claim] = append(r.byClaim[claim], result)
		}
	}
}

func (r *run) ensure(ctx context.Context, req copies.Request) {
	req.Announce = true
	results := r.Copies.Ensure(ctx, req)
	r.results = append(r.results, results...)
	if !req.DryRun {
		r.byClaim[req.Claim] = append(r.byClaim[req.Claim], results...)
	}
}

func (r *run) plan(ctx context.Context, m config.Mirror) mirror.Plan {
	return mirror.MakePlan(r.Mirrors.Observe(ctx, mirror.CopiesOnly, m))[0]
}

// onDiscovered asks the mirror's own source: anyone who can put events can name an image.
func (r *run) onDiscovered(ctx context.Context, e event.ImageDiscovered) {
	if m, configured := r.Config.Mirror(e.Mirror); configured {
		plan := r.plan(ctx, m)
		for _, req := range plan.Copies {
			if req.Source == (image.Ref{Region: e.SourceRegion, ID: e.SourceID}) {
				r.ensure(ctx, req)
				return
			}
		}
		if len(plan.Copies) == 0 && !plan.Complete {
			handler.Ignore(ctx, "the mirror cannot be read, which discover reports")
			return
		}
	}
	zerolog.Ctx(ctx).Warn().Str("mirror", e.Mirror).Str("reason", string(finding.NotInMirror)).
		Msgf("%s in %s is not what this mirror's source names", e.SourceID, e.SourceRegion)
}

// announce sends one message at most to each claimant, and only then marks it
// as notified, so that a crash repeats a message and does not lose it.
func (r *run) announce(ctx context.Context) error {
	if len(r.byClaim) == 0 {
		return nil
	}
	open := r.Copies.Open(ctx)
	var errs []error
	for _, claim := range slices.Sorted(maps.Keys(r.byClaim)) {
		report := incident.Report{Scope: incident.CopiesScope(claim), Partial: true, Piecemeal: true}
		var told []copies.Route
		for _, result := range r.byClaim[claim] {
			at := slices.IndexFunc(open, func(rec copies.Record) bool {
				return rec.Route == result.Route() && slices.Contains(rec.Announce, claim)
			})
			if at >= 0 && (result.State == copies.Available || result.State == copies.Failed && open[at].Ended) {
				told = append(told, result.Route())
			}
			report.Findings = append(report.Findings, result.Finding(at >= 0))
			// Each request of a person's gets its answer, even if it is the same as last time.
			report.Force = report.Force || claim == image.ManualClaim && result.State == copies.Failed
		}
		if name, ok := claim.Mirror(); ok {
			finding.InMirror(name, report.Findings)
		}
		if err := r.notifier.Send(ctx, report); err != nil {
			errs = append(errs, err)
			continue
		}
		for _, route := range told {
			r.Copies.Announced(ctx, route, claim)
		}
	}
	return errors.Join(errs...)
}
