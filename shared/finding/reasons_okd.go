package finding

// Category: okd
const (
	// A MachineSet names an image that a person chose, and it launches.
	// Cure: None. `amiferry adopt` hands the set to amiferry.
	Override Reason = "Override"
	// A MachineSet names an image that is in another region or was deleted, so it cannot launch.
	// Cure: Run `amiferry apply`, or make the edit in `next`. In the modes repair and follow, the stack repairs it.
	ImageMissing Reason = "ImageMissing"
	// A MachineSet names no image, or names it by filter or ARN. OKD launches no Machine without an id.
	// Cure: Run `amiferry apply`, or make the edit in `next`. In the modes repair and follow, the stack repairs it.
	ImageIDRequired Reason = "ImageIDRequired"
	// A MachineSet's filter or ARN matches no image, or one from an unknown owner.
	// Cure: Put an id in its place, or run `amiferry adopt`.
	FilterUnresolved Reason = "FilterUnresolved"
	// A MachineSet names an image that a person chose, and it cannot launch.
	// Cure: Put a working id in its place, or run `amiferry adopt`.
	OverrideBroken Reason = "OverrideBroken"
	// A MachineSet cannot launch, and OKD lists no image for its architecture, OS and AWS partition.
	// Cure: Correct the instance type or the `osstream` label, or put a working id in place.
	NoWantedSource Reason = "NoWantedSource"
	// A MachineSet's provider spec cannot be read, or is for another region than the cluster's. Or a Cluster API set's AWSMachineTemplate does not exist, or a Machine API set that is not its twin has its name.
	// Cure: Correct it, or annotate the set with `amiferry/ignore: "true"`.
	MachineSetInvalid Reason = "MachineSetInvalid"
	// OKD's Machine Config Operator put another region's image back, as early 4.19 builds do, and amiferry could not stop it.
	// Cure: Upgrade the cluster, or exclude the set from boot image updates in MachineConfiguration.
	MCOReverted Reason = "MCOReverted"
	// OKD's Machine Config Operator undid a repair, so amiferry took the set out of its boot image updates.
	// Cure: None.
	OptedOut Reason = "OptedOut"
	// The cluster was upgraded, so its Machine Config Operator may no longer undo repairs.
	// Cure: Run `amiferry release`. If it still does, amiferry opts out again.
	OptOutObsolete Reason = "OptOutObsolete"
	// A Machine failed or froze on an earlier image, and has no living instance. Deleting it makes its set try again.
	// Cure: None.
	FailedMachineDeleted Reason = "FailedMachineDeleted"
	// amiferry's copy of an AWSMachineTemplate is deleted, since no set names it or would go back to it.
	// Cure: None.
	TemplateDeleted Reason = "TemplateDeleted"
	// A Machine failed or never joined because of an image, and amiferry will not delete it. It still counts as a replica.
	// Cure: Delete it when you are sure.
	FailedMachineKept Reason = "FailedMachineKept"
	// A MachineSet's image is older than the cluster's, and nothing will update it. Its nodes may never join.
	// Cure: Run `amiferry adopt`, or write the current image in yourself.
	BootImageBehind Reason = "BootImageBehind"
	// The ControlPlaneMachineSet's image cannot launch or has no id, so the cluster cannot replace a master.
	// Cure: The message says what an edit would do on this version. `controlPlane: true` lets amiferry make it where it is safe.
	ControlPlaneAtRisk Reason = "ControlPlaneAtRisk"
	// Without amiferry's marks, a MachineSet would be unable to launch.
	// Cure: Repair the set, or upgrade the cluster, first.
	ReleaseUnsafe Reason = "ReleaseUnsafe"
	// A command names a MachineSet that the cluster does not have.
	// Cure: Correct the name.
	NoSuchMachineSet Reason = "NoSuchMachineSet"
)
