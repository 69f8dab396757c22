// Package discover is the function that makes a new upstream image an event.
// Its sweep also keeps sharing and publishing in line, and takes back the access
// that the config no longer asks for. It copies nothing.
package discover

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Bus takes events.
type Bus interface {
	Put(ctx context.Context, events []event.Announcement) error
}

// Handler is the discover function.
type Handler struct {
	Org      jobs.Organization
	Bus      Bus
	Notifier incident.Notifier
}

// Handle sweeps all mirrors on the schedule and after a control, and on a new image of the hub's
// own, those that could have it as their source.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (finding.Document, error) {
	e, account, err := handler.Admit(h.Org.Config, payload)
	if err != nil {
		return finding.Document{}, err
	}
	accounts := h.concerned(ctx, account, e)
	if len(accounts) == 0 {
		handler.Ignore(ctx, "it concerns no configured mirror")
		return finding.NewDocument(nil), nil
	}

	work, cancel := handler.Working(ctx)
	defer cancel()
	var findings []finding.Finding
	var errs []error
	for i := range accounts {
		accounts[i].Mirrors.OwnStack = true
	}
	for _, p := range parallel.Map(accounts, func(j jobs.Set) pass { return h.sweep(ctx, work, j) }) {
		findings, errs = append(findings, p.findings...), append(errs, p.errs...)
	}
	if err = errors.Join(errs...); err == nil && e.Detail == (event.Schedule{}) && len(h.Org.Config.Mirrors) > 0 {
		handler.SweepFinished(ctx, h.Notifier, "mirrors")
	}
	return finding.NewDocument(findings), err
}

// pass is what a sweep found in one account, and what it could not send.
type pass struct {
	findings []finding.Finding
	errs     []error
}

// sweep goes all the way in one account, so that one that hangs holds up no other.
func (h Handler) sweep(ctx, work context.Context, j jobs.Set) (p pass) {
	plans := mirror.MakePlan(j.Mirrors.Observe(work, mirror.Sweep, j.Config.Mirrors...))
	for i := range plans {
		plans[i].Findings = append(plans[i].Findings, j.Mirrors.Lend(work, &plans[i], false)...)
	}
	p.errs = append(p.errs, h.Bus.Put(ctx, announcements(ctx, j, plans)))
	j.Mirrors.Apply(work, plans)
	for _, plan := range plans {
		scope := incident.MirrorScope(plan.Name)
		if plan.Leftovers() {
			scope = mirror.GrantsScope
			j.Mirrors.EndLeftovers(work, &plan, false)
		}
		report := incident.Report{Scope: scope, Findings: plan.Report(), Partial: !plan.Complete}
		report.Applied, p.findings = published(report.Findings), append(p.findings, report.Findings...)
		p.errs = append(p.errs, h.Notifier.In(plan.Account).Send(ctx, report))
	}
	return p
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

func (h Handler) concerned(ctx context.Context, account string, e event.Event) []jobs.Set {
	switch detail := e.Detail.(type) {
	case event.Schedule:
		return h.Org.Revoking(mirror.Any, h.Org.Config.Mirrors...)
	case event.ControlsChanged:
		return h.Org.Mirroring(h.Org.Config.Mirrors...)
	case event.ImageState:
		mirrors := slices.DeleteFunc(slices.Clone(h.Org.Config.Mirrors), func(m config.Mirror) bool {
			return m.Source.Region != e.Region || m.Source.Owner != "self" && m.Source.Owner != e.Account
		})
		if account == "" && len(mirrors) > 0 && detail.State == image.Available && !h.Org.Hub.Copies.Made(ctx, detail.ImageID) {
			return h.Org.Mirroring(mirrors...)
		}
	}
	return nil
}

func announcements(ctx context.Context, j jobs.Set, plans []mirror.Plan) (events []event.Announcement) {
	for _, plan := range plans {
		for _, source := range plan.Missing {
			events = append(events, event.Announcement{Type: event.TypeImageDiscovered, Detail: event.ImageDiscovered{Mirror: plan.Name, SourceID: source.ID, SourceRegion: source.Region, Account: plan.Account}})
		}
		for _, d := range plan.Disks {
			if staged.Due(ctx, j.Ledger, d.Mirror, d.Arch, d.Release, j.Clock.Now()) {
				events = append(events, event.Announcement{Type: event.TypeVHDDiscovered, Detail: event.VHDDiscovered{Mirror: plan.Name, Release: d.Release, Architecture: d.Arch}})
			}
		}
	}
	return events
}
