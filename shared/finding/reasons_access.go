package finding

// Category: access
const (
	// AWS throttled a call, failed or did not answer. Nothing is concluded from such a call.
	// Cure: None at first: the next run tries again. If it lasts, check the route from the function's subnets to AWS.
	AWSUnavailable Reason = "AWSUnavailable"
	// AWS refused the credentials, or a policy denies the call.
	// Cure: Sign in again, or allow the action that the message names. Service control policies count too. In a member account, update its stack from `amiferry member-template`.
	AWSAccessDenied Reason = "AWSAccessDenied"
	// amiferry has no credentials for a member account: STS refuses its role, or the account's profile cannot be used. Nothing is done there, and other accounts are not affected.
	// Cure: Deploy or update the stack that `amiferry member-template` prints in that account, or take the account out of the config.
	MemberRefused Reason = "MemberRefused"
	// A region does not accept the credentials, as happens in an opt-in region that is not enabled.
	// Cure: Enable the region for the account, or take it out of the request.
	RegionDisabled Reason = "RegionDisabled"
	// The secret named by `kubeconfigSecret` does not exist or cannot be read.
	// Cure: Store it with `amiferry connect`.
	SecretUnreadable Reason = "SecretUnreadable"
	// A kubeconfig cannot be parsed, or a stored one runs a program or refers to a file.
	// Cure: Store a self-contained one with `amiferry connect`.
	KubeconfigInvalid Reason = "KubeconfigInvalid"
	// The stored token or client certificate expires within 14 days. A token that was issued for no longer than that is in its last tenth.
	// Cure: Run `amiferry connect --rotate`, or check the job that renews the secret.
	CredentialExpiring Reason = "CredentialExpiring"
	// The API server rejects the token or client certificate: it has expired or was revoked. Or the login program of your own kubeconfig failed, or took over 2 minutes.
	// Cure: Log in again, or for a stored kubeconfig run `amiferry connect --rotate`.
	CredentialRejected Reason = "CredentialRejected"
	// The API server does not answer, or its certificate is not trusted.
	// Cure: Check the server address and certificate authority. A private API server needs `network` in the config.
	ClusterUnreachable Reason = "ClusterUnreachable"
	// The cluster's RBAC denies a request that amiferry needs.
	// Cure: Run `amiferry connect` again, or apply the output of `amiferry connect --print`.
	ClusterForbidden Reason = "ClusterForbidden"
	// No admission policy limits what amiferry's identity can write: the policies are missing, changed or not enforced, the identity has rights that get round them, the cluster is too old for them, or the stored kubeconfig is another user's.
	// Cure: Run `amiferry connect` again, or apply the output of `amiferry connect --print`. Take away any right that `connect` did not grant. The policies need Kubernetes 1.30.
	Unconfined Reason = "Unconfined"
	// The API server or an admission webhook refused a write.
	// Cure: Read the refusal in the message, and make the change by hand or allow it.
	WriteRefused Reason = "WriteRefused"
	// An object changed between amiferry's read and its write, so the write was not made.
	// Cure: None: the next run reads it again.
	WriteConflict Reason = "WriteConflict"
	// A failure that amiferry has no name for.
	// Cure: Read the message, and the function's log.
	UnexpectedError Reason = "UnexpectedError"
	// An earlier warning or attention no longer holds. It appears in notifications only.
	// Cure: None.
	Cleared Reason = "Cleared"
	// The AWS credentials see none of the cluster's instances, so they are for another account. Every private image would look missing. Or they are not of the config's `hub`, or a member's `profile` is not that member's.
	// Cure: Give the cluster its `account` in the config, or use the right account's profile.
	WrongAccount Reason = "WrongAccount"
	// The config gives a cluster another region than its own, so its events do not reach the stack.
	// Cure: Correct `region`, and deploy again.
	RegionMismatch Reason = "RegionMismatch"
	// The cluster is not OKD or OpenShift on AWS.
	// Cure: Check the kubeconfig and `kind`. For Azure, see `amiferry stage`.
	UnsupportedPlatform Reason = "UnsupportedPlatform"
)
