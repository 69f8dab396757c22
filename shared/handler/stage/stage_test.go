package stage_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/stage"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

// These are the sample event's.
const (
	release  = "10.0.20260819-0"
	blobName = release + "-x86_64.vhd"
)

type world struct {
	*testing.T
	handler stage.Handler
	clock   *sim.Clock
	store   blobsim.Server
	site    sim.Web
	event   []byte
	disk    []byte
	// beforeAzure, if set, sees each request to the storage account.
	beforeAzure   func(*http.Request)
	beforePublish func()

	mu        sync.Mutex
	secret    string
	topicDown bool
	sent      []notify.Message
}

func newWorld(t *testing.T) *world {
	event, err := os.ReadFile("../../../events/upstream-vhd-discovered.json")
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, event: event, disk: vhdsim.Fixed(8, 1), secret: "sp=rw&sig=SECRET", clock: sim.NewClock(time.Date(2026, 8, 20, 0, 0, 0, 0, time.UTC))}
	store, client := &ledger.Memory{}, &http.Client{Transport: sim.Transport{Handler: w}}
	w.handler = stage.Handler{
		Config: config.Config{Mirrors: []config.Mirror{
			{Name: "scos", Source: config.Source{Stream: w.publish(release, w.disk)}, Azure: &config.Azure{Container: blobsim.Container + "/", CredentialsSecret: "amiferry/azure"}},
			{Name: "aws-only"},
		}},
		Streams: &web.Streams{Client: client}, Secrets: w, Ledger: store, Clock: w.clock, Client: client,
		Notifier: incident.Notifier{Publisher: w, Ledger: store, Clock: w.clock},
	}
	return w
}

// publish serves the disk, and a stream that gives it the hash of listed.
func (w *world) publish(release string, listed []byte) string {
	packed := vhdsim.Gzip(w.disk)
	return w.site.Serve("/scos.json", vhdsim.Stream(release, w.site.Serve("/disk.vhd.gz", packed), packed, listed))
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.String(), blobsim.Container) {
		w.site.ServeHTTP(out, r)
		return
	}
	if w.beforeAzure != nil {
		w.beforeAzure(r)
	}
	w.store.ServeHTTP(out, r)
}

func (w *world) Read(_ context.Context, id string) ([]byte, error) {
	if id != "amiferry/azure" {
		w.Errorf("read the secret %s", id)
	}
	return []byte(w.secret), nil
}

