package mirror

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/grants"
)

// GrantsScope is the scope of notifications about access that no mirror answers for.
const GrantsScope = "grants"

// Selector picks mirrors by name, configured or not. A nil Selector picks none.
type Selector func(mirror string) bool

// Any is the Selector of all mirrors.
func Any(string) bool { return true }

// Only selects some mirrors.
func Only(mirrors []config.Mirror) Selector {
	return func(name string) bool {
		return slices.ContainsFunc(mirrors, func(m config.Mirror) bool { return m.Name == name })
	}
}

// covers reports whether a selected mirror asked for an entry's grants. One that names none goes by the name "".
func (selects Selector) covers(e grants.Entry) bool {
	return selects != nil && (len(e.Mirrors) == 0 && selects("") || slices.ContainsFunc(e.Mirrors, selects))
}

// claimed reports whether a selected mirror of a stack has a claim on a copy.
func (selects Selector) claimed(stack image.Stack, c image.Copy) bool {
	return selects != nil && slices.ContainsFunc(c.Holders(), func(claim image.Claim) bool {
		name, _ := claim.Mirror()
		return stack.Owns(claim) && selects(name)
	})
}

func sortedRefs(entries grants.Entries) []image.Ref {
	return slices.SortedFunc(maps.Keys(entries), func(a, b image.Ref) int { return cmp.Compare(a.String(), b.String()) })
}

// unwanted is what an entry holds that none of its mirrors asks for in that region any more.
func unwanted(ref image.Ref, e grants.Entry, configured []config.Mirror) (r grants.Revocation, found bool) {
	var allowed []string
	for _, m := range configured {
		if slices.Contains(e.Mirrors, m.Name) && slices.Contains(m.Regions, ref.Region) {
			allowed = append(allowed, m.ShareWith...)
		}
	}
	r = grants.Revocation{Image: ref, Object: "image/" + ref.String(), Granted: e.Granted.Except(allowed), Unexplained: e.Unexplained.Except(allowed)}
	return r, len(r.Granted)+len(r.Unexplained) > 0 || len(allowed) == 0
}

// planLeftovers covers the recorded grants that no mirror's plan does: on copies
// that no mirror keeps, on those that are gone, and in regions that cannot be read.
func (sn Snapshot) planLeftovers(sharings map[string][]sharing) Plan {
	p := Plan{Account: sn.account, Complete: sn.grantedErr == nil}
	if sn.grantedErr != nil {
		p.Findings = append(p.Findings, finding.FromError(GrantsScope, sn.grantedErr))
	}
	planned := map[image.Ref]bool{}
	for _, name := range slices.Sorted(maps.Keys(sharings)) {
		p.Findings = append(p.Findings, sn.askAboutOrphans(sn.regions[name])...)
		for _, sh := range sharings[name] {
			if planned[sh.copy.Ref] = true; sh.mirror == "" {
				p.steps = append(p.steps, sn.planSharing(sh, sn.regions[name])...)
			}
		}
	}
	for _, ref := range sortedRefs(sn.granted) {
		r, found := unwanted(ref, sn.granted[ref], sn.configured)
		if !found || planned[ref] || !sn.leftovers.covers(sn.granted[ref]) {
			continue
		}
		switch left, err := r.Granted.With(r.Unexplained), sn.regions[ref.Region].err; {
		case err == nil:
			p.strays = append(p.strays, stray{r, sn.granted[ref]})
		case len(left) > 0:
			p.Findings = append(p.Findings, outOfReach(sn.account, ref, left, err))
		}
	}
	return p
}

// outOfReach reports access in a place where amiferry cannot even see whether it has ended.
func outOfReach(account string, ref image.Ref, left grants.Permissions, cause error) finding.Finding {
	f := grants.Left("image/"+ref.String(), ref, left, cause)
	if f.Account = account; f.Reason == finding.AccessLeft {
		f.Next += "\nThen, if amiferry will not get in there again:\n" + finding.Command("amiferry", "mirror", "--forget", cmp.Or(account, ref.Region))
	}
	return f
}

// stray is a recorded grant on an image that the listing of copies does not show as shared.
type stray struct {
	grants.Revocation
	entry grants.Entry
}

// end returns the findings, and the change to the record if there is one.
func (st stray) end(ctx context.Context, s Service, dryRun bool) ([]finding.Finding, []grants.Edit) {
	findings, settled := st.Run(ctx, s.Account.Client, dryRun)
	rest := st.entry
	rest.Granted, rest.Unexplained = rest.Granted.Without(settled), rest.Unexplained.Without(settled)
	if len(rest.Granted)+len(rest.Unexplained) == 0 {
		rest = grants.Entry{}
	}
	if dryRun || rest.Equal(st.entry) {
		return findings, nil
	}
	return findings, []grants.Edit{{Image: st.Image, From: st.entry, To: rest}}
}

// EndLeftovers does the part of a plan of leftovers that needs look-ups of its own. In the hub it also
// ends the loans to members that have left their mirrors, and reports on those that have left the config.
func (s Service) EndLeftovers(ctx context.Context, plan *Plan, dryRun bool) {
	if !plan.Leftovers() {
		return
	}
	edits := map[string][]grants.Edit{}
	for _, st := range plan.strays {
		findings, edit := st.end(ctx, s, dryRun)
		plan.Findings, edits[st.Image.Region] = append(plan.Findings, findings...), append(edits[st.Image.Region], edit...)
	}
	for _, region := range slices.Sorted(maps.Keys(edits)) {
		_ = s.Grants.EditShares(ctx, s.Account.Member, region, edits[region]...) // the next sweep finds nothing left, and tries again
	}
	if s.Account.Member != "" || !plan.Complete {
		return
	}
	loans, loansErr := s.endLoans(ctx, dryRun)
	departed, departedErr := s.departed(ctx)
	plan.Findings = slices.Concat(plan.Findings, loans, departed)
	if err := cmp.Or(loansErr, departedErr); err != nil {
		plan.Findings, plan.Complete = append(plan.Findings, finding.FromError(GrantsScope, err)), false
	}
}

var errDeparted = errors.New("its account is no longer in the config, so amiferry does not enter it")

// departed names what was granted in the accounts that the config no longer names.
func (s Service) departed(ctx context.Context) (findings []finding.Finding, err error) {
	grantors, err := s.Grants.Grantors(ctx)
	members := s.Organization.Members()
	for _, account := range slices.Sorted(slices.Values(grantors)) {
		if slices.Contains(members, account) {
			continue
		}
		entries, unread := s.Grants.Shares(ctx, account)
		err = cmp.Or(err, unread)
		for _, ref := range sortedRefs(entries) {
			if left := entries[ref].Granted.With(entries[ref].Unexplained); len(left) > 0 && s.Leftovers.covers(entries[ref]) {
				findings = append(findings, outOfReach(account, ref, left, errDeparted))
			}
		}
	}
	return findings, err
}
