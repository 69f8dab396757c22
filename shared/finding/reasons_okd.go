package finding

// Category: okd
const (
	// A MachineSet names an image that a person chose, and it launches.
	// Cure: None. `amiferry adopt` hands the set to amiferry.
	Override Reason = "Override"
	// A MachineSet names a default image that cannot launch in its region: another region's, or a deregistered one.
	// Cure: None in the modes repair and follow. Otherwise make the edit in `next`.
	ImageMissing Reason = "ImageMissing"
	// A MachineSet names its image by filter or ARN, and the admission webhook refuses Machines without an id.
	// Cure: None in the modes repair and follow. Otherwise make the edit in `next`.
	ImageIDRequired Reason = "ImageIDRequired"
	// A MachineSet's filter or ARN matches no image, or a stranger's.
	// Cure: Put an id in its place, or run `amiferry adopt`.
	FilterUnresolved Reason = "FilterUnresolved"
	// A MachineSet names an image that a person chose, and it cannot launch.
	// Cure: Put a working id in its place, or run `amiferry adopt`.
	OverrideBroken Reason = "OverrideBroken"
	// A MachineSet cannot launch, and the cluster's stream has no image for its architecture, OS stream and partition.
	// Cure: Correct the instance type or the `osstream` label, or put a working id in place.
	NoWantedSource Reason = "NoWantedSource"
	// A MachineSet's provider spec cannot be read, or is for another region than the cluster's.
	// Cure: Correct it, or annotate the set with `amiferry/ignore: "true"`.
	MachineSetInvalid Reason = "MachineSetInvalid"
	// The machine config operator put another region's image back, as early 4.19 builds do, and amiferry may not or cannot opt out.
	// Cure: Upgrade the cluster, or exclude the set from boot image updates in MachineConfiguration.
	MCOReverted Reason = "MCOReverted"
	// After an MCO revert, a MachineSet was labelled `amiferry/held` and that label was excluded from the MCO's boot image updates.
	// Cure: None.
	OptedOut Reason = "OptedOut"
	// The cluster has been upgraded since amiferry opted out of the MCO's boot image updates.
	// Cure: Run `amiferry release`. If the MCO still reverts, amiferry opts out again.
	OptOutObsolete Reason = "OptOutObsolete"
	// A Machine failed or froze on an earlier image, and has no living instance. Deleting it makes its set try again.
	// Cure: None.
	FailedMachineDeleted Reason = "FailedMachineDeleted"
	// A Machine failed or never joined because of an image, and amiferry will not delete it. It still counts as a replica.
	// Cure: Delete it when you are sure.
	FailedMachineKept Reason = "FailedMachineKept"
	// A MachineSet's image is behind the cluster's stream, and nothing will move it: the MCO's updates are off, or it is Fedora CoreOS in a SCOS cluster. Its nodes may never join.
	// Cure: Run `amiferry adopt`, or give it the stream's image.
	BootImageBehind Reason = "BootImageBehind"
	// The ControlPlaneMachineSet's image cannot launch or has no id, so the cluster cannot replace a master.
	// Cure: The message says what an edit would do on this version. `controlPlane: true` lets amiferry make it where it is safe.
	ControlPlaneAtRisk Reason = "ControlPlaneAtRisk"
	// Releasing a MachineSet would leave it unable to launch, now or once the MCO sees it.
	// Cure: Repair the set, or upgrade the cluster, first.
	ReleaseUnsafe Reason = "ReleaseUnsafe"
	// A command names a MachineSet that the cluster does not have.
	// Cure: Correct the name.
	NoSuchMachineSet Reason = "NoSuchMachineSet"
)
