package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// candidate prefers the configured key to an earlier one.
func (r *region) candidate(c image.Copy) release.Candidate {
	return release.Candidate{Release: release.Of(c), ID: c.ID, Created: c.Created, Preferred: c.Key == r.key}
}

// options is what the release policy may publish.
func (v view) options(r *region, arch image.Arch) (o release.Options) {
	held := v.held(r.copies, arch)
	slices.SortFunc(held, image.ByRelease)
	for _, c := range slices.Backward(held) {
		// Of duplicates, only the one that all callers choose counts.
		if r.choices.Among(c).ID == c.ID {
			o.Candidates = append(o.Candidates, r.candidate(c))
		}
	}
	return o
}

// publication is a parameter, the value that it was seen to hold, and the copy that it should.
type publication struct {
	object, name, seen string
	copy               image.Copy
	// repair says that the value must go, so the write waits for nothing.
	repair bool
	// controls are those that it was planned under.
	controls control.Set
}

func (p publication) holding() finding.Finding {
	return finding.Finding{Object: p.object, Reason: finding.Published, State: finding.OK, To: p.copy.ID, Message: fmt.Sprintf("Parameter %s holds %s, %s.", p.name, p.copy.ID, p.copy.Name)}
}

// choosePublished picks the copy for a parameter that holds an id. It is the zero Copy if none is fit.
// only, if set, limits what may replace the id.
func (v view) choosePublished(r *region, arch image.Arch, id string, only func(release.Candidate) bool) (image.Copy, release.Choice) {
	seen, o := r.copy(id), v.options(r, arch)
	if only != nil {
		o.Candidates = slices.DeleteFunc(o.Candidates, func(c release.Candidate) bool { return !only(c) })
	}
	_, unclaimed := seen.MissingClaim(v.claim)
	ours := !unclaimed || v.inherits(seen)
	if !v.knowsSource(arch) {
		// Upstream may have taken back any later release.
		o.Candidates = slices.DeleteFunc(o.Candidates, func(c release.Candidate) bool {
			return !ours || r.copy(c.ID).SourceCreated.After(seen.SourceCreated)
		})
		ours = ours || v.mayYetInherit(seen)
	}
	// A pending copy counts: another run, with a fresher list, may have published it.
	if !ours || v.denies(seen) || v.recalled[seen.Source] || !seen.Live() || seen.Arch != arch {
		seen = image.Copy{}
	}
	current := r.candidate(seen)
	if _, lower := v.outranked[seen.Source]; lower {
		// A higher version replaces it, even though that was built earlier.
		current = release.Candidate{}
		o.Candidates = slices.DeleteFunc(o.Candidates, func(c release.Candidate) bool {
			other := r.copy(c.ID)
			return !seen.Version().Below(other.Version()) && other.SourceCreated.Before(seen.SourceCreated)
		})
	}
	choice := v.policy.Choose(o, current, false)
	return r.copy(cmp.Or(choice.Use.ID, seen.ID)), choice
}

