package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// Plan is what should happen for one mirror, or for the Leftovers.
type Plan struct {
	config.Mirror
	// Account is a member's id, or "".
	Account string
	// Complete says that the snapshot saw all that concerns the mirror.
	Complete bool
	// Findings are about its source, and stand whether or not the plan is applied.
	Findings []finding.Finding
	// Copies asks for each wanted image in the regions that could be read.
	// Missing names the images that lack a claimed copy in one of them.
	Copies  []copies.Request
	Missing []image.Ref
	Disks   []staged.Disk

	steps  []step
	strays []stray
	// borrowed lists the hub's own images that a member's copies were made from.
	borrowed []image.Ref
	// denied and disabled are what the snapshot adds to the records of deny.
	denied   deny.Sources
	disabled deny.Disabled
	controls control.Set
}

// Leftovers reports whether the plan is for the access that no mirror answers for any more.
func (p Plan) Leftovers() bool { return p.Name == "" }

// step is a finding about a region, as a dry run says it, and the write that goes with it, if any.
type step struct {
	region  string
	finding finding.Finding
	claim   *claimChange
	tag     *tagChange
	share   *shareChange
	publish *publication
	// unshared is a copy that could not be shared for want of the record of grants.
	unshared string
	// contested says that the finding's parameter is left to another writer.
	contested bool
}

// MakePlan decides what to do for each mirror. It calls nothing.
func MakePlan(sn Snapshot) []Plan {
	listings, sharings := map[string]copies.Listing{}, map[string][]sharing{}
	for name, r := range sn.regions {
		if r.err == nil {
			listings[name], sharings[name] = copies.Listing{AsOf: sn.now, Copies: r.copies}, sn.sharings(r)
		}
	}
	plans := make([]Plan, len(sn.views))
	for i, v := range sn.views {
		readable := slices.DeleteFunc(slices.Clone(v.Regions), sn.unread)
		p := Plan{Mirror: v.Mirror, Account: sn.account, Complete: v.err == nil && len(readable) == len(v.Regions), Findings: v.findings, Disks: staged.Wanted(v.Mirror, v.undeniedDisks()), controls: sn.controls}
		for _, w := range v.wanted {
			p.Copies = append(p.Copies, copies.Request{Source: w.Ref, Regions: readable, Claim: v.claim, Separate: alwaysCopies(v.Mirror), Image: w.Image, Listings: listings})
			if slices.ContainsFunc(readable, func(name string) bool { return v.lacks(v.withInPlace(sn.regions[name]), w) }) {
				p.Missing = append(p.Missing, w.Ref)
			}
		}
		for _, name := range slices.Sorted(slices.Values(v.Regions)) {
			p.steps = append(p.steps, v.planRegion(sn, sn.regions[name], sharings[name])...)
		}
		p.borrowed, p.disabled = v.borrowed(sn), v.unrecordedDisabled(sn)
		plans[i] = p
	}
	if len(plans) > 0 {
		plans[0].denied = sn.denied
	}
	if sn.leftovers != nil {
		plans = append(plans, sn.planLeftovers(sharings))
	}
	return plans
}

func (v view) lacks(r *region, w upstream) bool {
	c, found := image.Choose(r.copies, w.Ref, r.key)
	_, unclaimed := c.MissingClaim(v.claim)
	return !found || unclaimed && !v.inherits(c)
}

// planRegion says nothing of a copy that is not there yet: whoever asks for it reports on it.
func (v view) planRegion(sn Snapshot, r *region, sharings []sharing) (steps []step) {
	if r.err != nil {
		return []step{{finding: finding.FromError("region/"+r.name, r.err)}}
	}
	// The config check cannot rule this out, as it does not know which account is the hub.
	if len(v.ShareWith) > 0 && r.key == image.KeyDefault {
		steps = append(steps, step{finding: finding.Finding{
			Object: "region/" + r.name, Reason: finding.KeyNotShareable, State: finding.Attention,
			Message: "Copies in " + r.name + " are under the account's default key, so they cannot be shared. Members do not inherit copies.kmsKeys.",
			Next:    "Under accounts in amiferry.yaml, give this account kmsKeys." + r.name + ".",
		}})
	}
	for _, sh := range sharings {
		if sh.mirror == v.Name {
			steps = append(steps, sn.planSharing(sh, r)...)
		}
		if sh.removeOnly && len(v.ShareWith) > 0 && v.holds(sh.copy) && !v.denies(sh.copy) && !v.unsure {
			steps = append(steps, step{finding: finding.Finding{
				Object: "image/" + sh.copy.String(), Reason: finding.ImageDenied, State: finding.Warning, Next: "Give both mirrors the same deny.",
				Message: fmt.Sprintf("Nobody is given %s anew: mirror %s holds it too, and denies it or cannot tell.", sh.copy.ID, sh.deniedBy),
			}})
		}
	}
	claims := slices.Concat(v.planClaims(r, sn.ownStack), v.planUnanswered(r), v.planStandIns(r), v.planSourceTags(r, sn.sourceTags))
	r = v.withInPlace(r)
	for _, w := range v.wanted {
		if c, ok := image.Choose(r.copies, w.Ref, r.key); ok && c.State == image.Available {
			steps = append(steps, step{finding: finding.Finding{
				Object: copies.Result{Source: c.Source, Region: c.Region}.Object(), Reason: finding.Mirrored, State: finding.OK, Message: fmt.Sprintf("%s is %s.", c.ID, c.Name),
			}})
		}
	}
	return slices.Concat(steps, v.planPublishing(r), claims)
}

// Report gives a plan's findings: what it would do or, after Apply, what it did.
func (p Plan) Report() []finding.Finding {
	findings := slices.Clone(p.Findings)
	for _, s := range p.steps {
		if s.finding.Reason != "" {
			findings = append(findings, s.finding)
		}
	}
	for i, f := range findings {
		// The hub reports for the accounts that have left.
		findings[i].Account = cmp.Or(f.Account, p.Account)
	}
	return p.controls.Mark(finding.InMirror(p.Name, findings))
}

// Apply updates claims, shares and publishes, and puts the outcome of each write in its plan.
func (s Service) Apply(ctx context.Context, plans []Plan) {
	byRegion := map[string][]*step{}
	for _, p := range plans {
		s.Denials.Save(ctx, p.denied)
		s.Denials.SaveDisabled(ctx, p.disabled)
		for i, st := range p.steps {
			byRegion[st.region] = append(byRegion[st.region], &p.steps[i])
		}
	}
	parallel.Each(slices.Collect(maps.Keys(byRegion)), func(region string) {
		steps := byRegion[region]
		for _, st := range steps {
			if st.claim != nil {
				st.finding = s.writeClaim(ctx, *st.claim, st.finding)
			}
			if st.tag != nil {
				st.finding = s.writeTags(ctx, *st.tag)
			}
		}
		// Sharing comes before publishing, so that nobody reads an id that they cannot yet launch.
		s.shareAll(ctx, region, steps)
		unshared := map[string]bool{}
		for _, st := range steps {
			unshared[st.unshared] = true
		}
		for _, st := range steps {
			switch p := st.publish; {
			case p != nil && unshared[p.copy.ID] && p.seen != p.copy.ID && !p.repair:
				st.finding = finding.FromError(p.object, finding.Transientf(finding.LedgerUnreadable, "%s is published once it is shared, which waits for the record of grants", p.copy.Name))
			case p != nil:
				st.finding = s.publish(ctx, *p)
			case st.contested:
				s.noteContested(ctx, st.finding.Object)
			}
		}
	})
}
