package azure

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// Result describes a complete blob.
type Result struct {
	Target Target
	// Release is "" unless the disk came from a stream document.
	Release  string
	Ignition bool
	// Written is false if the blob was complete already.
	Written bool
	// Checked says that there was a hash to check, and that it matched.
	Checked bool
	// Size is the blob's length, and Sent the bytes that this call uploaded.
	Size, Sent int64
	// SHA256 is of the blob. It is "" after a server-side copy with no hash to check.
	SHA256 string
}

// Finding words the result. It leaves Sent out, so that two runs that finish
// the same blob say the same.
func (r Result) Finding() finding.Finding {
	f := finding.Finding{Object: r.Target.String(), Reason: finding.Staged, State: finding.OK}
	verb := "already holds"
	if r.Written {
		f.State, verb = finding.Changed, "now holds"
	}
	if r.Ignition {
		f.Message = fmt.Sprintf("The block blob %s the Ignition file, of %d bytes.", verb, r.Size)
		return f
	}
	what, checks := "a fixed VHD", "The footer is verified; no hash was given to check."
	if r.Release != "" {
		what = "release " + r.Release + ", a fixed VHD"
	}
	if r.Checked {
		checks = "The hash and footer are verified."
	}
	f.Message = fmt.Sprintf("The page blob %s %s of %d MiB. %s", verb, what, r.Size/input.MiB, checks)
	f.Next = r.nextSteps()
	return f
}

func (r Result) nextSteps() string {
	version := galleryVersion(r.Release)
	return strings.Join([]string{
		"Make a gallery version. RESOURCE_GROUP, GALLERY and DEFINITION are in a MachineSet's present image.resourceID:",
		// A version that counts as latest could change what new nodes boot, with no edit.
		finding.Command("az", "sig", "image-version", "create", "--resource-group", "RESOURCE_GROUP", "--gallery-name", "GALLERY",
			"--gallery-image-definition", "DEFINITION", "--gallery-image-version", version, "--exclude-from-latest", "true",
			"--os-vhd-storage-account", r.Target.account, "--os-vhd-uri", r.Target.String()),
		"Then set each MachineSet's spec.template.spec.providerSpec.value.image.resourceID to:",
		"/resourceGroups/RESOURCE_GROUP/providers/Microsoft.Compute/galleries/GALLERY/images/DEFINITION/versions/" + version,
	}, "\n")
}

var releaseNumbers = regexp.MustCompile(`^(\d{1,9}\.\d{1,9})\.(\d{1,9})[.-](\d{1,2})$`)

// galleryVersion fits a release's four numbers into a gallery version's three,
// each of 32 bits. The installer's scheme would give a whole year one version.
func galleryVersion(release string) string {
	if m := releaseNumbers.FindStringSubmatch(release); m != nil {
		third, _ := strconv.ParseInt(m[2], 10, 64)
		fourth, _ := strconv.ParseInt(m[3], 10, 64)
		if patch := third*100 + fourth; patch <= math.MaxInt32 {
			return fmt.Sprintf("%s.%d", m[1], patch)
		}
	}
	return "X.Y.Z"
}
