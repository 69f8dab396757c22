package mirror_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const (
	prod    = "333344445555"
	staging = "222233334444"
	// hubsImages are in a region where no copy is.
	hubsImages = `{owner: self, name: "os-*", region: us-east-1}`
)

func in(accounts ...string) string {
	return publishes + `, accounts: ["` + strings.Join(accounts, `", "`) + `"]`
}

func (w world) copyIn(account string, source image.Ref) (found ec2sim.Image) {
	for _, c := range w.EC2.Copies(ft.Home) {
		if c.Owner == account && c.Tags[image.TagSourceImage] == source.ID {
			found = c
		}
	}
	return found
}

func (w world) publishedIn(account string) string {
	return w.EC2.Parameter(ft.Home, "arn:aws:ssm:eu-west-1:"+account+":parameter/os/x86_64")
}

func (w world) releasePrivately(name string) image.Image {
	return w.Release(name, func(img *ec2sim.Image) { img.Public, img.Owner = false, ec2sim.Account })
}

func (w world) accessTo(img image.Image) (with [2][]string) {
	w.EC2.EditImage(img.Ref, func(img *ec2sim.Image) { with[0] = img.SharedWith })
	w.EC2.EditSnapshot(img.Snapshots[0], func(s *ec2sim.Snapshot) { with[1] = s.SharedWith })
	return with
}

func TestADisabledCopyDeniesItsReleaseInEveryAccount(t *testing.T) {
	w := newWorld(t, byParameter, in(prod, staging)+", prune: {keep: 1}")
	good := w.release(1).Ref
	w.Settle()
	bad := w.release(2).Ref
	w.Settle()
	disabled := w.copyIn(staging, bad).Ref
	w.EC2.Disable(disabled)
	ft.Says(t, w.Tick(), "ok CopyDisabled", "in account "+staging)
	for _, account := range []string{prod, staging} {
		ft.Equal(t, "after one sweep, the parameter of "+account, w.publishedIn(account), w.copyIn(account, good).ID)
	}

	w.EC2.Trust(staging, false)
	w.Settle()
	ft.Equal(t, "while staging cannot be read", w.publishedIn(prod), w.copyIn(prod, good).ID)
	w.EC2.Trust(staging, true)
	w.EC2.Enable(disabled)
	w.Tick()
	ft.Equal(t, "once it is enabled", w.publishedIn(prod), w.copyIn(prod, bad).ID)
}

func TestANewAccountStartsBeforeTheDisabledRelease(t *testing.T) {
	w := newWorld(t, byName, in(staging))
	good, bad := w.release(1).Ref, w.release(2).Ref
	w.Settle()
	w.EC2.Disable(w.copyIn(staging, bad).Ref)
	w.set("%s", in(prod, staging))
	w.Settle()
	ft.Equal(t, "prod's copy of the bad release", w.copyIn(prod, bad).ID, "")
	ft.Equal(t, "prod publishes the good one", w.publishedIn(prod) != "" && w.publishedIn(prod) == w.copyIn(prod, good).ID, true)
}

func TestPruningKeepsWhatDeniesInOtherAccounts(t *testing.T) {
	w := newWorld(t, byParameter, in(prod, staging)+", prune: {keep: 1}")
	good := w.release(1).Ref
	w.Settle()
	bad := w.release(2).Ref
	w.Settle()
	w.EC2.Disable(w.copyIn(staging, bad).Ref)
	pruneIn := func(account string) {
		w.Pass(8 * 24 * time.Hour)
		w.Fleet().Prune(t.Context(), w.Organization(env.Reconcile).In(account), prune.Request{Regions: []string{ft.Home}})
	}
	w.Tick()
	pruneIn(prod)
	ft.Equal(t, "prod's fallback", w.copyIn(prod, good).State, image.Available)
	w.release(3)
	w.Settle()
	pruneIn(staging)
	ft.Equal(t, "the disabled copy", w.copyIn(staging, bad).State, image.Disabled)
}

