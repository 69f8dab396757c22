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
	"github.com/amiferry/amiferry/shared/config"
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
	copy       image.Copy
	view       int
	principals []string
	// addOnly is set if someone else also uses the copy, and may have shared it.
	addOnly bool
	// removeOnly is set if it is, or may be, denied. Nobody gets it anew, and those who boot it keep it.
	removeOnly bool
}

func (sh sharing) tagged() bool {
	_, tagged := sh.copy.Tags[image.TagShared]
	return tagged
}

func (sh sharing) digest() string {
	if len(sh.principals) == 0 {
		return ""
	}
	text := strings.Join(sh.principals, " ")
	if sh.removeOnly { // so that the end of a denial is noticed at once
		text += " denied"
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func shareable(c image.Copy) bool { return c.State == image.Available && c.Key != image.KeyDefault }

// Shares reports whether the mirror's sweep gives other accounts a copy.
func (v View) Shares(c image.Copy) bool {
	return len(v.ShareWith) > 0 && slices.Contains(v.Regions, c.Region) && v.holds(c) && shareable(c) && !v.denied[c.Source.ID]
}

// wantedSharing lists the copies that are, or should be, shared by a surveyed mirror.
func wantedSharing(cfg config.Config, sv Survey, region string) (list []sharing) {
	for _, c := range slices.SortedFunc(slices.Values(sv.Listings[region].Copies), image.ByRelease) {
		sh := sharing{copy: c, view: -1}
		for i, v := range slices.Backward(sv.Views) {
			if slices.Contains(v.Regions, region) && v.holds(c) {
				sh.view, sh.principals = i, append(sh.principals, v.ShareWith...)
				sh.removeOnly = v.denied[c.Source.ID] || v.unsure
			}
		}
		// Mirrors outside this survey have their say too.
		for _, claim := range c.Claims() {
			name, isMirror := claim.Mirror()
			if m, _ := cfg.Mirror(name); isMirror && slices.Contains(m.Regions, region) {
				sh.principals = append(sh.principals, m.ShareWith...)
			} else if isMirror || claim == image.ManualClaim {
				sh.addOnly = true
			}
		}
		slices.Sort(sh.principals)
		sh.principals = slices.Compact(sh.principals)
		if sh.view >= 0 && shareable(c) && (sh.tagged() || len(sh.principals) > 0 && !sh.removeOnly) {
			list = append(list, sh)
		}
	}
	return list
}

func (s Service) share(ctx context.Context, sv Survey, region string, opts Options) [][]finding.Finding {
	findings := make([][]finding.Finding, len(sv.Views))
	list := wantedSharing(s.Ferry.Config, sv, region)
	turn := int(s.Ferry.Clock.Now().Unix()/int64(event.SweepInterval.Seconds())) * auditsPerSweep
	for i, sh := range list {
		audited := opts.AuditAll || (i+turn)%len(list) < auditsPerSweep
		if !audited && sh.copy.Tags[image.TagShared] == sh.digest() {
			continue
		}
		differed, access, err := s.align(ctx, sh, opts.DryRun)
		f := finding.Finding{Object: "image/" + sh.copy.String(), Reason: finding.Shared, State: finding.Changed}
		with := cmp.Or(strings.Join(access, ", "), "nobody")
		if kept := without(access, sh.principals); len(kept) > 0 {
			// Whoever took an account out of shareWith must learn that it still has access.
			differed = differed || sh.tagged() && sh.copy.Tags[image.TagShared] != sh.digest()
			f.Next = "The copy has another user, so nobody's access is taken away. If it should be, remove by hand: " + strings.Join(kept, ", ")
		}
		switch {
		case err != nil:
			f = finding.FromError(f.Object, err)
		case !differed:
			continue
		case opts.DryRun:
			f.State, f.Message = finding.Planned, "It will be shared with "+with+"."
		default:
			f.Message = "It is now shared with " + with + "."
		}
		findings[sh.view] = append(findings[sh.view], f)
	}
	return findings
}

// changes says how to get from the principals that have access to those that should.
func (sh sharing) changes(have, want []string) (add, remove []string) {
	if !sh.removeOnly {
		add = without(want, have)
	}
	if !sh.addOnly {
		remove = without(have, want)
	}
	return add, remove
}

// align brings an image and its snapshots in line. It reports whether they were
// not, and who may then launch the image.
func (s Service) align(ctx context.Context, sh sharing, dryRun bool) (differed bool, access []string, err error) {
	ec2, c := s.Ferry.Cloud, sh.copy
	record := func(value string) error {
		switch {
		case dryRun, c.Tags[image.TagShared] == value:
		case !sh.tagged() && !c.HasRoom(): // every sweep audits it instead
		case value == "":
			return ec2.Untag(ctx, c.Ref, image.TagShared)
		default:
			return ec2.Tag(ctx, c.Region, map[string]string{image.TagShared: value}, c.ID)
		}
		return nil
	}
	if !sh.tagged() {
		if err := record(unfinished); err != nil {
			return false, nil, err
		}
	}
	adjust := func(have, want []string, change func(add, remove []string) error) ([]string, error) {
		add, remove := sh.changes(have, want)
		after := slices.Sorted(slices.Values(slices.Concat(without(have, remove), add)))
		if len(add)+len(remove) == 0 {
			return after, nil
		}
		if differed = true; dryRun {
			return after, nil
		}
		return after, change(add, remove)
	}
	// Snapshots first, so that nobody finds an image that they cannot yet copy.
	for _, id := range c.Snapshots {
		have, err := ec2.SnapshotSharing(ctx, c.Region, id)
		if err == nil {
			_, err = adjust(have, cloud.Accounts(sh.principals), func(add, remove []string) error { return ec2.ShareSnapshot(ctx, c.Region, id, add, remove) })
		}
		if err != nil {
			return differed, nil, err
		}
	}
	have, err := ec2.ImageSharing(ctx, c.Ref)
	if err == nil {
		access, err = adjust(have, sh.principals, func(add, remove []string) error { return ec2.ShareImage(ctx, c.Ref, add, remove) })
	}
	if err == nil {
		err = record(sh.digest())
	}
	return differed, access, err
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}
