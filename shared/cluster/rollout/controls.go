package rollout

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Frozen is the stage of a release that a freeze holds.
const Frozen Stage = "frozen"

// Name is the release as people write it.
func (r Release) Name() release.Name {
	return release.Name{Line: r.Line, Version: release.ParseName(r.Version).Version, Arch: r.Arch}
}

// In reports whether a list names the offer's release, or its upstream image.
func (o Offer) In(list release.List) bool {
	source, _ := image.ParseRef(o.Source)
	aliased := slices.ContainsFunc(o.Aliases, func(alias string) bool { return slices.Contains(list, alias) }) || list.Has(o.Aliases.Names()...)
	return aliased || slices.Contains(list, o.Value) || slices.Contains(list, source.ID) || slices.ContainsFunc(o.Releases, func(r Release) bool { return list.Has(r.Name()) })
}

// withControls counts controls that cannot be read as a ledger that cannot: either may know of a bad release.
func (in Input) withControls() Input {
	in.LedgerErr = cmp.Or(in.LedgerErr, in.Controls.Err)
	return in
}

func (s Scope) expedites(o Offer) bool { return o.In(s.Controls.Releases(control.Expedite)) }

func (s Scope) freezeHold(o Offer) Hold {
	freeze, frozen := s.Controls.Frozen()
	if !frozen || s.expedites(o) {
		return Hold{}
	}
	hold := NewHold(Frozen, finding.Waiting, finding.Frozen, freeze.Quote())
	hold.Until, hold.Finding.Next = freeze.Until, freeze.HowToEnd()
	return hold
}

// MayTry reports whether the controls and alarms let a canary of an offer start. One that an advance waits for has passed them already.
func (s Scope) MayTry(o Offer) bool {
	return s.Controls.Err == nil && !s.freezeHold(o).Holds() && !s.alarmHold().Holds()
}

// offFrom reports whether a rollback is limited to a release that the group is not on, or no longer.
func (in Input) offFrom(g Group) bool {
	return in.Command.From != nil && !g.Current.In(in.Command.From)
}
