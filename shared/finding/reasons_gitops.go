package finding

// Category: gitops
const (
	// amiferry found the right image and may not write it: the mode is propose, or Argo CD, Flux, Helm or Terraform tracks the object. An EC2NodeClass must also be adopted.
	// Cure: Commit the edit in `next`, which `amiferry edit` can make, or run `amiferry adopt`.
	EditProposed Reason = "EditProposed"
	// Something other than the MCO undid amiferry's patch, three times for a repair, and once for an EC2NodeClass.
	// Cure: Make the edit in `next` where the object is defined. `amiferry adopt` makes amiferry try again.
	PatchUndone Reason = "PatchUndone"
	// `amiferry edit` gave a set its image in a file, or found it there already. The cluster does not have it yet.
	// Cure: Commit the file, and have it synced.
	ManifestEdited Reason = "ManifestEdited"
	// `amiferry edit` did not find a set's image, or cannot change it alone: it is in a template, is shared, is in no kustomization, or differs from the cluster's.
	// Cure: Add the marker in `next` to the line that decides, or make the edit yourself.
	EditByHand Reason = "EditByHand"
	// More than one place in the folder may give a set its image, or the only one may serve another cluster.
	// Cure: Add the marker in `next` to the line that decides for this cluster.
	ManifestAmbiguous Reason = "ManifestAmbiguous"
	// A marker names none of the cluster's objects, its line holds neither the old image nor the new, or its objects need different images.
	// Cure: Correct the marker or the value on the line that the message names.
	MarkerMismatch Reason = "MarkerMismatch"
)
