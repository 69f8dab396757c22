package finding

// Category: rollout
const (
	// The image launches, and there is nothing to change.
	// Cure: None.
	ImageInOrder Reason = "ImageInOrder"
	// A MachineSet is left alone: it has `amiferry/ignore`, an owner or Windows, or is paused or migrating. So is an EC2NodeClass with that annotation, and a kops group with a maximum size of 0.
	// Cure: None.
	Ignored Reason = "Ignored"
	// Infrastructure `cluster` has the annotation `amiferry/ignore`, which pauses every write but a person's rollback.
	// Cure: Remove the annotation to resume.
	Paused Reason = "Paused"
	// There is a newer release than the one that the object names.
	// Cure: None in follow mode. Otherwise make the edit in `next`.
	NewRelease Reason = "NewRelease"
	// A new copy, or a release for Karpenter, is younger than `soak`.
	// Cure: Wait, or add its id or version to `deny`.
	Soaking Reason = "Soaking"
	// A newer release lacks a variant, such as a GPU image, or AWS does not recommend it for every variant.
	// Cure: None: the pin moves once the release is whole, or a later one is.
	ReleaseIncomplete Reason = "ReleaseIncomplete"
	// A command would write to a cluster whose mode is report or propose, so it did nothing.
	// Cure: Change the cluster's `mode`.
	ModeForbids Reason = "ModeForbids"
	// A node of this cluster has become Ready on the image.
	// Cure: None.
	NodeJoined Reason = "NodeJoined"
	// Machines started from an image, and none became a Ready node in 20 minutes or three tries.
	// Cure: Look at the instance's console and at pending CSRs. If the image is at fault, run `amiferry rollback`.
	NodeNotJoined Reason = "NodeNotJoined"
	// No node could start from an image in this cluster, because of the image or its key. Nothing is moved to it.
	// Cure: Remove the cause in the message, then try again with `amiferry adopt --retry`. Or run `amiferry rollback`.
	ImageFailed Reason = "ImageFailed"
	// An object was returned to an earlier image. It stays there until a newer release comes.
	// Cure: None. `amiferry adopt` lets it move forward again.
	RolledBack Reason = "RolledBack"
	// The image to roll back to cannot launch, is denied, has failed, or was never recorded.
	// Cure: Give `--to` one of the ids in `next`.
	RollbackRefused Reason = "RollbackRefused"
	// amiferry now chooses this object's image.
	// Cure: None.
	Adopted Reason = "Adopted"
	// amiferry's marks and opt-out were removed.
	// Cure: None.
	Released Reason = "Released"
	// A command did not do what you asked, because of a pause, the mode or an ignored object.
	// Cure: Remove the cause that the message names, and run it again.
	NotDone Reason = "NotDone"
	// A command names a node group or a parameter that the cluster does not have, or a parameter that has no image. Nothing was done.
	// Cure: Use a name that `amiferry status` lists. A node group's starts with `nodegroup/`.
	NoSuchObject Reason = "NoSuchObject"
	// A new release waits for the cluster's `window`. The message says when that opens.
	// Cure: None. `amiferry apply --skip-gates` moves it now.
	WindowClosed Reason = "WindowClosed"
	// A new release waits until it has run in each cluster of `after`. A parameter also waits until each cluster that may select it has been read.
	// Cure: None.
	AwaitingCluster Reason = "AwaitingCluster"
	// A cluster in `after` will not try the release unless you act, or cannot be read.
	// Cure: Doing nothing is safe, but the release stays held. Remove the cause in the message, such as by upgrading the cluster that is behind. `amiferry apply --skip-gates` takes the release untried.
	GateStuck Reason = "GateStuck"
	// The release failed or was rolled back in a cluster of `after`, so this one does not take it.
	// Cure: None is needed: this cluster keeps its image until a release works in that one. Only if the fault was that cluster's alone, run `amiferry apply --skip-gates`.
	FailedEarlier Reason = "FailedEarlier"
	// amiferry cannot reach its records, which may say that a release has failed. So nothing moves to a new one. Repairs and copies go on.
	// Cure: Grant the right that the message names. If no stack is deployed, give `--no-stack`.
	LedgerUnreadable Reason = "LedgerUnreadable"
	// A set was moved with `--skip-gates`, past a gate that would have held it.
	// Cure: None.
	GatesSkipped Reason = "GatesSkipped"
	// Some objects get new images with no regard to the cluster's gates: sets that OKD's Machine Config Operator updates, or a class or launch template that selects a mirror's own parameter, or a name or tag that its copies carry.
	// Cure: Make the change that the finding shows.
	GatesBypassed Reason = "GatesBypassed"
	// A spare machine is trying a new image, or would be.
	// Cure: None.
	CanaryStarting Reason = "CanaryStarting"
	// The spare machine could not launch, for a cause other than the image, such as quota. It is tried three times, half an hour apart.
	// Cure: Remove the cause in the message, then run `amiferry adopt --retry`.
	CanaryBlocked Reason = "CanaryBlocked"
	// A spare machine still runs, and amiferry can no longer reach its cluster or was stopped.
	// Cure: Delete it as `next` says, or restore access so that amiferry does.
	CanaryLeft Reason = "CanaryLeft"
	// A failed release will be tried again, as you asked.
	// Cure: None.
	FailureCleared Reason = "FailureCleared"
	// amiferry may not read the cluster's Nodes, so it cannot tell whether one is Ready. Repairs go on, and no canary is made.
	// Cure: Run `amiferry connect`.
	NodesUnreadable Reason = "NodesUnreadable"
	// A canary is no longer needed, and is deleted.
	// Cure: None. In report mode, or propose mode without `canary: true`, delete it yourself. If it is still there after half an hour, find what holds it.
	CanaryDeleted Reason = "CanaryDeleted"
)

// Category: control
const (
	// The image that would be used is in `deny`.
	// Cure: None while another image serves. Otherwise take it out of `deny`, or choose an image by hand.
	ImageDenied Reason = "ImageDenied"
	// An entry in `deny` matches no image that amiferry knows, so it has no effect.
	// Cure: Correct the id, or take it out.
	DenyUnknown Reason = "DenyUnknown"
	// An id in `deny` may be in an account or region that cannot be read. Until amiferry knows its release, only repairs go on.
	// Cure: Make that account readable, or deny the source image's id instead.
	DenyUnresolved Reason = "DenyUnresolved"
)
