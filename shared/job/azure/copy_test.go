package azure_test

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

func copyingRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.store.Sources = &r.site
	return r
}

func TestServerSideCopy(t *testing.T) {
	disk := vhdsim.Fixed(9, 1)
	for name, c := range map[string]struct {
		stored []byte
		hash   string
		want   blobsim.Counts
	}{
		"with no hash":         {disk, "", blobsim.Counts{Copied: 9 * mib, Uploaded: 512}},
		"read back for a hash": {disk, vhdsim.SHA256(disk), blobsim.Counts{Copied: 9 * mib, Uploaded: 512, Downloaded: 9 * mib}},
		"never if compressed":  {vhdsim.XZ(disk), "", blobsim.Counts{Uploaded: 5*mib + 512}},
	} {
		t.Run(name, func(t *testing.T) {
			r := copyingRig(t)
			req := r.request(c.stored)
			req.Hashes.Content = c.hash
			got := r.succeeds(req, disk)
			got.Changes = 0
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if again := r.succeeds(req, disk); again != (blobsim.Counts{}) {
				t.Errorf("the second run took %+v", again)
			}
			r.fails(r.request(vhdsim.Fixed(9, 2)), finding.BlobHoldsOtherDisk, vhdsim.SHA256(disk))
		})
	}
}

func TestServerSideCopyResumes(t *testing.T) {
	r, disk := copyingRig(t), vhdsim.Fixed(16, 1)
	req := r.request(disk)
	first, second := r.interrupt(req, 2, true), r.succeeds(req, disk)
	if first.Copied != 8*mib || second.Copied != 8*mib {
		t.Errorf("copied %d and then %d bytes, want half each", first.Copied, second.Copied)
	}
}

func TestServerSideCopyNeverMixesVersions(t *testing.T) {
	old, disk := vhdsim.Fixed(9, 1), vhdsim.Fixed(9, 2)
	t.Run("between runs", func(t *testing.T) {
		r := copyingRig(t)
		r.interrupt(r.request(old), 1, false)
		r.succeeds(r.request(disk), disk)
	})
	t.Run("within a run", func(t *testing.T) {
		r := copyingRig(t)
		r.store.Sources = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			r.site.ServeHTTP(w, req)
			r.request(disk)
		})
		r.succeeds(r.request(old), disk)
	})
}

func TestServerSideCopyWithAWrongHash(t *testing.T) {
	r := copyingRig(t)
	req := r.request(vhdsim.Fixed(2, 1))
	req.Hashes.Stored = vhdsim.SHA256(nil)
	r.fails(req, finding.HashMismatch, "not the expected")
	r.unfinished()
}
