// Package copier is the copy function: it starts, finishes and retries copies,
// and announces how those of people and mirrors ended.
package copier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Handler is the copy function.
type Handler struct {
	Config   config.Config
	Copies   *copies.Service
	Mirrors  mirror.Service
	Notifier notify.Notifier
	// Region is the function's own, where a manual copy goes by default.
	Region string
}

// Response is the function's answer.
type Response struct {
	Copies []copies.Result `json:"copies"`
}

// Handle takes an event or a manual request.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (Response, error) {
	work, cancel := handler.Working(ctx)
	defer cancel()
	r := run{Handler: h, results: []copies.Result{}, byClaim: map[image.Claim][]copies.Result{}}
	if !event.IsEvent(payload) {
		err := r.onRequest(work, payload)
		// Lambda drops the answer that comes with an error, and a person waits for this one.
		if unsent := r.announce(ctx); unsent != nil {
			zerolog.Ctx(ctx).Error().Err(unsent).Msg("the notification is left for the next sweep")
		}
		return Response{Copies: r.results}, err
	}
	err := r.onEvent(work, payload)
	if err = errors.Join(err, r.announce(ctx)); err == nil && r.swept {
		handler.SweepFinished(ctx, h.Notifier, "copies")
	}
	return Response{Copies: r.results}, err
}

// run collects one invocation's results, and who should hear of them.
type run struct {
	Handler
	results []copies.Result
	byClaim map[image.Claim][]copies.Result
	swept   bool
}

func (r *run) onEvent(ctx context.Context, payload []byte) error {
	e, err := event.Parse(payload)
	switch detail := e.Detail.(type) {
	case event.Schedule:
		r.resume(ctx, r.Copies.Open(ctx))
		r.swept = true
	case event.ImageState:
		// A record has no id yet if another caller's CopyImage came first.
		r.resume(ctx, slices.DeleteFunc(r.Copies.Open(ctx), func(rec copies.Record) bool {
			return rec.Region != e.Region || rec.ImageID != "" && rec.ImageID != detail.ImageID
		}))
	case event.ImageDiscovered:
		r.onDiscovered(ctx, detail)
	case nil: // it could not be parsed
	default:
		handler.Ignore(ctx, "the event is not about a copy")
	}
	return err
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
// as told, so that a crash repeats news and does not lose it.
func (r *run) announce(ctx context.Context) error {
	if len(r.byClaim) == 0 {
		return nil
	}
	open := r.Copies.Open(ctx)
	var errs []error
	for _, claim := range slices.Sorted(maps.Keys(r.byClaim)) {
		report := notify.Report{Scope: "copies/" + claim.User(), Partial: true}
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
		if err := r.Notifier.Send(ctx, report); err != nil {
			errs = append(errs, err)
			continue
		}
		for _, route := range told {
			r.Copies.Announced(ctx, route, claim)
		}
	}
	return errors.Join(errs...)
}

// request is the payload of a manual invoke.
type request struct {
	SourceImageID string   `json:"sourceImageId"`
	SourceRegion  string   `json:"sourceRegion"`
	Regions       []string `json:"regions"`
	Mirror        string   `json:"mirror"`
	DryRun        bool     `json:"dryRun"`
}

func (r *run) onRequest(ctx context.Context, payload []byte) error {
	var in request
	doc, err := input.Single("payload", payload)
	if err == nil {
		err = doc.Decode(&in)
	}
	switch {
	case err != nil:
		return err
	case in.Mirror != "" && (in.SourceImageID != "" || in.SourceRegion != "" || in.Regions != nil):
		return doc.Errorf("mirror", "a mirror names its own source and regions; remove sourceImageId, sourceRegion and regions")
	case in.Mirror != "":
		return r.copyMirror(ctx, in)
	case len(in.Regions) == 0:
		in.Regions = []string{r.Region}
	}
	req, err := copies.ManualRequest(
		copies.Field{Name: "payload: sourceImageId", Values: []string{in.SourceImageID}},
		copies.Field{Name: "payload: sourceRegion", Values: []string{in.SourceRegion}},
		copies.Field{Name: "payload: regions", Values: in.Regions})
	if err == nil {
		req.DryRun = in.DryRun
		r.ensure(ctx, req)
	}
	return err
}

func (r *run) copyMirror(ctx context.Context, in request) error {
	m, err := r.Config.FindMirror(in.Mirror)
	if err != nil {
		return fmt.Errorf("payload: mirror: %w", err)
	}
	plan := r.plan(ctx, m)
	if len(plan.Copies) == 0 && len(plan.Findings) > 0 {
		return fmt.Errorf("mirror %s: %s %s", m.Name, plan.Findings[0].Message, plan.Findings[0].Next)
	}
	for _, req := range plan.Copies {
		req.Regions, req.Retry, req.DryRun = m.Regions, true, in.DryRun
		r.ensure(ctx, req)
	}
	return nil
}
