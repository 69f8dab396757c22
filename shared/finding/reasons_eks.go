package finding

// Category: eks
const (
	// EKS is replacing a node group's nodes, or the group waits for its turn. An update cannot be stopped.
	// Cure: None. To keep other groups off the release, run `amiferry deny`.
	GroupUpdating Reason = "GroupUpdating"
	// A node group's last update failed, or one failed to evict pods, which holds all groups of the cluster. The message has EKS's words.
	// Cure: Remove the cause, then run `amiferry adopt nodegroup/NAME --retry`.
	UpdateFailed Reason = "UpdateFailed"
	// EKS reports a health issue of a node group. amiferry does not update it meanwhile.
	// Cure: Remove the cause in the message.
	GroupUnhealthy Reason = "GroupUnhealthy"
)
