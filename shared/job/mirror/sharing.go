package mirror

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/grants"
)

const (
	// EC2 tells who may use an image only one image at a time. So a tag records what
	// was last set, and each sweep audits a few of a region's images in turn.
	auditsPerSweep = 2
	// catchUpPerSweep bounds the further audits of shared copies that the record of grants lacks.
	catchUpPerSweep = 20
)

// unfinished is in the tag from before the first grant until the last. Without
// it, a run that died in between would leave access that no sweep takes away.
const unfinished = "unfinished"

// sharing is who should be able to use a copy.
type sharing struct {
	copy image.Copy
	// mirror is the one that reports on it. It is "" for a leftover.
	mirror string
	// askedBy lists the mirrors that hold it and have a shareWith.
	askedBy    []string
	principals []string
	// mayKeep are not given it, and keep it if they have it: it is recalled, or from an earlier source.
	mayKeep []string
	// tag is the key that records what was last set.
	tag string
	// entry is from the record of grants, if recorded is set.
	entry    grants.Entry
	recorded bool
	// others are the claims of its other users. While there is none and a mirror keeps it, shareWith alone has access.
	others []image.Claim
	// standIns are those of them that may be the CLI, run for this stack under another AWS_REGION.
	standIns []image.Claim
	// strangers is set if one of them may be another config file's, which writes the same tag.
	strangers bool
	// unclaimed is set if a mirror keeps it without a claim.
	unclaimed bool
	// removeOnly is set if any mirror that holds it denies it, or may. Nobody gets it anew, and those who boot it keep it.
	removeOnly bool
	deniedBy   string
}

func (sh sharing) tagged() bool {
	_, tagged := sh.copy.Tags[sh.tag]
	return tagged
}

func (sh sharing) exclusive() bool { return sh.mirror != "" && len(sh.others) == 0 && !sh.unclaimed }

// allowed lists everyone whom the config lets have the copy.
func (sh sharing) allowed() []string { return slices.Concat(sh.principals, sh.mayKeep) }

func (sh sharing) digest() string { return sharingDigest(sh.principals, sh.mayKeep, sh.removeOnly) }

// encryptedUnasked is a copy whose key EC2 chose. Only trying shows whether that key allows sharing.
func encryptedUnasked(c image.Copy) bool { return c.Encrypted && c.Key == image.KeyNone }

func (r *region) shareable(c image.Copy) bool {
	recorded := c.Tags[image.TagShared]
	replaced := encryptedUnasked(c) && r.key != c.Key && (recorded == "" || recorded == unfinished)
	return c.State == image.Available && c.Key != image.KeyDefault && !replaced
}

// sharedTag gives each stack its own record on a copy that several use. They would overwrite one for ever.
func (sn Snapshot) sharedTag(c image.Copy) string {
	_, inUse := c.Tags[sn.stack.SharedTag()]
	if inUse || slices.ContainsFunc(c.Claims(), func(claim image.Claim) bool { return claim.Scoped() && !sn.stack.Owns(claim) }) {
		return sn.stack.SharedTag()
	}
	return image.TagShared
}

// sharings lists the copies in a region that are, or should be, shared by a mirror of this
// pass, and its leftovers: those that a mirror shared and no longer keeps.
func (sn Snapshot) sharings(r *region) (list []sharing) {
	mirrors, inPass := slices.Clone(sn.views), map[string]bool{}
	for _, v := range sn.views {
		inPass[v.Name] = true
	}
	for _, m := range sn.configured {
		if !inPass[m.Name] {
			mirrors = append(mirrors, sn.view(m, offer{}, peers{}))
		}
	}
	keepers := keepersIn(r, mirrors)
	for _, c := range slices.SortedFunc(slices.Values(r.copies), image.ByRelease) {
		sh := sharing{copy: c, tag: sn.sharedTag(c), others: c.Holders()}
		sh.entry, sh.recorded = sn.granted[c.Ref]
		for _, i := range keepers(sh) {
			if i < len(sn.views) {
				sh.mirror = cmp.Or(sh.mirror, mirrors[i].Name)
			}
			sh.add(mirrors[i])
		}
		if sn.guest {
			sh.spareUnknownMirrors(sn.configured)
		}
		sh.principals = slices.Compact(slices.Sorted(slices.Values(sh.principals)))
		slices.Sort(sh.askedBy)
		sh.standIns = slices.DeleteFunc(slices.Clone(sh.others), func(claim image.Claim) bool {
			name, _ := claim.Mirror()
			return !r.twins.standsIn(claim, name) || !c.HeldBy(sn.stack.Claim(name, "").Holder())
		})
		sh.strangers = sn.noStack && slices.ContainsFunc(sh.others, sn.stack.Owns)
		leftover := sh.recorded && sn.leftovers.covers(sh.entry) || sn.leftovers.claimed(sn.stack, c)
		// A disabled copy's snapshots stay shared.
		hasAccess := (sh.tagged() || sh.recorded) && (r.shareable(c) || c.State == image.Disabled)
		if (sh.mirror != "" || leftover) && (hasAccess || r.shareable(c) && len(sh.principals) > 0) {
			list = append(list, sh)
		}
	}
	return list
}

