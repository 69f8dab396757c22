package azure

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/pageblob"

	"github.com/amiferry/amiferry/shared/finding"
)

// destination is the target blob, as either type.
type destination struct {
	Target
	pages  *pageblob.Client
	blocks *blockblob.Client
}

// properties is what a destination holds now.
type properties struct {
	exists bool
	kind   blob.BlobType
	size   int64
	etag   azcore.ETag
	// leasedForever means a lease with no end, as a VM holds on its disk. amiferry's always run out.
	leasedForever bool
	marks
}

func (d destination) inspect(ctx context.Context) (properties, error) {
	// The first call is the one that meets a wrong host, so it gives up sooner than a write.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	got, err := d.pages.GetProperties(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return properties{}, nil
	}
	if err != nil {
		return properties{}, d.explain("read", err)
	}
	return properties{
		exists: true, kind: value(got.BlobType), size: value(got.ContentLength), etag: value(got.ETag),
		leasedForever: value(got.LeaseDuration) == lease.DurationTypeInfinite, marks: decodeMarks(got.Metadata),
	}, nil
}

var blobTypes = map[blob.BlobType]string{
	blob.BlobTypePageBlob: "a page blob", blob.BlobTypeBlockBlob: "a block blob", blob.BlobTypeAppendBlob: "an append blob",
}

// admit refuses a blob that is not amiferry's own, of the type that content needs.
func (d destination) admit(p properties, kind blob.BlobType, content string) error {
	switch {
	case !p.exists:
		return nil
	case p.kind != kind:
		return d.refuseWrite(finding.BlobWrongType, fmt.Sprintf("exists as %s, and %s needs %s", blobTypes[p.kind], content, blobTypes[kind]))
	case p.schema == "":
		return d.refuseWrite(finding.BlobNotOurs, "exists, and amiferry did not make it, so it is not overwritten")
	case p.schema != schema:
		return d.refuseWrite(finding.BlobNotOurs, fmt.Sprintf("was made by a newer amiferry (schema %q), so this one does not touch it", p.schema))
	case p.leasedForever && p.state != complete:
		return finding.Problemf(finding.BlobBusy, "Find out who holds it. To take it from them, run: "+d.az("--blob-name", "lease", "break"),
			"%s has a lease that never runs out", d.Target)
	}
	return nil
}

// read copies a range of the blob to w.
func (d destination) read(ctx context.Context, w io.Writer, e extent) error {
	got, err := d.pages.DownloadStream(ctx, &blob.DownloadStreamOptions{Range: e.httpRange()})
	if err != nil {
		return d.explain("read back", err)
	}
	body := got.NewRetryReader(ctx, nil)
	defer body.Close()
	_, err = io.CopyN(w, body, e.length())
	return d.explain("read back", err)
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
