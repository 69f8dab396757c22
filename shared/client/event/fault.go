package event

import (
	"regexp"
	"slices"
	"strings"
)

// Fault is the kind of failure that AWS's words describe.
type Fault string

// The faults.
const (
	FaultKey          Fault = "key"
	FaultSubscription Fault = "subscription"
	FaultVolume       Fault = "volume"
	FaultZone         Fault = "zone"
	FaultUnsupported  Fault = "unsupported"
	// FaultMisfit is one that EC2's metadata shows for as long as it holds.
	FaultMisfit Fault = "misfit"
	// FaultImage is any other complaint about the image.
	FaultImage Fault = "image"
	// FaultOther is capacity, a quota, a permission, the network, or unknown.
	FaultOther Fault = "other"
)

// wordings is tried in order.
var wordings = []struct {
	fault Fault
	words *regexp.Regexp
}{
	// "Client error on launch" is the older text for an unusable key.
	{FaultKey, regexp.MustCompile(`(?i)InvalidKMSKey|\bKMS key|Client error on launch`)},
	{FaultSubscription, regexp.MustCompile(`(?i)Marketplace.*subscribe`)},
	{FaultVolume, regexp.MustCompile(`(?i)smaller than\s+snapshot`)},
	{FaultZone, regexp.MustCompile(`(?i)not supported in your requested Availability Zone`)},
	{FaultUnsupported, regexp.MustCompile(`(?i)configuration is currently not supported`)},
	// A denial quotes the ARN of what was denied, which may be the image.
	{FaultOther, regexp.MustCompile(`(?i)not authorized to|DryRun|\b(capacity|quota|limit)\b[ .,]`)},
	{FaultMisfit, regexp.MustCompile(`(?i)\b(ENA|architecture|image id .* does not exist|cannot be run)\b`)},
	{FaultImage, regexp.MustCompile(`(?i)\b(AMIs?|ami-[0-9a-f]+|images?|boot mode|UEFI|virtualization|snapshot)\b`)},
}

func faultOf(message string) Fault {
	for _, w := range wordings {
		if w.words.MatchString(message) {
			return w.fault
		}
	}
	return FaultOther
}

// Fault goes by the message alone, since a group's event has no error code.
func (l LaunchFailed) Fault() Fault { return faultOf(l.Message) }

// OfPlacement reports whether another type or zone may launch the same image.
func (f Fault) OfPlacement() bool { return f == FaultZone || f == FaultUnsupported }

// ImageCodePrefix starts the error codes that are always about an image.
const ImageCodePrefix = "InvalidAMIID."

// GenericCodes lists the error codes that a Fault can have, among much else.
func GenericCodes() []string {
	return []string{
		"InvalidParameterCombination", "InvalidParameterValue", "InvalidBlockDeviceMapping", "AuthFailure",
		"Unsupported", "UnsupportedOperation", "OptInRequired", "InvalidFleetConfiguration",
	}
}

// worthALook lets the message decide where EC2 uses a code for many causes.
func worthALook(code, message string) bool {
	code = strings.TrimPrefix(code, "Client.")
	return strings.HasPrefix(code, ImageCodePrefix) || slices.Contains(GenericCodes(), code) && faultOf(message) != FaultOther
}
