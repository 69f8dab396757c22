package finding

// Category: access
const (
	// AWS throttled a call, failed or did not answer.
	// Cure: The next run tries again. If it lasts, check the function's route to AWS.
	AWSUnavailable Reason = "AWSUnavailable"
	// AWS refused the credentials, or a policy denies the call.
	// Cure: Sign in again, or allow the action named, in service control policies too. In a member account, deploy `amiferry member-template` again.
	AWSAccessDenied Reason = "AWSAccessDenied"
	// amiferry cannot sign in to a member account. Other accounts are not affected.
	// Cure: Deploy the output of `amiferry member-template` there, or check the account's `profile`.
	MemberRefused Reason = "MemberRefused"
	// A region refuses the credentials, usually because it is not enabled.
	// Cure: Enable the region, or leave it out.
	RegionDisabled Reason = "RegionDisabled"
	// The secret named by `kubeconfigSecret` does not exist or cannot be read.
	// Cure: Store it with `amiferry connect`.
	SecretUnreadable Reason = "SecretUnreadable"
	// A kubeconfig cannot be parsed, or a stored one runs a program or refers to a file.
	// Cure: Store a self-contained one with `amiferry connect`.
	KubeconfigInvalid Reason = "KubeconfigInvalid"
	// The stored token or certificate expires within 14 days, or a short-lived one is in the last tenth of its life.
	// Cure: Run `amiferry connect --rotate`, or check the job that renews the secret.
	CredentialExpiring Reason = "CredentialExpiring"
	// The token or certificate has expired or was revoked, or your kubeconfig's login program failed.
	// Cure: Log in again, or for a stored kubeconfig run `amiferry connect --rotate`.
	CredentialRejected Reason = "CredentialRejected"
	// The API server does not answer, or its certificate is not trusted.
	// Cure: Check the server address and certificate authority. A private API server needs `network` in the config.
	ClusterUnreachable Reason = "ClusterUnreachable"
	// The cluster's RBAC denies a request that amiferry needs.
	// Cure: Run `amiferry connect` again, or apply the output of `amiferry connect --print`.
	ClusterForbidden Reason = "ClusterForbidden"
	// Admission policies do not limit what amiferry can write in this cluster. The message says why.
	// Cure: Run `amiferry connect` again, and remove any right that it did not grant. The policies need Kubernetes 1.30.
	Unconfined Reason = "Unconfined"
	// The API server or an admission webhook refused a write.
	// Cure: Read the refusal in the message, and make the change by hand or allow it.
	WriteRefused Reason = "WriteRefused"
	// Someone changed the object while amiferry was working on it, so nothing was written.
	// Cure: None: the next run reads it again.
	WriteConflict Reason = "WriteConflict"
	// A failure that amiferry has no name for.
	// Cure: Read the message, and the function's log.
	UnexpectedError Reason = "UnexpectedError"
	// An earlier warning or attention has ended.
	// Cure: None.
	Cleared Reason = "Cleared"
	// The AWS credentials are for another account than the cluster's, the `hub` or the member.
	// Cure: Use the right profile, or give the cluster its `account` in the config.
	WrongAccount Reason = "WrongAccount"
	// The config has the wrong region for a cluster, so the stack misses its events.
	// Cure: Correct `region`, and deploy again.
	RegionMismatch Reason = "RegionMismatch"
	// The cluster is not OKD or OpenShift on AWS.
	// Cure: Check the kubeconfig and `kind`. For Azure, see `amiferry stage`.
	UnsupportedPlatform Reason = "UnsupportedPlatform"
)
