package mirror

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// sources yields what the mirror's source offers, and what it has copied before.
func (v view) sources() iter.Seq[deny.Source] {
	own := []config.Mirror{v.Mirror}
	return func(yield func(deny.Source) bool) {
		for _, w := range v.images {
			if w.Image == nil {
				continue
			}
			// A source that is itself a copy goes by its own id.
			source := v.denials.SourceOf(*w.Image, own)
			if source.ID = w.ID; !yield(source) {
				return
			}
		}
		for _, c := range v.copies {
			if (v.holds(c) || v.mayHaveHeld(c)) && !yield(v.denials.SourceOf(c.Image, own)) {
				return
			}
		}
	}
}

// Sources lists the upstream images of the snapshot's mirrors. The error says that there may be more.
func (sn Snapshot) Sources() (all []deny.Source, err error) {
	for _, v := range sn.views {
		all, err = slices.AppendSeq(all, v.sources()), cmp.Or(err, v.err)
	}
	return all, err
}

// withSources adds to a list the upstream images that its names stand for.
func (v view) withSources(list release.List) release.List {
	if len(list.Names()) == 0 {
		return list
	}
	ids := map[string]bool{}
	for source := range v.sources() {
		if !ids[source.ID] && list.Has(source.Names...) {
			ids[source.ID] = true
		}
	}
	return slices.Concat(list, slices.Sorted(maps.Keys(ids)))
}

// named lists what the controls of a kind name. One that was given with no config has only an id, which stands for its whole release.
func (v view) named(kind control.Kind) release.List {
	list := v.controls.Releases(kind)
	if len(list) == 0 {
		return nil
	}
	for source := range v.sources() {
		if name := source.Name().Whole().String(); name != "" && slices.Contains(list, source.ID) && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// quoteDeny is what to add to a finding about a denied source: who denied it and why, if a control did.
func (v view) quoteDeny(source string) string {
	for _, c := range v.controls.Of(control.Deny).List {
		if slices.Contains(v.withSources(c.Release()), source) {
			return " " + c.Quote()
		}
	}
	return ""
}

// undeniedDisks leaves out the Azure disks of denied releases, and all while a deny may be unknown.
func (v view) undeniedDisks() map[image.Arch]stream.VHD {
	vhds := maps.Clone(v.vhds)
	maps.DeleteFunc(vhds, func(arch image.Arch, vhd stream.VHD) bool {
		return v.controls.Err != nil || staged.Disk{Mirror: v.Mirror, Arch: arch, VHD: vhd}.In(v.policy.Deny)
	})
	return vhds
}

// underFreeze keeps a parameter from all later images but an expedited one, and says so.
// One whose image must go takes a later one only if it has no other.
func (v view) underFreeze(r *region, arch image.Arch, p *publication, last write) (held []step) {
	freeze, frozen := v.controls.Frozen()
	if !frozen || p.copy.ID == "" || p.copy.ID == p.seen {
		return nil
	}
	best, seen := p.copy, r.copy(p.seen)
	p.copy, _ = v.choosePublished(r, arch, p.seen, func(c release.Candidate) bool {
		earlier := !r.copy(c.ID).SourceCreated.After(seen.SourceCreated)
		if before := r.copy(last.From); seen.ID == "" {
			// An image that has gone has no date. It is later than the one that it replaced, and than all that had soaked by the freeze.
			earlier = v.policy.SoakEnds(c).Before(freeze.At) && (last.To != p.seen || before.ID == "" || !r.copy(c.ID).SourceCreated.After(before.SourceCreated))
		}
		return slices.Contains(v.policy.Expedited, c.Source) || p.repair && earlier
	})
	if p.repair && p.copy.ID == "" {
		p.copy = best
	}
	if p.copy.ID == best.ID {
		return nil
	}
	return []step{{finding: finding.Finding{
		Object: "image/" + best.String(), Reason: finding.Frozen, State: finding.Waiting, Next: freeze.HowToEnd(),
		Message: best.Name + " is not published as " + p.name + ". " + freeze.Quote(),
	}}}
}

// recheck fails if the controls are no longer those that a write was planned under.
func (s Service) recheck(ctx context.Context, p publication) error {
	now := s.Controls.InForce(ctx, s.Clock.Now()).In("")
	switch {
	case now.Same(p.controls), now.Err != nil && p.repair:
		return nil
	case now.Err != nil:
		return now.Err
	}
	return finding.Transientf(finding.WriteConflict, "a control was given or ended during this run, so %s is left to the next", p.name)
}
