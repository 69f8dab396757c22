package finding

// Category: mirror
const (
	// A mirror's copy of the newest image is in place.
	// Cure: None.
	Mirrored Reason = "Mirrored"
	// A stream's URL does not answer, or answers with an error.
	// Cure: Check the URL. A server error or a timeout is tried again on each sweep.
	StreamUnreachable Reason = "StreamUnreachable"
	// A stream document, from a URL or from the cluster's `coreos-bootimages` ConfigMap, cannot be read.
	// Cure: The message names the line or key. For a URL, use the address of the raw JSON file.
	StreamInvalid Reason = "StreamInvalid"
	// A mirror's source names no available image for a wanted architecture.
	// Cure: Check the owner, name, parameter, region and architectures.
	SourceEmpty Reason = "SourceEmpty"
	// The newest upstream image is deprecated. Copies are not harmed, but its owner may withdraw it.
	// Cure: Point the mirror at a maintained release.
	SourceDeprecated Reason = "SourceDeprecated"
	// The mirror's source has changed, and its parameter still holds an image from the old one.
	// Cure: Wait for the new source's copy to be made and to soak, or lower `soak`.
	SourceChanged Reason = "SourceChanged"
	// The publisher went back to an earlier image, so the later one is no longer published or newly shared.
	// Cure: None once the earlier image has a copy that has soaked. Until then, write another id to the parameter, or lower `soak`.
	ReleaseRecalled Reason = "ReleaseRecalled"
	// The newest image that matches the pattern has a lower version than an earlier one. The higher version is kept.
	// Cure: Narrow `source.name` to one line of releases.
	VersionWentDown Reason = "VersionWentDown"
	// An older copy is now tagged as this mirror's, or would be.
	// Cure: None.
	ClaimTakenOver Reason = "ClaimTakenOver"
	// amiferry cannot tell whether some copies made by its first release belong to this mirror. It neither prunes them nor changes their sharing.
	// Cure: Run one of the finding's two commands, to say whose they are.
	ClaimUnresolved Reason = "ClaimUnresolved"
	// An `Upstream Image Discovered` event names an image that the mirror's source does not. It was ignored.
	// Cure: None if the source has just moved. Otherwise find out who sends the event.
	NotInMirror Reason = "NotInMirror"
	// Access to a copy now matches `shareWith`.
	// Cure: None.
	Shared Reason = "Shared"
	// amiferry took back access that the config no longer asks for, or would.
	// Cure: None.
	Revoked Reason = "Revoked"
	// Access that amiferry granted should end, and amiferry can no longer end it.
	// Cure: Run the commands that the finding gives.
	AccessLeft Reason = "AccessLeft"
	// An account that the config does not name can use an image, and amiferry has no record of who allowed it.
	// Cure: Run the finding's commands to end the access, or the one that keeps it.
	AccessUnexplained Reason = "AccessUnexplained"
	// `amiferry mirror --forget` dropped the record of a grant that amiferry cannot reach, or would.
	// Cure: None.
	GrantForgotten Reason = "GrantForgotten"
	// An image is encrypted with the AWS-managed key, so EC2 will not share it. That can happen in spite of `encrypted: false`.
	// Cure: Remove `copies.encrypted: false`, and set `copies.kmsKeys` to a key of your own.
	KeyNotShareable Reason = "KeyNotShareable"
	// An SSM parameter names the newest copy that has soaked and is not denied.
	// Cure: None.
	Published Reason = "Published"
	// SSM accepted the new id, and is still checking it.
	// Cure: The next sweep looks again. If it lasts, check that the function may describe the image.
	PublishUnconfirmed Reason = "PublishUnconfirmed"
	// A mirror's parameter names an image that was deleted or disabled, and no replacement is ready.
	// Cure: Wait for a copy to soak, lower `soak`, or write another id to the parameter.
	PublishedImageGone Reason = "PublishedImageGone"
	// Another stack or tool also writes the mirror's parameter, so this stack has stopped.
	// Cure: Give each stack its own `publish` path. Then write the id that the finding gives, if this stack keeps the path.
	ParameterContested Reason = "ParameterContested"
)

// Category: prune
const (
	// A copy stays. The message says why.
	// Cure: None.
	Kept Reason = "Kept"
	// A copy that nothing uses was deleted with its snapshots, or would be.
	// Cure: None.
	Pruned Reason = "Pruned"
	// A cluster or a look-up could not be read, so nothing more was deleted in that region.
	// Cure: Remove the cause that the message names.
	PruneBlocked Reason = "PruneBlocked"
	// A prune ran out of time or was interrupted. What it had deleted by then is reported.
	// Cure: None: the next run goes on. `amiferry prune --yes` has no time limit.
	PruneUnfinished Reason = "PruneUnfinished"
	// An image was deregistered, and one of its snapshots could not be deleted.
	// Cure: None at first: the next run tries again. If it lasts, see what else uses the snapshot.
	SnapshotLeft Reason = "SnapshotLeft"
	// A destroyed cluster's tag was removed from a copy, or would be.
	// Cure: None.
	ClaimDropped Reason = "ClaimDropped"
)
