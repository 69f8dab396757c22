package azure

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/azure/source"
)

// maxDocument bounds the JSON that is read into memory. A bootstrap.ign has about 300 KB.
const maxDocument = 256 * input.MiB

// requestFor makes the request for a stream document's VHD. It takes the
// artifact that the hashes are of, even if there is an uncompressed one too:
// a copy of that could be verified only by reading all of it back.
func requestFor(v stream.VHD) (Request, error) {
	const next = "Tell the stream's publisher."
	// A document from the network must not be able to name a local file.
	if !source.IsURL(v.URL) {
		return Request{}, finding.Problemf(finding.StreamInvalid, next, "the location of the VHD of release %s is not a URL", v.Release)
	}
	stored, storedErr := source.ParseHash(v.SHA256)
	content, contentErr := source.ParseHash(v.UncompressedSHA256)
	if storedErr != nil || contentErr != nil {
		return Request{}, finding.Problemf(finding.StreamInvalid, next, "a hash of the VHD of release %s is not a SHA-256", v.Release)
	}
	return Request{Source: v.URL, Hashes: source.Hashes{Stored: stored, Content: content}, release: v.Release, fromStream: true}, nil
}

// document stages what a JSON source stands for.
func (j *job) document(ctx context.Context, src *source.Source, before properties) (Result, error) {
	if j.fromStream {
		return Result{}, finding.Problemf(finding.NotAVHD, "Tell the stream's publisher.", "%s is JSON, not a VHD", src.Name)
	}
	data, err := input.Read(src.Name, src, maxDocument)
	if err != nil {
		return Result{}, err
	}
	var probe struct{ Ignition, Architectures *struct{} }
	switch err := json.Unmarshal(input.Text(data), &probe); {
	case err != nil:
		return Result{}, finding.Problemf(finding.NotAVHD, "Get the whole file again.", "%s is neither a VHD nor a valid Ignition file or stream document: %w", src.Name, err)
	case probe.Ignition != nil:
		return j.ignition(ctx, src, data, before)
	case probe.Architectures == nil:
		return Result{}, finding.Problemf(finding.NotAVHD, "Give a VHD, an Ignition file or a CoreOS stream document.", `%s is JSON with neither "ignition" nor "architectures"`, src.Name)
	}
	if j.Request, err = j.choose(src.Name, data); err != nil {
		return Result{}, err
	}
	return j.run(ctx)
}

// choose picks the VHD of a stream document.
func (j *job) choose(name string, data []byte) (Request, error) {
	doc, err := stream.Parse(name, data)
	if err != nil {
		return Request{}, finding.Problemf(finding.StreamInvalid, "Use a CoreOS stream document, such as scos.json.", "%w", err)
	}
	arch, listed := j.Arch, slices.Sorted(maps.Keys(doc.VHDs))
	if arch == "" && len(listed) == 1 {
		arch = listed[0]
	}
	v, ok := doc.VHDs[arch]
	switch {
	case len(listed) == 0:
		return Request{}, finding.Problemf(finding.SourceEmpty, "Use a stream with an azure artifact.", "%s lists no Azure VHD", name)
	case !ok:
		return Request{}, finding.Problemf(finding.SourceEmpty, "Choose one of them with --architecture.", "%s has VHDs for %v", name, listed)
	}
	req, err := requestFor(v)
	if err != nil {
		return Request{}, fmt.Errorf("%s: %w", name, err)
	}
	req.Hashes = req.Hashes.Or(j.Hashes)
	if !j.Hashes.Accepts(req.Hashes) {
		return Request{}, finding.Problemf(finding.HashMismatch, "Leave the hash out, or use the stream of the release that it belongs to.", "%s gives another hash for the %s VHD than the expected one", name, arch)
	}
	return req, nil
}

// ignition writes a block blob, which unlike a page blob may have any length.
// It is one conditional request, so it needs no lease.
func (j *job) ignition(ctx context.Context, src *source.Source, data []byte, before properties) (Result, error) {
	hashes := src.Hashes(fmt.Sprintf("%x", sha256.Sum256(data)))
	if err := errors.Join(j.Hashes.Check(src.Name, hashes), j.to.admit(before, blob.BlobTypeBlockBlob, "an Ignition file")); err != nil {
		return Result{}, err
	}
	result := Result{Ignition: true, Size: int64(len(data)), SHA256: hashes.Content}
	if before.hashes.Content == hashes.Content {
		return result, nil
	}
	unchanged := &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	if before.exists {
		unchanged = &blob.ModifiedAccessConditions{IfMatch: &before.etag}
	}
	_, err := j.to.blocks.Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{
		Metadata:         marks{state: complete, hashes: hashes}.encode(),
		HTTPHeaders:      &blob.HTTPHeaders{BlobContentType: new("application/json")},
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: unchanged},
	})
	result.Written, result.Sent = true, result.Size
	return result, j.to.explain("write", err)
}
