package finding

// Category: rollout
const (
	// An object names images of a mirror, and cannot follow it: the mirror keeps no copies in the cluster's account and region, two mirrors match, the ids do not belong together, or a build's name was used twice.
	// Cure: Make the change that the finding shows.
	MirrorNotFollowed Reason = "MirrorNotFollowed"
)
