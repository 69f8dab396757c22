package finding

// Category: copy
const (
	// The image has yet to be copied.
	// Cure: Run `amiferry apply`, or the same command without `--dry-run`.
	CopyPlanned Reason = "CopyPlanned"
	// EC2 is making a copy. That usually takes 5 to 15 minutes.
	// Cure: None.
	CopyPending Reason = "CopyPending"
	// A copy is available.
	// Cure: None.
	CopyReady Reason = "CopyReady"
	// The destination has as many copies under way as EC2 allows.
	// Cure: None: the copy starts on a later run.
	CopyDelayed Reason = "CopyDelayed"
	// Three attempts failed or never appeared. The message has EC2's own reason.
	// Cure: Remove the cause, then run `amiferry copy`, which tries again.
	CopyFailed Reason = "CopyFailed"
	// The image is shared, but its snapshot is not, so it can be launched and not copied.
	// Cure: Ask its owner to share the snapshot.
	SnapshotPrivate Reason = "SnapshotPrivate"
	// A member account cannot copy an image, because it or its snapshots are not shared with that account.
	// Cure: Run the commands in the message, or ask the image's owner to.
	SourceNotShared Reason = "SourceNotShared"
	// EC2 does not copy AWS Marketplace images.
	// Cure: Subscribe, and use the seller's image in each region.
	MarketplaceImage Reason = "MarketplaceImage"
	// A KMS key is missing, disabled, in another region, or not usable by the caller. It may be the one in `copies.kmsKeys`, the source's, or the default EBS key.
	// Cure: Correct `copies.kmsKeys` or the key's policy, then run `amiferry copy`.
	KeyUnusable Reason = "KeyUnusable"
	// The organization's tag policy refuses a tag that amiferry sets. The message names the key.
	// Cure: Correct the key's spelling or value in `copies.tags`, or have the policy allow it.
	TagPolicyViolation Reason = "TagPolicyViolation"
	// Someone disabled a copy, or your own source image. Its release counts as denied.
	// Cure: None if that was meant. Otherwise run `aws ec2 enable-image`.
	CopyDisabled Reason = "CopyDisabled"
	// The source and the destination are in different partitions, such as commercial and GovCloud.
	// Cure: Use a source in the destination's partition.
	OtherPartition Reason = "OtherPartition"
	// The source image was withdrawn, is not in that region, or is hidden by Allowed AMIs. Your copies still work.
	// Cure: Check the id and region. If the publisher withdrew it, move to a newer release.
	SourceGone Reason = "SourceGone"
	// The source's owner is not in `allowedOwners`.
	// Cure: Add the account if you trust it.
	OwnerNotAllowed Reason = "OwnerNotAllowed"
)
