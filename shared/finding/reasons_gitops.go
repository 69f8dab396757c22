package finding

// Editing manifests.
const (
	// `amiferry edit` gave a set its image in a file, or found it there already. The cluster does not have it yet.
	// Cure: Commit the file, and have it synced.
	ManifestEdited Reason = "ManifestEdited"
	// `amiferry edit` did not find a set's image, or cannot change it alone: it is in a template, is shared, or differs from the cluster's.
	// Cure: Make the edit in `next`.
	EditByHand Reason = "EditByHand"
	// The folder has more than one set of that name, as with the overlays of two clusters.
	// Cure: Give `amiferry edit` the folder of this cluster alone, or make the edit in `next`.
	ManifestAmbiguous Reason = "ManifestAmbiguous"
)
