package image

import (
	"cmp"
	"strings"
)

// Tags that OKD's installer gives its copy.
const (
	TagInstallerSource = "sourceAMI"
	TagInstallerRegion = "sourceRegion"
)

// TagCluster is followed by a cluster's name, on what that cluster owns: instances, groups and images.
const TagCluster = "kubernetes.io/cluster/"

// InstallerSource is what OKD's installer copied the image from. The tags
// count only where EC2's own record does not contradict them.
func (img Image) InstallerSource() (source Ref, ok bool) {
	source = Ref{Region: img.Tags[TagInstallerRegion], ID: img.Tags[TagInstallerSource]}
	if source.ID == "" || cmp.Or(img.CopiedFrom, source.ID) != source.ID {
		return Ref{}, false
	}
	for key, value := range img.Tags {
		if strings.HasPrefix(key, TagCluster) && value == "owned" {
			return source, true
		}
	}
	return Ref{}, false
}
