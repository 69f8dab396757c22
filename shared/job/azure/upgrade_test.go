package azure_test

import (
	"bytes"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

// Each case leaves a blob in some state, whose metadata must be version 1's. A
// second run, on version 1's own metadata, must then do only the work that is left.
func TestVersion1BlobMetadata(t *testing.T) {
	var none upgrade.Names
	disk := append(bytes.Repeat([]byte{1}, 12*mib), vhdsim.Footer(vhdsim.TypeFixed, 12*mib)...)
	// The packed disk is a fixture because its hash depends on the compressor.
	packed := none.Read(t, "disk.vhd.gz")
	ignition := []byte(`{"ignition": {"version": "3.2.0"}}`)
	for name, tc := range map[string]struct {
		source, content []byte
		before          func(*rig)
		left            blobsim.Counts
	}{
		"complete": {packed, disk, func(r *rig) { r.succeeds(r.request(packed), disk) }, blobsim.Counts{}},
		"ignition": {ignition, ignition, func(r *rig) { r.succeeds(r.request(ignition), ignition) }, blobsim.Counts{}},
		"uploading": {packed, disk, func(r *rig) {
			r.fails(r.request(packed[:len(packed)*5/6]), finding.DownloadTruncated, "")
		}, blobsim.Counts{Uploaded: 4*mib + 512}},
		"copying": {disk, disk, func(r *rig) {
			r.store.Sources = &r.site
			r.interrupt(r.request(disk), 1, false)
		}, blobsim.Counts{Uploaded: 512, Copied: 8 * mib}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t}
			tc.before(r)
			b, _ := r.store.Get(blobName)
			none.Check(t, name+".json", b.Metadata)

			b.Metadata = nil
			none.Load(t, name+".json", &b.Metadata)
			r.store.Put(blobName, b)
			got := r.succeeds(r.request(tc.source), tc.content)
			if tc.left != (blobsim.Counts{}) {
				got.Changes = 0 // the number of requests is free to change
			}
			if got != tc.left {
				t.Errorf("the second run took %+v, want %+v", got, tc.left)
			}
		})
	}
}