func (w *world) Publish(_ context.Context, m notify.Message) error {
	if w.beforePublish != nil {
		w.beforePublish()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.topicDown {
		return errors.New("the topic is down")
	}
	w.sent = append(w.sent, m)
	return nil
}

func (w *world) invoke(ctx context.Context) []finding.Finding {
	w.Helper()
	out, err := w.handler.Handle(ctx, w.event)
	if err != nil {
		w.Error(err)
	}
	return out.Findings
}

// expect checks whether the release is due, and the reasons in all messages so far.
func (w *world) expect(due bool, reasons ...string) {
	w.Helper()
	var got []string
	for _, m := range w.sent {
		var words []string
		for _, f := range m.Findings {
			words = append(words, string(f.Reason))
		}
		got = append(got, strings.Join(words, " "))
	}
	if diff := cmp.Diff(reasons, got); diff != "" {
		w.Error(diff)
	}
	if got := staged.Due(w.Context(), w.handler.Ledger, w.handler.Config.Mirrors[0], image.X86, release, w.clock.Now()); got != due {
		w.Errorf("due is %t", got)
	}
}

func TestOneBlobAndOneNotification(t *testing.T) {
	w := newWorld(t)
	w.expect(true)
	var racers sync.WaitGroup
	for range 6 {
		racers.Go(func() { w.invoke(t.Context()) })
	}
	racers.Wait()
	w.clock.Advance(48 * time.Hour)
	w.invoke(t.Context())

	w.expect(false, "Staged")
	if b, _ := w.store.Get(blobName); !bytes.Equal(b.Data, w.disk) || w.store.TakeCounts().Uploaded != 4*vhdsim.MiB+512 {
		t.Error("the blob differs, or a page was sent twice")
	}
	for _, part := range []string{"Mirror scos", "--os-vhd-uri " + blobsim.Container + "/" + blobName + "\n", "providerSpec.value.image.resourceID"} {
		if !strings.Contains(w.sent[0].Text, part) {
			t.Errorf("no %q in:\n%s", part, w.sent[0].Text)
		}
	}
	moved := w.handler.Config.Mirrors[0]
	moved.Azure = &config.Azure{Container: blobsim.Container + "2"}
	if !staged.Due(t.Context(), w.handler.Ledger, moved, image.X86, release, w.clock.Now()) {
		t.Error("the release is not due in a new container")
	}
}

func TestEventsThatAreNotBorneOut(t *testing.T) {
	for name, edit := range map[string][2]string{
		"another release":      {release, "9.0.20250510-0"},
		"another architecture": {"x86_64", "arm64"},
		"unknown mirror":       {`"scos"`, `"other"`},
		"mirror without azure": {`"scos"`, `"aws-only"`},
		"another source":       {`"amiferry"`, `"stranger"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.beforeAzure = func(*http.Request) { t.Error("Azure was called") }
			w.event = bytes.Replace(w.event, []byte(edit[0]), []byte(edit[1]), 1)
			if got := w.invoke(t.Context()); len(got) > 0 {
				t.Errorf("got %+v", got)
			}
			w.expect(true)
		})
	}
}

func TestAReleaseCannotLeaveTheContainer(t *testing.T) {
	w := newWorld(t)
	w.publish("../other/x", w.disk)
	w.event = bytes.Replace(w.event, []byte(release), []byte("../other/x"), 1)
	w.invoke(t.Context())
	w.expect(true, "StreamInvalid")
}

func TestTheDeadlinePausesAndTheNextEventResumes(t *testing.T) {
	w := newWorld(t)
	w.beforeAzure = func(r *http.Request) {
		if r.URL.Query().Get("comp") == "page" {
			<-r.Context().Done()
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if got := w.invoke(ctx); got[0].Reason != finding.StagePaused {
		t.Errorf("got %+v", got)
	}
	w.expect(true)
	w.beforeAzure = nil
	w.invoke(t.Context())
	w.expect(false, "Staged")
	if sent := w.store.TakeCounts().Uploaded; sent != 4*vhdsim.MiB+512 {
		t.Errorf("both runs sent %d bytes", sent)
	}
}

func TestABadReleaseRests(t *testing.T) {
	w := newWorld(t)
	w.publish(release, nil)
	w.invoke(t.Context())
	w.expect(false, "HashMismatch")
	w.clock.Advance(staged.Rest)
	w.expect(true, "HashMismatch")
	w.publish(release, w.disk)
	w.invoke(t.Context())
	w.expect(false, "HashMismatch", "Staged")
}

func TestASilencedFailureRestsOnlyUntilItCanBeSent(t *testing.T) {
	w := newWorld(t)
	w.publish(release, nil)
	book := controls.Book{Store: w.handler.Ledger, Clock: w.clock, Actor: "alice"}
	if _, err := book.Give(t.Context(), control.Control{Kind: control.Silence, Target: "*"}, time.Hour); err != nil {
		t.Fatal(err)
	}
	w.invoke(t.Context())
	w.expect(false)
	w.clock.Advance(time.Hour + time.Minute)
	w.expect(true)
	w.invoke(t.Context())
	w.expect(false, "HashMismatch")
}

func TestAFailureBesideASuccessIsNotTheLastWord(t *testing.T) {
	w := newWorld(t)
	w.publish(release, nil)
	w.beforePublish = func() { // the failed run has let go of the blob by now
		w.beforePublish = nil
		w.publish(release, w.disk)
		w.invoke(t.Context())
	}
	w.invoke(t.Context())
	w.expect(true, "Staged", "HashMismatch")
	w.invoke(t.Context())
	w.expect(false, "Staged", "HashMismatch", "Staged")
}

func TestABadSecretIsSaidOnceAndTriedAgain(t *testing.T) {
	w := newWorld(t)
	good := w.secret
	w.secret = "SECRET"
	w.invoke(t.Context())
	w.invoke(t.Context())
	w.expect(true, "AzureAccessDenied")
	w.secret = good
	w.invoke(t.Context())
	w.expect(false, "AzureAccessDenied", "Staged")
}

func TestALostNotificationIsSentLater(t *testing.T) {
	for _, reason := range []string{"Staged", "HashMismatch"} {
		w := newWorld(t)
		if reason == "HashMismatch" {
			w.publish(release, nil)
		}
		w.topicDown = true
		if _, err := w.handler.Handle(t.Context(), w.event); err == nil {
			t.Error("the failure was hidden")
		}
		w.expect(true)
		w.topicDown = false
		w.invoke(t.Context())
		w.expect(false, reason)
	}
}

func TestAnEventFromBeforeADenyStagesNothing(t *testing.T) {
	w := newWorld(t)
	_, err := ledger.Controls{Store: w.handler.Ledger}.Update(t.Context(), func(r *control.Record) {
		r.Give(control.Control{Kind: control.Deny, Target: "coreos@" + release})
	})
	if found := w.invoke(t.Context()); err != nil || len(found) > 0 {
		t.Errorf("got %v, %v", found, err)
	}
	w.expect(true)
}
