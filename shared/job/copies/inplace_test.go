package copies_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestNoTwinOfAnOwnImage(t *testing.T) {
	const (
		id       = "11111111-2222-3333-4444-555555555555"
		key      = "arn:aws:kms:eu-west-1:111122223333:key/" + id
		plain    = "copies: {encrypted: false}"
		namedKey = "copies: {kmsKeys: {eu-west-1: " + id + "}}"
	)
	for name, tc := range map[string]struct {
		config, owner, key string
		inPlace            bool
	}{
		"unencrypted, as asked":         {plain, ec2sim.Account, "", true},
		"encrypted, as asked":           {"{}", ec2sim.Account, key, true},
		"encrypted for good":            {plain, ec2sim.Account, key, true},
		"under the key that was asked":  {namedKey, ec2sim.Account, key, true},
		"under another key":             {namedKey, ec2sim.Account, "arn:aws:kms:eu-west-1:111122223333:key/other", false},
		"yet to be encrypted":           {"{}", ec2sim.Account, "", false},
		"another account's, to be kept": {plain, ft.Publisher, "", false},
	} {
		w := newWorld(t, tc.config)
		w.source = w.Release("own-1", func(img *ec2sim.Image) {
			img.Region, img.Owner, img.Encrypted, img.KMSKey = ft.Home, tc.owner, tc.key != "", tc.key
		})
		r := w.ask(image.ManualClaim)
		ft.Equal(t, name, r.State == copies.Available && r.ImageID == w.source.ID, tc.inPlace)
		ft.Equal(t, name+": wrote nothing", len(w.EC2.TakeCalls().Writes()) == 0, tc.inPlace)
	}
}

func TestACopyThatIsAskedForInPlaceIsClaimed(t *testing.T) {
	w := newWorld(t, "copies: {kmsKeys: {eu-west-1: alias/images}}")
	w.ask(prod)
	made := w.after(time.Hour).ImageID
	r := w.ask(image.ManualClaim, func(r *copies.Request) { r.Source = w.theCopy().Ref })
	ft.Equal(t, "answer", r.ImageID, made)
	ft.Equal(t, "claims", w.claims(), []image.Claim{prod, image.ManualClaim})
}

func TestDisabledCopyIsNotMadeAgain(t *testing.T) {
	w := newWorld(t, "{}")
	w.ask(prod)
	made := w.after(time.Hour).ImageID
	w.EC2.Disable(w.theCopy().Ref)
	for _, config := range []string{"{}", "copies: {encrypted: false}"} {
		w.Configure("%s", config)
		ft.Says(t, []finding.Finding{w.ask(image.ManualClaim).News()}, "attention CopyDisabled", "enable-image --image-id "+made)
		w.Settle()
		ft.Equal(t, "copies", w.attempts(), []string{"1 disabled"})
	}
}

func TestSlowCopyIsNotCalledDead(t *testing.T) {
	for name, slow := range map[string]func(*ec2sim.Sim){
		"invisible for under 5 minutes": func(s *ec2sim.Sim) { s.InvisibleFor = 5*time.Minute - time.Second },
		"found only by its id":          func(s *ec2sim.Sim) { s.UnlistedFor = time.Hour },
	} {
		w := newWorld(t, "{}")
		slow(w.EC2)
		w.ask(prod)
		for range 20 {
			w.after(time.Minute)
		}
		ft.Equal(t, name, w.attempts(), []string{"1 available"})
		ft.Equal(t, name+": answer", w.after(time.Minute).State, copies.Available)
	}
}

func TestTagPolicyViolation(t *testing.T) {
	w := newWorld(t, "copies: {tags: {kms-team: platform}}")
	w.EC2.TagPolicy = map[string][]string{"kms-team": {"Platform"}}
	ft.Says(t, []finding.Finding{w.ask(prod).News()}, "attention TagPolicyViolation", "copies.tags")

	w.EC2.TagPolicy = map[string][]string{string(image.ManualClaim): nil}
	w.ask(prod)
	w.after(time.Hour)
	ft.Says(t, []finding.Finding{w.ask(image.ManualClaim).News()}, "attention TagPolicyViolation", string(image.ManualClaim))
}

func TestUnaskedEncryptionIsTold(t *testing.T) {
	w := newWorld(t, "copies: {encrypted: false}")
	w.EC2.DefaultKeys = map[string]string{ft.Home: ""}
	w.ask(prod)
	ft.Says(t, []finding.Finding{w.after(time.Hour).News()}, "ok CopyReady", "encrypts by default")
}

func TestDisabledSourceIsNotServedFromACopy(t *testing.T) {
	w := newWorld(t, "copies: {encrypted: false}")
	w.source = w.Release("own-1", func(img *ec2sim.Image) { img.Owner = ec2sim.Account })
	w.ask(prod)
	w.after(time.Hour)
	w.EC2.Disable(w.source.Ref)
	r := w.ask(image.ManualClaim, func(r *copies.Request) { r.Regions = []string{ft.Other, ft.Home} })
	ft.Says(t, []finding.Finding{r.News()}, "attention SourceGone", "enable-image --image-id "+w.source.ID)
}
