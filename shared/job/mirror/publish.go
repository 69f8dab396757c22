package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Parameters lists the names that a mirror publishes under in each region, or
// did before it gave up an architecture.
func Parameters(m config.Mirror) (names []string) {
	for _, arch := range architectures {
		if m.Publish != "" {
			names = append(names, parameterOf(m, arch))
		}
	}
	return names
}

func parameterOf(m config.Mirror, arch image.Arch) string { return m.Publish + "/" + string(arch) }

// choice is what a parameter should hold. It depends on the present state
// alone, so no late event can move it backwards.
type choice struct {
	publish image.Copy // zero if nothing is fit yet
	soaking image.Copy // a newer release that is still too young
	denied  bool       // the present value is denied
}

func (v View) choosePublished(copies []image.Copy, arch image.Arch, key, current string, now time.Time) (ch choice) {
	for _, c := range v.eligible(copies, arch) {
		// Of duplicates, only the one that all callers choose counts.
		if chosen, _ := image.Choose(copies, c.Source, c.Key); chosen.ID != c.ID && c.ID != current {
			continue
		}
		switch soaked := now.Sub(c.Created) >= time.Duration(v.Soak); {
		case !ch.publish.IsZero():
			// The same release under the configured key replaces one under an earlier key.
			if c.Source == ch.publish.Source && soaked && (c.Key == key && ch.publish.Key != key || c.ID == current && c.Key == ch.publish.Key) {
				ch.publish = c
			}
		case soaked || c.ID == current || v.Soak == 0:
			ch.publish = c
		case ch.soaking.IsZero():
			ch.soaking = c
		}
	}
	if at := slices.IndexFunc(copies, func(c image.Copy) bool { return c.ID == current }); at >= 0 {
		held := copies[at]
		ch.denied = v.denied[held.Source.ID]
		// Another run, with a fresher list, may have published what this one sees as pending.
		_, unclaimed := held.MissingClaim(v.Claim())
		if !ch.denied && held.Live() && !unclaimed && held.SourceCreated.After(ch.publish.SourceCreated) {
			ch.publish = held
		}
	}
	return ch
}

// Publishable lists the copies that a sweep could publish in a region at any moment.
func (v View) Publishable(region string, copies []image.Copy, key string, now time.Time) (ids []string) {
	for _, arch := range architectures {
		if c := v.choosePublished(copies, arch, key, "", now).publish; !c.IsZero() && v.Publish != "" && v.Source.Wants(arch) && slices.Contains(v.Regions, region) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func (s Service) publish(ctx context.Context, v View, region string, copies []image.Copy, dryRun bool) (findings []finding.Finding) {
	values, err := s.Ferry.Cloud.Parameters(ctx, region, Parameters(v.Mirror)...)
	if err != nil {
		return []finding.Finding{finding.FromError("parameter/"+region+v.Publish, err)}
	}
	for _, arch := range architectures {
		if !v.Source.Wants(arch) {
			continue
		}
		name := parameterOf(v.Mirror, arch)
		ch := v.choosePublished(copies, arch, s.Ferry.Config.Copies.Key(region), values[name], s.Ferry.Clock.Now())
		f := finding.Finding{Object: "parameter/" + region + name, Reason: finding.Published}
		switch {
		case v.unsure && !ch.publish.IsZero() && ch.publish.ID != values[name] && !ch.denied:
			f.Reason, f.State = finding.ImageDenied, finding.Waiting
			f.Message = fmt.Sprintf("%s is held back, since deny may name its copy in a region that cannot be read.", ch.publish.Name)
			findings = append(findings, f)
		case !ch.publish.IsZero():
			findings = append(findings, s.write(ctx, f, name, values[name], ch.publish, dryRun))
		case ch.denied:
			f.Reason, f.State, f.Next = finding.ImageDenied, finding.Attention, "Write another id to it, or lower soak."
			f.Message = fmt.Sprintf("It holds %s, which is denied, and no other copy is fit to publish.", values[name])
			findings = append(findings, f)
		}
		if c := ch.soaking; !c.IsZero() {
			until := c.Created.Add(time.Duration(v.Soak)).UTC().Format(time.RFC3339)
			findings = append(findings, finding.Finding{
				Object: "image/" + c.String(), Reason: finding.Soaking, State: finding.Waiting,
				Message: fmt.Sprintf("%s soaks until %s, and is then published as %s.", c.Name, until, name),
			})
		}
	}
	return findings
}

// unconfirmed is a write that SSM has not shown yet. It is kept so that a slow
// write is still announced.
type unconfirmed struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

func (s Service) write(ctx context.Context, f finding.Finding, name, current string, c image.Copy, dryRun bool) finding.Finding {
	writes := ledger.Table[unconfirmed]{Store: s.Ferry.Ledger, Kind: "publishing"}
	f.State, f.To, f.Message = finding.OK, c.ID, fmt.Sprintf("It holds %s, %s.", c.ID, c.Name)
	switch {
	case current == c.ID && dryRun:
		return f
	case dryRun:
		f.State, f.From, f.To, f.Message = finding.Planned, current, c.ID, "It will name "+c.Name+"."
		return f
	case current != c.ID:
		writes.Update(ctx, f.Object, func(u *unconfirmed) { *u = unconfirmed{From: current, To: c.ID} })
		f.State, f.From, f.To = finding.Changed, current, c.ID
		if err := s.putAndConfirm(ctx, name, c); err != nil {
			return finding.FromError(f.Object, err)
		}
	}
	writes.Update(ctx, f.Object, func(u *unconfirmed) {
		if u.To == c.ID {
			f.State, f.From, f.To = finding.Changed, u.From, u.To
		}
		*u = unconfirmed{}
	})
	return f
}

func (s Service) putAndConfirm(ctx context.Context, name string, c image.Copy) error {
	ssm := s.Ferry.Cloud
	if err := ssm.PutImageParameter(ctx, c.Region, name, c.ID); err != nil {
		return err
	}
	for pause := 250 * time.Millisecond; pause <= 2*time.Second && s.Ferry.Clock.Sleep(ctx, pause) == nil; pause *= 2 {
		if values, err := ssm.Parameters(ctx, c.Region, name); err != nil || values[name] == c.ID {
			return err
		}
	}
	return finding.Transientf(finding.PublishUnconfirmed, "SSM took %s for %s in %s, and does not show it", c.ID, name, c.Region)
}
