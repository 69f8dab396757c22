package finding

// Category: karpenter
const (
	// An EC2NodeClass's alias has no image for the cluster's version of Kubernetes. The class may still say Ready, and launch the images that it had before.
	// Cure: Make the edit in `next`, which `amiferry edit` can make.
	PinUnresolved Reason = "PinUnresolved"
	// An EC2NodeClass has no image for an architecture or accelerator that its pools or nodes use. It is a warning if the pool can launch another.
	// Cure: Give the class a release or image that has the variant.
	VariantMissing Reason = "VariantMissing"
	// An EC2NodeClass selects by id, name, tags or parameter, and that gives no available image.
	// Cure: Correct `spec.amiSelectorTerms`.
	NoImageSelected Reason = "NoImageSelected"
	// An EC2NodeClass selects an image whose name shows another operating system than its `amiFamily`, so the node cannot read its user data.
	// Cure: Correct `amiFamily`, or select an image of that family.
	FamilyMismatch Reason = "FamilyMismatch"
	// An EC2NodeClass selects an image whose name shows another version of Kubernetes than the cluster's. It is a warning if the image is at most three minor versions behind.
	// Cure: Select an image for the cluster's version. An alias follows it by itself.
	KubernetesMismatch Reason = "KubernetesMismatch"
	// After a rollback, amiferry deleted a NodeClaim on the bad release whose node was never Ready. Karpenter does not replace such a claim, and pending pods wait for it.
	// Cure: None.
	FailedClaimDeleted Reason = "FailedClaimDeleted"
	// amiferry did not look an EC2NodeClass's images up: the alias is for Windows, or its parameter may not be read.
	// Cure: For a parameter, allow `ssm:GetParameter` on it, or annotate the class with `amiferry/ignore: "true"`.
	ImageUnchecked Reason = "ImageUnchecked"
	// A pin is ahead of the release that AWS recommends, or on one that AWS went back from. That is how a recall shows.
	// Cure: Run the `amiferry rollback` in `next`, or wait for the next release.
	PinNotRecommended Reason = "PinNotRecommended"
	// An EC2NodeClass's status does not show its present spec yet.
	// Cure: None. Karpenter usually takes seconds, and up to 5 minutes after an upgrade.
	AwaitingKarpenter Reason = "AwaitingKarpenter"
	// An EC2NodeClass's images exist, and it launches no node: it is not `Ready`, or its status is 10 minutes behind its spec or lacks a variant. Its pin does not move.
	// Cure: Remove the cause that the message quotes, such as a policy that denies the image. Karpenter's log has more.
	ClassNotReady Reason = "ClassNotReady"
	// Some nodes are not on their EC2NodeClass's images yet. Karpenter replaces them as the budgets allow. It is a warning if a pool has had no new node for an hour, or for a day if a budget has a schedule.
	// Cure: None. For the warning, look in the pool's events for a lack of capacity, or for pods that block disruption.
	NodesDrifting Reason = "NodesDrifting"
	// A NodePool's instances die at launch, fail to register, or are not Ready. It is a warning if others have joined it from the same images. After a rollback, it names the claims that are left on the bad release.
	// Cure: Look at the instance's console. If the image is at fault, run `amiferry rollback`. Delete the claims that `next` names.
	NodesNotJoining Reason = "NodesNotJoining"
	// A command names an EC2NodeClass that the cluster does not have.
	// Cure: Correct the name.
	NoSuchNodeClass Reason = "NoSuchNodeClass"
	// A cluster of kind karpenter has no EC2NodeClass.
	// Cure: Check that it is the right cluster. EKS Auto Mode chooses its own images.
	NoNodeClasses Reason = "NoNodeClasses"
)
