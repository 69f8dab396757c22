package finding

// Category: rollout
const (
	// A MachineSet's or EC2NodeClass's image launches, and there is nothing to change. The message says which rule applies.
	// Cure: None.
	ImageInOrder Reason = "ImageInOrder"
	// A MachineSet is left alone: it has `amiferry/ignore`, an owner, Windows or Cluster API authority. So is an EC2NodeClass with that annotation, and a kops group with a maximum size of 0.
	// Cure: None.
	Ignored Reason = "Ignored"
	// Infrastructure `cluster` has the annotation `amiferry/ignore`, which pauses every write but a person's rollback.
	// Cure: Remove the annotation to resume.
	Paused Reason = "Paused"
	// The cluster's stream has moved on from a MachineSet's image, or AWS recommends a release after an EC2NodeClass's pin.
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
	// A node of this cluster has been Ready on a MachineSet's image, which clears it for good. Or an EC2NodeClass has a ready node on its images.
	// Cure: None.
	NodeJoined Reason = "NodeJoined"
	// Machines launched from an image, and none has become a Ready node: 20 minutes have passed since the first, or three were replaced. From `apply --wait-for-nodes`, a changed set has no node.
	// Cure: Look at the instance's console and at pending CSRs. If the image is at fault, run `amiferry rollback`.
	NodeNotJoined Reason = "NodeNotJoined"
	// A Machine failed on an image that has given no node in this cluster, and the cause can be the image or its key. As a warning, it says that sets are kept off that image.
	// Cure: Remove the cause in the message, then try again with `amiferry adopt --retry`. Or run `amiferry rollback`.
	ImageFailed Reason = "ImageFailed"
	// A MachineSet was returned to an earlier image, by a person or because its new image gave no node. It stays there until the stream moves or it is adopted. An EC2NodeClass is returned only by a person.
	// Cure: None.
	RolledBack Reason = "RolledBack"
	// The image to roll back to cannot launch, is denied, has failed, or was never recorded.
	// Cure: Give `--to` one of the ids in `next`.
	RollbackRefused Reason = "RollbackRefused"
	// A MachineSet or EC2NodeClass was handed to amiferry.
	// Cure: None.
	Adopted Reason = "Adopted"
	// amiferry's marks and opt-out were removed.
	// Cure: None.
	Released Reason = "Released"
	// A command did not do what you asked, because of a pause, the mode or an ignored object.
	// Cure: Remove the cause that the message names, and run it again.
	NotDone Reason = "NotDone"
	// A working set would move, and the cluster's `window` is closed. The message says when it opens.
	// Cure: None. `amiferry apply --skip-gates` moves it now.
	WindowClosed Reason = "WindowClosed"
	// A working set would move, and a cluster in its `after` has not had a node from that release yet.
	// Cure: None.
	AwaitingCluster Reason = "AwaitingCluster"
	// A cluster in `after` will not boot the release as things stand, denies it, or cannot be heard from.
	// Cure: Remove the cause in the message, or run `amiferry apply --skip-gates`.
	GateStuck Reason = "GateStuck"
	// The release gave no node in an earlier cluster, or was rolled back there, so it is held here.
	// Cure: Deal with it there. If the fault was that cluster's alone, run `amiferry apply --skip-gates`.
	FailedEarlier Reason = "FailedEarlier"
	// The ledger cannot be read or written, or it cannot be learnt whether a stack holds it. It may know that a release has failed, so nothing moves to a new one. Repairs and copies go on.
	// Cure: Grant the right that the message names. If no stack is deployed, give `--no-stack`.
	LedgerUnreadable Reason = "LedgerUnreadable"
	// A set was moved with `--skip-gates`, past a gate that would have held it.
	// Cure: None.
	GatesSkipped Reason = "GatesSkipped"
	// The MCO manages some sets, and moves them whatever the gates say.
	// Cure: Take them out of the MCO's boot image updates, and adopt them.
	GatesBypassed Reason = "GatesBypassed"
	// A canary Machine is being booted from a new image, or would be.
	// Cure: None.
	CanaryStarting Reason = "CanaryStarting"
	// A canary could not launch, for quota, capacity or another cause that says nothing of the image. It is tried three times, half an hour apart. Or none can be made, because a MachineSet would adopt it.
	// Cure: Remove the cause in the message, then run `amiferry adopt --retry`.
	CanaryBlocked Reason = "CanaryBlocked"
	// A canary's instance still runs, and no run looks after it: its cluster has left the config or cannot be read, or the CLI was stopped.
	// Cure: Delete its Machine, as `next` says. Or restore access, after which amiferry does.
	CanaryLeft Reason = "CanaryLeft"
	// `amiferry adopt --retry` cleared what counted against a release, so that it is tried again.
	// Cure: None.
	FailureCleared Reason = "FailureCleared"
	// amiferry may not read the cluster's Nodes, so it cannot tell whether one is Ready. Repairs go on, and no canary is made.
	// Cure: Run `amiferry connect`.
	NodesUnreadable Reason = "NodesUnreadable"
	// A canary is no longer needed, and is deleted.
	// Cure: None. In report and propose mode, delete it yourself. If it is still there after half an hour, find what holds it.
	CanaryDeleted Reason = "CanaryDeleted"
)

// Category: control
const (
	// The image that would be used is in `deny`.
	// Cure: None while another image serves. Otherwise take it out of `deny`, or choose an image by hand.
	ImageDenied Reason = "ImageDenied"
	// An id in `deny` is no image that amiferry can see, and none that it remembers, so it denies no copy.
	// Cure: Correct the id, or take it out.
	DenyUnknown Reason = "DenyUnknown"
	// An id in `deny` may be a copy in an account or region that cannot be read, so its release is not known. Until it is, nothing new is published or shared, and no working set is moved. Repairs go on.
	// Cure: Make that account readable, or put the id of the release's source image in `deny` instead.
	DenyUnresolved Reason = "DenyUnresolved"
)
