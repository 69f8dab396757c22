package chaos

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

const (
	azureYAML  = `, azure: {container: "` + blobsim.Container + `", credentialsSecret: azure}`
	diskSuffix = ".vhd.gz"

	// The calls that change a blob, as describeAzure names them.
	createBlob = "PUT"
	resizeBlob = "PUT properties"
	writePages = "PUT page"
	markBlob   = "PUT metadata"
)

// storage is the Azure account, and the blobs in it that were marked complete.
type storage struct {
	blobsim.Server
	complete map[string]bool
}

type disk struct{ content, packed, stream []byte }

// disks has one for each release. Each takes two writes, which run side by side.
var disks = func() (list []disk) {
	for i, release := range releaseNames {
		d := disk{content: vhdsim.Fixed(5, byte(i))}
		d.packed = vhdsim.Gzip(d.content)
		d.stream = vhdsim.Stream(release, "https://127.0.0.1/"+release+diskSuffix, d.packed, d.content)
		list = append(list, d)
	}
	return list
}()

func blobName(release int) string { return releaseNames[release] + "-x86_64.vhd" }

func (w *world) stages() bool { return len(w.config.Mirrors) > 0 && w.config.Mirrors[0].Azure != nil }

// withDisk publishes a release's VHD if the mirror wants it, and returns its stream document.
func (w *world) withDisk(release int) []byte {
	if !w.stages() {
		return w.releases[release].JSON
	}
	w.web.Serve("/"+releaseNames[release]+diskSuffix, disks[release].packed)
	document, err := jsonpatch.MergePatch(disks[release].stream, w.releases[release].JSON)
	w.must(err)
	return document
}

func describeAzure(req *http.Request) (action, object string) {
	// The SDK writes these headers in lower case, where Header.Get does not look.
	header := func(name string) string { return strings.Join(req.Header[name], "") }
	action = strings.TrimSpace(req.Method + " " + req.URL.Query().Get("comp") + " " + header("x-ms-lease-action"))
	return action, strings.TrimSpace(path.Base(req.URL.Path) + " " + header("x-ms-range"))
}

// azureWire carries the stage function's download, and its calls to Azure.
type azureWire struct{ *world }

func (t azureWire) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(req.URL.String(), blobsim.Container) {
		return wire{t.world, webService, "", &t.web}.RoundTrip(req)
	}
	// The SDK's pause before a retry is random, and not of the seed. Making each
	// as long as the longest keeps the replay exact.
	const longestPause = 4 * time.Second
	inv, key := invocationOf(req.Context()), fmt.Sprint(describeAzure(req))
	if at, failed := inv.retryAt.LoadAndDelete(key); failed {
		if err := (clock.Real{}).Sleep(req.Context(), time.Until(at.(time.Time))); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(req.Context(), time.Minute) // as the product's own transport does
	defer cancel()
	resp, err := wire{t.world, azureService, "", &t.azure}.RoundTrip(req.WithContext(ctx))
	if err != nil || resp.StatusCode >= http.StatusInternalServerError {
		inv.retryAt.Store(key, time.Now().Add(longestPause))
	}
	return resp, err
}

// checkBlob judges a change that Azure has accepted.
func (w *world) checkBlob(c *call) {
	name, _, _ := strings.Cut(c.object, " ")
	if c.action != markBlob {
		if w.azure.complete[name] {
			w.violate(wholeDisk, "%s sends %s", c.by, c)
		}
		return
	}
	blob, _ := w.azure.Get(name)
	release := slices.IndexFunc(releaseNames, func(r string) bool { return strings.HasPrefix(name, r) })
	switch complete := blob.Metadata["amiferry_state"] == "complete"; {
	case complete && !bytes.Equal(blob.Data, disks[release].content), !complete && w.azure.complete[name]:
		w.violate(wholeDisk, "%s marks %s %s", c.by, name, blob.Metadata["amiferry_state"])
	case complete:
		w.note("staged", "%s is complete", name)
		w.azure.complete[name] = true
	}
}

func (w *world) checkStaged() {
	switch name := blobName(w.mirrored); {
	case !w.stages(), w.denies(w.mirrorSettings().Lifecycle, w.source(w.mirrored, image.X86).ID):
	case !w.azure.complete[name] && !w.heard(name, ""):
		w.violate(converges, "%s is not staged, and no one was told", name)
	case w.azure.complete[name] && !w.believes(name, finding.Changed, finding.Staged):
		w.violate(trueNews, "%s is staged, which is not the last word on it", name)
	}
}
