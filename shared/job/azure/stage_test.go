package azure_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/azure/source"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

func TestFormats(t *testing.T) {
	disk := vhdsim.Fixed(21, 1) // past the size that a blob starts with
	for name, stored := range map[string][]byte{"plain": disk, "gzip": vhdsim.Gzip(disk), "xz": vhdsim.XZ(disk)} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t}
			req := r.request(stored)
			req.Hashes = source.Hashes{Stored: vhdsim.SHA256(stored), Content: vhdsim.SHA256(disk)}
			if got := r.succeeds(req, disk).Uploaded; got != 11*mib+512 {
				t.Errorf("uploaded %d bytes, want only the data and the footer", got)
			}
			b, _ := r.store.Get(blobName)
			delete(b.Metadata, "amiferry_source_version")
			if diff := cmp.Diff(map[string]string{
				"amiferry_schema": "1", "amiferry_state": "complete",
				"amiferry_sha256": req.Hashes.Stored, "amiferry_uncompressed_sha256": req.Hashes.Content,
			}, b.Metadata); diff != "" {
				t.Error(diff)
			}
			req.Source = "https://images.example.com/withdrawn"
			if diff := cmp.Diff(blobsim.Counts{}, r.succeeds(req, disk)); diff != "" {
				t.Error("the second run did something:", diff)
			}
		})
	}
}

func TestWhatIsSent(t *testing.T) {
	sparse := func(offsets ...int) []byte {
		disk := make([]byte, 8*mib)
		for _, at := range offsets {
			disk[at] = 1
		}
		return disk
	}
	for name, c := range map[string]struct {
		disk []byte
		want int
	}{
		"all zeros":              {sparse(), 0},
		"no zeros":               {bytes.Repeat([]byte{0xee}, 9*mib), 9 * mib},
		"a page is whole":        {sparse(1000), 512},
		"a short hole is sent":   {sparse(0, 4096), 4096 + 512},
		"a long hole is not":     {sparse(0, mib), 1024},
		"across two chunks":      {sparse(4*mib-1, 4*mib), 1024},
		"just before the footer": {sparse(8*mib - 1), 512},
	} {
		t.Run(name, func(t *testing.T) {
			r, disk := &rig{T: t}, slices.Concat(c.disk, vhdsim.Footer(vhdsim.TypeFixed, int64(len(c.disk))))
			if got := r.succeeds(r.request(vhdsim.Gzip(disk)), disk).Uploaded - 512; got != c.want {
				t.Errorf("sent %d bytes of the disk, want %d", got, c.want)
			}
		})
	}
}

