// Package stage handles "Upstream VHD Discovered": it stages a mirror's release
// in Azure, and says so once. Finding new releases is left to discover.
package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
)

// Handler is the stage function.
type Handler struct {
	Config   config.Config
	Streams  *web.Streams
	Secrets  secret.Reader
	Ledger   ledger.Store
	Notifier incident.Notifier
	Clock    clock.Clock
	// Client, if set, carries the download and the calls to Azure.
	Client *http.Client
}

// errNotListed means that the event names a release which the mirror's own stream lacks.
var errNotListed = errors.New("the mirror's stream does not list that release")

// Handle serves one invocation. A failure to stage is a finding and not an
// error, since the next sweep is the retry.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (finding.Document, error) {
	nothing := finding.NewDocument(nil)
	e, _, err := handler.Admit(h.Config, payload)
	if err != nil {
		return nothing, err
	}
	d, err := h.wanted(e)
	if err == nil {
		err = h.allowed(ctx, d)
	}
	if err != nil {
		handler.Ignore(ctx, err.Error())
		return nothing, nil
	}
	work, cancel := handler.Working(ctx)
	defer cancel()
	result, err := h.stage(work, d)
	if errors.Is(err, errNotListed) {
		handler.Ignore(ctx, err.Error())
		return nothing, nil
	}
	f, err := h.conclude(ctx, d, result, err)
	return finding.NewDocument([]finding.Finding{f}), err
}

func (h Handler) wanted(e event.Event) (staged.Disk, error) {
	detail, ok := e.Detail.(event.VHDDiscovered)
	if !ok {
		return staged.Disk{}, fmt.Errorf("stage acts on %q only", event.TypeVHDDiscovered)
	}
	m, ok := h.Config.Mirror(detail.Mirror)
	if !ok || m.Azure == nil {
		return staged.Disk{}, fmt.Errorf("no mirror %q with azure is configured", detail.Mirror)
	}
	arch, err := image.ParseArch(string(detail.Architecture))
	if err != nil || !m.Source.Wants(arch) {
		return staged.Disk{}, fmt.Errorf("mirror %s does not want the architecture %q", m.Name, detail.Architecture)
	}
	return staged.Disk{Mirror: m, Arch: arch, VHD: stream.VHD{Release: detail.Release}}, nil
}

// allowed fails if the release is denied, or may be. Its event may be older than the deny.
func (h Handler) allowed(ctx context.Context, d staged.Disk) error {
	controls := ledger.Controls{Store: h.Ledger}.InForce(ctx, h.Clock.Now()).In("")
	if d.In(slices.Concat(h.Config.Deny, d.Mirror.Deny, controls.Releases(control.Deny))) {
		return fmt.Errorf("release %s is denied", d.Release)
	}
	return controls.Err
}

func (h Handler) stage(ctx context.Context, d staged.Disk) (azure.Result, error) {
	doc, err := h.Streams.Fetch(ctx, d.Mirror.Source.Stream)
	if err != nil {
		return azure.Result{}, err
	}
	vhd, ok := doc.VHDs[d.Arch]
	if !ok || vhd.Release != d.Release {
		return azure.Result{}, errNotListed
	}
	d.VHD = vhd
	return azure.MirrorStager{Stager: azure.Stager{Client: h.Client}, Secrets: h.Secrets}.StageDisk(ctx, d, false)
}

// costly are the failures that can take a whole download to find. Any other
// is tried again at each sweep, so that a cure takes effect at once.
var costly = []finding.Reason{
	finding.HashMismatch, finding.DownloadTruncated, finding.DownloadCorrupt,
	finding.NotAVHD, finding.VHDNotFixed, finding.VHDInvalid, finding.BlobHoldsOtherDisk,
}

// conclude records and notifies an outcome.
func (h Handler) conclude(ctx context.Context, d staged.Disk, result azure.Result, failure error) (finding.Finding, error) {
	entry, now := staged.Of(h.Ledger, d.Mirror, d.Arch, d.Release), h.Clock.Now()
	send := func(f finding.Finding) error {
		// A newer release supersedes an older one's troubles, so they share a scope.
		scope := incident.DiskScope(d.Mirror.Name, d.Arch)
		return h.Notifier.Send(ctx, incident.Report{Scope: scope, Findings: []finding.Finding{f}})
	}
	if failure == nil {
		// The run that wrote the blob may have died before it could say so.
		news := result
		news.Written = true
		return d.Label(result.Finding()), entry.Finish(ctx, now, func() error { return send(d.Label(news.Finding())) })
	}
	f := d.Label(finding.FromError("", failure))
	if f.State == finding.Waiting && f.Reason == finding.BlobBusy {
		handler.Ignore(ctx, f.Message) // the lease's holder reports
		return f, nil
	}
	var silenced finding.Finding
	if (ledger.Controls{Store: h.Ledger}).InForce(ctx, now).Silences(f) {
		silenced = f
	}
	// Nothing wakes the function until the retry time, so set that only once the failure has been sent.
	if err := send(f); err != nil || f.State != finding.Attention {
		return f, err
	}
	retry := now
	if slices.Contains(costly, f.Reason) {
		retry = now.Add(staged.Rest)
	}
	entry.Failed(ctx, retry, silenced)
	return f, nil
}