func TestALoanEndsWhenTheMemberLeaves(t *testing.T) {
	for name, tc := range map[string]struct {
		leave func(world)
		want  [2][]string
	}{
		"the mirror's accounts": {func(w world) { w.set("%s", in(staging)) }, [2][]string{{staging}, {staging}}},
		"with the mirror":       {func(w world) { w.Configure("{}") }, [2][]string{{staging}, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hubsImages, in(prod, staging))
			img := w.releasePrivately("os-1")
			w.EC2.EditImage(img.Ref, func(img *ec2sim.Image) { img.SharedWith = []string{staging} })
			w.Settle()
			w.Settle()
			ft.Equal(t, "lent", w.accessTo(img), [2][]string{{staging, prod}, {staging, prod}})
			tc.leave(w)
			ft.Says(t, w.Tick(), "changed Revoked", prod)
			ft.Equal(t, "access", w.accessTo(img), tc.want)
			w.quiet()
		})
	}
}

func TestALoanThatAmiferryMayNotEnd(t *testing.T) {
	for gist, prepare := range map[string]func(world){
		"attention AccessLeft":        func(w world) { w.EC2.Fail("ModifyImageAttribute", "", -1, ec2sim.ErrDenied) },
		"attention AccessUnexplained": func(w world) { w.Ledger.Wipe(); w.Tick() },
	} {
		t.Run(gist, func(t *testing.T) {
			w := newWorld(t, hubsImages, in(prod))
			img := w.releasePrivately("os-1")
			w.Settle()
			prepare(w)
			w.Configure("{}")
			w.Tick()
			findings := w.Tick()
			ft.Says(t, findings, gist, "--image-id "+img.ID)
			ft.Says(t, findings, gist, "--snapshot-id "+img.Snapshots[0])
			w.TakeMessages()
			w.EC2.EditImage(img.Ref, func(img *ec2sim.Image) { img.SharedWith = nil })
			w.EC2.EditSnapshot(img.Snapshots[0], func(s *ec2sim.Snapshot) { s.SharedWith = nil })
			w.quiet()
			ft.Equal(t, "told, once a person has ended it", w.Told(), []string{"ok Cleared"})
		})
	}
}

func TestGrantsOfAMemberThatLeaves(t *testing.T) {
	start := func() (world, ec2sim.Image) {
		w := newWorld(t, byName, in(prod)+`, shareWith: ["`+alice+`"]`)
		ref := w.release(1).Ref
		w.Settle()
		return w, w.copyIn(prod, ref)
	}
	w, c := start()
	w.Configure("accounts: [{id: %q}]", prod)
	w.Tick()
	ft.Equal(t, "if it stays in the config", w.accessTo(c.Image), [2][]string{})

	w, c = start()
	hub := w.Jobs().Mirrors
	if _, err := hub.Forget(t.Context(), prod, false); err == nil {
		t.Error("a grant that the config asks for was forgotten")
	}
	w.Configure("{}")
	w.EC2.TakeCalls()
	findings := w.Tick()
	ft.Says(t, findings, "attention AccessLeft", "--image-id "+c.ID)
	ft.Says(t, findings, "attention AccessLeft", "amiferry mirror --forget "+prod)
	ft.Equal(t, "its account", findings[0].Account, prod)
	ft.Equal(t, "calls", w.EC2.TakeCalls(), nil)
	for _, dryRun := range []bool{true, false} {
		_, err := w.Jobs().Mirrors.Forget(t.Context(), prod, dryRun)
		ft.Must(t, err)
		left := slices.ContainsFunc(w.Tick(), func(f finding.Finding) bool { return f.Reason == finding.AccessLeft })
		ft.Equal(t, "still reported", left, dryRun)
	}
}

// These are the steps of docs/guide/removing.md.
func TestRemovingEveryMirrorLeavesNoAccess(t *testing.T) {
	w := newWorld(t, hubsImages, in(ec2sim.Account, prod)+`, shareWith: ["`+alice+`"]`)
	lent := w.releasePrivately("os-1")
	w.Settle()
	w.Settle()
	images := []image.Image{lent, w.copyIn(ec2sim.Account, lent.Ref).Image, w.copyIn(prod, lent.Ref).Image}
	for i, with := range []string{prod, alice, alice} {
		ft.Equal(t, "access before", w.accessTo(images[i]), [2][]string{{with}, {with}})
	}
	w.Configure("accounts: [{id: %q}]", prod)
	w.Tick()
	for _, img := range images {
		ft.Equal(t, "access to "+img.ID, w.accessTo(img), [2][]string{})
	}
}
