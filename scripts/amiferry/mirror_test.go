package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

const publishingMirror = `mirrors: {name: scos, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: amd64}, regions: eu-west-1, publish: /scos}`

func TestMirrorThatCouldNotLookIsNotDone(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", publishingMirror)
	for _, region := range []string{"us-east-1", rig.Region} {
		l.EC2.Fail("DescribeImages", region, 1, ec2sim.ErrDenied)
		l.run(2, "mirror", "AWSAccessDenied")
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	l.runIn(ctx, 2, "mirror", "stopped before")
}

func TestMirrorPublishesACopyThatAnEarlierRunStarted(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", publishingMirror)
	l.run(2, "mirror --no-wait", "CopyPending")
	l.run(0, "mirror", "changed  parameter/eu-west-1/scos/x86_64")
	if got, want := l.EC2.Parameter(rig.Region, "/scos/x86_64"), l.EC2.Copies(rig.Region)[0].ID; got != want {
		t.Errorf("the parameter holds %q, want %s", got, want)
	}
}

func TestMirrorStagesItsDisk(t *testing.T) {
	const release, blob = "9.0.20250510-0", "9.0.20250510-0-x86_64.vhd"
	var store blobsim.Server
	l, mux := newLaptop(t), http.NewServeMux()
	mux.Handle("/account/", http.StripPrefix("/account", &store))
	mux.Handle("/", l.Web)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	disk := vhdsim.Fixed(1, 1)
	packed := vhdsim.Gzip(disk)
	l.Web.Serve("/disk.vhd.gz", packed[:len(packed)/2])
	l.Web.Serve("/scos.json", vhdsim.Stream(release, server.URL+"/disk.vhd.gz", packed, disk))
	l.services = &stackLaptop{laptop: l, secret: "sp=rw&sig=made-up"}
	l.write("amiferry.yaml", fmt.Sprintf(`mirrors: {name: scos, source: {stream: "%s/scos.json"}, azure: {container: "%[1]s/account/vhd", credentialsSecret: azure}}`, server.URL))

	for _, line := range []string{"mirror --dry-run", "mirror --no-wait"} {
		l.run(2, line, "planned  "+blob)
		if _, exists := store.Get(blob); exists {
			t.Fatalf("%s wrote the blob", line)
		}
	}
	l.run(2, "mirror", "DownloadTruncated")
	l.Web.Serve("/disk.vhd.gz", packed)
	l.run(0, "mirror", "mirror scos", "changed  "+blob, "az sig image-version create")
	if staged, _ := store.Get(blob); !bytes.Equal(staged.Data, disk) {
		t.Error("the blob does not hold the disk")
	}
	l.run(0, "mirror --dry-run", "already holds")
}

func TestMirrorTakesAccessBackWithNoMirrorLeft(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", "copies: {encrypted: false}\n"+strings.TrimSuffix(publishingMirror, "}")+`, shareWith: ["444455556666"]}`)
	l.run(0, "mirror", "Shared")
	l.run(1, "mirror --forget eu-west-1", "no grant is left")
	l.write("amiferry.yaml", "region: eu-west-1")
	l.EC2.Fail("DescribeImages", rig.Region, 1, ec2sim.ErrDenied)
	l.run(2, "mirror", "AccessLeft", "amiferry mirror --forget eu-west-1")
	l.run(2, "mirror --forget eu-west-1 --dry-run", "GrantForgotten")
	l.run(1, "mirror scos --forget eu-west-1", "no mirror's name")
	l.run(0, "mirror", "Revoked")
	if with := l.EC2.Copies(rig.Region)[0].SharedWith; len(with) > 0 {
		t.Errorf("the copy is still shared with %v", with)
	}
	l.run(1, "mirror", "lists no mirrors")
}

func TestAnotherFileRevokesNothingOfTheDeployedMirrors(t *testing.T) {
	const head = "region: eu-west-1\ncopies: {encrypted: false}\n"
	b := &beside{estate: newEstate(t, ""), denied: func(string) bool { return false }}
	b.services = b
	deploy := func(text string) {
		var err error
		b.write("amiferry.yaml", text)
		b.Config, err = config.Load("")
		ft.Must(t, err)
	}
	deploy(head + strings.TrimSuffix(publishingMirror, "}") + `, shareWith: ["444455556666"]}`)
	b.run(0, "mirror", "Shared")
	shared := b.EC2.Copies(rig.Region)[0].Ref
	access := func() (with []string) {
		b.EC2.EditImage(shared, func(img *ec2sim.Image) { with = img.SharedWith })
		return with
	}

	for _, arch := range []string{"arm64", "amd64"} {
		b.write("amiferry.yaml", head+`mirrors: {name: trial, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: `+arch+`}, regions: eu-west-1}`)
		b.run(0, "mirror")
		ft.Equal(t, "access after a trial of "+arch, access(), []string{"444455556666"})
	}
	// Before an upgrade or a deployment, nothing else shows whom the first sweep will cut off.
	b.write("amiferry.yaml", head+`mirrors: {name: trial, source: {owner: "531415883065", name: scos-*, region: us-east-1}, regions: eu-west-1}`)
	b.run(2, "mirror --dry-run", shared.ID+" will be shared with nobody")
	ft.Equal(t, "access after a dry run", access(), []string{"444455556666"})

	deploy(head)
	b.run(0, "mirror", "Revoked")
	ft.Equal(t, "access once the deployed config has no mirror", access(), nil)
	b.run(1, "mirror", "lists no mirrors") // by which docs/guide/removing.md knows that none is left
}

