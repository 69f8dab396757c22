package staged

import (
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

// Disk is a VHD that a mirror wants in its container.
type Disk struct {
	Mirror config.Mirror
	Arch   image.Arch
	stream.VHD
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
