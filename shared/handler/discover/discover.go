// Package discover is the function that makes a new upstream image an event.
// Its sweep also keeps sharing and publishing in line. It copies nothing.
package discover

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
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
	survey := h.Mirrors.Survey(work, mirrors...)
	errs := []error{h.Bus.Put(ctx, h.announcements(ctx, survey))}
	findings := h.Mirrors.Tend(work, survey, mirror.Options{})
	for i, v := range survey.Views {
		report := notify.Report{Scope: notify.MirrorScope(v.Name), Findings: findings[i], Partial: !survey.Complete(v), Applied: published(findings[i])}
		errs = append(errs, h.Notifier.Send(ctx, report))
	}
	if err = errors.Join(errs...); err == nil && e.Detail == (event.Schedule{}) {
		handler.SweepFinished(ctx, h.Notifier, "mirrors")
	}
	return finding.NewDocument(slices.Concat(findings...)), err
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
	f := h.Mirrors.Ferry
	switch detail := e.Detail.(type) {
	case event.Schedule:
		return f.Config.Mirrors
	case event.ImageState:
		mirrors := slices.DeleteFunc(slices.Clone(f.Config.Mirrors), func(m config.Mirror) bool {
			return m.Source.Region != e.Region || m.Source.Owner != "self" && m.Source.Owner != e.Account
		})
		if len(mirrors) > 0 && detail.State == image.Available && !f.Made(ctx, detail.ImageID) {
			return mirrors
		}
	}
	return nil
}

func (h Handler) announcements(ctx context.Context, survey mirror.Survey) (events []Announcement) {
	for _, v := range survey.Views {
		for _, w := range v.Wanted {
			if h.Mirrors.Lacks(survey, v, w) {
				events = append(events, Announcement{event.TypeImageDiscovered, event.ImageDiscovered{Mirror: v.Name, SourceID: w.ID, SourceRegion: w.Region}})
			}
		}
		for _, arch := range slices.Sorted(maps.Keys(v.VHDs)) {
			release := v.VHDs[arch].Release
			if v.Azure != nil && v.Source.Wants(arch) && staged.Due(ctx, h.Notifier.Ledger, v.Mirror, arch, release, h.Notifier.Clock.Now()) {
				events = append(events, Announcement{event.TypeVHDDiscovered, event.VHDDiscovered{Mirror: v.Name, Release: release, Architecture: arch}})
			}
		}
	}
	return events
}
