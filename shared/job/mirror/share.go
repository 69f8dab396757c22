package mirror

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/grants"
)

// access says who may use an image and each of its snapshots.
type access struct {
	grants.Permissions
	err error
}

func (s Service) readAccess(ctx context.Context, due []image.Copy) map[string]access {
	read := map[string]access{}
	for _, c := range due {
		have, err := grants.Read(ctx, s.Account.Client, c.Region, grants.Shareable(c.Image)...)
		read[c.ID] = access{have, err}
	}
	return read
}

// shareChange brings an image and its snapshots in line.
type shareChange struct {
	sharing
	add, remove grants.Permissions
	// during is the copy's entry in the record of grants from before the first write, and after from the last.
	during, after grants.Entry
	// staleTags are other stacks' tags that list someone who is removed.
	staleTags []string
	// done is the message once it is made.
	done string
}

// planSharing gives a copy's steps. One that was not audited has only what the record says of it.
func (sn Snapshot) planSharing(sh sharing, r *region) (steps []step) {
	c, object := sh.copy, "image/"+sh.copy.String()
	unexplained := sh.entry.Unexplained.Except(sh.allowed())
	switch have, audited := r.access[c.ID]; {
	case !audited:
	case have.err != nil:
		steps = append(steps, step{finding: failedSharing(c, sh.entry.Granted.Except(sh.allowed()), have.err)})
	case sn.grantedErr != nil && !sh.exclusive():
		steps = append(steps, step{region: c.Region, finding: finding.FromError(object, sn.grantedErr), unshared: c.ID})
	default:
		st := sh.plan(sn.stack, have.Permissions)
		steps, unexplained = append(steps, st), st.share.after.Unexplained
	}
	if len(unexplained) > 0 && !grants.Reviewed(c.Image) {
		steps = append(steps, step{finding: grants.Unexplained(object, c.Ref, unexplained)})
	}
	return steps
}

func failedSharing(c image.Copy, toRemove grants.Permissions, err error) finding.Finding {
	if len(toRemove) == 0 {
		return finding.FromError("image/"+c.String(), err)
	}
	return grants.Left("image/"+c.String(), c.Ref, toRemove, err)
}

func (sh sharing) plan(stack image.Stack, have grants.Permissions) step {
	c, lists := sh.copy, sh.taggedLists(have)
	theirs := sh.neededByOtherStacks(stack, lists)
	known := sh.provenance(have, lists, theirs)
	ended := known.Granted.Except(sh.allowed())

	change := &shareChange{sharing: sh, remove: ended.Except(theirs), during: known, after: known}
	if sh.exclusive() {
		change.remove = have.Except(sh.allowed())
	}
	if !sh.removeOnly {
		change.add = grants.To(sh.principals, c.ID).With(grants.To(cloud.Accounts(sh.principals), c.Snapshots...)).Without(have)
	}
	change.during.Granted = known.Granted.With(change.add)
	change.after.Granted, change.after.ByHand = change.during.Granted.Without(ended), known.ByHand.Without(change.remove)
	if len(sh.askedBy) == 0 {
		change.after.ByHand = nil // with the tag gone, nothing could make them pass for amiferry's
	}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		if key != sh.tag && key != image.TagShared && !change.remove.Except(lists[key]).Equal(change.remove) {
			change.staleTags = append(change.staleTags, key)
		}
	}

	after := have.Without(change.remove).With(change.add)
	with := cmp.Or(strings.Join(after.Principals(), ", "), "nobody")
	f := finding.Finding{Object: "image/" + c.String(), State: finding.Planned}
	kept := after.Except(sh.allowed()).Without(known.Unexplained).Principals()
	if len(kept) > 0 {
		f.Next = "Access that a person or another stack gave stays. If it should not, remove by hand: " + strings.Join(kept, ", ")
	}
	// Whoever took an account out of shareWith must learn that it still has access.
	if len(change.add)+len(change.remove) > 0 || len(kept) > 0 && sh.tagged() && c.Tags[sh.tag] != sh.digest() {
		f.Reason, f.Message, change.done = finding.Shared, c.ID+" will be shared with "+with+".", c.ID+" is now shared with "+with+"."
	}
	if sh.mirror == "" && len(change.remove) > 0 {
		f.Reason, f.Message, change.done = finding.Revoked, grants.Ends(c.Ref, change.remove), grants.Ended(c.Ref, change.remove)
	}
	return step{region: c.Region, finding: f, share: change}
}

