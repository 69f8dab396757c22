package bootcheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// readSnapshotSizes corrects the images for which some volume seems too small.
func (o observer) readSnapshotSizes(ctx context.Context, subjects []Subject, images map[Source]resolved) {
	for source, r := range images {
		seemsSmall := func(s Subject) bool { return s.Image == source && len(compat.Volumes(r.image, s.launch(""))) > 0 }
		if !slices.ContainsFunc(subjects, seemsSmall) {
			continue
		}
		sized := BySnapshots(ctx, o.Account, o.region, r.image)
		r.image, r.sizesAssumed = sized.Image, sized.Assumed
		images[source] = r
	}
}

// Sized is an image with the sizes of its snapshots.
type Sized struct {
	image.Image
	// Assumed says that some snapshot could not be read, so that its mapping's size stands.
	Assumed bool
}

// BySnapshots reads an image's true sizes. A mapping may ask for more than its snapshot holds, as
// Bottlerocket's does, and EC2 goes by the snapshot.
func BySnapshots(ctx context.Context, account cloud.Account, region string, img image.Image) Sized {
	snapshots, _ := account.SnapshotsByID(ctx, region, img.Snapshots...) // a failure shows as Assumed
	img.DataVolumes = slices.Clone(img.DataVolumes)
	read := 0
	for _, snapshot := range snapshots {
		if snapshot.GiB == 0 {
			continue
		}
		read++
		if i := slices.IndexFunc(img.DataVolumes, func(v image.Volume) bool { return v.Snapshot == snapshot.ID }); i >= 0 {
			img.DataVolumes[i].GiB = snapshot.GiB
		} else {
			img.RootGiB = snapshot.GiB
		}
	}
	return Sized{img, read < len(img.Snapshots)}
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
