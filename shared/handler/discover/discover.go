// Package discover is the function that makes a new upstream image an event.
// Its sweep also keeps sharing and publishing in line. It copies nothing.
package discover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Announcement is an event of amiferry's own.
type Announcement struct {
	Type   string
	Detail event.Detail
}

// Bus takes events.
type Bus interface {
	Put(ctx context.Context, events []Announcement) error
}

// Handler is the discover function.
type Handler struct {
	Mirrors  mirror.Service
	Copies   *copies.Service
	Ledger   ledger.Store
	Clock    clock.Clock
	Bus      Bus
	Notifier notify.Notifier
}

// Handle sweeps all mirrors on the schedule, and on a new image of the account's
// own, those that could have it as their source.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (finding.Document, error) {
	e, err := event.Parse(payload)
	if err != nil {
		return finding.Document{}, err
	}
	mirrors := h.concerned(ctx, e)
	if len(mirrors) == 0 {
		handler.Ignore(ctx, "it concerns no configured mirror")
		return finding.NewDocument(nil), nil
	}

	work, cancel := handler.Working(ctx)
	defer cancel()
	plans := mirror.MakePlan(h.Mirrors.Observe(work, mirror.Sweep, mirrors...))
	errs := []error{h.Bus.Put(ctx, h.announcements(ctx, plans))}
	h.Mirrors.Apply(work, plans)
	var findings []finding.Finding
	for _, plan := range plans {
		report := notify.Report{Scope: notify.MirrorScope(plan.Name), Findings: plan.Report(), Partial: !plan.Complete}
		report.Applied, findings = published(report.Findings), append(findings, report.Findings...)
		errs = append(errs, h.Notifier.Send(ctx, report))
	}
	if err = errors.Join(errs...); err == nil && e.Detail == (event.Schedule{}) {
		handler.SweepFinished(ctx, h.Notifier, "mirrors")
	}
	return finding.NewDocument(findings), err
}

// published gives the id that each parameter was found to hold already.
func published(findings []finding.Finding) map[string]string {
	ids := map[string]string{}
	for _, f := range findings {
		if f.Reason == finding.Published && f.State == finding.OK {
			ids[f.Object] = f.To
		}
	}
	return ids
}

func (h Handler) concerned(ctx context.Context, e event.Event) []config.Mirror {
	switch detail := e.Detail.(type) {
	case event.Schedule:
		return h.Mirrors.Configured
	case event.ImageState:
		mirrors := slices.DeleteFunc(slices.Clone(h.Mirrors.Configured), func(m config.Mirror) bool {
			return m.Source.Region != e.Region || m.Source.Owner != "self" && m.Source.Owner != e.Account
		})
		if len(mirrors) > 0 && detail.State == image.Available && !h.Copies.Made(ctx, detail.ImageID) {
			return mirrors
		}
	}
	return nil
}

func (h Handler) announcements(ctx context.Context, plans []mirror.Plan) (events []Announcement) {
	for _, plan := range plans {
		for _, source := range plan.Missing {
			events = append(events, Announcement{event.TypeImageDiscovered, event.ImageDiscovered{Mirror: plan.Name, SourceID: source.ID, SourceRegion: source.Region}})
		}
		for _, d := range plan.Disks {
			if staged.Due(ctx, h.Ledger, d.Mirror, d.Arch, d.Release, h.Clock.Now()) {
				events = append(events, Announcement{event.TypeVHDDiscovered, event.VHDDiscovered{Mirror: plan.Name, Release: d.Release, Architecture: d.Arch}})
			}
		}
	}
	return events
}

// EventBridge is the account's default bus.
type EventBridge struct{ Client *eventbridge.Client }

// Put implements Bus.
func (b EventBridge) Put(ctx context.Context, events []Announcement) error {
	const batchSize = 10
	var errs []error
	for batch := range slices.Chunk(events, batchSize) {
		input := &eventbridge.PutEventsInput{}
		for _, e := range batch {
			detail, _ := json.Marshal(e.Detail) // strings, which cannot fail
			input.Entries = append(input.Entries, types.PutEventsRequestEntry{
				Source: aws.String(event.Source), DetailType: &e.Type, Detail: aws.String(string(detail)),
			})
		}
		out, err := b.Client.PutEvents(ctx, input)
		if err == nil && out.FailedEntryCount > 0 {
			err = fmt.Errorf("EventBridge refused %d of %d", out.FailedEntryCount, len(batch))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("announce new images: %w", err))
		}
	}
	return errors.Join(errs...)
}
