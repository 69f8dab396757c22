package copier

import (
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// request is the payload of a manual invoke.
type request struct {
	SourceImageID string   `json:"sourceImageId"`
	SourceRegion  string   `json:"sourceRegion"`
	Regions       []string `json:"regions"`
	Mirror        string   `json:"mirror"`
	Account       *string  `json:"account"`
	DryRun        bool     `json:"dryRun"`
}

func (h Handler) onRequest(ctx context.Context, payload []byte) (response Response, err error) {
	var in request
	doc, err := input.Single("payload", payload)
	if err == nil {
		err = doc.Decode(&in)
	}
	if err != nil {
		return response, err
	}
	account := ""
	if doc.Blank("account") {
		return response, doc.Errorf("account", "is blank, as an unset variable leaves it; give it a value, or remove the key")
	} else if in.Account != nil {
		if account, err = h.Org.Config.FindAccount(*in.Account); err != nil {
			return response, doc.Errorf("account", "%v", err)
		}
	}
	switch {
	case in.Mirror != "" && (in.SourceImageID != "" || in.SourceRegion != "" || in.Regions != nil):
		return response, doc.Errorf("mirror", "a mirror names its own source and regions; remove sourceImageId, sourceRegion and regions")
	case in.Mirror != "":
		return h.copyMirror(ctx, in, account)
	case len(in.Regions) == 0:
		in.Regions = []string{h.Region}
	}
	req, err := copies.ManualRequest(
		copies.Field{Name: "payload: sourceImageId", Values: []string{in.SourceImageID}},
		copies.Field{Name: "payload: sourceRegion", Values: []string{in.SourceRegion}},
		copies.Field{Name: "payload: regions", Values: in.Regions})
	if err != nil {
		return response, err
	}
	req.DryRun = in.DryRun
	return h.answer(ctx, []jobs.Set{h.Org.In(account)}, func(ctx context.Context, r *run) { r.ensure(ctx, req) }), nil
}

// answer is each for a person, who waits: Lambda drops the answer that comes with an error.
func (h Handler) answer(ctx context.Context, accounts []jobs.Set, do func(context.Context, *run)) Response {
	response, unsent := h.each(ctx, accounts, do)
	if unsent != nil {
		zerolog.Ctx(ctx).Error().Err(unsent).Msg("the notification is left for the next sweep")
	}
	return response
}

// copyMirror covers all of the mirror's accounts, unless the request names one.
func (h Handler) copyMirror(ctx context.Context, in request, account string) (Response, error) {
	m, err := h.Org.Config.FindMirror(in.Mirror)
	if err != nil {
		return Response{}, fmt.Errorf("payload: mirror: %w", err)
	}
	holders := slices.DeleteFunc(h.Org.Mirroring(m), func(j jobs.Set) bool { return in.Account != nil && j.Account.Member != account })
	if len(holders) == 0 {
		return Response{}, fmt.Errorf("payload: account: mirror %s keeps no copies in %s; add it to the mirror's accounts", m.Name, *in.Account)
	}
	failures := make(chan error, len(holders))
	response := h.answer(ctx, holders, func(ctx context.Context, r *run) {
		own, _ := r.Config.Mirror(m.Name)
		plan := r.plan(ctx, own)
		if len(plan.Copies) == 0 && len(plan.Findings) > 0 {
			failures <- fmt.Errorf("mirror %s: %s %s", m.Name, plan.Findings[0].Message, plan.Findings[0].Next)
		}
		for _, req := range plan.Copies {
			req.Regions, req.Retry, req.DryRun = own.Regions, true, in.DryRun
			r.ensure(ctx, req)
		}
	})
	select {
	case err = <-failures:
	default:
	}
	return response, err
}
