package mirror_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/mirroring"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestACopysIDDeniesAfterTheCopyHasGone(t *testing.T) {
	for name, tc := range map[string]struct{ seenInDeny, earlierRelease bool }{
		"denied, then deregistered":  {seenInDeny: true},
		"deregistered, then denied":  {},
		"made by an earlier release": {earlierRelease: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, byParameter, publishes)
			w.release(1)
			w.Settle()
			bad := w.release(2).Ref
			w.Settle()
			c := w.CopyOf(bad, ft.Home).Ref
			if tc.earlierRelease {
				w.Ledger.Wipe()
				w.Tick()
			}
			w.set("%s, deny: [%s]", publishes, c.ID)
			if tc.seenInDeny {
				w.Ledger.Wipe()
				w.Tick()
			}
			w.EC2.Deregister(c)
			for range 3 {
				w.Settle()
			}
			ft.Equal(t, "copies", w.Names(ft.Home), []string{"os-1"})
			ft.Equal(t, "published", w.published(ft.Home), "os-1")
			w.quiet()
		})
	}
}

func TestAnUnpublishedCopysIDIsRememberedToo(t *testing.T) {
	w := newWorld(t, byName, publishes+", soak: 1h")
	bad := w.release(1).Ref
	w.Settle()
	c := w.CopyOf(bad, ft.Home).Ref
	w.EC2.Deregister(c)
	w.set("%s, deny: [%s]", publishes, c.ID)
	ft.Equal(t, "findings", ft.Gist(w.Settle()), []string{"ok ImageDenied"})
}

func TestAGoneCopyStillHoldsWhileTheLedgerIsUnread(t *testing.T) {
	w := newWorld(t, byName, bothPublish)
	w.release(1)
	w.Settle()
	bad := w.release(2).Ref
	w.Settle()
	c := w.CopyOf(bad, ft.Other).Ref
	w.set("%s, deny: [%s]", bothPublish, c.ID)
	w.Tick()
	w.EC2.Deregister(c)
	ft.Says(t, w.cli(ft.Home, broken{w.Ledger, true}, mirroring.Pass{}), "waiting ImageDenied", "os-2")
	ft.Equal(t, "published", w.publishedInBoth(), []string{"os-1", "os-1"})
}

func TestAnIDThatNeverNamedAnythingIsReported(t *testing.T) {
	const typo = "ami-0123456789abcdef0"
	w := newWorld(t, byParameter, publishes)
	uncopied, withdrawn := w.release(1), w.release(2)
	w.release(3)
	w.set("%s, deny: [%s, %s, %s]", publishes, uncopied.ID, withdrawn.ID, typo)
	w.cli(ft.Home, w.Ledger, mirroring.Pass{DryRun: true})
	records, err := w.Ledger.List(t.Context(), "denied")
	ft.Must(t, err)
	ft.Equal(t, "records after a dry run", records, nil)

	w.Settle()
	w.EC2.Deregister(withdrawn.Ref)
	var unknown []string
	for _, f := range w.Tick() {
		if f.Reason == finding.DenyUnknown && f.State == finding.Warning {
			unknown = append(unknown, f.Name())
		}
	}
	ft.Equal(t, "reported", unknown, []string{typo})
	ft.Equal(t, "published", w.published(ft.Home), "os-3")
}

func TestADisabledCopyOutlastsPruningWhereUpstreamCanGoBack(t *testing.T) {
	w := newWorld(t, byParameter, publishes+", prune: {keep: 1}")
	bad := w.release(1)
	w.Settle()
	w.EC2.Disable(w.CopyOf(bad.Ref, ft.Home).Ref)
	w.release(2)
	w.Settle()
	w.Pass(8 * 24 * time.Hour)
	w.Prune()
	w.Prune() // deleting the other region's copy could free this one

	w.offer(bad)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-2")
}
