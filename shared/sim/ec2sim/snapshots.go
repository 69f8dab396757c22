package ec2sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/image"
)

// Snapshot is an image's disk.
type Snapshot struct {
	ID, Region, Owner string
	Tags              map[string]string
	SharedWith        []string
	// GiB starts as the size in its image's mapping, and may be set lower.
	GiB int
	// Locked makes every deletion fail.
	Locked bool

	of *Image
}

// Snapshots returns Account's snapshots in a region, ordered by id.
func (s *Sim) Snapshots(region string) []Snapshot {
	defer s.lock()()
	return s.snapshotsOf(Account, region)
}

func (s *Sim) snapshotsOf(account, region string) (list []Snapshot) {
	for _, snapshot := range s.snapshots {
		if snapshot.Region == region && snapshot.Owner == account {
			clone := *snapshot
			clone.Tags = cloneTags(snapshot.Tags)
			list = append(list, clone)
		}
	}
	slices.SortFunc(list, func(a, b Snapshot) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

// EditSnapshot changes a snapshot as its owner might.
func (s *Sim) EditSnapshot(id string, edit func(*Snapshot)) {
	defer s.lock()()
	edit(s.snapshots[id])
}

func (s *Sim) ownedSnapshot(r request, id string) (*Snapshot, error) {
	if snapshot := s.snapshots[id]; snapshot != nil && snapshot.Region == r.Region && snapshot.Owner == r.Account {
		return snapshot, nil
	}
	return nil, refuse("InvalidSnapshot.NotFound", "The snapshot '%s' does not exist.", id)
}

func (s *Sim) describeSnapshots(r request) (any, error) {
	sel, err := r.filters("snapshot-id")
	if err != nil {
		return nil, err
	}
	type item struct {
		ID       string   `xml:"snapshotId"`
		Progress string   `xml:"progress"`
		Size     int      `xml:"volumeSize"`
		Key      string   `xml:"kmsKeyId,omitempty"`
		Tags     []xmlTag `xml:"tagSet>item"`
	}
	visible := s.snapshotsOf(r.Account, r.Region)
	if len(r.list("Owner")) == 0 {
		visible = append(visible, s.othersSnapshots(r)...)
	}
	var found []item
	for _, snapshot := range visible {
		percent := 100
		if img := snapshot.of; img.State == image.Pending && img.readyAt.After(img.Created) {
			percent = int(100 * s.clock.Now().Sub(img.Created) / img.readyAt.Sub(img.Created))
		}
		if sel.matches(map[string]string{"snapshot-id": snapshot.ID}, snapshot.Tags) {
			found = append(found, item{snapshot.ID, fmt.Sprintf("%d%%", percent), snapshot.GiB, snapshot.of.KMSKey, xmlTags(snapshot.Tags)})
		}
	}
	var out struct {
		Items []item `xml:"snapshotSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}
	out.Items, out.Next = page(s, r, found)
	return out, nil
}

// othersSnapshots lists, without their tags, those that other accounts let the caller see.
func (s *Sim) othersSnapshots(r request) (list []Snapshot) {
	for _, snapshot := range s.snapshots {
		public := snapshot.of.Public && !snapshot.of.PrivateSnapshot
		if snapshot.Region == r.Region && snapshot.Owner != r.Account && (public || slices.Contains(snapshot.SharedWith, r.Account)) {
			list = append(list, Snapshot{ID: snapshot.ID, GiB: snapshot.GiB, of: snapshot.of})
		}
	}
	slices.SortFunc(list, func(a, b Snapshot) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

func (s *Sim) deleteSnapshot(r request) (any, error) {
	return success{true}, s.removeSnapshot(r, r.Get("SnapshotId"))
}

func (s *Sim) removeSnapshot(r request, id string) error {
	switch snapshot, err := s.ownedSnapshot(r, id); {
	case err != nil:
		return err
	case !snapshot.of.deregistered:
		return refuse("InvalidSnapshot.InUse", "The snapshot %s is currently in use by %s", id, snapshot.of.ID)
	case snapshot.Locked:
		return refuse("SnapshotLocked", "The snapshot %s is locked.", id)
	}
	delete(s.snapshots, id)
	return nil
}

func (s *Sim) deregisterImage(r request) (any, error) {
	img, err := s.owned(r, r.Get("ImageId"))
	if err != nil {
		return nil, err
	}
	if img.Protected {
		return nil, refuse("UnsupportedOperation", "The AMI %s has deregistration protection enabled.", img.ID)
	}
	s.deregister(img)
	type result struct {
		ID   string `xml:"snapshotId"`
		Code string `xml:"returnCode"`
	}
	var out struct {
		Results []result `xml:"deleteSnapshotResultSet>item"`
	}
	if r.Get("DeleteAssociatedSnapshots") == "true" {
		for _, id := range img.Snapshots {
			code := "success"
			if s.removeSnapshot(r, id) != nil {
				code = "client-error"
			}
			out.Results = append(out.Results, result{id, code})
		}
	}
	return out, nil
}
