package finding

// Category: gitops
const (
	// amiferry found the right image and may not write it: the mode is propose, a GitOps tool manages the object, an EC2NodeClass is not adopted, or the change would advance a Cluster API set.
	// Cure: Commit the edit in `next`, which `amiferry edit` can make, or run `amiferry adopt`.
	EditProposed Reason = "EditProposed"
	// Something put the old image back after amiferry changed it, so amiferry has stopped trying.
	// Cure: Make the edit in `next` where the object is defined. `amiferry adopt` makes amiferry try again.
	PatchUndone Reason = "PatchUndone"
	// A file now names the right image. The cluster does not have it yet.
	// Cure: Commit the file, and have it synced.
	ManifestEdited Reason = "ManifestEdited"
	// `amiferry edit` did not find the image in the files, or cannot safely change it. The message says why.
	// Cure: Add the marker in `next` to the line that sets the image, or make the edit yourself.
	EditByHand Reason = "EditByHand"
	// Several lines may set the image, or the only one may serve another cluster.
	// Cure: Add the marker in `next` to this cluster's line.
	ManifestAmbiguous Reason = "ManifestAmbiguous"
	// A marker names none of the cluster's objects, its line holds neither the old image nor the new, or its objects need different images.
	// Cure: Correct the marker or the value on the line that the message names.
	MarkerMismatch Reason = "MarkerMismatch"
)