// shareAll makes one region's changes. It writes the record once before them and once after.
func (s Service) shareAll(ctx context.Context, region string, steps []*step) {
	var intents, outcomes []grants.Edit
	for _, st := range steps {
		if change := st.share; change != nil && (len(change.add) > 0 || !change.entry.Equal(change.during)) {
			intents = append(intents, grants.Edit{Image: change.copy.Ref, From: change.entry, To: change.during})
		}
	}
	unrecorded := s.Grants.EditShares(ctx, s.Account.Member, region, intents...)
	for _, st := range steps {
		change := st.share
		if change == nil {
			continue
		}
		if err := s.revoke(ctx, *change); err != nil {
			st.finding = failedSharing(change.copy, change.remove, err)
		} else if unrecorded != nil && (len(change.add) > 0 || !change.entry.Equal(change.during) && change.copy.Tags[change.tag] != change.digest()) {
			// The tag stays as it is too, since it is now the only evidence of what was granted.
			st.finding = finding.FromError(st.finding.Object, unrecorded)
			if len(change.add) > 0 {
				st.unshared = change.copy.ID
			}
		} else if err := s.grant(ctx, *change); err != nil {
			st.finding = finding.FromError(st.finding.Object, err)
		} else {
			st.finding.State, st.finding.Message = finding.Changed, change.done
			// A grant is recorded again: another run may have seen that it was not made yet, and dropped it.
			if len(change.add) > 0 || !change.during.Equal(change.after) {
				outcomes = append(outcomes, grants.Edit{Image: change.copy.Ref, From: change.during, To: change.after})
			}
		}
	}
	_ = s.Grants.EditShares(ctx, s.Account.Member, region, outcomes...) // the next sweep finds the record out of date
}

func (s Service) revoke(ctx context.Context, change shareChange) error {
	if len(change.remove) == 0 {
		return nil
	}
	c := change.copy
	if err := s.checkClaims(ctx, c); err != nil {
		return err
	}
	return grants.Change(ctx, s.Account.Client, c.Region, nil, change.remove)
}

func (s Service) grant(ctx context.Context, change shareChange) (err error) {
	c := change.copy
	for _, key := range change.staleTags {
		err = cmp.Or(err, s.Account.Tag(ctx, c.Region, map[string]string{key: unfinished}, c.ID))
	}
	if err == nil && !change.tagged() && len(change.add) > 0 {
		err = s.recordSharing(ctx, change.sharing, unfinished)
	}
	if err == nil {
		err = grants.Change(ctx, s.Account.Client, c.Region, change.add, nil)
	}
	if err == nil {
		err = s.recordSharing(ctx, change.sharing, change.digest())
	}
	if encryptedUnasked(c) && finding.Is(err, finding.UnexpectedError) {
		return finding.Problemf(finding.KeyNotShareable, "Remove copies.encrypted: false, and set copies.kmsKeys."+c.Region+" to a key of your own that the other accounts may use.",
			"EC2 encrypted the copy, since its source is encrypted or the account encrypts by default, and nothing under the AWS-managed key can be shared: %w", err)
	}
	return err
}

// checkClaims looks again before access is taken away: a user who came since the copies were listed may have granted it.
func (s Service) checkClaims(ctx context.Context, c image.Copy) error {
	found, err := s.Account.ImagesOrDisabled(ctx, c.Region, c.ID)
	for _, claim := range (image.Copy{Image: found[c.ID]}).Holders() {
		if !c.HeldBy(claim) && !s.Stack.Owns(claim) {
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
