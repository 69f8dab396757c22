package upgrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// stored is what the stack has left in an account.
type stored struct {
	// Images and Snapshots hold tags, by the region and name of the image.
	Images    map[string]map[string]string `json:"images"`
	Snapshots map[string]map[string]string `json:"snapshots"`
	// Ledger holds bodies, by kind and name.
	Ledger map[string]map[string]json.RawMessage `json:"ledger"`
}

type account struct {
	ft.World
	names upgrade.Names
	// imageOf outlives the image, for the snapshots that a prune leaves behind.
	imageOf map[string]string
	cluster *rig.Cluster
	source  okd.AMI
}

func (a *account) read() stored {
	s := stored{map[string]map[string]string{}, map[string]map[string]string{}, map[string]map[string]json.RawMessage{}}
	a.names.AddImages(a.EC2, ft.Upstream, ft.Home, ft.Other)
	for _, region := range []string{ft.Home, ft.Other} {
		for _, c := range a.EC2.Copies(region) {
			s.Images[upgrade.NameOf(c)] = c.Tags
			for _, id := range c.Snapshots {
				a.imageOf[id], a.names["snapshot of "+upgrade.NameOf(c)] = upgrade.NameOf(c), id
			}
		}
		for _, snapshot := range a.EC2.Snapshots(region) {
			if name, ok := a.imageOf[snapshot.ID]; ok {
				s.Snapshots[name] = snapshot.Tags
			}
		}
	}
	for _, kind := range []string{"flight", "notified", "publishing", "sweep", "writes"} {
		items, err := a.Ledger.List(a.T.Context(), kind)
		ft.Must(a.T, err)
		s.Ledger[kind] = map[string]json.RawMessage{}
		for _, item := range items {
			s.Ledger[kind][item.Name] = item.Body
		}
	}
	return s
}

// changes lists the history, and what still waits for it in the records.
func (a *account) changes() []history.Change {
	changes, err := history.Read(a.T.Context(), a.Ledger, history.Query{})
	ft.Must(a.T, err)
	for _, r := range incident.Records(a.Ledger).List(a.T.Context()) {
		changes = append(changes, r.Pending...)
	}
	return history.Ordered(changes)
}

// withHistory puts the changes back in the records, where version 1 kept them.
func (a *account) withHistory(s stored) stored {
	for scope := range s.Ledger["notified"] {
		record := incident.Records(a.Ledger).Get(a.T.Context(), scope)
		record.Pending = a.changes()
		body, err := json.Marshal(record)
		ft.Must(a.T, err)
		s.Ledger["notified"][scope] = body
	}
	return s
}

func (a *account) keepsHistoryOf(old stored) {
	kept := a.changes()
	for _, body := range old.Ledger["notified"] {
		var record incident.Record
		ft.Must(a.T, json.Unmarshal(body, &record))
		for _, c := range record.Pending {
			if !slices.Contains(kept, c.Key()) {
				a.T.Errorf("the history has lost %+v", c)
			}
		}
	}
}

// withoutStacks cuts each mirror's claim down to its name, which is all that version 1 wrote.
func (s stored) withoutStacks() stored {
	for _, tagged := range []map[string]map[string]string{s.Images, s.Snapshots} {
		for name, tags := range tagged {
			tagged[name] = map[string]string{}
			for key, value := range tags {
				tagged[name][string(image.Claim(key).Plain())] = value
			}
		}
	}
	return s
}

// replace puts s in place of what the present code has stored.
func (a *account) replace(s stored) {
	for _, region := range []string{ft.Home, ft.Other} {
		for _, c := range a.EC2.Copies(region) {
			a.EC2.EditImage(c.Ref, func(img *ec2sim.Image) { img.Tags = s.Images[upgrade.NameOf(c)] })
		}
		for _, snapshot := range a.EC2.Snapshots(region) {
			a.EC2.EditSnapshot(snapshot.ID, func(snapshot *ec2sim.Snapshot) { snapshot.Tags = s.Snapshots[a.imageOf[snapshot.ID]] })
		}
	}
	a.Ledger.Wipe()
	for kind, bodies := range s.Ledger {
		for name, body := range bodies {
			ft.Must(a.T, a.Ledger.Put(a.T.Context(), ledger.Item{Kind: kind, Name: name, Body: body, Version: 1}))
		}
	}
}