const mirrorsHead = "region: eu-west-1\ncopies: {encrypted: false}\n"

func sharingConfig(name, account string) string {
	return mirrorsHead + `mirrors: {name: ` + name + `, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: amd64}, regions: eu-west-1, shareWith: ["` + account + `"], prune: {olderThan: 30d}}`
}

// twoFiles has two configs that share one copy with an account each, and no stack.
func twoFiles(t *testing.T) (l *laptop, hasAccess func(when string, want ...string)) {
	l = newLaptop(t)
	l.write("amiferry.yaml", sharingConfig("scos", "444455556666"))
	l.write("other.yaml", sharingConfig("trial", "777788889999"))
	return l, func(when string, want ...string) {
		t.Helper()
		ft.Equal(t, "access "+when, slices.Sorted(slices.Values(l.EC2.Copies(rig.Region)[0].SharedWith)), want)
	}
}

func TestTwoFilesWithNoStackKeepEachOthersGrants(t *testing.T) {
	l, hasAccess := twoFiles(t)
	l.run(0, "mirror")
	l.run(0, "mirror --config other.yaml")
	hasAccess("once both have run", "444455556666", "777788889999")
	l.run(0, "mirror --dry-run")
	l.run(0, "mirror scos")
	hasAccess("after the first again", "444455556666", "777788889999")

	l.write("amiferry.yaml", mirrorsHead)
	l.run(0, "mirror")
	hasAccess("once the first has no mirror", "777788889999")
	ft.Must(t, os.Remove("other.yaml"))
	l.run(0, "mirror", "Revoked")
	hasAccess("once the other file is gone")
}

func TestTwoFilesWithNoStackShowAndForgetNothingOfEachOther(t *testing.T) {
	l, _ := twoFiles(t)
	l.run(0, "mirror")
	l.run(0, "mirror --config other.yaml")
	if out := l.run(0, "status"); strings.Contains(out, "will be shared") {
		t.Errorf("status plans what mirror would not do:\n%s", out)
	}
	l.run(1, "mirror --forget eu-west-1", "no grant is left")
}

func TestTwoFilesWithNoStackKeepNoMirrorThatNeitherHas(t *testing.T) {
	l, hasAccess := twoFiles(t)
	l.run(0, "mirror --config other.yaml")
	l.write("other.yaml", "mirrors: [")
	l.run(0, "mirror")
	hasAccess("while the other file is being edited", "444455556666", "777788889999")
	l.write("other.yaml", mirrorsHead)
	l.run(0, "mirror")
	hasAccess("once it has no mirror", "444455556666")
}

func TestTwoFilesWithNoStackRevokeNothingWhileTheirRecordIsDamaged(t *testing.T) {
	l, hasAccess := twoFiles(t)
	l.run(0, "mirror --config other.yaml")
	l.run(0, "mirror")
	store := ledger.Local(t.Context(), l.EC2.Config(l.account, rig.Region), func(err error) { t.Error(err) })
	items, err := store.List(t.Context(), "config-files")
	ft.Must(t, err)
	ft.Equal(t, "the records", len(items), 1)
	for _, item := range items {
		item.Body, item.Version = []byte("7"), item.Version+1
		ft.Must(t, store.Put(t.Context(), item))
	}
	for range 2 { // the first must not replace the record
		l.run(2, "mirror", "LedgerUnreadable", "config-files")
		hasAccess("beside a damaged record", "444455556666", "777788889999")
	}
	l.run(2, "status", "LedgerUnreadable")
	l.run(1, "mirror --forget eu-west-1", "damaged")
}

// A config that came from /dev/stdin is such a link. Reading that again finds no mirror, or waits on the terminal.
func TestTwoFilesWithNoStackReadNoDeviceAgain(t *testing.T) {
	l, hasAccess := twoFiles(t)
	l.run(0, "mirror --config other.yaml")
	ft.Must(t, os.Remove("other.yaml"))
	ft.Must(t, os.Symlink(os.DevNull, "other.yaml"))
	l.run(0, "mirror")
	hasAccess("beside a config that cannot be read twice", "444455556666", "777788889999")
}

func TestTwoFilesWithNoStackRevokeAgainAfterARefusal(t *testing.T) {
	l, hasAccess := twoFiles(t)
	l.write("other.yaml", strings.Replace(sharingConfig("trial", "777788889999"), "regions: eu-west-1", "regions: "+ft.Other, 1))
	l.run(0, "mirror --config other.yaml")
	l.run(0, "mirror")
	l.write("amiferry.yaml", mirrorsHead)
	l.EC2.Fail("ModifyImageAttribute", rig.Region, 1, ec2sim.ErrDenied)
	l.run(2, "mirror", "AccessLeft")
	l.run(0, "mirror", "Revoked")
	hasAccess("after the second try")
}

// So it is at the first run after an upgrade, and for two people with a laptop each.
func TestTwoFilesWithNoStackAndALedgerEachRevokeNothing(t *testing.T) {
	l, hasAccess := twoFiles(t)
	l.run(0, "mirror --config other.yaml")
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for range 2 {
		l.run(2, "mirror", "AccessUnexplained", "777788889999")
		hasAccess("once both have run", "444455556666", "777788889999")
	}
	l.write("amiferry.yaml", mirrorsHead)
	l.run(2, "mirror", "Revoked", "AccessUnexplained")
	hasAccess("once the first has no mirror", "777788889999")

	l.run(0, "mirror --config other.yaml")
	l.write("other.yaml", mirrorsHead)
	l.run(0, "mirror --config other.yaml", "Revoked")
	hasAccess("once the other has run here, and lost its mirror")
}
