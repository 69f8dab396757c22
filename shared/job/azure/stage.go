// Package azure stages a boot disk in Azure Storage: a verified VHD in a page
// blob, or an Ignition file in a block blob. Making an image of the blob and
// pointing a cluster at it are left to a person.
package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure/source"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

// Request says what to stage.
type Request struct {
	// Source is the path or URL of a VHD, a stream document or an Ignition file.
	Source string
	// Hashes are checked where they are known. For a stream document they are of its VHD.
	Hashes source.Hashes
	// Arch chooses among a stream document's VHDs.
	Arch image.Arch

	// release and fromStream are set by requestFor.
	release    string
	fromStream bool
	dryRun     bool
}

// Progress is told how far a step is, from 0 to 1, or negative if that is not known.
type Progress func(step string, fraction float64)

// Stager stages blobs.
type Stager struct {
	Credentials Credentials
	// Client, if set, carries all requests.
	Client *http.Client
	// Progress, if set, is called by one goroutine at a time.
	Progress Progress
}

// Stage makes the target a complete blob of the source. It carries on where an
// earlier call stopped, and writes nothing if the blob is complete. When ctx
// ends, the error has the reason StagePaused.
func (s Stager) Stage(ctx context.Context, req Request, to Target) (Result, error) {
	account, err := s.Credentials.connect(to, s.Client)
	if err != nil {
		return Result{}, err
	}
	if s.Progress == nil {
		s.Progress = func(string, float64) {}
	}
	container := account.NewContainerClient(to.container)
	j := &job{Stager: s, Request: req, to: destination{to, container.NewPageBlobClient(to.name), container.NewBlockBlobClient(to.name)}}
	result, err := j.run(ctx)
	if err != nil && ctx.Err() != nil {
		return Result{}, finding.Transientf(finding.StagePaused, "stopped before %s was complete; what was uploaded stays", to)
	}
	result.Target, result.Release, result.Checked = to, j.release, j.Hashes.Known()
	return result, err
}

// job is one call of Stage.
type job struct {
	Stager
	Request
	to destination
}

func (j *job) open(ctx context.Context) (*source.Source, error) {
	// A known hash makes a download without TLS safe.
	return source.Open(ctx, web.Client{HTTP: j.Client, AllowHTTP: j.Hashes.Known()}, j.Source)
}

func (j *job) run(ctx context.Context) (Result, error) {
	before, err := j.to.inspect(ctx)
	if err != nil {
		return Result{}, err
	}
	refusal := j.to.admit(before, blob.BlobTypePageBlob, "a VHD")
	// With Arch the source is a stream document, which must be read for the release that it names.
	if refusal == nil && before.state == complete && j.Arch == "" && j.Hashes.Known() && j.Hashes.Accepts(before.hashes) {
		return Result{Size: before.size, SHA256: before.hashes.Content}, nil
	}
	if j.dryRun && before.state != complete {
		return Result{}, cmp.Or(refusal, ErrNotStaged)
	}
	src, err := j.open(ctx)
	if err != nil {
		return Result{}, err
	}
	defer src.Close()
	switch {
	case src.JSON:
		return j.document(ctx, src, before)
	case refusal != nil:
		return Result{}, refusal
	case before.state == complete:
		return j.confirm(ctx, src, before)
	}
	return j.disk(ctx, src, before.exists)
}

func (j *job) disk(ctx context.Context, src *source.Source, exists bool) (Result, error) {
	footer := src.Footer()
	if footer != nil {
		if err := vhd.Check(src.Name, footer, src.Size); err != nil {
			return Result{}, err
		}
	}
	w, release, err := j.to.acquire(ctx, exists)
	if err != nil {
		return Result{}, err
	}
	defer release()
	if w.state == complete { // another writer has just finished
		return j.confirm(ctx, src, w.properties)
	}

	disk, err := w.copyFrom(ctx, src, footer, j.Hashes, j.Progress)
	if errors.Is(err, errNoCopy) {
		disk, err = j.stream(ctx, w, src)
	}
	if err == nil {
		err = w.finish(ctx, disk)
	}
	return Result{Written: true, Size: disk.length, Sent: w.sent.Load(), SHA256: disk.hashes.Content}, err
}

// stream uploads the disk. It starts again from a new download if the first is of no use.
func (j *job) stream(ctx context.Context, w *writer, src *source.Source) (verified, error) {
	// After an attempt at a copy, the server may have dropped the idle download.
	if w.state != copying {
		if disk, err := w.stream(ctx, src, j.Hashes, j.Progress); !errors.Is(err, errStale) {
			return disk, err
		}
	}
	// With no checkpoint, every page that is there is compared with the source.
	if err := w.mark(ctx, marks{state: uploading}); err != nil {
		return verified{}, err
	}
	src.Close()
	src, err := j.open(ctx)
	if err != nil {
		return verified{}, err
	}
	defer src.Close()
	return w.stream(ctx, src, j.Hashes, j.Progress)
}

// confirm checks that a complete blob holds the source's disk. It writes nothing.
func (j *job) confirm(ctx context.Context, src *source.Source, p properties) (result Result, err error) {
	result = Result{Size: p.size, SHA256: p.hashes.Content}
	if (j.Hashes.Known() || src.Version != "" && src.Version == p.version) && j.Hashes.Accepts(p.hashes) {
		return result, nil
	}
	if result.SHA256 == "" { // copied within Azure, with no hash to check
		if result.SHA256, err = j.to.hash(ctx, extent{0, p.size}, nil, j.Progress); err != nil {
			return result, err
		}
	}
	wanted := j.Hashes.Content
	if wanted == "" || wanted == result.SHA256 {
		disk, err := scan(ctx, src, j.Hashes, func(c chunk) error {
			j.Progress("comparing", src.Fraction())
			c.free()
			return nil
		})
		if err != nil {
			return result, err
		}
		wanted = disk.hashes.Content
	}
	if wanted != result.SHA256 {
		return result, j.to.refuseWrite(finding.BlobHoldsOtherDisk, "is complete and holds another disk: its sha256 is "+result.SHA256+", not "+wanted)
	}
	return result, nil
}
