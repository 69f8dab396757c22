package finding

import (
	"slices"
	"strings"
)

// Kind is the first part of the object, such as "machineset".
func (f Finding) Kind() string {
	kind, _, _ := strings.Cut(f.Object, "/")
	return kind
}

// Name is the object without its kind, or "" if it is only a kind.
func (f Finding) Name() string {
	_, name, _ := strings.Cut(f.Object, "/")
	return name
}

// Subject is what an incident is about: the object, or all of its kind that its
// owner has, such as "machineset/worker/machines".
func (f Finding) Subject() string {
	if f.Owner == "" {
		return f.Object
	}
	return f.Owner + "/" + f.Kind() + "s"
}

// Keyed returns f with a key, unless it has one.
func (f Finding) Keyed() Finding {
	if f.Key != "" {
		return f
	}
	f.Key = f.Subject() + "/" + string(f.Reason)
	if f.Cluster != "" {
		f.Key = "cluster/" + f.Cluster + "/" + f.Key
	} else if f.Mirror != "" {
		f.Key = "mirror/" + f.Mirror + "/" + f.Key
	}
	if f.Account != "" {
		f.Key = "account/" + f.Account + "/" + f.Key
	}
	return f
}

// Passing reports whether faults with this reason often end by themselves.
func (r Reason) Passing() bool {
	return slices.Contains([]Reason{AWSUnavailable, AzureUnavailable, ClusterUnreachable, StreamUnreachable, ImageURLUnreachable}, r)
}

// FailedLook reports whether the reason says that amiferry could not see, and
// not what it saw.
func (r Reason) FailedLook() bool {
	return r.Passing() || slices.Contains([]Reason{
		AWSAccessDenied, MemberRefused, RegionDisabled, SecretUnreadable, KubeconfigInvalid, CredentialRejected,
		EKSClusterMissing, AccessEntryMissing, ClusterForbidden, StreamInvalid, PruneBlocked, UnexpectedError,
	}, r)
}

// Blinded reports whether a failed look among findings may hide any other fault. An image
// server may be out of a function's reach for good, and hides only whether its image is there.
func Blinded(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Reason.FailedLook() && f.Reason != ImageURLUnreachable })
}
