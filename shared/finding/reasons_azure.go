package finding

// Category: azure
const (
	// A blob is complete: a verified VHD in a page blob, or an Ignition file in a block blob.
	// Cure: None. For a VHD, `next` has the steps that make new nodes boot it.
	Staged Reason = "Staged"
	// Staging stopped for a timeout, Ctrl-C or the function's deadline. What was uploaded stays.
	// Cure: Run the same command again. A mirror carries on at the next sweep.
	StagePaused Reason = "StagePaused"
	// Something else is writing the blob. If that was an amiferry that was killed, its lease ends within 30 seconds.
	// Cure: Wait. If the message says that the lease never runs out, find its holder or break it.
	BlobBusy Reason = "BlobBusy"
	// The blob exists, and this version of amiferry did not make it. It was not changed.
	// Cure: Choose another name, or delete the blob.
	BlobNotOurs Reason = "BlobNotOurs"
	// The blob exists with the wrong type: a VHD needs a page blob, and an Ignition file a block blob.
	// Cure: Choose another name, or delete the blob. A blob's type cannot change.
	BlobWrongType Reason = "BlobWrongType"
	// The blob is complete and holds another disk. An image may have been made from it, so it is not replaced.
	// Cure: Choose another name, or delete the blob.
	BlobHoldsOtherDisk Reason = "BlobHoldsOtherDisk"
	// The blob container does not exist. amiferry creates none.
	// Cure: Correct the URL, or run `az storage container create`.
	ContainerMissing Reason = "ContainerMissing"
	// The Azure credentials cannot be parsed, are for another account, were rejected or lack a right.
	// Cure: Use a connection string, a SAS with read and write, or an identity with the role Storage Blob Data Contributor.
	AzureAccessDenied Reason = "AzureAccessDenied"
	// Azure Storage throttled a call, failed or did not answer.
	// Cure: None at first: the next run carries on. If it lasts, check the account's name and the route to it.
	AzureUnavailable Reason = "AzureUnavailable"
	// The file to stage cannot be opened, or its server answers with an error or stops sending.
	// Cure: Check the path or URL. A server error or a stall is tried again at a mirror's next sweep.
	DownloadFailed Reason = "DownloadFailed"
	// The download broke off, or the compressed file ends early.
	// Cure: Try again. If it ends at the same place, the file itself is cut short: get it again from its publisher.
	DownloadTruncated Reason = "DownloadTruncated"
	// The gzip or xz data fails its own checks.
	// Cure: Get the file again from its publisher.
	DownloadCorrupt Reason = "DownloadCorrupt"
	// The xz file uses a feature that amiferry cannot decode, such as the ARM64 filter.
	// Cure: Unpack it with `xz -d`, and stage the `.vhd`.
	CompressionUnsupported Reason = "CompressionUnsupported"
	// The SHA-256 of the file, or of the disk in it, is not the expected one. The blob is not marked complete.
	// Cure: Check that the hash belongs to this file, and that the two hashes are not swapped.
	HashMismatch Reason = "HashMismatch"
	// The source is a web page or another format, or it has no VHD footer at its end.
	// Cure: Use the release's Azure artifact: a `.vhd`, `.vhd.gz` or `.vhd.xz`.
	NotAVHD Reason = "NotAVHD"
	// The VHD is dynamic or differencing. Azure boots only fixed ones.
	// Cure: Convert it to raw, pad that to whole MiB, and convert it back. The finding has the commands.
	VHDNotFixed Reason = "VHDNotFixed"
	// The VHD's footer has a wrong checksum or size, or the disk is not a whole number of MiB.
	// Cure: Get the file again. For a disk that is not whole MiB, run the finding's commands.
	VHDInvalid Reason = "VHDInvalid"
)
