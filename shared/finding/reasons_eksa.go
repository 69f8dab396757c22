package finding

// Category: eksa
const (
	// The sweep found the cluster reconciled, with its machines settled.
	// Cure: None.
	BareMetalHealthy Reason = "BareMetalHealthy"
	// The API server has no EKS Anywhere cluster on bare metal.
	// Cure: Use the management cluster's kubeconfig, not a workload cluster's.
	NoBareMetalCluster Reason = "NoBareMetalCluster"
	// The edit passed every check.
	// Cure: None.
	PreflightPassed Reason = "PreflightPassed"
	// The edit replaces machines, which wipes their disks.
	// Cure: None, if that is intended. Move data off local disks first.
	NodesReimaged Reason = "NodesReimaged"
	// A node group is missing from the new spec, so its machines would be taken away. Renaming a group does that too.
	// Cure: None, if that is intended.
	NodeGroupRemoved Reason = "NodeGroupRemoved"
	// A hardware selector has fewer free machines than the edit needs. The controller would retry for ever.
	// Cure: Register more hardware with those labels, or roll with `maxSurge: 0` where the finding offers it.
	SpareMissing Reason = "SpareMissing"
	// A free machine matches more than one of a cluster's hardware selectors, which the controller refuses.
	// Cure: Change its labels so that it matches one.
	SpareAmbiguous Reason = "SpareAmbiguous"
	// hardware.csv lists fewer machines for a selector than the cluster already runs, so none is spare.
	// Cure: List every machine, those in use too, or check against the live cluster.
	InventoryShort Reason = "InventoryShort"
	// Tinkerbell cannot contact a machine's BMC. The controller applies no change meanwhile.
	// Cure: Repair the BMC or its credentials, or label it `bmc.tinkerbell.org/skip-contact-check=true`.
	BMCUnreachable Reason = "BMCUnreachable"
	// One edit both changes the number of machines and replaces machines. If it stops half way, undoing it does not help.
	// Cure: Scale first, wait until the cluster is Ready, then make the other change.
	ScaleWithRoll Reason = "ScaleWithRoll"
	// The cluster's objects break one of EKS Anywhere's rules, or refer to an object that does not exist.
	// Cure: Correct the field that the message names.
	BareMetalSpecInvalid Reason = "BareMetalSpecInvalid"
	// The edit changes a field that EKS Anywhere holds immutable, or lets only `eksctl anywhere` change.
	// Cure: Put the old value back. For a worker group's labels, taints or users, add a new group and remove the old one.
	FieldImmutable Reason = "FieldImmutable"
	// The edit changes a field that amiferry cannot judge. It might be refused or replace machines, so the check fails.
	// Cure: Check the field's spelling, and look it up in EKS Anywhere's manual. Check the rest of the edit without it.
	FieldNotExamined Reason = "FieldNotExamined"
	// The files have a new or changed config that no cluster refers to, so it was not examined.
	// Cure: If a cluster should use it, correct its name or namespace. Otherwise leave it out of the check.
	ConfigUnused Reason = "ConfigUnused"
	// A Kubernetes or EKS Anywhere version falls, skips a minor version, or is too far from another.
	// Cure: Go up one minor version at a time: the management cluster first, and a control plane before its workers.
	BareMetalVersionSkew Reason = "BareMetalVersionSkew"
	// A row of hardware.csv has a BMC address and no credentials. `eksctl anywhere` takes that only with an RPC provider.
	// Cure: Add `bmc_username` and `bmc_password`, unless an RPC provider is in use.
	BMCCredentialsMissing Reason = "BMCCredentialsMissing"
	// `osImageURL` is on both the datacenter config and a machine config, is on neither, or is not an HTTP URL.
	// Cure: Set it on the datacenter config, or on every machine config.
	ImageURLInvalid Reason = "ImageURLInvalid"
	// `osImageURL` does not contain the Kubernetes version of a group that it covers, so EKS Anywhere refuses it.
	// Cure: Use the image built for that version, with the version in its file name.
	ImageURLVersionMissing Reason = "ImageURLVersionMissing"
	// The image's file name does not show the Kubernetes version. The URL may pass EKS Anywhere's rule by chance, as through a date.
	// Cure: Make sure that the image was built for that version.
	ImageURLVersionUnclear Reason = "ImageURLVersionUnclear"
	// The image URL is signed and expires. Machines download it whenever they are provisioned, and renewing it re-images them all.
	// Cure: Serve the image from a URL that lasts.
	ImageURLExpires Reason = "ImageURLExpires"
	// The image's server answers that there is no such file, or serves an empty one.
	// Cure: Correct a new URL. For one in use, put the file back: changing the URL re-images every node.
	ImageURLGone Reason = "ImageURLGone"
	// The image could not be fetched from where amiferry runs. The rack may still reach it.
	// Cure: Try the URL from the machines' network. If it answers there, `set-image` needs `--offline`.
	ImageURLUnreachable Reason = "ImageURLUnreachable"
	// The old and new URLs serve the same bytes, or may do, so re-imaging gains nothing.
	// Cure: Keep the old URL working, and change it with the next real upgrade.
	ImageURLMoved Reason = "ImageURLMoved"
	// An `upgradeRolloutStrategy` has values that EKS Anywhere or Cluster API refuses.
	// Cure: Use `maxSurge` 0 or 1 for the control plane, and 0 only with three machines or more. Workers need `maxSurge` or `maxUnavailable` above 0.
	SurgeInvalid Reason = "SurgeInvalid"
	// A machine config has a `templateRef`, so the template picks the image and `osImageURL` does not.
	// Cure: Change `IMG_URL` in the TinkerbellTemplateConfig as well, or remove the `templateRef`.
	TemplateOverridesURL Reason = "TemplateOverridesURL"
	// The Kubernetes version changes and a template's `IMG_URL` does not follow. EKS Anywhere accepts that, and installs the old image.
	// Cure: Point `IMG_URL` at the new version's image, in the same edit.
	TemplateImageStale Reason = "TemplateImageStale"
	// An InPlace upgrade swaps Kubernetes binaries and never installs the new image.
	// Cure: Use `RollingUpdate` to change the image.
	InPlaceKeepsImage Reason = "InPlaceKeepsImage"
	// The cluster has external etcd, which the bare metal provider refuses.
	// Cure: Leave the cluster as it is, or build a new one with stacked etcd.
	ExternalEtcdUnsupported Reason = "ExternalEtcdUnsupported"
	// The edit changes a config that another cluster also uses, and would re-image that cluster too.
	// Cure: Give each cluster its own config, or name both clusters.
	ConfigShared Reason = "ConfigShared"
	// Flux or Argo CD manages the cluster's objects, and would undo a direct edit.
	// Cure: Commit the change to the repository.
	ConfigInGit Reason = "ConfigInGit"
	// The cluster or one of its configs has the `anywhere.eks.amazonaws.com/paused` annotation.
	// Cure: Remove it once whoever paused the cluster has finished.
	ReconcilePaused Reason = "ReconcilePaused"
	// `eksctl anywhere` is at work on the cluster, or was interrupted and left its `managed-by-cli` annotation.
	// Cure: Wait for the command. If none is running, remove the annotation.
	HeldByCLI Reason = "HeldByCLI"
	// The cluster or one of its configs is being deleted.
	// Cure: None.
	BareMetalDeleting Reason = "BareMetalDeleting"
	// The controller has not finished an earlier change, or machines are not ready.
	// Cure: Wait until the cluster is Ready before the next edit.
	ClusterUnsettled Reason = "ClusterUnsettled"
	// The controller refuses the cluster's spec, and retries without end.
	// Cure: Take one of the ways out that the finding lists, usually a spare machine or `maxSurge: 0`.
	ClusterWedged Reason = "ClusterWedged"
	// A worker group stays in ScalingUp. `eksctl anywhere upgrade` refuses to run meanwhile.
	// Cure: Let the group finish by giving it working hardware, or scale it back.
	ScaleUpStuck Reason = "ScaleUpStuck"
	// `set-image` has written the URL, or would.
	// Cure: None.
	ImageURLSet Reason = "ImageURLSet"
	// The controller has not finished with the new URL.
	// Cure: Run the same `set-image` again to go on watching.
	ReimageRunning Reason = "ReimageRunning"
	// The cluster is reconciled with the new URL.
	// Cure: None.
	ReimageDone Reason = "ReimageDone"
)
