package finding

// Category: kops
const (
	// `kops upgrade cluster` would replace this instance group's image with kops' default.
	// Cure: None if you want that. To keep the image, name it by id or by `ssm:` parameter.
	UpgradeReplacesImage Reason = "UpgradeReplacesImage"
	// A kops manifest has a field that its version lacks, or that is misspelt. kops drops it in silence, and applies the default.
	// Cure: Correct the field. If only a newer kops has it, do nothing.
	FieldDropped Reason = "FieldDropped"
	// No Auto Scaling group in the region has the cluster's `KubernetesCluster` tag.
	// Cure: Check the cluster's `name` and `region` in the config, and that the credentials are for its account.
	NoGroupsFound Reason = "NoGroupsFound"
)
