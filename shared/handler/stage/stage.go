// Package stage handles "Upstream VHD Discovered": it stages a mirror's release
// in Azure, and says so once. Finding new releases is left to discover.
package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
)

// Handler is the stage function.
type Handler struct {
	Config   config.Config
	Streams  *web.Streams
	Secrets  secret.Reader
	Ledger   ledger.Store
	Notifier notify.Notifier
	Clock    clock.Clock
	// Client, if set, carries the download and the calls to Azure.
	Client *http.Client
}

// release is what an event asks for, once the config has confirmed it.
type release struct {
	mirror config.Mirror
	arch   image.Arch
	name   string
}

// errNotListed ends an event that the mirror's own stream does not bear out.
var errNotListed = errors.New("the mirror's stream does not list that release")

// Handle serves one invocation. A failure to stage is a finding and not an
// error, since the next sweep is the retry.
func (h Handler) Handle(ctx context.Context, payload json.RawMessage) (finding.Document, error) {
	nothing := finding.NewDocument(nil)
	e, err := event.Parse(payload)
	if err != nil {
		return nothing, err
	}
	r, err := h.wanted(e)
	if err != nil {
		handler.Ignore(ctx, err.Error())
		return nothing, nil
	}
	work, cancel := handler.Working(ctx)
	defer cancel()
	result, err := h.stage(work, r)
	if errors.Is(err, errNotListed) {
		handler.Ignore(ctx, err.Error())
		return nothing, nil
	}
	f, err := h.conclude(ctx, r, result, err)
	return finding.NewDocument([]finding.Finding{f}), err
}

func (h Handler) wanted(e event.Event) (release, error) {
	detail, ok := e.Detail.(event.VHDDiscovered)
	if !ok {
		return release{}, fmt.Errorf("stage acts on %q only", event.TypeVHDDiscovered)
	}
	m, ok := h.Config.Mirror(detail.Mirror)
	if !ok || m.Azure == nil {
		return release{}, fmt.Errorf("no mirror %q with azure is configured", detail.Mirror)
	}
	arch, err := image.ParseArch(string(detail.Architecture))
	if err != nil || !m.Source.Wants(arch) {
		return release{}, fmt.Errorf("mirror %s does not want the architecture %q", m.Name, detail.Architecture)
	}
	return release{m, arch, detail.Release}, nil
}

// plainRelease keeps a release from leading out of the container.
var plainRelease = regexp.MustCompile(`^\w[\w.+-]{0,127}$`)

func (r release) blobName() string { return fmt.Sprintf("%s-%s.vhd", r.name, r.arch) }

func (h Handler) stage(ctx context.Context, r release) (azure.Result, error) {
	doc, err := h.Streams.Fetch(ctx, r.mirror.Source.Stream)
	if err != nil {
		return azure.Result{}, err
	}
	vhd, ok := doc.VHDs[r.arch]
	if !ok || vhd.Release != r.name {
		return azure.Result{}, errNotListed
	}
	if !plainRelease.MatchString(r.name) {
		return azure.Result{}, finding.Problemf(finding.StreamInvalid, "Stage it with amiferry stage, under a name of your choice.", "the release %q cannot name a blob", r.name)
	}
	req, err := azure.FromStream(vhd)
	if err != nil {
		return azure.Result{}, err
	}
	to, err := r.target()
	if err != nil {
		return azure.Result{}, fmt.Errorf("azure.container: %w", err)
	}
	credentials, err := h.credentials(ctx, r.mirror.Azure.CredentialsSecret)
	if err != nil {
		return azure.Result{}, err
	}
	return azure.Stager{Credentials: credentials, Client: h.Client}.Stage(ctx, req, to)
}

func (r release) target() (azure.Target, error) {
	address, err := url.JoinPath(r.mirror.Azure.Container, r.blobName())
	if err != nil {
		return azure.Target{}, err
	}
	return azure.ParseTarget(address)
}

func (h Handler) credentials(ctx context.Context, id string) (azure.Credentials, error) {
	data, err := h.Secrets.Read(ctx, id)
	if finding.Is(err, finding.SecretUnreadable) {
		err = finding.Problemf(finding.SecretUnreadable, "Store a connection string, a SAS or a service principal in that secret.", "%w", err)
	}
	if err != nil {
		return azure.Credentials{}, err
	}
	return azure.ParseCredentials("the secret "+id, data)
}

// costly are the failures that can take a whole download to find. Any other
// is tried again at each sweep, so that a cure takes effect at once.
var costly = []finding.Reason{
	finding.HashMismatch, finding.DownloadTruncated, finding.DownloadCorrupt,
	finding.NotAVHD, finding.VHDNotFixed, finding.VHDInvalid, finding.BlobHoldsOtherDisk,
}

// conclude records and notifies an outcome.
func (h Handler) conclude(ctx context.Context, r release, result azure.Result, failure error) (finding.Finding, error) {
	entry, now := staged.Of(h.Ledger, r.mirror, r.arch, r.name), h.Clock.Now()
	label := func(f finding.Finding) finding.Finding {
		f.Mirror, f.Object = r.mirror.Name, r.blobName()
		return f
	}
	send := func(f finding.Finding) error {
		// A newer release supersedes an older one's troubles, so they share a scope.
		scope := fmt.Sprintf("mirror/%s/azure/%s", r.mirror.Name, r.arch)
		return h.Notifier.Send(ctx, notify.Report{Scope: scope, Findings: []finding.Finding{f}})
	}
	if failure == nil {
		// The run that wrote the blob may have died before it could say so.
		news := result
		news.Written = true
		return label(result.Finding()), entry.Finish(ctx, now, func() error { return send(label(news.Finding())) })
	}
	f := label(finding.FromError("", failure))
	if f.State == finding.Waiting && f.Reason == finding.BlobBusy {
		handler.Ignore(ctx, f.Message) // the lease's holder reports
		return f, nil
	}
	// Nothing wakes the function during a rest, so it begins only once someone knows.
	if err := send(f); err != nil || f.State != finding.Attention {
		return f, err
	}
	retry := now
	if slices.Contains(costly, f.Reason) {
		retry = now.Add(staged.Rest)
	}
	entry.Failed(ctx, retry)
	return f, nil
}
