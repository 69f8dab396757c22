package source

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// gzipReader reads a gzip file's members, and passes over zeros after the last
// as gzip does. The library would take those zeros for another member.
type gzipReader struct {
	stored *bufio.Reader
	member gzip.Reader
}

func newGzipReader(stored *bufio.Reader) (*gzipReader, error) {
	r := &gzipReader{stored: stored}
	return r, r.startMember()
}

func (r *gzipReader) startMember() error {
	err := r.member.Reset(r.stored)
	r.member.Multistream(false)
	return err
}

func (r *gzipReader) Read(p []byte) (int, error) {
	n, err := r.member.Read(p)
	for errors.Is(err, io.EOF) {
		if err = r.nextMember(); err != nil || n > 0 {
			break
		}
		n, err = r.member.Read(p)
	}
	return n, err
}

var errAfterPadding = errors.New("gzip: data follows the zeros at the end")

// nextMember returns io.EOF if there is none. It then has read the whole file, so its hash is complete.
func (r *gzipReader) nextMember() error {
	next, err := r.stored.Peek(1)
	if err != nil {
		return err
	}
	if next[0] != 0 {
		return r.startMember()
	}
	for {
		if b, err := r.stored.ReadByte(); err != nil {
			return err
		} else if b != 0 {
			return errAfterPadding
		}
	}
}
