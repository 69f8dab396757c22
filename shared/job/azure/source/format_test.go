package source_test

import (
	"bytes"
	"net/http"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

func TestWhatFollowsCompressedData(t *testing.T) {
	disk := vhdsim.Fixed(1, 1)
	whole, zeros := vhdsim.Gzip(disk), make([]byte, vhdsim.MiB)
	halves := slices.Concat(vhdsim.Gzip(disk[:5000]), vhdsim.Gzip(nil), vhdsim.Gzip(disk[5000:]))
	for name, c := range map[string]struct {
		stored []byte
		want   finding.Reason
	}{
		"one zero":              {slices.Concat(whole, zeros[:1]), ""},
		"a tape block of zeros": {slices.Concat(whole, zeros[:10240]), ""},
		"members, then zeros":   {slices.Concat(halves, zeros), ""},
		"padded xz streams":     {slices.Concat(vhdsim.XZ(disk[:5000]), zeros[:8], vhdsim.XZ(disk[5000:]), zeros[:4]), ""},
		"text":                  {slices.Concat(whole, []byte("<html>an error page</html>")), finding.DownloadCorrupt},
		"a member after zeros":  {slices.Concat(whole, zeros, whole), finding.DownloadCorrupt},
		"half a second header":  {slices.Concat(whole, whole[:5]), finding.DownloadTruncated},
		"an xz filter":          {vhdsim.XZForARM64(8192), finding.CompressionUnsupported},
		"in a later xz stream":  {slices.Concat(vhdsim.XZ(disk), vhdsim.XZForARM64(8192)), finding.CompressionUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			client := &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(c.stored) })}}
			s, data, err := read(t, web.Client{HTTP: client}, "https://images.example.com/disk")
			if c.want != "" {
				if !finding.Is(err, c.want) {
					t.Errorf("got %v, want %s", err, c.want)
				}
			} else if err != nil || !bytes.Equal(data, disk) || s.Hashes("").Stored != vhdsim.SHA256(c.stored) {
				t.Errorf("got %d bytes and %v, want the disk and the hash of the whole file", len(data), err)
			}
		})
	}
}