func TestBadSources(t *testing.T) {
	disk := vhdsim.Fixed(5, 1)
	gz, xz, wrong := vhdsim.Gzip(disk), vhdsim.XZ(disk), strings.Repeat("0", 64)
	flip := func(data []byte, at int) []byte {
		data = bytes.Clone(data)
		data[at] ^= 1
		return data
	}
	odd := append(make([]byte, mib+512), vhdsim.Footer(vhdsim.TypeFixed, mib+512)...)
	page := []byte("\n<!DOCTYPE html><title>Sign in</title>")
	for name, c := range map[string]struct {
		data   []byte
		hashes source.Hashes
		reason finding.Reason
		says   string
		// early means that no blob is made.
		early bool
	}{
		"empty":            {data: nil, reason: finding.NotAVHD, says: "empty", early: true},
		"web page":         {data: page, reason: finding.NotAVHD, says: "web page", early: true},
		"packed web page":  {data: vhdsim.Gzip(page), reason: finding.NotAVHD, says: "web page", early: true},
		"qcow2":            {data: vhdsim.XZ([]byte("QFI\xfb\x00\x00\x00\x03")), reason: finding.NotAVHD, says: "QCOW2", early: true},
		"other JSON":       {data: []byte(`{"error": "denied"}`), reason: finding.NotAVHD, says: "neither", early: true},
		"cut JSON":         {data: []byte(`{"ignition": {`), reason: finding.NotAVHD, says: "valid Ignition", early: true},
		"dynamic":          {data: vhdsim.Gzip(vhdsim.Dynamic()), reason: finding.VHDNotFixed, says: "dynamic", early: true},
		"cut plain":        {data: disk[:3*mib], reason: finding.NotAVHD, says: "truncated", early: true},
		"cut gzip header":  {data: gz[:5], reason: finding.DownloadTruncated, says: "gzip data ends early", early: true},
		"cut gzip":         {data: gz[:len(gz)/2], reason: finding.DownloadTruncated, says: "gzip data ends early"},
		"no gzip trailer":  {data: gz[:len(gz)-8], reason: finding.DownloadTruncated, says: "gzip data ends early"},
		"cut xz":           {data: xz[:len(xz)/2], reason: finding.DownloadTruncated, says: "xz data ends early"},
		"no xz trailer":    {data: xz[:len(xz)-12], reason: finding.DownloadTruncated, says: "xz data ends early"},
		"corrupt gzip":     {data: flip(gz, len(gz)-6), reason: finding.DownloadCorrupt, says: "corrupt"},
		"corrupt xz":       {data: flip(xz, 1000), reason: finding.DownloadCorrupt, says: "corrupt"},
		"tiny":             {data: []byte("Not Found"), reason: finding.NotAVHD, says: "footer"},
		"cut, then packed": {data: vhdsim.Gzip(disk[:mib+100]), hashes: source.Hashes{Content: wrong}, reason: finding.NotAVHD, says: "truncated"},
		"footer checksum":  {data: vhdsim.Gzip(flip(disk, len(disk)-1)), reason: finding.VHDInvalid, says: "checksum"},
		"not whole MiB":    {data: vhdsim.Gzip(odd), reason: finding.VHDInvalid, says: "whole number of MiB"},
		"wrong hash":       {data: gz, hashes: source.Hashes{Stored: wrong, Content: vhdsim.SHA256(disk)}, reason: finding.HashMismatch, says: "the sha256 " + vhdsim.SHA256(gz)},
		"wrong disk hash":  {data: gz, hashes: source.Hashes{Stored: vhdsim.SHA256(gz), Content: wrong}, reason: finding.HashMismatch, says: "uncompressed sha256"},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t}
			req := r.request(c.data)
			req.Hashes = c.hashes
			r.fails(req, c.reason, c.says)
			r.unfinished()
			if b, made := r.store.Get(blobName); made && c.early || b.Lease != "" {
				t.Errorf("blob made: %t, lease %q", made, b.Lease)
			}
		})
	}
}

func TestBlobsThatAreLeftAlone(t *testing.T) {
	unfinished := map[string]string{"amiferry_schema": "1", "amiferry_state": "uploading"}
	for name, c := range map[string]struct {
		blob   blobsim.Blob
		reason finding.Reason
		says   string
	}{
		"block blob":     {blobsim.Blob{Type: "BlockBlob"}, finding.BlobWrongType, "exists as a block blob"},
		"someone else's": {blobsim.Blob{Type: "PageBlob"}, finding.BlobNotOurs, "did not make it"},
		"newer schema":   {blobsim.Blob{Type: "PageBlob", Metadata: map[string]string{"amiferry_schema": "2"}}, finding.BlobNotOurs, "newer amiferry"},
		"second writer":  {blobsim.Blob{Type: "PageBlob", Metadata: unfinished, Lease: "other"}, finding.BlobBusy, "another writer"},
		"endless lease":  {blobsim.Blob{Type: "PageBlob", Metadata: unfinished, Lease: "vm", LeaseInfinite: true}, finding.BlobBusy, "never runs out"},
	} {
		for _, when := range []string{"before", "during"} {
			t.Run(name+" "+when, func(t *testing.T) {
				r := &rig{T: t}
				if when == "before" {
					r.store.Put(blobName, c.blob)
				} else {
					// It appears between amiferry's look and its first write.
					r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
						if req.URL.Path == "/source" {
							r.store.Put(blobName, c.blob)
						}
						return false
					}
				}
				says := c.says
				if when == "during" && c.blob.LeaseInfinite {
					says = "another writer"
				}
				r.fails(r.request(vhdsim.Gzip(vhdsim.Fixed(1, 1))), c.reason, says)
				got, _ := r.store.Get(blobName)
				if len(got.Data) > 0 || got.Type != c.blob.Type || got.Lease != c.blob.Lease || !cmp.Equal(got.Metadata, c.blob.Metadata) {
					t.Errorf("the blob was changed: %d bytes, %v", len(got.Data), got.Metadata)
				}
			})
		}
	}
}

