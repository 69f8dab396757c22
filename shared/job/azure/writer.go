package azure

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/pageblob"

	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

const (
	// leaseSeconds is how long a killed run keeps the next one waiting.
	leaseSeconds = 30
	renewEvery   = 5 * time.Second
	// cleanupTimeout bounds each call that is made after the work's own context has ended.
	cleanupTimeout = 3 * time.Second
	// firstSize is where a blob starts. A compressed source does not tell its length.
	firstSize = 4 * maxWrite
)

// writer is a page blob under amiferry's lease.
type writer struct {
	destination
	// properties are as they were read under the lease, and as this writer has changed them.
	properties
	access *blob.AccessConditions
	sent   atomic.Int64
}

// acquire creates the blob unless it exists, and holds its lease until release is called.
func (d destination) acquire(ctx context.Context, exists bool) (w *writer, release func(), err error) {
	if !exists {
		// The marks are part of the creation, so no blob of amiferry's is ever without them.
		_, err := d.pages.Create(ctx, firstSize, &pageblob.CreateOptions{
			Metadata:         marks{state: uploading}.encode(),
			AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}},
		})
		if err != nil && !lostRace(err) {
			return nil, nil, d.explain("create", err)
		}
	}
	holder, err := lease.NewBlobClient(d.pages, nil)
	if err == nil {
		_, err = holder.AcquireLease(ctx, leaseSeconds, nil)
	}
	if err != nil {
		return nil, nil, d.explain("lease", err)
	}
	w = &writer{destination: d, access: &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: holder.LeaseID()}}}
	release = keepLease(ctx, holder)
	if w.properties, err = d.inspect(ctx); err == nil {
		err = d.admit(w.properties, blob.BlobTypePageBlob, "a VHD")
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return w, release, nil
}

// keepLease renews a lease until release is called. Failures need no handling:
// Azure refuses every write under a lost lease, and one that is not released runs out.
func keepLease(ctx context.Context, holder *lease.BlobClient) (release func()) {
	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for tick := time.Tick(renewEvery); ; {
			select {
			case <-renewing.Done():
				return
			case <-tick:
				call, cancel := context.WithTimeout(renewing, 2*renewEvery)
				_, _ = holder.RenewLease(call, nil)
				cancel()
			}
		}
	})
	return func() {
		stop()
		renewer.Wait()
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_, _ = holder.ReleaseLease(call, nil)
	}
}

func (w *writer) mark(ctx context.Context, m marks) error {
	if _, err := w.pages.SetMetadata(ctx, m.encode(), &blob.SetMetadataOptions{AccessConditions: w.access}); err != nil {
		return w.explain("mark", err)
	}
	w.marks = m
	return nil
}

func (w *writer) resize(ctx context.Context, size int64) error {
	if _, err := w.pages.Resize(ctx, size, &pageblob.ResizeOptions{AccessConditions: w.access}); err != nil {
		return w.explain("resize", err)
	}
	w.size = size
	return nil
}

func (w *writer) write(ctx context.Context, data []byte, offset int64) error {
	body := &detachableBody{reader: bytes.NewReader(data)}
	defer body.detach()
	where := blob.HTTPRange{Offset: offset, Count: int64(len(data))}
	if _, err := w.pages.UploadPages(ctx, streaming.NopCloser(body), where, &pageblob.UploadPagesOptions{AccessConditions: w.access}); err != nil {
		return w.explain("write", err)
	}
	w.sent.Add(where.Count)
	return nil
}

// detachableBody is a request body that can be cut off from its buffer. After an early
// answer, net/http may still be reading the body when the buffer is filled again.
type detachableBody struct {
	mu     sync.Mutex
	reader *bytes.Reader
}

func (b *detachableBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reader.Read(p)
}

func (b *detachableBody) Seek(offset int64, whence int) (int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reader.Seek(offset, whence)
}

func (b *detachableBody) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reader.Reset(nil)
}

func (w *writer) clear(ctx context.Context, e extent) error {
	_, err := w.pages.ClearPages(ctx, e.httpRange(), &pageblob.ClearPagesOptions{AccessConditions: w.access})
	return w.explain("clear pages of", err)
}

// written lists, in order, the extents that hold pages.
func (w *writer) written(ctx context.Context) (extents []extent, err error) {
	for pager := w.pages.NewGetPageRangesPager(&pageblob.GetPageRangesOptions{MaxResults: new(int32(10000))}); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, w.explain("list the pages of", err)
		}
		for _, r := range page.PageRange {
			extents = append(extents, extent{value(r.Start), value(r.End) + 1})
		}
	}
	return extents, nil
}

// finish is for a verified disk only. Until the footer is written Azure makes
// no image of the blob, even for someone who ignores the marks.
func (w *writer) finish(ctx context.Context, disk verified) error {
	if err := w.resize(ctx, disk.length); err != nil {
		return err
	}
	if err := w.write(ctx, disk.footer, disk.length-vhd.FooterSize); err != nil {
		return err
	}
	return w.mark(ctx, marks{state: complete, version: disk.version, hashes: disk.hashes})
}
