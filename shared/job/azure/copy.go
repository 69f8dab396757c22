package azure

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/pageblob"
	"golang.org/x/sync/errgroup"

	"github.com/amiferry/amiferry/shared/job/azure/source"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

// copiers is how many ranges Azure fetches at once. They cost no memory here.
const copiers = 32

// errNoCopy means that the disk has to pass through this process after all.
var errNoCopy = errors.New("no server-side copy")

// copyFrom has Azure fetch all of an uncompressed disk but its footer. It uses
// Put Page From URL: Copy Blob would need a lease with no end, would take the
// source's blob type, and would write the footer before anything is checked.
func (w *writer) copyFrom(ctx context.Context, src *source.Source, footer []byte, want source.Hashes, progress Progress) (verified, error) {
	// With neither an ETag nor a hash, ranges of two versions could mix unseen.
	if src.Remote == "" || footer == nil || src.ETag == "" && !want.Known() {
		return verified{}, errNoCopy
	}
	found, err := w.written(ctx)
	if err != nil {
		return verified{}, err
	}
	resumes := w.state == copying && w.version == src.Version && w.version != ""
	if !resumes && (len(found) > 0 || w.saved.offset > 0) {
		return verified{}, errNoCopy // streaming sorts out which pages are good
	}
	if err := w.mark(ctx, marks{state: copying, version: src.Version}); err != nil {
		return verified{}, err
	}
	if err := w.resize(ctx, src.Size); err != nil {
		return verified{}, err
	}
	body := extent{0, src.Size - vhd.FooterSize}
	if err := w.copyRanges(ctx, src, body, found, progress); err != nil {
		// Azure has many ways to refuse a source. If the fault is something
		// else, streaming fails on it too and reports it.
		return verified{}, errNoCopy
	}

	disk := verified{length: src.Size, footer: footer, version: src.Version}
	if !want.Known() {
		return disk, nil
	}
	hash, err := w.hash(ctx, body, footer, progress)
	if err != nil {
		return verified{}, err
	}
	disk.hashes = src.Hashes(hash)
	if !want.Accepts(disk.hashes) {
		return verified{}, errNoCopy // streaming tells a bad copy from a bad source
	}
	return disk, nil
}

func (w *writer) copyRanges(ctx context.Context, src *source.Source, body extent, found []extent, progress Progress) error {
	options := &pageblob.UploadPagesFromURLOptions{AccessConditions: w.access}
	if src.ETag != "" {
		options.SourceModifiedAccessConditions = &blob.SourceModifiedAccessConditions{SourceIfMatch: new(azcore.ETag(src.ETag))}
	}
	g, copying := errgroup.WithContext(ctx)
	g.SetLimit(copiers)
	tried := false
	for _, missing := range body.without(found) {
		for at := missing.start; at < missing.end && copying.Err() == nil; at += maxWrite {
			copyRange := func() error {
				_, err := w.pages.UploadPagesFromURL(copying, src.Remote, at, at, min(maxWrite, missing.end-at), options)
				return err
			}
			if tried {
				progress("copying within Azure", float64(at)/float64(body.end))
				g.Go(copyRange)
			} else if err := copyRange(); err != nil { // alone, so that a refusal costs one request
				return err
			}
			tried = true
		}
	}
	return errors.Join(g.Wait(), ctx.Err())
}

// hash reads an extent back, and returns the SHA-256 of it followed by footer.
func (d destination) hash(ctx context.Context, e extent, footer []byte, progress Progress) (string, error) {
	const step = 16 * maxWrite // well within one request's time limit
	hash := sha256.New()
	for at := e.start; at < e.end; at += step {
		progress("reading back", float64(at)/float64(e.end))
		if err := d.read(ctx, hash, extent{at, min(at+step, e.end)}); err != nil {
			return "", err
		}
	}
	hash.Write(footer)
	return hex.EncodeToString(hash.Sum(nil)), nil
}
