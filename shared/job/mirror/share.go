package mirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/finding"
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

// access says who may use an image and each of its snapshots, by id.
type access struct {
	principals map[string][]string
	err        error
}

func (s Service) readAccess(ctx context.Context, due []image.Copy) map[string]access {
	read := map[string]access{}
	for _, c := range due {
		a := access{principals: map[string][]string{}}
		a.principals[c.ID], a.err = s.Account.ImageSharing(ctx, c.Ref)
		for _, id := range c.Snapshots {
			if a.err == nil {
				a.principals[id], a.err = s.Account.SnapshotSharing(ctx, c.Region, id)
			}
		}
		read[c.ID] = a
	}
	return read
}

// shareChange brings an image and its snapshots in line.
type shareChange struct {
	sharing
	grants []grant
	// with names those who may then launch the image.
	with string
}

// grant changes who may use one image or snapshot.
type grant struct {
	id          string
	add, remove []string
}

func (sh sharing) plan(have access) step {
	c := sh.copy
	f := finding.Finding{Object: "image/" + c.String(), State: finding.Planned}
	if have.err != nil {
		return step{finding: finding.FromError(f.Object, have.err)}
	}
	change := &shareChange{sharing: sh}
	adjust := func(id string, want []string) (after []string) {
		g := grant{id: id}
		if !sh.removeOnly {
			g.add = without(want, have.principals[id])
		}
		if !sh.addOnly {
			g.remove = without(have.principals[id], slices.Concat(want, sh.mayKeep))
		}
		if len(g.add)+len(g.remove) > 0 {
			change.grants = append(change.grants, g)
		}
		return slices.Sorted(slices.Values(append(without(have.principals[id], g.remove), g.add...)))
	}
	// Snapshots first, so that nobody finds an image that they cannot yet copy.
	for _, id := range c.Snapshots {
		adjust(id, cloud.Accounts(sh.principals))
	}
	after := adjust(c.ID, sh.principals)
	change.with = cmp.Or(strings.Join(after, ", "), "nobody")

	kept := without(after, slices.Concat(sh.principals, sh.mayKeep))
	if len(kept) > 0 {
		f.Next = "The copy has another user, so nobody's access is taken away. If it should be, remove by hand: " + strings.Join(kept, ", ")
	}
	// Whoever took an account out of shareWith must learn that it still has access.
	if len(change.grants) > 0 || len(kept) > 0 && sh.tagged() && c.Tags[sh.tag] != sh.digest() {
		f.Reason, f.Message = finding.Shared, c.ID+" will be shared with "+change.with+"."
	}
	return step{region: c.Region, finding: f, share: change}
}

func (s Service) share(ctx context.Context, change shareChange, f finding.Finding) finding.Finding {
	err := s.checkClaims(ctx, change)
	if err == nil && !change.tagged() {
		err = s.recordSharing(ctx, change.sharing, unfinished)
	}
	for _, g := range change.grants {
		if err == nil && g.id == change.copy.ID {
			err = s.Account.ShareImage(ctx, change.copy.Ref, g.add, g.remove)
		} else if err == nil {
			err = s.Account.ShareSnapshot(ctx, change.copy.Region, g.id, g.add, g.remove)
		}
	}
	if err == nil {
		err = s.recordSharing(ctx, change.sharing, change.digest())
	}
	if c := change.copy; encryptedUnasked(c) && finding.Is(err, finding.UnexpectedError) {
		err = finding.Problemf(finding.KeyNotShareable, "Remove copies.encrypted: false, and set copies.kmsKeys."+c.Region+" to a key of your own that the other accounts may use.",
			"EC2 encrypted the copy, since its source is encrypted or the account encrypts by default, and nothing under the AWS-managed key can be shared: %w", err)
	}
	if err != nil {
		return finding.FromError(f.Object, err)
	}
	f.State, f.Message = finding.Changed, change.copy.ID+" is now shared with "+change.with+"."
	return f
}

// checkClaims looks again before access is taken away: a user who came since the copies were listed may have granted it.
func (s Service) checkClaims(ctx context.Context, change shareChange) error {
	c := change.copy
	if !slices.ContainsFunc(change.grants, func(g grant) bool { return len(g.remove) > 0 }) {
		return nil
	}
	found, err := s.Account.ImagesOrDisabled(ctx, c.Region, c.ID)
	for _, claim := range (image.Copy{Image: found[c.ID]}).Holders() {
		if !slices.Contains(c.Holders(), claim) && !s.Stack.Owns(claim) {
			return finding.Transientf(finding.WriteConflict, "%s claimed %s during this run, so its sharing was left as it is", claim.Whose(), c.ID)
		}
	}
	return err
}

func (s Service) recordSharing(ctx context.Context, sh sharing, value string) error {
	switch c := sh.copy; {
	case c.Tags[sh.tag] == value:
	case !sh.tagged() && !c.HasRoom(): // every sweep audits it instead
	case value == "":
		return s.Account.Untag(ctx, c.Ref, sh.tag)
	default:
		return s.Account.Tag(ctx, c.Region, map[string]string{sh.tag: value}, c.ID)
	}
	return nil
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}
