package finding

// Category: rollout
const (
	// A command names a path that is not in the cluster's `publish`, or a parameter that has no image. Nothing was done.
	// Cure: Use a name that `amiferry status` lists.
	NoSuchParameter Reason = "NoSuchParameter"
)
