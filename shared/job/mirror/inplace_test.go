package mirror_test

import (
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const ownImages = `{owner: self, name: "os-*", region: eu-west-1}`

func (w world) build(name string) image.Image {
	return w.Release(name, func(img *ec2sim.Image) { img.Region, img.Owner, img.Public = ft.Home, ec2sim.Account, false })
}

func TestOwnImageServesItsOwnRegion(t *testing.T) {
	w := newWorld(t, ownImages, bothPublish)
	first := w.build("os-1")
	w.Settle()
	second := w.build("os-2")
	w.Settle()
	ft.Equal(t, "copies at home", w.Names(ft.Home), nil)
	ft.Equal(t, "published", []string{w.EC2.Parameter(ft.Home, "/os/x86_64"), w.published(ft.Other)}, []string{second.ID, "os-2"})
	w.EC2.TakeCalls()
	w.Tick()
	ft.Equal(t, "writes of an idle sweep", w.EC2.TakeCalls().Writes(), nil)
	w.set("%s, deny: [%s]", bothPublish, second.ID)
	w.Tick()
	ft.Equal(t, "after a deny", w.EC2.Parameter(ft.Home, "/os/x86_64"), first.ID)
}

func TestOwnStreamServesItsOwnRegion(t *testing.T) {
	w := newWorld(t, byStream, "regions: [us-east-1], publish: /os")
	own := w.Release("os-1", func(img *ec2sim.Image) { img.Owner = ec2sim.Account })
	w.offer(own)
	w.Settle()
	ft.Equal(t, "copies", w.Names(ft.Upstream), nil)
	ft.Equal(t, "published", w.EC2.Parameter(ft.Upstream, "/os/x86_64"), own.ID)
}

// The parameter moves on each day, and its owner deletes what it named before.
func TestOwnParameterSoaksThroughACopy(t *testing.T) {
	w := newWorld(t, `{ssmParameter: /built, region: eu-west-1}`, bothPublish+", soak: 36h")
	for _, name := range []string{"os-1", "os-2", "os-3"} {
		built := w.build(name)
		w.EC2.SetParameter(ft.Home, "/built", built.ID)
		w.Settle()
		w.Pass(24 * time.Hour)
		w.EC2.Deregister(built.Ref)
	}
	ft.Equal(t, "published", []string{w.published(ft.Home), w.published(ft.Other)}, []string{"os-2", "os-2"})
}

func TestOwnImageIsSharedThroughACopy(t *testing.T) {
	w := newWorld(t, ownImages, shares(alice))
	ref := w.build("os-1").Ref
	w.Settle()
	ft.Equal(t, "access", w.access(ref), [2][]string{{alice}, {alice}})
	ft.Equal(t, "access to the source", w.EC2.Images(ft.Home)[0].SharedWith, nil)
}

func TestEncryptionByDefault(t *testing.T) {
	w := newWorld(t, byName, shares(alice))
	w.EC2.DefaultKeys = map[string]string{ft.Home: ""}
	w.release(1)
	ft.Says(t, w.Settle(), "attention KeyNotShareable", "copies.kmsKeys.eu-west-1")
	w.Configure("copies: {kmsKeys: {eu-west-1: alias/images}}\nmirrors: [{name: os, source: %s, %s}]", byName, shares(alice))
	ft.Equal(t, "after the cure", ft.Gist(w.Settle()), []string{"changed Shared", "ok Mirrored"})

	w = newWorld(t, byName, shares(alice))
	w.EC2.DefaultKeys = map[string]string{ft.Home: "alias/own-default"}
	ref := w.release(1).Ref
	w.Settle()
	ft.Equal(t, "under a default key of the account's own", w.access(ref), [2][]string{{alice}, {alice}})
}

func TestSharedParameter(t *testing.T) {
	const arn = "arn:aws:ssm:us-east-1:999988887777:parameter/os/x86_64"
	w := newWorld(t, `{ssmParameter: "`+arn+`"}`, publishes)
	w.EC2.SetParameter(ft.Upstream, arn, w.Release("os-1").ID)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")

	w.EC2.Fail("GetParameter", ft.Upstream, -1, &ec2sim.Error{Status: 400, Code: "AccessDeniedException", Message: "no resource-based policy allows the ssm:GetParameter action"})
	ft.Says(t, w.Settle(), "attention AWSAccessDenied", "AWS RAM")
	w.EC2.Heal()

	w.source = `{ssmParameter: "arn:aws:ssm:eu-west-1:111122223333:parameter/os/x86_64"}`
	w.set("%s, publish: /os", shares(alice))
	ft.Says(t, w.Settle(), "attention SourceEmpty", "would copy for ever")

	for source, want := range map[string]string{
		`ssmParameter: "` + arn + `", region: eu-west-1`:                     "ARN is in us-east-1",
		`ssmParameter: "arn:aws-cn:ssm:us-east-1:999988887777:parameter/os"`: "start the ARN with arn:aws:",
		`ssmParameter: "arn:aws:ssm:us-east-1:999988887777:document/os"`:     "the ARN of a shared one",
	} {
		_, err := config.Parse("amiferry.yaml", []byte("mirrors: [{name: os, regions: [eu-west-1], source: {"+source+"}}]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
