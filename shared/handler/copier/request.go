package copier

import (
	"context"
	"fmt"

	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/copies"
)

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