// mirror deploys the mirror os with some more keys.
func (a *account) mirror(keys string) {
	a.Configure("copies: {encrypted: false}\nmirrors: [{name: os, source: {owner: %q, name: os-*, region: us-east-1}, regions: eu-west-1, %s}]", ft.Publisher, keys)
}

func (a *account) copy(source image.Image, region string) {
	_, err := a.Copy(a.T.Context(), okdsim.Object("{sourceImageId: %s, sourceRegion: us-east-1, regions: [%s]}", source.ID, region))
	ft.Must(a.T, err)
}

func (a *account) prune() {
	a.Clock.Advance(24 * time.Hour)
	a.Emit(ft.Read(a.T, programs.Root(a.T), "events", "prune-due.json"))
	_, err := a.Deliver(a.T.Context())
	ft.Must(a.T, err)
}

// repair installs a cluster with an adopted set, and lets the stack repair it.
func (a *account) repair(mcoReverts bool) {
	a.Configure("clusters: [{name: prod, region: eu-west-1, kubeconfigSecret: prod}]")
	release, err := okdsim.Publish(a.EC2, okdsim.Stream("9.0.20250510-0"))
	ft.Must(a.T, err)
	a.source = okd.AMI{ID: release.Source(image.X86).ID}
	a.cluster, err = a.Install(a.T.Context(), "prod", okdsim.Options{Stream: release.JSON, Fallback: mcoReverts})
	ft.Must(a.T, err)
	ft.Must(a.T, a.cluster.AddSet(a.T.Context(), okdsim.Set{Name: "worker", AMI: a.source, Annotations: map[string]string{"amiferry/adopted": "2026-08-01T09:00:00Z"}}))
	set, err := a.cluster.Set(a.T.Context(), "worker")
	ft.Must(a.T, err)
	a.names["uid"] = string(set.UID)
	a.Settle()
}

func (a *account) undoRepair() {
	ft.Must(a.T, a.cluster.SetAMI(a.T.Context(), "worker", a.source))
}

type topicDown struct{}

func (topicDown) Publish(context.Context, notify.Message) error {
	return errors.New("the topic is down")
}

