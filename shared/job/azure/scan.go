package azure

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure/source"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

// buffers bounds memory, and with it the number of writes under way.
const buffers = 10

// chunk is up to maxWrite bytes of a disk.
type chunk struct {
	extent
	data []byte
	// hash is of the disk from its first byte to the chunk's end.
	hash string
	// footer is set on the last chunk only.
	footer []byte
	// free gives the buffer back. Nothing may use data afterwards.
	free func()
}

func (c chunk) part(e extent) []byte { return c.data[e.start-c.start : e.end-c.start] }

// verified is a disk that has passed every check.
type verified struct {
	// length includes the footer.
	length  int64
	footer  []byte
	hashes  source.Hashes
	version string // of the source that it came from
}

// scan reads a disk to its end and checks it. It gives visit each chunk in
// order, never the footer, while another goroutine unpacks the next ones.
func scan(ctx context.Context, src *source.Source, want source.Hashes, visit func(chunk) error) (disk verified, err error) {
	g, ctx := errgroup.WithContext(ctx)
	chunks := make(chan chunk, buffers)
	// Only closing the source ends a read that waits for the network.
	defer context.AfterFunc(ctx, func() { src.Close() })()
	g.Go(func() error {
		defer close(chunks)
		return split(ctx, src, chunks)
	})
	g.Go(func() error {
		hash := sha256.New()
		for c := range chunks {
			hash.Write(c.data)
			c.hash = hex.EncodeToString(hash.Sum(nil))
			// The last chunk of a bad disk may not be whole pages, so the checks come first.
			if c.footer != nil {
				hash.Write(c.footer)
				disk = verified{length: c.end + int64(len(c.footer)), footer: c.footer, version: src.Version, hashes: src.Hashes(hex.EncodeToString(hash.Sum(nil)))}
				if err := disk.check(src.Name, want); err != nil {
					return err
				}
			}
			if err := visit(c); err != nil {
				return err
			}
		}
		return nil
	})
	err = g.Wait()
	return disk, err
}

// check names the most telling fault. A file that is cut short has a wrong
// hash too, and a wrong hash explains a damaged footer.
func (v verified) check(name string, want source.Hashes) error {
	fault := vhd.Check(name, v.footer, v.length)
	if err := want.Check(name, v.hashes); err != nil && !finding.Is(fault, finding.NotAVHD) {
		return err
	}
	return fault
}

// split cuts a disk into chunks. It reads a footer's length ahead, so that it
// knows the footer before any of it could be uploaded.
func split(ctx context.Context, src *source.Source, chunks chan<- chunk) error {
	pool := make(chan []byte, buffers)
	for range buffers {
		pool <- nil // made when first needed
	}
	var ahead []byte
	for offset := int64(0); offset <= vhd.MaxSize; offset += maxWrite {
		var buffer []byte
		select {
		case buffer = <-pool:
		case <-ctx.Done():
			return ctx.Err()
		}
		if buffer == nil {
			buffer = make([]byte, maxWrite+vhd.FooterSize)
		}
		n, err := io.ReadFull(src, buffer[copy(buffer, ahead):])
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		n += len(ahead)
		length := max(0, n-vhd.FooterSize)
		ahead = bytes.Clone(buffer[length:n])
		c := chunk{extent: extent{offset, offset + int64(length)}, data: buffer[:length], free: func() { pool <- buffer }}
		if last {
			c.footer = ahead
		}
		chunks <- c // never blocks: there is room for every buffer
		if last {
			return nil
		}
	}
	return finding.Problemf(finding.NotAVHD, "Check that it is the right file.", "%s is larger than a VHD can be", src.Name)
}
