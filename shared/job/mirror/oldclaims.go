package mirror

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/grants"
)

// This file migrates the first release's claims, which name a mirror and no stack. A mirror takes
// one over if the copy fits its source, and asks a person about the rest.

func (v view) inheritsOldClaim(c image.Copy) bool {
	sameFamily := func(w upstream) bool {
		return w.Region == c.Source.Region && w.like.Name != "" && w.like.Owner == c.SourceOwner && w.like.Family() == c.Family()
	}
	return c.HasOldClaim(v.claim) && (v.fitsSource(c) || v.Source.Name == "" && slices.ContainsFunc(v.images, sameFamily))
}

// answersFor reports whether a claim on a copy is the old one that the mirror takes over.
func (v view) answersFor(claim image.Claim, c image.Copy) bool {
	return claim == v.claim.Plain() && v.inherits(c)
}

// mayYetInherit reports whether only the source's images can tell if a copy is the mirror's.
func (v view) mayYetInherit(c image.Copy) bool { return v.Source.Name == "" && c.HasOldClaim(v.claim) }

// mayHaveHeld is heldBefore, if an old claim of the mirror's name counts.
func (v view) mayHaveHeld(c image.Copy) bool { return v.heldBefore(c) || c.HasOldClaim(v.claim) }

// mayOwnOldClaim reports whether a claim is old, and this stack has a mirror of its name.
func (v view) mayOwnOldClaim(claim image.Claim) bool {
	return slices.ContainsFunc(v.siblings, func(m config.Mirror) bool { return claim == image.MirrorClaim(m.Name) })
}

// ownList is the list behind the stack's sharing tag, unless another file or a stack of the first release may have written that.
func (sh sharing) ownList(lists map[string][]string) []string {
	if sh.strangers || slices.ContainsFunc(sh.others, image.Claim.Old) {
		return nil
	}
	return lists[sh.tag]
}

// unanswered lists the copies whose claim has the mirror's name and no stack, and that do not fit
// its source, if it would share or prune them. They are from an earlier source, or another stack's.
func (v view) unanswered(r *region) (list []image.Copy) {
	for _, c := range v.copiesIn(r) {
		_, shared := c.Tags[image.TagShared]
		prunable := v.Prune != nil && !c.Claimed(image.ManualClaim)
		if (shared || prunable) && c.State == image.Available && c.HeldBy(v.claim.Plain()) && !v.holds(c) && !grants.Reviewed(c.Image) && v.judges(c.Arch) {
			list = append(list, c)
		}
	}
	slices.SortFunc(list, image.ByRelease)
	return list
}

// judges reports whether this pass can tell that a copy of an architecture is not from the source.
func (v view) judges(arch image.Arch) bool {
	return v.knowsSource(arch) || v.err == nil && !v.Source.Wants(arch)
}

// sharedOtherwise picks out those that were last shared with another list than the mirror's.
func (v view) sharedOtherwise(copies []image.Copy) []image.Copy {
	list := slices.Compact(slices.Sorted(slices.Values(v.ShareWith)))
	return slices.DeleteFunc(slices.Clone(copies), func(c image.Copy) bool {
		return slices.Contains([]string{"", sharingDigest(list, nil, false), sharingDigest(list, nil, true)}, c.Tags[image.TagShared])
	})
}

// unansweredToAudit is enough of them to say who has access.
func (v view) unansweredToAudit(r *region) []image.Copy {
	if !slices.Contains(v.Regions, r.name) {
		return nil
	}
	suspects := v.sharedOtherwise(v.unanswered(r))
	return suspects[:min(len(suspects), auditsPerSweep)]
}

// planUnanswered asks a person whose they are. To guess would revoke and prune another stack's copies.
func (v view) planUnanswered(r *region) []step {
	copies := v.unanswered(r)
	if len(copies) == 0 || r.parameters == nil {
		return nil
	}
	var ids []string
	for _, c := range copies {
		ids = append(ids, c.ID)
	}
	f := finding.Finding{
		Object: "region/" + r.name + "/claims", Reason: finding.ClaimUnresolved, State: finding.Warning,
		Message: fmt.Sprintf("Copies such as %s have an earlier release's claim for a mirror %s, and do not fit its source. They are not pruned, and their sharing does not follow shareWith: %s.",
			copies[0].Name, v.Name, strings.Join(ids, ", ")),
		Next: askWhose(v.stack, v.Name, r.name, "If they are from an earlier source of this mirror, give them to it", ids),
	}
	if suspects := v.sharedOtherwise(copies); len(suspects) > 0 {
		var seen grants.Permissions
		for _, c := range suspects {
			seen = seen.With(r.access[c.ID].Except(v.ShareWith))
		}
		f.State, f.Message = finding.Attention, f.Message+" They were shared with another list than shareWith."
		if len(seen) > 0 {
			f.Message += " Outside shareWith, " + strings.Join(seen.Principals(), ", ") + " can use some of them."
		}
	}
	return []step{{finding: f}}
}

// askAboutOrphans reports the shared copies whose old claim is for a mirror that the region no longer has.
func (sn Snapshot) askAboutOrphans(r *region) (findings []finding.Finding) {
	orphans := map[string][]string{}
	for _, c := range slices.SortedFunc(slices.Values(r.copies), image.ByRelease) {
		if _, shared := c.Tags[image.TagShared]; !shared || c.State != image.Available || grants.Reviewed(c.Image) || slices.ContainsFunc(c.Claims(), image.Claim.Scoped) {
			continue
		}
		var names []string
		for _, claim := range c.Claims() {
			if name, isMirror := claim.Mirror(); isMirror {
				names = append(names, name)
			}
		}
		kept := slices.ContainsFunc(sn.configured, func(m config.Mirror) bool {
			return slices.Contains(names, m.Name) && slices.Contains(m.Regions, r.name)
		})
		if at := slices.IndexFunc(names, sn.leftovers); at >= 0 && !kept {
			orphans[names[at]] = append(orphans[names[at]], c.ID)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(orphans)) {
		findings = append(findings, finding.Finding{
			Object: "region/" + r.name + "/claims/" + name, Reason: finding.ClaimUnresolved, State: finding.Attention,
			Message: fmt.Sprintf("An earlier release shared these copies for a mirror %s, which the config does not have in %s: %s.", name, r.name, strings.Join(orphans[name], ", ")),
			Next:    askWhose(sn.stack, name, r.name, "If it was this stack's mirror, have amiferry end their sharing", orphans[name]),
		})
	}
	return findings
}

// askWhose gives a command for either answer.
func askWhose(stack image.Stack, mirror, region, ifOurs string, ids []string) string {
	return ifOurs + ":\n" + grants.TagCommand(region, string(stack.Claim(mirror, "an earlier source")), ids...) +
		"\nIf they are another stack's, upgrade that stack, or run:\n" + grants.TagCommand(region, image.TagAccessReviewed, ids...)
}
