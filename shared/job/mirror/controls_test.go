package mirror_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/control"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func (w world) give(kind control.Kind, target string) {
	_, err := w.Book().Give(w.T.Context(), control.Control{Kind: kind, Target: target}, 0)
	ft.Must(w.T, err)
}

func TestUnderAFreezeAParameterLeavesADeniedReleaseBackwards(t *testing.T) {
	w := newWorld(t, byName, publishes)
	w.release(1)
	w.Settle()
	bad := w.release(2)
	w.Settle()
	w.give(control.Freeze, "")
	w.release(3)
	w.Settle()
	w.give(control.Deny, bad.ID)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")
}

func TestUnderAFreezeAParameterLeavesAGoneImageBackwards(t *testing.T) {
	w := newWorld(t, byName, publishes)
	w.release(1)
	w.Settle()
	gone := w.release(2)
	w.Settle()
	w.give(control.Freeze, "")
	w.release(3)
	w.Settle()
	w.EC2.Deregister(w.CopyOf(gone.Ref, ft.Home).Ref)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")
}

func TestUnderAFreezeAGoneImageIsNotReplacedByOneThatWasOnItsWay(t *testing.T) {
	w := newWorld(t, byName, publishes)
	w.release(1)
	w.Settle()
	gone := w.release(2)
	w.Settle()
	w.release(3)
	w.Tick()
	w.Clock.Advance(time.Second)
	w.give(control.Freeze, "")
	w.Settle()
	w.EC2.Deregister(w.CopyOf(gone.Ref, ft.Home).Ref)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")
}

// With no config, the CLI cannot know which mirror an image belongs to, and stores its id.
func TestAControlThatHasOnlyAnIDCoversTheWholeRelease(t *testing.T) {
	w := newWorld(t, byName, publishes)
	w.release(1)
	w.Settle()
	first := w.Release("os-2-amd64")
	w.Release("os-2-x86_64")
	w.give(control.Deny, first.ID)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")
}

func TestUnreadControlsMakeNoRecallOfAThinnedOutRelease(t *testing.T) {
	w := newWorld(t, byName, publishes+", soak: 1h")
	denied := w.Release("os-9.6.0_HVM-20260101")
	w.Settle()
	w.give(control.Deny, denied.ID)
	thinnedOut := w.Release("os-9.4.1_HVM-20260201")
	w.Settle()
	w.Pass(2 * time.Hour)
	w.Release("os-9.4.2_HVM-20260301")
	w.EC2.Deregister(thinnedOut.Ref)
	w.Settle()
	ft.Equal(t, "published while the latest soaks", w.published(ft.Home), thinnedOut.Name)

	controls, err := w.Ledger.Get(t.Context(), "controls", "all")
	ft.Must(t, err)
	ft.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{"controls": 7}`), Version: controls.Version + 1, Lasting: true}))
	w.Tick()
	ft.Equal(t, "published with the controls unread", w.published(ft.Home), thinnedOut.Name)

	controls.Version += 2
	ft.Must(t, w.Ledger.Put(t.Context(), controls))
	ft.Says(t, w.Tick(), "ok Published", thinnedOut.Name)
}
