package blobsim

import (
	"net/http"
	"strconv"
	"time"
)

// holder is "" once the lease has run out.
func (b *Blob) holder() string {
	if b.leaseFor > 0 && time.Since(b.leasedAt) >= b.leaseFor {
		return ""
	}
	return b.Lease
}

// guard applies a write's conditions.
func (b *Blob) guard(r *http.Request) failure {
	switch id, match := r.Header.Get("x-ms-lease-id"), r.Header.Get("If-Match"); {
	case match != "" && match != b.etag():
		return failure{http.StatusPreconditionFailed, "ConditionNotMet"}
	case id == b.holder():
		b.Lease = id // after a write, a lease that has run out cannot be renewed
		return failure{}
	case id == "":
		return failure{http.StatusPreconditionFailed, "LeaseIdMissing"}
	case id == b.Lease:
		return failure{http.StatusPreconditionFailed, "LeaseLost"}
	case b.holder() == "":
		return failure{http.StatusPreconditionFailed, "LeaseNotPresentWithBlobOperation"}
	}
	return failure{http.StatusPreconditionFailed, "LeaseIdMismatchWithBlobOperation"}
}

func (b *Blob) lease(w http.ResponseWriter, r *http.Request) failure {
	switch action, proposed := r.Header.Get("x-ms-lease-action"), r.Header.Get("x-ms-proposed-lease-id"); {
	case action == "acquire" && b.holder() != "" && b.holder() != proposed:
		return failure{http.StatusConflict, "LeaseAlreadyPresent"}
	case action == "acquire":
		seconds, _ := strconv.Atoi(r.Header.Get("x-ms-lease-duration"))
		if seconds != -1 && (seconds < 15 || seconds > 60) {
			return failure{http.StatusBadRequest, "InvalidHeaderValue"}
		}
		b.Lease, b.LeaseInfinite = proposed, seconds == -1
		b.leaseFor, b.leasedAt = time.Duration(max(seconds, 0))*time.Second, time.Now()
		w.Header().Set("x-ms-lease-id", b.Lease)
		w.WriteHeader(http.StatusCreated)
	case r.Header.Get("x-ms-lease-id") != b.Lease:
		return failure{http.StatusConflict, "LeaseIdMismatchWithLeaseOperation"}
	case action == "renew": // also one that has run out, while nobody else has taken it
		b.leasedAt = time.Now()
	case action == "release":
		b.Lease, b.LeaseInfinite = "", false
	}
	return failure{}
}
