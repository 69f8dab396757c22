// Package staged knows which disks a mirror wants in Azure, and which it has
// staged. It links no Azure SDK, so that discover can ask it on every sweep.
package staged

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/image/stream"
)

const (
	// Rest is how long a release that failed its checks is left alone.
	Rest = 6 * time.Hour
	// claimFor outlasts a notification, and ends before the next sweep.
	claimFor = 2 * time.Minute
)

type record struct {
	Done      bool      `json:"done,omitempty"`
	RestUntil time.Time `json:"restUntil,omitzero"`
	// Silenced is the failure, if a silence kept it from being sent. The rest then ends with the silence.
	Silenced finding.Finding `json:"silenced,omitzero"`
	// Claim names the invocation that is sending the notification.
	Claim      string    `json:"claim,omitempty"`
	ClaimUntil time.Time `json:"claimUntil,omitzero"`
}

// Entry is one release's record in the ledger.
type Entry struct {
	table ledger.Table[record]
	name  string
}

// Of finds a release's entry. The mirror must have azure. Its container is
// part of the name, so that a new container gets the release too.
func Of(store ledger.Store, m config.Mirror, arch image.Arch, release string) Entry {
	return Entry{ledger.Table[record]{Store: store, Kind: "staged"}, fmt.Sprintf("%s %s %s %s", m.Name, arch, release, m.Azure.Container)}
}

// Due reports whether a release is worth an event: it is not staged, and has
// not failed its checks lately.
func Due(ctx context.Context, store ledger.Store, m config.Mirror, arch image.Arch, release string, now time.Time) bool {
	if m.Azure == nil {
		return false
	}
	e := Of(store, m, arch, release)
	r := e.table.Get(ctx, e.name)
	if r.Silenced.Reason != "" && now.Before(r.RestUntil) {
		controls := ledger.Controls{Store: store}.InForce(ctx, now)
		return controls.Err == nil && !controls.Silences(r.Silenced)
	}
	return !r.Done && !now.Before(r.RestUntil)
}

// Failed records when to try again after a failure. silenced is the zero Finding if someone was told of it.
func (e Entry) Failed(ctx context.Context, retry time.Time, silenced finding.Finding) {
	e.table.Update(ctx, e.name, func(r *record) {
		if r.Done || r.Claim != "" {
			// Another run has staged it meanwhile. Reset, so that a success is announced after this failure.
			*r = record{}
		} else {
			r.RestUntil, r.Silenced = retry, silenced
		}
	})
}

// Finish records the release as staged, once announce has succeeded. Of several
// callers only one announces; if it fails or dies, the release stays due.
func (e Entry) Finish(ctx context.Context, now time.Time, announce func() error) error {
	claim := rand.Text()
	r := e.table.Update(ctx, e.name, func(r *record) {
		if !r.Done && !now.Before(r.ClaimUntil) {
			*r = record{Claim: claim, ClaimUntil: now.Add(claimFor)}
		}
	})
	if r.Claim != claim {
		return nil
	}
	err := announce()
	e.table.Update(ctx, e.name, func(r *record) {
		if r.Claim == claim { // else a failure was announced meanwhile
			*r = record{Done: err == nil}
		}
	})
	return err
}

// Disk is a VHD that a mirror wants in its container.
type Disk struct {
	Mirror config.Mirror
	Arch   image.Arch
	stream.VHD
}

// In reports whether a list names the disk's release.
func (d Disk) In(list release.List) bool {
	return list.Has(release.Name{Line: release.CoreOS, Version: d.Release, Arch: d.Arch}, release.Name{Line: d.Mirror.Name, Version: d.Release, Arch: d.Arch})
}

// Wanted picks a mirror's disks out of those that its stream lists.
func Wanted(m config.Mirror, listed map[image.Arch]stream.VHD) (disks []Disk) {
	for _, arch := range slices.Sorted(maps.Keys(listed)) {
		if m.Azure != nil && m.Source.Wants(arch) {
			disks = append(disks, Disk{m, arch, listed[arch]})
		}
	}
	return disks
}

// BlobName is the disk's name in the container, and in findings.
func (d Disk) BlobName() string { return fmt.Sprintf("%s-%s.vhd", d.Release, d.Arch) }

// Label makes a finding one about this disk.
func (d Disk) Label(f finding.Finding) finding.Finding {
	f.Mirror, f.Object = d.Mirror.Name, d.BlobName()
	return f
}
