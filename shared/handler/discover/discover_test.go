package discover_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"

	"github.com/amiferry/amiferry/shared/client/bus"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const own = `mirrors: [{name: own, source: {owner: self, name: "own-*", region: eu-west-1}, regions: [eu-west-1, eu-central-1]}]`

func ownImage(img *ec2sim.Image) {
	img.Ref, img.Owner = image.Ref{Region: ft.Home, ID: "ami-0a1b2c3d4e5f60718"}, ec2sim.Account
}

func TestSamplesAnnounceWhatLacksACopy(t *testing.T) {
	const announced = `{"mirror":"own","sourceImageId":"ami-0a1b2c3d4e5f60718","sourceRegion":"eu-west-1"}`
	for name, want := range map[string][]string{"schedule.json": {announced}, "ami-available.json": {announced}, "upstream-image-discovered.json": nil} {
		w := ft.New(t, own)
		w.Release("own-1", ownImage)
		w.TakeEvents()
		_, err := w.Discover(t.Context(), ft.Read(t, "../../../events", name))
		ft.Must(t, err)
		var details []string
		for _, payload := range w.TakeEvents() {
			var e struct{ Detail json.RawMessage }
			ft.Must(t, json.Unmarshal(payload, &e))
			details = append(details, string(e.Detail))
		}
		ft.Equal(t, name, details, want)
		ft.Equal(t, name+": writes", w.EC2.TakeCalls().Writes(), nil)
	}
}

func TestOwnImageNeedsNoScheduleAndItsCopyIsNoRelease(t *testing.T) {
	w := ft.New(t, own)
	w.Release("own-1", ownImage)
	_, err := w.Deliver(t.Context())
	ft.Must(t, err)
	ft.Equal(t, "copies before any sweep", w.Names(ft.Other), []string{"own-1"})
	w.Settle()
	w.Ledger.Wipe()
	w.Settle()
	ft.Equal(t, "CopyImage calls", w.EC2.TakeCalls().Count("CopyImage", ""), 2)
}

func TestVersion1Answer(t *testing.T) {
	w := ft.New(t, `mirrors: [{name: os, source: {owner: "999988887777", name: "os-*", region: us-east-1}, regions: [eu-west-1], publish: /os}]`)
	w.Release("os-1")
	w.Tick()
	w.Clock.Advance(w.EC2.CopyTime)
	answer, err := w.Discover(t.Context(), w.Events.Schedule(ft.Home))
	ft.Must(t, err)
	ft.Keeps(t, "answer.json", answer)
}

func TestIdleSweepGrowsWithRegions(t *testing.T) {
	regions := strings.Fields("eu-west-1 eu-west-2 eu-west-3 eu-north-1 eu-central-1 us-east-2 us-west-1 us-west-2 ca-central-1 sa-east-1")
	for _, mirrors := range []int{2, 20} {
		config := "copies: {encrypted: false}\nmirrors:\n"
		for i := range mirrors {
			config += fmt.Sprintf(`- {name: m%d, source: {owner: %q, name: "m%[1]d-*", region: us-east-1}, regions: [%[3]s], shareWith: ["444455556666"], publish: /m%[1]d}`+"\n",
				i, ft.Publisher, strings.Join(regions, ", "))
		}
		w := ft.New(t, "%s", config)
		for i := range mirrors {
			w.Release(fmt.Sprintf("m%d-1", i))
		}
		w.Tick()
		w.Clock.Advance(w.EC2.CopyTime)
		w.TakeEvents()
		w.Tick()
		busy := w.EC2.TakeCalls()
		for _, action := range []string{"CopyImage", "ModifyImageAttribute", "PutParameter"} {
			ft.Equal(t, action+" calls on the way", busy.Count(action, ""), mirrors*len(regions))
		}
		w.TakeMessages()
		items := func() (all []ledger.Item) {
			for _, kind := range []string{"flight", "publishing", "notified"} {
				list, err := w.Ledger.List(t.Context(), kind)
				ft.Must(t, err)
				all = append(all, list...)
			}
			return all
		}
		before := items()

		w.Pass(ft.Interval)
		idle := w.EC2.TakeCalls()
		ft.Equal(t, "writes", idle.Writes(), nil)
		ft.Equal(t, "told", w.Told(), nil)
		ft.Equal(t, "ledger", items(), before)
		ft.Equal(t, "calls in the source", idle.Count("", ft.Upstream), mirrors)
		for _, region := range regions {
			// One list, and the sharing of two images and their snapshots.
			ft.Equal(t, fmt.Sprint("EC2 calls of ", mirrors, " mirrors in ", region), idle.Count("", region)-idle.Count("GetParameters", region), 5)
		}
	}
}

func TestEventBridgeGetsEveryBatchAndReportsRefusals(t *testing.T) {
	var sizes []int
	cfg := ft.New(t, "{}").EC2.Config(ec2sim.Account, ft.Home)
	cfg.HTTPClient = &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var in struct {
			Entries []struct{ Source, DetailType string }
		}
		ft.Must(t, json.NewDecoder(r.Body).Decode(&in))
		ft.Equal(t, "kind", in.Entries[0].Source+": "+in.Entries[0].DetailType, "amiferry: Upstream Image Discovered")
		fmt.Fprintf(out, `{"FailedEntryCount": %d}`, 1-min(len(sizes), 1))
		sizes = append(sizes, len(in.Entries))
	})}}
	events := make([]event.Announcement, 23)
	for i := range events {
		events[i] = event.Announcement{Type: event.TypeImageDiscovered, Detail: event.ImageDiscovered{Mirror: "os"}}
	}
	err := bus.EventBridge{Client: eventbridge.NewFromConfig(cfg)}.Put(t.Context(), events)
	ft.Equal(t, "error", fmt.Sprint(err), "announce Upstream Image Discovered: EventBridge refused 1 of 10")
	ft.Equal(t, "batches", sizes, []int{10, 10, 3})
}
