package mirror

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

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
