package vhdsim

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

// XZ wraps data in a valid xz file whose chunks are stored, not compressed, so
// that unit tests need no xz program.
func XZ(data []byte) []byte {
	return xz([]byte{2, 0, 0x21, 1, 16, 0, 0, 0}, data) // 12 bytes; LZMA2 with a 1 MiB dictionary
}

// XZForARM64 is XZ of zeros with the ARM64 branch filter, which leaves zeros as they are.
func XZForARM64(size int) []byte {
	return xz([]byte{2, 1, 0x0a, 0, 0x21, 1, 16, 0}, make([]byte, size))
}

func xz(header, data []byte) []byte {
	crc := func(b []byte) []byte { return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(b)) }
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }
	flags := []byte{0, 1} // blocks end with a CRC32

	block := slices.Concat(header, crc(header))
	for chunk := range slices.Chunk(data, 1<<16) {
		block = binary.BigEndian.AppendUint16(append(block, 1), uint16(len(chunk)-1))
		block = append(block, chunk...)
	}
	block = append(block, 0)

	index := binary.AppendUvarint([]byte{0, 1}, uint64(len(block)+crc32.Size))
	index = pad(binary.AppendUvarint(index, uint64(len(data))))
	footer := append(binary.LittleEndian.AppendUint32(nil, uint32(len(index)/4)), flags...)
	return slices.Concat([]byte("\xfd7zXZ\x00"), flags, crc(flags), pad(block), crc(data), index, crc(index), crc(footer), footer, []byte("YZ"))
}
