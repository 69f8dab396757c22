package finding

// Category: setup
const (
	// A check of `amiferry doctor` passed.
	// Cure: None.
	CheckPassed Reason = "CheckPassed"
	// amiferry's ServiceAccount and RBAC are in place, and its kubeconfig is stored. For an `eksCluster`, a role has its access entry.
	// Cure: None.
	Connected Reason = "Connected"
	// `amiferry connect` changed a role or a binding. The message lists what was added and removed.
	// Cure: None.
	RightsChanged Reason = "RightsChanged"
	// `amiferry connect` could not check that the stack will reach the API server at the stored address.
	// Cure: Give the stack's address with `--server`. After the first sweep, `amiferry doctor` says whether the function gets in.
	ServerUnproven Reason = "ServerUnproven"
	// The account has no EKS cluster of the name in `eksCluster`, in the entry's region.
	// Cure: Correct the entry's `eksCluster`, `region` or `account`.
	EKSClusterMissing Reason = "EKSClusterMissing"
	// An EKS cluster does not let an IAM identity in, or amiferry's role has no access entry in the group `amiferry`.
	// Cure: Run `amiferry connect`, with `--rotate` if the role was deleted and made again. For your own identity, use `--context`.
	AccessEntryMissing Reason = "AccessEntryMissing"
	// amiferry cannot match your kubeconfig's cluster to an entry of the config. Nothing was changed.
	// Cure: Name the entry with `--cluster`, or choose another `--context`.
	ClusterUnrecognized Reason = "ClusterUnrecognized"
	// The secrets of two entries reach one cluster, so neither entry changes it.
	// Cure: Remove one entry, or store the right cluster with `amiferry connect --replace`.
	ClusterListedTwice Reason = "ClusterListedTwice"
	// amiferry's ServiceAccount, RBAC, tokens and stored kubeconfig were removed, or its RBAC and access entries.
	// Cure: None.
	Disconnected Reason = "Disconnected"
	// There is no stack of the configured name in the region, or its last deployment failed.
	// Cure: Run `cdk deploy --all`.
	StackMissing Reason = "StackMissing"
	// The deployed functions have another config than the local file.
	// Cure: Run `cdk deploy --all`.
	ConfigDiffers Reason = "ConfigDiffers"
	// A role or rule of the members' template is missing in a member, or differs from the template.
	// Cure: Deploy the output of `amiferry member-template` in that account and region.
	MemberStackDiffers Reason = "MemberStackDiffers"
	// `amiferry doctor` may not read something, and so cannot say whether it is in order.
	// Cure: Allow the read that the message names, or use a profile that has it.
	NotChecked Reason = "NotChecked"
	// The Lambda function for a `network` is missing or is not running.
	// Cure: Run `cdk deploy --all`, and check that the network's subnets exist and have free addresses.
	NetworkFunctionDown Reason = "NetworkFunctionDown"
	// No trail logs both read and write management events in a region, so failed launches send no event. The sweep still notices.
	// Cure: Set `trail: true` and deploy, or change an existing trail.
	TrailMissing Reason = "TrailMissing"
	// Nobody has confirmed a subscription to a topic, or one address has not.
	// Cure: Follow the link in the mail from AWS Notifications, or add `notify.emails`. Subscribe your pager to the paging topic, and a channel to the chat topic.
	NobodyListens Reason = "NobodyListens"
	// Allowed AMIs is enforced in a region, and hides other accounts' images unless they are listed.
	// Cure: Add the publisher's account to the criteria. Your own copies are exempt.
	AllowedAMIs Reason = "AllowedAMIs"
	// Some events could not be handled, and are in a dead-letter queue.
	// Cure: Read them and the functions' logs, then purge the queue. The sweep has made up for them.
	DeadLetters Reason = "DeadLetters"
	// The stack has not looked at a cluster for 30 minutes.
	// Cure: Wait 5 minutes after a deployment. Otherwise read the logs of triage and reconcile.
	SweepOverdue Reason = "SweepOverdue"
	// `amiferry doctor --drill` found a broken link between a failed call and the topic. The object names the link.
	// Cure: Follow the finding's next step, then run the drill again. Until it passes, failed launches may go unnoticed.
	DrillFailed Reason = "DrillFailed"
	// A region encrypts by default, which overrides `copies.encrypted: false`.
	// Cure: Remove `copies.encrypted: false`. To share, set `copies.kmsKeys` to a key of your own.
	DefaultEncryption Reason = "DefaultEncryption"
	// `amiferry doctor --notify` or `--drill` sent this message.
	// Cure: None.
	TestMessage Reason = "TestMessage"
)
