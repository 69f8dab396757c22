package azure_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

const (
	mib      = vhdsim.MiB
	blobName = "disk.vhd"
	blobURL  = blobsim.Container + "/" + blobName
	sas      = "sv=2024-11-04&sp=rw&sig=SECRET"
)

// rig is a storage account and a publisher's site, with no socket.
type rig struct {
	*testing.T
	store blobsim.Server
	site  sim.Web
	// intercept, if set, sees each request first, and returns true if it has answered.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch {
	case r.intercept != nil && r.intercept(w, req):
	case strings.HasPrefix(req.URL.Host, "store."):
		r.store.ServeHTTP(w, req)
	default:
		r.site.ServeHTTP(w, req)
	}
}

func (r *rig) stageTo(ctx context.Context, req azure.Request, address string, credentials azure.Credentials) (azure.Result, error) {
	r.Helper()
	to, err := azure.ParseTarget(address)
	if err != nil {
		r.Fatal(err)
	}
	return azure.Stager{Credentials: credentials, Client: &http.Client{Transport: sim.Transport{Handler: r}}}.Stage(ctx, req, to)
}

func (r *rig) stage(ctx context.Context, req azure.Request) (azure.Result, error) {
	r.Helper()
	return r.stageTo(ctx, req, blobURL+"?"+sas, azure.Credentials{})
}

func (r *rig) request(data []byte) azure.Request {
	return azure.Request{Source: r.site.Serve("/source", data) + "?" + sas}
}

// succeeds stages, checks that the blob is complete and holds want, and returns what that took.
func (r *rig) succeeds(req azure.Request, want []byte) blobsim.Counts {
	r.Helper()
	r.store.TakeCounts()
	if _, err := r.stage(r.Context(), req); err != nil {
		r.Fatal(err)
	}
	b, _ := r.store.Get(blobName)
	if !bytes.Equal(b.Data, want) || b.Metadata["amiferry_state"] != "complete" || b.Lease != "" {
		r.Fatalf("identical %t, metadata %v, lease %q", bytes.Equal(b.Data, want), b.Metadata, b.Lease)
	}
	return r.store.TakeCounts()
}

func (r *rig) refused(err error, reason finding.Reason, says string) {
	r.Helper()
	if !finding.Is(err, reason) || !strings.Contains(err.Error(), says) {
		r.Fatalf("got %v, want %s and %q", err, reason, says)
	}
	if f := finding.FromError("", err); f.Next == "" || strings.Contains(f.Message+f.Next, "SECRET") {
		r.Errorf("no next step, or a credential, in %+v", f)
	}
}

func (r *rig) fails(req azure.Request, reason finding.Reason, says string) {
	r.Helper()
	_, err := r.stage(r.Context(), req)
	r.refused(err, reason, says)
}

func (r *rig) unfinished() {
	r.Helper()
	r.store.With(blobName, func(b *blobsim.Blob) {
		if b.Metadata["amiferry_state"] == "complete" || bytes.Contains(b.Data, []byte("conectix")) {
			r.Errorf("the blob looks finished: %v", b.Metadata)
		}
	})
}

func isPageWrite(req *http.Request) bool { return req.URL.Query().Get("comp") == "page" }
