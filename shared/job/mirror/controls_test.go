package mirror_test

import (
	"testing"
	"time"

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