func TestCompleteBlob(t *testing.T) {
	r, disk, other := &rig{T: t}, vhdsim.Fixed(2, 1), vhdsim.Fixed(2, 2)
	r.succeeds(r.request(vhdsim.Gzip(disk)), disk)
	for _, same := range [][]byte{vhdsim.Gzip(disk), vhdsim.XZ(disk), disk} {
		if counts := r.succeeds(r.request(same), disk); counts != (blobsim.Counts{}) {
			t.Errorf("the same disk again took %+v", counts)
		}
	}
	req := r.request(vhdsim.Gzip(other))
	r.fails(req, finding.BlobHoldsOtherDisk, vhdsim.SHA256(other))
	req.Hashes.Content = vhdsim.SHA256(other)
	r.fails(req, finding.BlobHoldsOtherDisk, vhdsim.SHA256(disk))
	req = r.request(vhdsim.Gzip(disk))
	req.Hashes.Stored = vhdsim.SHA256(other)
	r.fails(req, finding.HashMismatch, "not the expected")
	if counts := r.store.TakeCounts(); counts.Changes > 0 {
		t.Errorf("a complete blob was written: %+v", counts)
	}
}

func TestIgnition(t *testing.T) {
	r := &rig{T: t}
	for _, padding := range []int{1, 512, 9 * mib} {
		ignition := slices.Concat([]byte(`{"storage": {"x": "`), bytes.Repeat([]byte("a"), padding), []byte(`"}, "ignition": {"version": "3.2.0"}}`))
		req := r.request(ignition)
		first, second := r.succeeds(req, ignition), r.succeeds(req, ignition)
		if b, _ := r.store.Get(blobName); b.Type != "BlockBlob" || first.Changes != 1 || second.Changes != 0 {
			t.Errorf("%s, with %d writes and then %d", b.Type, first.Changes, second.Changes)
		}
	}
	req := r.request([]byte(`{"ignition": {}}`))
	r.store.Put(blobName, blobsim.Blob{Type: "BlockBlob"})
	r.fails(req, finding.BlobNotOurs, "did not make it")
	r.store.Put(blobName, blobsim.Blob{Type: "PageBlob"})
	r.fails(req, finding.BlobWrongType, "an Ignition file needs a block blob")
}

func TestStreamDocuments(t *testing.T) {
	disk := vhdsim.Fixed(1, 1)
	packed, location := vhdsim.Gzip(disk), "https://images.example.com/disk"
	good := vhdsim.Stream("1", location, packed, disk)
	for name, c := range map[string]struct {
		doc    []byte
		req    azure.Request
		reason finding.Reason
		says   string
	}{
		"other architecture":   {good, azure.Request{Arch: image.Arm}, finding.SourceEmpty, "x86_64"},
		"hash of the caller":   {good, azure.Request{Hashes: source.Hashes{Stored: vhdsim.SHA256(nil)}}, finding.HashMismatch, "another hash"},
		"hash of the stream":   {vhdsim.Stream("1", location, packed, nil), azure.Request{}, finding.HashMismatch, "uncompressed sha256"},
		"names a local file":   {vhdsim.Stream("1", "disk.vhd", packed, disk), azure.Request{}, finding.StreamInvalid, "not a URL"},
		"names itself":         {vhdsim.Stream("1", "https://images.example.com/source", packed, disk), azure.Request{}, finding.NotAVHD, "is JSON"},
		"has nothing of Azure": {[]byte(`{"architectures": {"x86_64": {}}}`), azure.Request{}, finding.SourceEmpty, "no Azure VHD"},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t}
			r.site.Serve("/disk", packed)
			c.req.Source = r.request(c.doc).Source
			r.fails(c.req, c.reason, c.says)
			r.unfinished()
		})
	}
}

func TestNextSteps(t *testing.T) {
	disk := vhdsim.Fixed(1, 1)
	packed := vhdsim.Gzip(disk)
	for release, version := range map[string]string{
		"10.0.20260819-0": "10.0.2026081900", "44.20260707.3.1": "44.20260707.301", "418.94.202410090804-0": "X.Y.Z", "$(id)": "X.Y.Z",
	} {
		r := &rig{T: t}
		result, err := r.stage(t.Context(), r.request(vhdsim.Stream(release, r.site.Serve("/disk", packed), packed, disk)))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{
			"az sig image-version create --resource-group RESOURCE_GROUP --gallery-name GALLERY --gallery-image-definition DEFINITION --gallery-image-version " +
				version + " --exclude-from-latest true --os-vhd-storage-account store --os-vhd-uri " + blobURL,
			"Then set each MachineSet's spec.template.spec.providerSpec.value.image.resourceID to:",
			"/resourceGroups/RESOURCE_GROUP/providers/Microsoft.Compute/galleries/GALLERY/images/DEFINITION/versions/" + version,
		}, strings.Split(result.Finding().Next, "\n")[1:]); diff != "" {
			t.Error(release, diff)
		}
	}
}
