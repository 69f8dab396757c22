package finding

// Category: image
const (
	// By what EC2 says of both, the image can boot the instance type.
	// Cure: None.
	ImageFits Reason = "ImageFits"
	// The account sees no such image in this region. Ids differ by region, and a name stops matching once its owner deprecates the image.
	// Cure: Correct it, or use the regional copy that `next` names.
	ImageNotFound Reason = "ImageNotFound"
	// The image will be deprecated within 30 days, and its name will then match nothing. Its id will still work.
	// Cure: Name a newer image, or publish a mirror's copy and name its SSM parameter.
	ImageNameExpiring Reason = "ImageNameExpiring"
	// An Auto Scaling group's launch template, template version or launch configuration was deleted.
	// Cure: Point the group at one that exists. For kops, run `kops update cluster`.
	TemplateMissing Reason = "TemplateMissing"
	// The image is pending, failed or disabled.
	// Cure: Wait for a pending image. Otherwise choose another.
	ImageNotAvailable Reason = "ImageNotAvailable"
	// The region has no instance type of that name.
	// Cure: Correct the name, or choose a type that the region offers.
	InstanceTypeNotOffered Reason = "InstanceTypeNotOffered"
	// A zone does not offer the instance type. It is only a warning if the group has another type there.
	// Cure: Use one of the zones that the message lists, or another type.
	ZoneNotOffered Reason = "ZoneNotOffered"
	// The image and the instance type have different processor architectures.
	// Cure: Use the image built for the type's architecture, or another type.
	ArchitectureMismatch Reason = "ArchitectureMismatch"
	// The instance type requires ENA networking, and the image is not marked for it. A copy cannot add it.
	// Cure: Use a newer image, or an older instance type.
	ENARequired Reason = "ENARequired"
	// The image boots only with BIOS or only with UEFI, and the instance type lacks that mode.
	// Cure: Use an image marked uefi-preferred, or another type.
	BootModeMismatch Reason = "BootModeMismatch"
	// The image is paravirtual and the instance type runs HVM only, or the reverse.
	// Cure: Use an HVM image.
	VirtualizationMismatch Reason = "VirtualizationMismatch"
	// The instance type does not support the image's kind of root device.
	// Cure: Use an EBS-backed image.
	RootDeviceMismatch Reason = "RootDeviceMismatch"
	// The image's own instance type specification rules the type out.
	// Cure: Use a type that the image's owner allows.
	InstanceTypeExcluded Reason = "InstanceTypeExcluded"
	// The root volume is smaller than the image's snapshot.
	// Cure: Raise the volume's size.
	RootVolumeTooSmall Reason = "RootVolumeTooSmall"
	// A volume other than the root is smaller than the image's snapshot for that device.
	// Cure: Raise the volume's size, or leave it unset.
	DataVolumeTooSmall Reason = "DataVolumeTooSmall"
	// The instance type attaches volumes as NVMe, and the image dates from before 2018 or lacks ENA. This is a guess.
	// Cure: Boot one node and check its volumes, or use a newer image.
	NVMeUncertain Reason = "NVMeUncertain"
	// An object was not checked: amiferry does not understand it, or it is an unfilled template.
	// Cure: None if it starts no machines. Otherwise render it, as `next` says, and check the result.
	DocumentSkipped Reason = "DocumentSkipped"
	// The files name no image to check.
	// Cure: Read the warnings beside it. For a kops group, set `spec.image`.
	NothingChecked Reason = "NothingChecked"
	// An EC2NodeClass selects an image that its owner has deprecated. It still launches, until it is deleted.
	// Cure: Select a newer image.
	ImageDeprecated Reason = "ImageDeprecated"
)

// Category: launch
const (
	// An instance ended at launch, probably because whatever launched it may not use the KMS key of its image or a volume.
	// Cure: Enable the key, and allow the launcher in its policy. For a group, that is `AWSServiceRoleForAutoScaling`.
	LaunchKeyUnusable Reason = "LaunchKeyUnusable"
	// The image is an AWS Marketplace product to which the account has not subscribed.
	// Cure: Accept its terms at the address in the message, or use another image.
	SubscriptionRequired Reason = "SubscriptionRequired"
	// EC2 refused a launch, and amiferry could not confirm why. The message quotes AWS.
	// Cure: Follow `next`.
	LaunchRefused Reason = "LaunchRefused"
	// An Auto Scaling group could not launch, for a cause such as capacity, a quota or the network.
	// Cure: Remove the cause in the message. Auto Scaling keeps trying.
	GroupLaunchBlocked Reason = "GroupLaunchBlocked"
	// Machines do not become nodes, for a cause other than the image, such as quota, capacity or a subnet.
	// Cure: Remove the cause in the message. A Failed Machine never retries, so then delete it.
	LaunchBlocked Reason = "LaunchBlocked"
)
