package bootcheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// readSnapshotSizes corrects the images for which some volume seems too small.
// A mapping may ask for more than its snapshot holds, as Bottlerocket's does,
// and EC2 goes by the snapshot.
func (o observer) readSnapshotSizes(ctx context.Context, subjects []Subject, images map[Source]resolved) {
	for source, r := range images {
		seemsSmall := func(s Subject) bool { return s.Image == source && len(compat.Volumes(r.image, s.launch(""))) > 0 }
		if !slices.ContainsFunc(subjects, seemsSmall) {
			continue
		}
		// If this fails, the mapping's sizes stand, and the finding says so.
		snapshots, _ := o.Account.SnapshotsByID(ctx, o.region, r.image.Snapshots...)
		r.image.DataVolumes = slices.Clone(r.image.DataVolumes)
		read := 0
		for _, snapshot := range snapshots {
			if snapshot.GiB == 0 {
				continue
			}
			read++
			if i := slices.IndexFunc(r.image.DataVolumes, func(v image.Volume) bool { return v.Snapshot == snapshot.ID }); i >= 0 {
				r.image.DataVolumes[i].GiB = snapshot.GiB
			} else {
				r.image.RootGiB = snapshot.GiB
			}
		}
		r.sizesAssumed = read < len(r.image.Snapshots)
		images[source] = r
	}
}

// largerVolumes words the cure for each volume that is too small.
func largerVolumes(img image.Image, launch compat.Launch) (ways []string) {
	if len(compat.Volumes(img, launch).Only(finding.RootVolumeTooSmall)) > 0 {
		ways = append(ways, fmt.Sprintf("Raise the root volume to at least %d GiB.", img.RootGiB))
	}
	for _, v := range img.DataVolumes {
		if alone := (image.Image{Boot: image.Boot{DataVolumes: []image.Volume{v}}}); len(compat.Volumes(alone, launch)) > 0 {
			ways = append(ways, fmt.Sprintf("Raise the volume %s to at least %d GiB.", v.Device, v.GiB))
		}
	}
	return ways
}
