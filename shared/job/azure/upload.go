package azure

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/azure/source"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

// saveEvery bounds what a run after a kill has to read back.
const saveEvery = 256 * input.MiB

// errStale means that the checkpoint was of other bytes than the source has now.
var errStale = errors.New("the source differs from what was uploaded before")

// upload streams a disk into the blob.
type upload struct {
	*writer
	// resume is the earlier run's checkpoint, and found the pages that the blob had at the start.
	resume checkpoint
	found  []extent
	// pending holds the chunks past the newest checkpoint, in order.
	pending []pendingChunk
	reached checkpoint
}

type pendingChunk struct {
	checkpoint
	stored *atomic.Bool
}

// stream uploads all of the disk but its footer.
func (w *writer) stream(ctx context.Context, src *source.Source, want source.Hashes, progress Progress) (verified, error) {
	found, err := w.written(ctx)
	if err == nil && w.state != uploading {
		err = w.mark(ctx, marks{state: uploading})
	}
	// A run that died before marking the blob complete may have left a footer. Clear
	// it, or the blob would look like a valid VHD while its pages are rewritten.
	if err == nil && w.size%input.MiB == vhd.FooterSize {
		err = w.clear(ctx, extent{w.size - vhd.FooterSize, w.size})
	}
	if err != nil {
		return verified{}, err
	}
	u := &upload{writer: w, resume: w.saved, found: found}
	writes, writing := errgroup.WithContext(ctx)
	disk, err := scan(writing, src, want, func(c chunk) error {
		progress("uploading", src.Fraction())
		if c.start < u.resume.offset {
			return u.skip(c)
		}
		return u.start(writing, writes, c)
	})
	// A failed write ends the scan, so its error is the cause.
	if err = cmp.Or(writes.Wait(), err); err == nil {
		return disk, nil
	}

	// If this mark fails, the next run only has more to read back.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = u.save(last, 1)
	return verified{}, err
}

// skip passes over a chunk that lies before the earlier run's checkpoint.
func (u *upload) skip(c chunk) error {
	c.free()
	if (c.end == u.resume.offset || c.footer != nil) && (checkpoint{c.end, c.hash}) != u.resume {
		return errStale
	}
	return nil
}

func (u *upload) start(ctx context.Context, writes *errgroup.Group, c chunk) error {
	if c.end > u.size {
		if err := u.resize(ctx, 2*c.end); err != nil {
			return err
		}
	}
	stored := new(atomic.Bool)
	if c.length() == maxWrite {
		u.pending = append(u.pending, pendingChunk{checkpoint{c.end, c.hash}, stored})
	}
	writes.Go(func() error {
		defer c.free()
		err := u.store(ctx, c)
		stored.Store(err == nil)
		return err
	})
	return u.save(ctx, saveEvery)
}

// save records how far the blob is whole, if that has moved by step bytes.
func (u *upload) save(ctx context.Context, step int64) error {
	for len(u.pending) > 0 && u.pending[0].stored.Load() {
		u.reached, u.pending = u.pending[0].checkpoint, u.pending[1:]
	}
	if u.reached.offset-u.saved.offset < step {
		return nil
	}
	return u.mark(ctx, marks{state: uploading, saved: u.reached})
}

// store makes the blob equal to a chunk. Pages that an earlier run wrote past
// its checkpoint are read back, since nothing else says what they hold.
func (u *upload) store(ctx context.Context, c chunk) error {
	if c.length() == 0 {
		return nil
	}
	var good []extent
	for _, e := range c.within(u.found) {
		have := sha256.New() // hashed, so that reading back takes no second buffer
		if err := u.read(ctx, have, e); err != nil {
			return err
		}
		if [sha256.Size]byte(have.Sum(nil)) == sha256.Sum256(c.part(e)) {
			good = append(good, e)
		} else if err := u.clear(ctx, e); err != nil {
			return err
		}
	}
	for _, missing := range c.without(good) {
		for _, run := range filled(c.part(missing), missing.start) {
			if err := u.write(ctx, c.part(run), run.start); err != nil {
				return err
			}
		}
	}
	return nil
}
