package azure

import (
	"bytes"
	"sort"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"github.com/amiferry/amiferry/shared/input"
)

const (
	pageSize = 512
	// maxWrite is Azure's limit for one write of pages.
	maxWrite = 4 * input.MiB
	// minHole is the shortest run of zeros that splits a write. Sending a
	// shorter one costs less than another request.
	minHole = 64 << 10
)

// extent is the bytes from start up to, but not including, end.
type extent struct{ start, end int64 }

func (e extent) length() int64 { return e.end - e.start }

func (e extent) httpRange() blob.HTTPRange { return blob.HTTPRange{Offset: e.start, Count: e.length()} }

// within returns the parts of sorted extents that lie in e.
func (e extent) within(sorted []extent) (parts []extent) {
	first := sort.Search(len(sorted), func(i int) bool { return sorted[i].end > e.start })
	for _, other := range sorted[first:] {
		if other.start >= e.end {
			break
		}
		parts = append(parts, extent{max(other.start, e.start), min(other.end, e.end)})
	}
	return parts
}

// without returns the parts of e that no sorted extent covers.
func (e extent) without(sorted []extent) (parts []extent) {
	for _, covered := range append(e.within(sorted), extent{e.end, e.end}) {
		if covered.start > e.start {
			parts = append(parts, extent{e.start, covered.start})
		}
		e.start = covered.end
	}
	return parts
}

// filled returns the extents of data, whole pages that lie at offset, that are worth writing.
func filled(data []byte, offset int64) (runs []extent) {
	var zeros [pageSize]byte
	for ; len(data) > 0; data, offset = data[pageSize:], offset+pageSize {
		switch last := len(runs) - 1; {
		case bytes.Equal(data[:pageSize], zeros[:]):
		case last >= 0 && offset-runs[last].end < minHole:
			runs[last].end = offset + pageSize
		default:
			runs = append(runs, extent{offset, offset + pageSize})
		}
	}
	return runs
}
