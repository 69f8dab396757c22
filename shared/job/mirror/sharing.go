package mirror

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/image"
)

// EC2 tells who may use an image only one image at a time. So a tag records what
// was last set, and each sweep audits a few of a region's images in turn.
const auditsPerSweep = 2

// unfinished is in the tag from before the first grant until the last. Without
// it, a run that died in between would leave access that no sweep takes away.
const unfinished = "unfinished"

// sharing is who should be able to use a copy.
type sharing struct {
	copy image.Copy
	// mirror is the one that reports on it.
	mirror     string
	principals []string
	// mayKeep are not given it, and keep it if they have it: it is recalled, or from an earlier source.
	mayKeep []string
	// tag is the key that records what was last set.
	tag string
	// addOnly is set if someone else also uses the copy, and may have shared it.
	addOnly bool
	// removeOnly is set if any mirror that holds it denies it, or may. Nobody gets it anew, and those who boot it keep it.
	removeOnly bool
	deniedBy   string
}

func (sh sharing) tagged() bool {
	_, tagged := sh.copy.Tags[sh.tag]
	return tagged
}

func (sh sharing) digest() string {
	if len(sh.principals)+len(sh.mayKeep) == 0 {
		return ""
	}
	text := strings.Join(sh.principals, " ")
	if len(sh.mayKeep) > 0 {
		text += " kept " + strings.Join(sh.mayKeep, " ")
	}
	if sh.removeOnly { // so that the end of a denial is noticed at once
		text += " denied"
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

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
	if inUse || slices.ContainsFunc(c.Claims(), func(claim image.Claim) bool { return claim != claim.Plain() && !sn.stack.Owns(claim) }) {
		return sn.stack.SharedTag()
	}
	return image.TagShared
}

// sharings lists the copies in a region that are, or should be, shared by a mirror of this pass.
func (sn Snapshot) sharings(r *region) (list []sharing) {
	mirrors := slices.Clone(sn.views)
	for _, m := range sn.configured {
		if !slices.ContainsFunc(sn.views, func(v view) bool { return v.Name == m.Name }) {
			mirrors = append(mirrors, sn.view(m, offer{}))
		}
	}
	for _, c := range slices.SortedFunc(slices.Values(r.copies), image.ByRelease) {
		sh, others := sharing{copy: c, tag: sn.sharedTag(c)}, c.Holders()
		for i, v := range mirrors {
			if !slices.Contains(v.Regions, r.name) || !v.holds(c) && !v.heldBefore(c) {
				continue
			}
			if i < len(sn.views) {
				sh.mirror = cmp.Or(sh.mirror, v.Name)
			}
			if v.holds(c) && !v.recalled[c.Source] {
				sh.principals = append(sh.principals, v.ShareWith...)
			} else {
				sh.mayKeep = append(sh.mayKeep, v.ShareWith...)
			}
			if v.denies(c) || v.unsure {
				sh.removeOnly, sh.deniedBy = true, v.Name
			}
			others = slices.DeleteFunc(others, func(claim image.Claim) bool {
				return claim == v.claim.Holder() || claim == v.claim.Plain() && v.inherits(c)
			})
		}
		sh.addOnly = slices.ContainsFunc(others, func(claim image.Claim) bool {
			_, isMirror := claim.Mirror()
			return isMirror || claim == image.ManualClaim
		})
		slices.Sort(sh.principals)
		sh.principals = slices.Compact(sh.principals)
		if sh.mirror != "" && r.shareable(c) && (sh.tagged() || len(sh.principals) > 0) {
			list = append(list, sh)
		}
	}
	return list
}

// dueForAudit lists the copies whose tag is out of date, and those whose turn it is.
func (sn Snapshot) dueForAudit(r *region, depth Depth) (due []image.Copy) {
	list := slices.DeleteFunc(sn.sharings(r), func(sh sharing) bool { return sh.removeOnly && !sh.tagged() })
	turn := int(sn.now.Unix()/int64(event.SweepInterval.Seconds())) * auditsPerSweep
	for i, sh := range list {
		if depth == Audit || (i+turn)%len(list) < auditsPerSweep || sh.copy.Tags[sh.tag] != sh.digest() {
			due = append(due, sh.copy)
		}
	}
	return due
}