// Each case stops the stack in some state, which must be stored as version 1
// stored it. The stack then carries on from version 1's own tags and ledger.
func TestVersion1StateIsWrittenAndResumed(t *testing.T) {
	const sharing = "shareWith: ['444455556666', '777788889999']"
	for name, tc := range map[string]struct {
		before, after func(*account)
		// told is all that is notified after the upgrade and one more sweep.
		told []string
	}{
		"copy-pending": {
			before: func(a *account) { a.copy(a.Release("os-1"), ft.Home) },
			told:   []string{"changed CopyReady"},
		},
		"copy-via": {
			before: func(a *account) {
				source := a.Release("os-1")
				a.copy(source, ft.Home)
				a.Settle()
				a.read()
				a.EC2.Deregister(source.Ref)
				a.Configure("region: eu-west-1")
				a.copy(source, ft.Other)
			},
			told: []string{"changed CopyReady"},
		},
		"copy-given-up-for-lost": {
			before: func(a *account) {
				a.EC2.InvisibleFor = 20 * time.Minute
				a.copy(a.Release("os-1"), ft.Home)
				for range 3 {
					a.Pass(ft.Interval)
				}
			},
			told: []string{"changed CopyReady"},
		},
		"sharing-unfinished": {
			before: func(a *account) {
				a.mirror(sharing)
				a.Release("os-1")
				a.EC2.Fail("ModifyImageAttribute", ft.Home, 100, ec2sim.ErrDenied)
				a.Settle()
			},
			// Only the tag says that the snapshot's access is amiferry's to take away.
			after: func(a *account) { a.mirror("") },
			told:  []string{"changed Shared"},
		},
		"shared-and-denied": {
			before: func(a *account) {
				a.mirror(sharing)
				old := a.Release("os-1")
				a.Settle()
				a.Release("os-2")
				a.Settle()
				a.mirror(sharing + ", deny: " + old.ID)
				a.Tick()
			},
			after: func(a *account) {
				a.EC2.TakeCalls()
				a.Tick()
				writes := a.EC2.TakeCalls().Writes()
				ft.Equal(a.T, "all writes, and those that take a claim over", []int{len(writes), writes.Count("CreateTags", "")}, []int{2, 2})
				a.Tick()
				ft.Equal(a.T, "later writes", a.EC2.TakeCalls().Writes(), nil)
			},
		},
		"prune-unfinished": {
			before: func(a *account) {
				a.mirror("prune: {keep: 1}")
				old := a.Release("os-1")
				a.Settle()
				a.Release("os-2")
				a.Settle()
				a.read()
				a.EC2.EditSnapshot(a.CopyOf(old.Ref, ft.Home).Snapshots[0], func(s *ec2sim.Snapshot) { s.Locked = true })
				a.prune()
			},
			after: func(a *account) {
				for _, s := range a.EC2.Snapshots(ft.Home) {
					a.EC2.EditSnapshot(s.ID, func(s *ec2sim.Snapshot) { s.Locked = false })
				}
				a.prune()
			},
			told: []string{"changed Pruned", "ok Cleared"},
		},
		"publish-unconfirmed": {
			before: func(a *account) {
				a.mirror("publish: /os")
				a.Release("os-1")
				a.Settle()
				a.Release("os-2")
				a.EC2.Fail("PutParameter", ft.Home, 100, ec2sim.ErrDenied)
				a.Settle()
			},
			after: func(a *account) { a.EC2.SetParameter(ft.Home, "/os/x86_64", a.names["eu-west-1/os-2"]) },
			told:  []string{"changed Published"},
		},
		"patch-undone": {
			before: func(a *account) {
				a.repair(false)
				for range 3 {
					a.undoRepair()
					a.Pass(ft.Interval)
				}
			},
			// The set is not patched again, and the open alert is not sent again.
		},
		"held-and-not-yet-notified": {
			before: func(a *account) {
				a.Notifier.Publisher = topicDown{}
				a.repair(true)
				ft.Must(a.T, a.cluster.AddSet(a.T.Context(), okdsim.Set{Name: "wrong", InstanceType: "c9.huge", AMI: a.source}))
				a.Pass(ft.Interval)
			},
			after: func(a *account) { a.Notifier.Publisher = a.Rig },
			told:  []string{"attention NoWantedSource", "changed ImageMissing", "changed OptedOut", "changed OptedOut"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := &account{World: ft.New(t, "region: eu-west-1"), names: upgrade.Names{}, imageOf: map[string]string{}}
			tc.before(a)
			// A set's own marks now say whether its last patch was made under the opt-out.
			a.names.Check(t, name+".json", a.withHistory(a.read()).withoutStacks(), "machineset/worker.held")

			var old stored
			a.names.Load(t, name+".json", &old)
			a.replace(old)
			a.EC2.Heal()
			a.TakeMessages()
			if tc.after != nil {
				tc.after(a)
			}
			a.Pass(a.EC2.CopyTime)
			ft.Equal(t, "told", slices.Sorted(slices.Values(a.Told())), tc.told)
			a.keepsHistoryOf(old)
		})
	}
}

// A wake-up can be in the queue during a deployment, so both releases must agree on it.
func TestVersion1Wakeups(t *testing.T) {
	w := ft.New(t, `{region: eu-west-1, clusters: [{name: prod, kubeconfigSecret: prod, prune: {keep: 1}}, {name: a.example.com, kind: kops}]}`)
	var events []json.RawMessage
	var none upgrade.Names
	none.Load(t, "events.json", &events)
	for _, event := range events {
		w.Clock.Advance(time.Hour)
		_, err := w.Triage(t.Context(), event)
		ft.Must(t, err)
	}
	type queued struct {
		Group string          `json:"group"`
		Body  json.RawMessage `json:"body"`
	}
	var written, old []queued
	for _, m := range w.TakeWakeups() {
		body, err := json.Marshal(m.Wakeup)
		ft.Must(t, err)
		written = append(written, queued{m.Group, body})
	}
	none.Check(t, "wakeups.json", written)

	none.Load(t, "wakeups.json", &old)
	for i := range old {
		var m triage.Message
		ft.Must(t, json.Unmarshal(old[i].Body, &m.Wakeup))
		_, err := w.Reconcile(t.Context(), m)
		ft.Must(t, err)
		old[i].Body, err = json.Marshal(m.Wakeup)
		ft.Must(t, err)
	}
	none.Check(t, "wakeups.json", old)
}