// keepersIn gives, for a copy in a region, the positions of the mirrors that keep it. The record stands in for
// a claim that had no room, or that a person has removed. A renamed mirror is known by its source.
func keepersIn(r *region, mirrors []view) func(sharing) []int {
	holding, named := map[string][]int{}, map[string][]int{}
	var sharers []int
	for i, v := range mirrors {
		if !slices.Contains(v.Regions, r.name) {
			continue
		}
		named[v.Name] = append(named[v.Name], i)
		if len(v.ShareWith) > 0 {
			sharers = append(sharers, i)
		}
		for _, c := range v.copiesIn(r) {
			if v.holds(c) || v.heldBefore(c) {
				holding[c.ID] = append(holding[c.ID], i)
			}
		}
	}
	return func(sh sharing) []int {
		keepers := slices.Clone(holding[sh.copy.ID])
		for _, name := range sh.entry.Mirrors {
			keepers = append(keepers, named[name]...)
		}
		if len(keepers) == 0 {
			claims := sh.copy.Claims()
			return slices.DeleteFunc(slices.Clone(sharers), func(i int) bool { return !slices.ContainsFunc(claims, mirrors[i].claim.Renames) })
		}
		slices.Sort(keepers)
		return slices.Compact(keepers)
	}
}

// add gives a mirror that keeps the copy its say.
func (sh *sharing) add(v view) {
	c := sh.copy
	sh.unclaimed = sh.unclaimed || !v.holds(c) && !v.heldBefore(c)
	if len(v.ShareWith) > 0 {
		sh.askedBy = append(sh.askedBy, v.Name)
	}
	if v.holds(c) && !v.recalled[c.Source] {
		sh.principals = append(sh.principals, v.ShareWith...)
	} else {
		sh.mayKeep = append(sh.mayKeep, v.ShareWith...)
	}
	if v.denies(c) || v.unsure {
		sh.removeOnly, sh.deniedBy = true, v.Name
	}
	sh.others = slices.DeleteFunc(sh.others, func(claim image.Claim) bool { return claim == v.claim.Holder() || v.answersFor(claim, c) })
}

// spareUnknownMirrors lets the recorded grants stay if a mirror that the config lacks has asked for some.
func (sh *sharing) spareUnknownMirrors(configured []config.Mirror) {
	if unknown := slices.DeleteFunc(slices.Clone(sh.entry.Mirrors), Only(configured)); len(unknown) > 0 {
		sh.askedBy, sh.mayKeep = append(sh.askedBy, unknown...), append(sh.mayKeep, sh.entry.Granted.Principals()...)
	}
}

// dueForAudit lists the copies whose tag or record is out of date, and those whose turn it is.
func (sn Snapshot) dueForAudit(r *region, depth Depth) (due []image.Copy) {
	list := slices.DeleteFunc(sn.sharings(r), func(sh sharing) bool { return sh.removeOnly && !sh.tagged() && !sh.recorded })
	turn, caughtUp := int(sn.now.Unix()/int64(event.SweepInterval.Seconds()))*auditsPerSweep, 0
	for i, sh := range list {
		stale := sh.copy.Tags[sh.tag] != sh.digest() || len(sh.entry.Granted.Except(sh.allowed())) > 0 || sh.recorded && !slices.Equal(sh.entry.Mirrors, sh.askedBy)
		switch {
		case depth == Audit || (i+turn)%len(list) < auditsPerSweep || stale:
			due = append(due, sh.copy)
		case !sh.recorded && sn.grantedErr == nil && caughtUp < catchUpPerSweep:
			due, caughtUp = append(due, sh.copy), caughtUp+1
		}
	}
	return due
}
