package finding

// Category: nodes
const (
	// Some nodes booted from an image that is older than the cluster's `maxAge`, or whose age is not known. The message names the oldest groups, and what holds each.
	// Cure: Remove what holds them, and replace the nodes. `amiferry nodes` lists them all.
	NodesTooOld Reason = "NodesTooOld"
	// No node booted from an image that is older than the cluster's `maxAge`.
	// Cure: None.
	NodesWithinAge Reason = "NodesWithinAge"
	// No running instance has the cluster's tag, so its `maxAge` was not checked.
	// Cure: Check the cluster's name, region and account against `amiferry nodes`.
	NodesNotFound Reason = "NodesNotFound"
)
