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
	// The parameter holds a copy from a source that the mirror no longer follows, and nothing is fit to replace it yet.
	// Cure: Wait for the new source's copy to be made and to soak, or lower `soak`.
	SourceChanged Reason = "SourceChanged"
	// Upstream went back to an earlier image. The release that it took back is not published or newly shared. It needs attention while a parameter holds it and nothing is fit to replace it.
	// Cure: None once the earlier image has a copy that has soaked. Until then, write another id to the parameter, or lower `soak`.
	ReleaseRecalled Reason = "ReleaseRecalled"
	// The newest match of a mirror's pattern has a lower version in its name than an earlier one, which is kept.
	// Cure: Narrow `source.name` to one line of releases.
	VersionWentDown Reason = "VersionWentDown"
	// A copy's claim from an earlier release or source now names this stack and the mirror's source, or would.
	// Cure: None.
	ClaimTakenOver Reason = "ClaimTakenOver"
	// Copies have a claim from the first release, which names the mirror and no stack, and they do not fit the mirror's source, or the mirror is gone. They are not pruned, and their sharing does not follow `shareWith`.
	// Cure: Run the finding's command that gives them to this mirror, or the one that says they are another stack's.
	ClaimUnresolved Reason = "ClaimUnresolved"
	// An `Upstream Image Discovered` event names an image that the mirror's source does not. It was ignored.
	// Cure: None if the source has just moved. Otherwise find out who sends the event.
	NotInMirror Reason = "NotInMirror"
	// The accounts and organizations that may use a copy were brought in line with `shareWith`.
	// Cure: None.
	Shared Reason = "Shared"
	// Access that amiferry had granted was taken back, or would be: its mirror or region has left the config, its copy is gone, or a member has left the mirror.
	// Cure: None.
	Revoked Reason = "Revoked"
	// Access that amiferry granted should end, and amiferry has no right to end it, or no longer enters that account.
	// Cure: Run the commands that the finding gives.
	AccessLeft Reason = "AccessLeft"
	// An account that the config does not name can use an image, and the record of grants does not say who granted that. It is older than the record, or from a run of the CLI under another `AWS_REGION`.
	// Cure: Run the finding's commands to end the access, or the one that keeps it.
	AccessUnexplained Reason = "AccessUnexplained"
	// `amiferry mirror --forget` dropped the record of a grant that amiferry cannot reach, or would.
	// Cure: None.
	GrantForgotten Reason = "GrantForgotten"
	// EC2 encrypted a copy in spite of `encrypted: false`, because its source is encrypted or the account encrypts by default, and will not share it under that key. `doctor` also reports an AWS-managed key in `copies.kmsKeys`.
	// Cure: Remove `copies.encrypted: false`, and set `copies.kmsKeys` to a key of your own.
	KeyNotShareable Reason = "KeyNotShareable"
	// An SSM parameter names the newest copy that has soaked and is not denied.
	// Cure: None.
	Published Reason = "Published"
	// SSM accepted a write and does not show it yet. It checks an image id after it answers.
	// Cure: None at first: the next sweep looks again. If it lasts, check that the function may describe the image.
	PublishUnconfirmed Reason = "PublishUnconfirmed"
	// A mirror's parameter holds an image that is deregistered or disabled, and nothing is fit to replace it yet.
	// Cure: Write another id to it, or lower `soak`. It ends by itself once a copy is available and has soaked.
	PublishedImageGone Reason = "PublishedImageGone"
	// A mirror's parameter holds another stack's copy, or some other writer keeps putting its own value back, so this stack does not write it.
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
	// A destroyed cluster's claim was dropped from a copy, or would be.
	// Cure: None.
	ClaimDropped Reason = "ClaimDropped"
)
