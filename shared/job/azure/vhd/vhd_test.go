package vhd_test

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
	"github.com/amiferry/amiferry/shared/sim/mutate"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

const mib = vhdsim.MiB

// The bytes are spelled out from the specification, so that the generator and
// the parser cannot share a mistake.
func TestParseLayout(t *testing.T) {
	footer := make([]byte, 512)
	copy(footer, "conectix") // its bytes add up to 0x35d
	fields, _ := hex.DecodeString("0000000400000000" + "00000000" + "00000002" + "fffffc9c")
	copy(footer[48:], fields)
	got, err := vhd.Parse("disk", footer)
	if diff := cmp.Diff(vhd.Footer{Type: vhd.Fixed, Size: 16 << 30}, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestCheck(t *testing.T) {
	fixed := func(size int64) []byte { return vhdsim.Footer(vhdsim.TypeFixed, size) }
	damaged := fixed(mib)
	damaged[100] = 1
	for name, c := range map[string]struct {
		footer []byte
		disk   int64
		want   finding.Reason
	}{
		"fixed":            {fixed(mib), mib, ""},
		"over 4 GiB":       {fixed(16 << 30), 16 << 30, ""},
		"dynamic":          {vhdsim.Footer(vhdsim.TypeDynamic, mib), 2048, finding.VHDNotFixed},
		"differencing":     {vhdsim.Footer(4, mib), 2048, finding.VHDNotFixed},
		"wrong checksum":   {damaged, mib, finding.VHDInvalid},
		"not whole MiB":    {fixed(mib + 512), mib + 512, finding.VHDInvalid},
		"another length":   {fixed(2 * mib), mib, finding.VHDInvalid},
		"empty disk":       {fixed(0), 0, finding.VHDInvalid},
		"size with a sign": {fixed(-mib), -mib, finding.VHDInvalid},
		"no cookie":        {make([]byte, 512), mib, finding.NotAVHD},
		"short":            {fixed(mib)[:511], mib, finding.NotAVHD},
	} {
		t.Run(name, func(t *testing.T) {
			err := vhd.Check("disk", c.footer, c.disk+512)
			if c.want == "" && err != nil || c.want != "" && !finding.Is(err, c.want) {
				t.Errorf("got %v, want the reason %q", err, c.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range mutate.Corpus(
		vhdsim.Footer(vhdsim.TypeFixed, mib), vhdsim.Footer(vhdsim.TypeDynamic, 1<<40), vhdsim.Footer(0, -1),
		[]byte("conectix"), make([]byte, 512), nil,
	) {
		f.Add(seed, int64(mib+512), uint16(70))
	}
	f.Fuzz(func(t *testing.T, data []byte, length int64, flip uint16) {
		footer, err := vhd.Parse("disk", data)
		if vhd.Check("disk", data, length) == nil && (err != nil || footer.Type != vhd.Fixed || length%mib != 512 || footer.Size != uint64(length-512)) {
			t.Fatalf("accepted %+v for a file of %d bytes", footer, length)
		}
		if err != nil {
			if finding.FromError("", err).Next == "" {
				t.Fatalf("%v has no next step", err)
			}
			return
		}
		changed := bytes.Clone(data)
		changed[flip/8%512] ^= 1 << (flip % 8)
		if _, err := vhd.Parse("disk", changed); err == nil {
			t.Fatalf("a change of bit %d went unnoticed", flip)
		}
	})
}
