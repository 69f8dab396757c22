package azure_test

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

// interrupt ends a run after some page writes. A killed run gets no further
// request through, and then its lease runs out.
func (r *rig) interrupt(req azure.Request, writes int, killed bool) blobsim.Counts {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var mu sync.Mutex
	r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if isPageWrite(req) {
			writes--
		}
		if writes < 0 && (killed || isPageWrite(req)) {
			cancel()
			blobsim.Refuse(w, http.StatusBadRequest, "Dropped")
			return true
		}
		return false
	}
	_, err := r.stage(ctx, req)
	r.intercept = nil
	r.refused(err, finding.StagePaused, "stays")
	r.unfinished()
	r.store.With(blobName, func(b *blobsim.Blob) {
		if killed != (b.Lease != "") {
			r.Errorf("killed %t, and the lease is %q", killed, b.Lease)
		}
		b.Lease = ""
	})
	return r.store.TakeCounts()
}

func TestResumeSendsEachPageOnce(t *testing.T) {
	disk := vhdsim.Fixed(12, 1)
	packed := vhdsim.Gzip(disk)
	// The seventh write is the footer.
	for writes := range 7 {
		for _, killed := range []bool{true, false} {
			r := &rig{T: t}
			req := r.request(packed)
			first, second := r.interrupt(req, writes, killed), r.succeeds(req, disk)
			if first.Uploaded != writes*mib || first.Uploaded+second.Uploaded != 6*mib+512 {
				t.Errorf("after %d writes, killed %t: sent %d and then %d bytes", writes, killed, first.Uploaded, second.Uploaded)
			}
		}
	}
}

func TestResumeReadsNothingBeforeTheCheckpoint(t *testing.T) {
	r, disk := &rig{T: t}, vhdsim.Fixed(16, 1)
	packed := vhdsim.Gzip(disk)
	// The cut falls in the last chunk's second MiB of data.
	r.fails(r.request(packed[:len(packed)-mib/2]), finding.DownloadTruncated, "ends early")
	if got := r.succeeds(r.request(packed), disk); got.Uploaded != 2*mib+512 || got.Downloaded != 0 {
		t.Errorf("the second run took %+v, want only the last chunk and the footer", got)
	}
}

func TestAKilledRunLeavesACheckpoint(t *testing.T) {
	const size = 320 * mib
	zeros, last := vhdsim.Gzip(make([]byte, 4*mib)), vhdsim.Gzip(append(bytes.Repeat([]byte{1}, 4*mib), vhdsim.Footer(vhdsim.TypeFixed, size)...))
	r := &rig{T: t}
	r.interrupt(r.request(append(bytes.Repeat(zeros, size/(4*mib)-1), last...)), 0, true)
	r.store.With(blobName, func(b *blobsim.Blob) {
		if b.Metadata["amiferry_offset"] == "" || b.Metadata["amiferry_offset_sha256"] == "" {
			t.Errorf("no checkpoint in %v", b.Metadata)
		}
	})
}

// A run's hashes are of what it downloaded, and say nothing of an earlier run's pages.
func TestResumeDoesNotTrustOtherBytes(t *testing.T) {
	disk := vhdsim.Fixed(9, 1)
	holesFilled := append(bytes.Repeat([]byte{7}, 20*mib), vhdsim.Footer(vhdsim.TypeFixed, 20*mib)...)
	oneBit := bytes.Clone(disk)
	oneBit[5] ^= 1
	for name, earlier := range map[string][]byte{"one bit": oneBit, "longer, with no holes": holesFilled, "shorter": vhdsim.Fixed(5, 2)} {
		t.Run(name+", killed", func(t *testing.T) {
			r := &rig{T: t}
			r.interrupt(r.request(vhdsim.Gzip(earlier)), 3, true)
			r.succeeds(r.request(vhdsim.Gzip(disk)), disk)
		})
		t.Run(name+", with a checkpoint", func(t *testing.T) {
			r := &rig{T: t}
			req := r.request(vhdsim.Gzip(earlier))
			req.Hashes.Content = vhdsim.SHA256(disk)
			r.fails(req, finding.HashMismatch, "not the expected")
			if b, _ := r.store.Get(blobName); b.Metadata["amiferry_offset"] == "" {
				t.Fatal("no checkpoint")
			}
			r.request(vhdsim.Gzip(disk))
			r.succeeds(req, disk)
		})
	}
}

func TestAnEarlierFooterDoesNotStay(t *testing.T) {
	r := &rig{T: t}
	r.store.Put(blobName, blobsim.Blob{Type: "PageBlob", Data: vhdsim.Fixed(9, 1), Metadata: map[string]string{"amiferry_schema": "1", "amiferry_state": "uploading"}})
	req := r.request(vhdsim.Gzip(vhdsim.Fixed(9, 2)))
	req.Hashes.Content = vhdsim.SHA256(nil)
	r.fails(req, finding.HashMismatch, "not the expected")
	r.unfinished()
}

func TestALostLeaseStopsTheWriter(t *testing.T) {
	r := &rig{T: t}
	var once sync.Once
	r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
		if isPageWrite(req) {
			once.Do(func() {
				b, _ := r.store.Get(blobName)
				b.Lease = "other"
				r.store.Put(blobName, b)
			})
		}
		return false
	}
	r.fails(r.request(vhdsim.Gzip(vhdsim.Fixed(9, 1))), finding.BlobBusy, "another writer")
	if b, _ := r.store.Get(blobName); b.Lease != "other" || r.store.TakeCounts().Uploaded > 0 {
		t.Errorf("wrote under another's lease, or ended it: %q", b.Lease)
	}
}

func TestAThrottledWriteIsSentAgain(t *testing.T) {
	r, disk := &rig{T: t}, vhdsim.Fixed(1, 1)
	var once sync.Once
	r.intercept = func(w http.ResponseWriter, req *http.Request) (answered bool) {
		if isPageWrite(req) {
			once.Do(func() {
				_, _ = req.Body.Read(make([]byte, 100))
				blobsim.Refuse(w, http.StatusServiceUnavailable, "ServerBusy")
				answered = true
			})
		}
		return answered
	}
	r.succeeds(r.request(vhdsim.Gzip(disk)), disk)
}

func TestTheLeaseOutlastsASlowUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, disk := &rig{T: t}, vhdsim.Fixed(1, 1)
		renewed := time.Now()
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			if isPageWrite(req) {
				time.Sleep(2 * time.Minute)
			} else if req.URL.Query().Get("comp") == "lease" {
				if gap := time.Since(renewed); gap >= 30*time.Second {
					t.Errorf("the lease went %s without a renewal", gap)
				}
				renewed = time.Now()
			}
			return false
		}
		r.succeeds(r.request(vhdsim.Gzip(disk)), disk)
	})
}
