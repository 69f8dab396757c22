package release

import "slices"

// Options is what there is to choose from.
type Options struct {
	// Wanted is the release that a stream names, and Target the image of it to
	// use, if there is one yet. With no Wanted, the newest candidate is wanted.
	Wanted     Release
	Target     Candidate
	Candidates []Candidate
}

// Hold says why the wanted release cannot be used now.
type Hold int

// The holds. The zero Hold is none.
const (
	Denied Hold = iota + 1
	Missing
	Soaking
	Failed
)

// Choice is the image to move to, and what keeps a better one back.
type Choice struct {
	// Use is zero if the present image should stay.
	Use  Candidate
	Hold Hold
	// Soaking is a better image that is still too young.
	Soaking Candidate
}

// Choose picks the wanted release or, while that is held, an earlier one. It
// never goes back from current, unless that is denied. urgent is for a user
// whose image must go at once: it then takes any release, soaked or not.
func (p Policy) Choose(o Options, current Candidate, urgent bool) (ch Choice) {
	wanted := o.Wanted.Source != ""
	switch {
	case !wanted:
	case p.Denies(o.Wanted.Source, o.Wanted):
		ch.Hold = Denied
	case o.Target.ID == "":
		ch.Hold = Missing
	case o.Target.Failed:
		ch.Hold = Failed
	case !urgent && p.soaking(o.Target):
		ch.Hold, ch.Soaking = Soaking, o.Target
	default:
		return Choice{Use: o.Target}
	}
	if ch.Hold == Missing && !urgent && p.Soak == 0 {
		return ch // the copy is minutes away, which is not worth a change in between
	}
	mayStay := !urgent && current.ID != "" && !p.Denies(current.ID, current.Release)
	for _, c := range p.Rank(o.Candidates) {
		switch {
		case c.Failed, wanted && (c.Source == o.Wanted.Source || c.order > o.Wanted.order):
		case mayStay && !c.before(current):
			return ch
		case urgent || !p.soaking(c):
			ch.Use = c
			return ch
		case ch.Soaking.ID == "":
			ch.Soaking = c
		}
	}
	return ch
}

// Keep lists every image that Choose may pick from these options, now or as
// they soak, whatever is in use and however urgent.
func (p Policy) Keep(o Options) (ids []string) {
	p.Expedited = nil // which can end at any moment
	ids = append(ids, p.Choose(o, Candidate{}, true).Use.ID, p.Choose(o, Candidate{}, false).Use.ID)
	for _, c := range o.Candidates {
		if p.soaking(c) {
			later := p
			later.Now = p.SoakEnds(c)
			ids = append(ids, later.Choose(o, Candidate{}, false).Use.ID)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}