// planPublishing depends on the present state alone, so no late event can move a parameter backwards.
func (v view) planPublishing(r *region) (steps []step) {
	read, wasRead := r.parameters[v.Name]
	if !wasRead {
		return nil
	} else if read.err != nil {
		return []step{{finding: finding.FromError(ParameterObject(r.name, v.Publish), read.err)}}
	}
	for _, arch := range v.published() {
		name := v.parameter(arch)
		p := publication{object: ParameterObject(r.name, name), name: name, seen: read.values[name], controls: v.controls}
		seen := r.copy(p.seen)
		denied := v.policy.Denies(p.seen, release.Release{Source: seen.Source.ID})
		gone := p.seen != "" && !seen.Live() && !(image.Copy{Image: read.unlisted[p.seen]}).Live()
		recalled, rival := v.recalled[seen.Source], v.publishedByRival(r, read, name)
		p.repair = denied || recalled || gone
		var choice release.Choice
		p.copy, choice = v.choosePublished(r, arch, p.seen, nil)
		steps = append(steps, v.underFreeze(r, arch, &p, read.last[name])...)

		f := finding.Finding{Object: p.object, Reason: finding.ImageDenied}
		switch {
		case p.copy.ID == "" && denied:
			f.State, f.From, f.Next = finding.Attention, p.seen, "Write another id to it, or lower soak."
			f.Message = fmt.Sprintf("Parameter %s holds %s, which is denied, and no other copy is fit to publish.%s", p.name, p.seen, v.quoteDeny(cmp.Or(seen.Source.ID, p.seen)))
			steps = append(steps, step{finding: f})
		case gone && (p.copy.ID == "" || v.unsure && !denied):
			f.Reason, f.State, f.Next = finding.PublishedImageGone, finding.Attention, "Write another id to it, or lower soak if its successor is soaking."
			f.Message = fmt.Sprintf("Parameter %s holds %s, which is deregistered or disabled, so launches from it fail. No other image is fit to publish yet.", name, p.seen)
			steps = append(steps, step{finding: f})
		case p.copy.ID == "" && recalled:
			f.Reason, f.State, f.Next = finding.ReleaseRecalled, finding.Attention, "Write another id to it, or lower soak if the copy of upstream's image is soaking."
			f.Message = fmt.Sprintf("Parameter %s holds %s, %s, which upstream has taken back. No other copy is fit to publish yet.", p.name, p.seen, seen.Name)
			steps = append(steps, step{finding: f})
		case p.copy.ID == "" && v.mayHaveHeld(seen) && !v.holds(seen) && v.err == nil && !v.offers(seen.Source):
			f.Reason, f.State, f.Next = finding.SourceChanged, finding.Warning, "Wait for the source's own image to be copied and to soak, or lower soak."
			f.Message = fmt.Sprintf("Parameter %s holds %s, %s, which is not from the mirror's present source. No other copy is fit to publish yet.", p.name, p.seen, seen.Name)
			steps = append(steps, step{finding: f})
		case p.copy.ID == "":
		case p.copy.ID == p.seen:
			steps = append(steps, step{region: r.name, finding: p.holding(), publish: &p})
		case v.unsure && !denied && !recalled:
			f.State, f.Message = finding.Waiting, fmt.Sprintf("%s is held back, since something that cannot be read may deny it.", p.copy.Name)
			if v.controls.Err != nil && len(v.foreignDeny) == 0 {
				f.Reason = finding.LedgerUnreadable
			}
			steps = append(steps, step{finding: f})
		case rival != "" || !gone && read.last[name] == (write{From: p.seen, To: p.copy.ID}):
			// To repeat a write that was undone would only go on with a fight.
			steps = append(steps, step{finding: v.contestedFinding(p, rival), contested: true})
		default:
			f.Reason, f.State, f.From, f.To, f.Message = finding.Published, finding.Planned, p.seen, p.copy.ID, "Parameter "+name+" will name "+p.copy.Name+"."
			steps = append(steps, step{region: r.name, finding: f, publish: &p})
		}
		if c := r.copy(choice.Soaking.ID); c.ID != "" {
			until := v.policy.SoakEnds(choice.Soaking).UTC().Format(time.RFC3339)
			steps = append(steps, step{finding: finding.Finding{
				Object: "image/" + c.String(), Reason: finding.Soaking, State: finding.Waiting,
				Message: fmt.Sprintf("%s soaks until %s, and is then published as %s.", c.Name, until, name),
			}})
		}
	}
	return steps
}

func (s Service) publish(ctx context.Context, p publication) finding.Finding {
	writes := s.writes()
	f := p.holding()
	if p.seen != p.copy.ID {
		written, err := s.WriteParameter(ctx, p.name, p.seen, p.copy.Ref, func() error {
			err := s.recheck(ctx, p)
			if err == nil {
				writes.Update(ctx, f.Object, func(rec *writeRecord) { rec.write = write{From: p.seen, To: p.copy.ID} })
			}
			return err
		})
		if err != nil {
			return finding.FromError(f.Object, err)
		} else if !written {
			return f
		}
		f.State, f.From = finding.Changed, p.seen
	}
	rec := writes.Update(ctx, f.Object, func(rec *writeRecord) {
		if rec.To == p.copy.ID {
			f.State, f.From = finding.Changed, rec.From
		}
		if f.State == finding.Changed || rec.Last.To != p.copy.ID {
			rec.Last = write{From: f.From, To: p.copy.ID}
		}
		rec.write, rec.Contested = write{}, ""
	})
	// A copy is registered when it is made, but not by an earlier release.
	if rec.Registered != p.copy.ID && s.Denials.Register(ctx, p.copy) {
		writes.Update(ctx, f.Object, func(rec *writeRecord) { rec.Registered = p.copy.ID })
	}
	return f
}

// WriteParameter gives a parameter an image, if it still holds what was seen. intend comes just before
// the call, and may stop it. With no error, written is false if another run has written the same.
func (s Service) WriteParameter(ctx context.Context, name, seen string, to image.Ref, intend func() error) (written bool, err error) {
	// SSM has no conditional write, so look again: the plan may be older than another run's.
	values, err := s.Account.Parameters(ctx, to.Region, name)
	if now := values[name]; err != nil || now == to.ID {
		return false, err
	} else if now != seen {
		return false, finding.Transientf(finding.WriteConflict, "%s changed to %s during this run, and was left as it is", name, now)
	}
	if err := intend(); err != nil {
		return false, err
	}
	return true, s.putAndConfirm(ctx, name, to)
}

func (s Service) putAndConfirm(ctx context.Context, name string, c image.Ref) error {
	if err := s.Account.PutImageParameter(ctx, c.Region, name, c.ID); err != nil {
		return err
	}
	for pause := 250 * time.Millisecond; pause <= 2*time.Second && s.Clock.Sleep(ctx, pause) == nil; pause *= 2 {
		if values, err := s.Account.Parameters(ctx, c.Region, name); err != nil || values[name] == c.ID {
			return err
		}
	}
	return finding.Transientf(finding.PublishUnconfirmed, "SSM took %s for %s in %s, and does not show it", c.ID, name, c.Region)
}
