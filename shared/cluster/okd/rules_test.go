package okd_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	osstream = "machineconfiguration.openshift.io/osstream: "
	armLabel = `capacity.cluster-autoscaler.kubernetes.io/labels: "a=b,kubernetes.io/arch=arm64"`
)

var (
	ignored  = []string{"ok Ignored a"}
	inOrder  = []string{"ok ImageInOrder a"}
	override = []string{"ok Override a"}
	repaired = []string{"changed ImageMissing a >copy-now"}
	followed = []string{"changed NewRelease a >copy-now"}
	copying  = []string{"waiting CopyPending copy", "waiting CopyPending a"}
)

func byName(name string) okd.AMI {
	return okd.AMI{Filters: []cloud.Filter{{Name: "name", Values: []string{name}}}}
}

func strangers(img *ec2sim.Image) { img.Owner = "999988887777" }

type ruleCase struct {
	name   string
	listed bool // the stream has an image in the cluster's region
	setup  func(*world)
	want   []string
}

func runRules(t *testing.T, cases []ruleCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, okdsim.Options{}, map[bool][]string{true: {"eu-west-1"}}[tc.listed]...)
			w.Config.Clusters = []config.Cluster{{Name: "prod", Kind: config.OKD, Region: w.cluster.Region}} // where ids in deny are looked for
			tc.setup(w)
			w.takeWrites()
			w.visit(fleet.Visit{DryRun: true})
			w.wantWrites()
			w.wantRun(tc.want...)
			w.wantSettled()
		})
	}
}

func TestRow1LeavesOthersSetsAlone(t *testing.T) {
	runRules(t, []ruleCase{
		{name: "ignored", setup: func(w *world) { w.add("now", annotated(`amiferry/ignore: "true"`)) }, want: ignored},
		{name: "owned", setup: func(w *world) { w.add("now", "metadata: {ownerReferences: [{kind: Pool, name: p}]}") }, want: ignored},
		{name: "Windows", setup: func(w *world) {
			w.add("now", "spec: {template: {metadata: {labels: {machine.openshift.io/os-id: Windows}}}}")
		}, want: ignored},
		{name: "migrating to Cluster API", setup: func(w *world) {
			w.add("now")
			w.must(w.cluster.Client.PatchStatus(w.t.Context(), okd.MachineSets, "a", okdsim.Object("status: {authoritativeAPI: Migrating}")))
		}, want: []string{"attention ImageMissing a"}},
		{name: "all paused", setup: func(w *world) {
			w.add("now")
			w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: "true"`))
		}, want: []string{"ok Paused cluster"}},
	})
}

func TestRow2FiltersAndARNs(t *testing.T) {
	unresolved := []string{"attention FilterUnresolved a"}
	runRules(t, []ruleCase{
		{name: "the installer's copy", setup: func(w *world) {
			w.installed("now")
			w.addAMI(w.cluster.InstallerFilter())
			w.cluster.API.Admit = okdsim.Webhook
		}, want: []string{"changed ImageIDRequired a >installer-now"}},
		{name: "an old installer copy serves until the copy is ready", setup: func(w *world) {
			w.installed("old")
			w.addAMI(w.cluster.InstallerFilter())
		}, want: append([]string{"changed ImageIDRequired a >installer-old"}, copying...)},
		{name: "an old installer copy, with the target at hand", setup: func(w *world) {
			w.installed("old")
			w.copied("now")
			w.addAMI(w.cluster.InstallerFilter())
		}, want: []string{"changed ImageIDRequired a >copy-now"}},
		{name: "the installer's filter matches nothing", setup: func(w *world) {
			w.copied("now")
			w.addAMI(w.cluster.InstallerFilter())
		}, want: []string{"changed ImageIDRequired a >copy-now"}},
		{name: "an own image, which stays an override", setup: func(w *world) {
			w.copied("now")
			w.image("mine", nil)
			w.addAMI(byName("mine"))
		}, want: []string{"changed ImageIDRequired a >mine"}},
		{name: "an ARN", setup: func(w *world) {
			w.image("mine", nil)
			w.addAMI(okd.AMI{ARN: "arn:aws:ec2:eu-west-1::image/" + w.ids["mine"]})
		}, want: []string{"changed ImageIDRequired a >mine"}},
		{name: "a publisher's image", listed: true, setup: func(w *world) { w.addAMI(byName("scos-10.0.20251103-0-x86_64")) },
			want: []string{"changed ImageIDRequired a >old-regional"}},
		{name: "a stranger's newer image of the same name", setup: func(w *world) {
			w.image("mine", nil)
			w.Clock.Advance(time.Hour)
			w.image("mine", strangers)
			w.addAMI(byName("mine"))
		}, want: unresolved},
		{name: "another filter matches nothing", setup: func(w *world) { w.addAMI(byName("none")) }, want: unresolved},
		{name: "no reference at all", setup: func(w *world) {
			w.copied("now")
			w.addAMI(okd.AMI{})
		}, want: []string{"changed ImageIDRequired a >copy-now"}},
	})
}

func TestRows3And4BrokenIDs(t *testing.T) {
	runRules(t, []ruleCase{
		{name: "the stream's id of another region", setup: func(w *world) { w.copied("now"); w.add("now") }, want: repaired},
		{name: "an earlier release of the publisher", setup: func(w *world) { w.copied("now"); w.add("ancient") }, want: repaired},
		{name: "the installer's source, gone upstream", setup: func(w *world) {
			w.installed("old")
			w.copied("now")
			w.EC2.Deregister(w.source("old"))
			w.add("old")
		}, want: repaired},
		{name: "a deregistered image that amiferry wrote", setup: func(w *world) {
			w.copied("old", "now")
			w.EC2.Deregister(w.local("copy-old"))
			w.add("copy-old", annotated("amiferry/applied: %s, amiferry/source: %s", w.ids["copy-old"], w.source("old")))
		}, want: repaired},
		{name: "the stream's own id comes first", listed: true, setup: func(w *world) { w.copied("now"); w.add("now") },
			want: []string{"changed ImageMissing a >now-regional"}},
		{name: "our copy comes before the installer's", setup: func(w *world) { w.installed("now"); w.copied("now"); w.add("now") }, want: repaired},
		{name: "the installer's copy needs no copy", setup: func(w *world) { w.installed("now"); w.add("now") },
			want: []string{"changed ImageMissing a >installer-now"}},
		{name: "another cluster's installer copy is no target", setup: func(w *world) {
			w.image("other-master", func(img *ec2sim.Image) {
				img.Tags = map[string]string{"sourceAMI": w.ids["now"], "sourceRegion": "us-east-1", "kubernetes.io/cluster/other": "owned"}
			})
			w.add("now")
		}, want: copying},
		{name: "tags that EC2's own record contradicts", setup: func(w *world) {
			w.image("forged", func(img *ec2sim.Image) {
				img.Tags, img.CopiedFrom = image.Lineage{Source: w.source("now"), Key: image.KeyDefault, Attempt: 1}.AsTags(), w.ids["old"]
			})
			w.add("now")
		}, want: copying},
		{name: "arm64 by annotation", setup: func(w *world) {
			w.copied("now", "now-arm")
			w.add("now", annotated(armLabel), provider("instanceType: m6g.xlarge"))
		}, want: []string{"changed ImageMissing a >copy-now-arm"}},
		{name: "arm64 by instance type", setup: func(w *world) { w.copied("now", "now-arm"); w.add("now", provider("instanceType: c6g.large")) },
			want: []string{"changed ImageMissing a >copy-now-arm"}},
		{name: "centos-10 gets OKD's one stream", setup: func(w *world) { w.copied("now"); w.add("now", labelled(osstream+"centos-10")) }, want: repaired},
		{name: "rhel-10 never gets a 9.x image", setup: func(w *world) {
			w.copied("ancient")
			w.moveStream("ancient")
			w.add("ancient", labelled(osstream+"rhel-10"))
		}, want: []string{"attention NoWantedSource a"}},
		{name: "named streams", setup: func(w *world) {
			w.copied("now", "ancient")
			nine, ten := w.releases["ancient"].JSON, w.releases["now"].JSON
			w.patch(okd.ConfigMaps, "coreos-bootimages", fmt.Sprintf("data: {stream: %q, streams: %q}", nine, fmt.Sprintf(`{"rhel-9": %s, "rhel-10": %s}`, nine, ten)))
			w.add("ancient", labelled(osstream+"rhel-10"))
		}, want: repaired},
		{name: "an unknown id", setup: func(w *world) { w.addAMI(okd.AMI{ID: "ami-0123456789abcdef0"}) }, want: []string{"attention OverrideBroken a"}},
		{name: "an id that would match everything", setup: func(w *world) { w.copied("now"); w.addAMI(okd.AMI{ID: "ami-*"}) }, want: []string{"attention OverrideBroken a"}},
		{name: "a stranger's image with the publisher's name", setup: func(w *world) {
			w.image("scos-11", func(img *ec2sim.Image) { strangers(img); img.Region = "us-east-1" })
			w.add("scos-11")
		}, want: []string{"attention OverrideBroken a"}},
	})
}

func TestWhileTheCopyIsPending(t *testing.T) {
	fallback := func(name string) []string { return append([]string{"changed ImageMissing a >" + name}, copying...) }
	runRules(t, []ruleCase{
		{name: "the newest older copy serves", setup: func(w *world) { w.copied("old", "ancient"); w.add("now") }, want: fallback("copy-old")},
		{name: "an older installer copy serves", setup: func(w *world) { w.installed("ancient"); w.add("now") }, want: fallback("installer-ancient")},
		{name: "not a newer release", setup: func(w *world) { w.copied("next"); w.add("now") }, want: copying},
		{name: "not another architecture", setup: func(w *world) { w.copied("old-arm"); w.add("now") }, want: copying},
		{name: "not another OS stream", setup: func(w *world) { w.copied("ancient"); w.add("now", labelled(osstream+"centos-10")) }, want: copying},
		{name: "a refused copy needs a person", setup: func(w *world) {
			w.Config.AllowedOwners = []string{"444455556666"}
			w.add("now")
		}, want: []string{"attention OwnerNotAllowed copy", "attention OwnerNotAllowed a"}},
	})
}

func TestRows5To9LaunchingIDs(t *testing.T) {
	runRules(t, []ruleCase{
		{name: "5: an own image", setup: func(w *world) { w.image("mine", nil); w.add("mine") }, want: override},
		{name: "5: a copy of something else", setup: func(w *world) {
			w.image("ubuntu-24", func(img *ec2sim.Image) { strangers(img); img.Region = "us-east-1" })
			w.copied("ubuntu-24")
			w.add("copy-ubuntu-24")
		}, want: override},
		{name: "5: pinned", setup: func(w *world) { w.copied("old"); w.add("copy-old", annotated("amiferry/pinned: %s", w.source("now"))) }, want: []string{"ok RolledBack a"}},
		{name: "5: put in place of what amiferry wrote", setup: func(w *world) {
			w.copied("old", "now")
			w.add("copy-old", annotated("amiferry/applied: %s", w.ids["copy-now"]))
		}, want: override},
		{name: "6: the MCO's", listed: true, setup: func(w *world) { w.add("old-regional") }, want: inOrder},
		{name: "7: repair mode", setup: func(w *world) { w.settings.Mode = config.Repair; w.copied("old", "now"); w.add("copy-old") }, want: inOrder},
		{name: "7: upgrading", setup: func(w *world) {
			w.must(w.cluster.SetHistory(w.t.Context(), "4.20.0", "Partial", "4.19.0", "Completed"))
			w.copied("old", "now")
			w.add("copy-old")
		}, want: inOrder},
		{name: "8: an unfinished install is no upgrade", setup: func(w *world) {
			w.must(w.cluster.SetHistory(w.t.Context(), "4.19.0", "Partial"))
			w.copied("old", "now")
			w.add("copy-old")
		}, want: followed},
		{name: "8: an older copy", setup: func(w *world) { w.copied("old", "now"); w.add("copy-old") }, want: followed},
		{name: "8: pinned against an earlier release", setup: func(w *world) {
			w.copied("ancient", "now")
			w.add("copy-ancient", annotated("amiferry/pinned: %s", w.source("old")))
		}, want: followed},
		{name: "8: an older installer copy waits for the copy", setup: func(w *world) { w.installed("old"); w.add("installer-old") }, want: copying},
		{name: "8: a copy in a region that the stream now lists", listed: true, setup: func(w *world) { w.copied("now"); w.add("copy-now") },
			want: []string{"changed NewRelease a >now-regional"}},
		{name: "9: the installer's copy of the wanted source", setup: func(w *world) { w.installed("now"); w.copied("now"); w.add("installer-now") }, want: inOrder},
		{name: "9: a copy whose source has gone", setup: func(w *world) { w.copied("now"); w.EC2.Deregister(w.source("now")); w.add("copy-now") },
			want: []string{"warning SourceGone image", "ok ImageInOrder a"}},
	})
}

func TestOnlyImagesThatFitAreWritten(t *testing.T) {
	runRules(t, []ruleCase{
		{name: "the annotation and the type disagree", setup: func(w *world) { w.copied("now-arm"); w.add("now", annotated(armLabel)) },
			want: []string{"attention ArchitectureMismatch a"}},
		{name: "the root volume is too small", setup: func(w *world) { w.copied("now"); w.add("now", provider("blockDevices: [{ebs: {volumeSize: 8}}]")) },
			want: []string{"attention RootVolumeTooSmall a"}},
		{name: "an override is checked too", setup: func(w *world) { w.image("mine", func(img *ec2sim.Image) { img.ENA = false }); w.add("mine") },
			want: []string{"attention ENARequired a"}},
		{name: "a zone without the type does not hold up the repair", setup: func(w *world) {
			w.copied("now")
			w.add("now", provider("placement: {availabilityZone: eu-west-1f}"))
		}, want: append(repaired[:1:1], "attention ZoneNotOffered a")},
		{name: "an unreadable provider spec stops no other set", setup: func(w *world) {
			w.copied("now")
			w.add("now", provider("ami: just-text"))
			w.must(w.cluster.AddSet(w.t.Context(), okdsim.Set{Name: "b", AMI: okd.AMI{ID: w.ids["now"]}}))
		}, want: []string{"changed ImageMissing b >copy-now", "attention MachineSetInvalid a"}},
	})
}

func TestAMisfitComesWithAWayOut(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.image("mine-1", func(img *ec2sim.Image) { img.ENA = false })
	w.Clock.Advance(time.Hour)
	w.image("mine-2", nil)
	w.add("mine-1")
	w.wantRun("attention ENARequired a")
	for _, way := range []string{"m4.xlarge", w.ids["mine-2"], "oc edit machineset/a"} {
		w.wantText(way)
	}
}

func TestModes(t *testing.T) {
	inMode := func(mode config.Mode, copies ...string) func(*world) {
		return func(w *world) { w.settings.Mode = mode; w.copied(copies...); w.add("now") }
	}
	tracked := func(patch string) func(*world) { return func(w *world) { w.copied("now"); w.add("now", patch) } }
	proposed := []string{"attention EditProposed a >copy-now"}
	runRules(t, []ruleCase{
		{name: "report does not copy", setup: inMode(config.Report), want: []string{"warning CopyPlanned copy", "attention CopyPlanned a"}},
		{name: "report does not write", setup: inMode(config.Report, "now"), want: []string{"attention ImageMissing a >copy-now"}},
		{name: "propose copies, and offers no stopgap", setup: inMode(config.Propose, "old"), want: copying},
		{name: "propose, broken", setup: inMode(config.Propose, "now"), want: proposed},
		{name: "propose, outdated", setup: func(w *world) { w.settings.Mode = config.Propose; w.copied("old", "now"); w.add("copy-old") },
			want: []string{"warning EditProposed a >copy-now"}},
		{name: "repair", setup: inMode(config.Repair, "now"), want: repaired},
		{name: "Argo CD", setup: tracked(annotated("argocd.argoproj.io/tracking-id: x")), want: proposed},
		{name: "Flux", setup: tracked(labelled("kustomize.toolkit.fluxcd.io/name: x")), want: proposed},
		{name: "Helm alone", setup: tracked(labelled("app.kubernetes.io/instance: x, app.kubernetes.io/managed-by: Helm")), want: proposed},
	})
}

func TestSoakAndDeny(t *testing.T) {
	soaking := func(w *world) { w.settings.Soak = config.Duration(72 * time.Hour) }
	deny := func(w *world, name string) { w.settings.Deny = []string{w.ids[name]} }
	runRules(t, []ruleCase{
		{name: "soak holds a new release back", setup: func(w *world) { soaking(w); w.copied("old", "now"); w.add("copy-old") }, want: []string{"waiting Soaking a"}},
		{name: "soak ends", setup: func(w *world) {
			soaking(w)
			w.copied("old", "now")
			w.add("copy-old")
			w.Clock.Advance(72 * time.Hour)
		}, want: followed},
		{name: "the newest soaked release is followed meanwhile", setup: func(w *world) {
			soaking(w)
			w.copied("ancient", "old")
			w.Clock.Advance(72 * time.Hour)
			w.copied("now")
			w.add("copy-ancient")
		}, want: []string{"changed NewRelease a >copy-old", "waiting Soaking a"}},
		{name: "soak never delays a repair", setup: func(w *world) { soaking(w); w.copied("now"); w.add("now") }, want: repaired},
		{name: "a denied release is not followed", setup: func(w *world) { w.copied("old", "now"); deny(w, "now"); w.add("copy-old") }, want: []string{"ok ImageDenied a"}},
		{name: "nor by the id of its copy", setup: func(w *world) { w.copied("old", "now"); deny(w, "copy-now"); w.add("copy-old") }, want: []string{"ok ImageDenied a"}},
		{name: "a broken set gets an undenied one", setup: func(w *world) { w.copied("old", "now"); deny(w, "now"); w.add("now") },
			want: []string{"changed ImageMissing a >copy-old"}},
		{name: "a disabled copy denies its release, and is not made again", setup: func(w *world) {
			w.copied("old", "now")
			w.add("copy-now", annotated("amiferry/applied: %s, amiferry/source: %s", w.ids["copy-now"], w.source("now")))
			w.EC2.EditImage(w.local("copy-now"), func(img *ec2sim.Image) { img.State = image.Disabled })
		}, want: []string{"changed ImageMissing a >copy-old"}},
		{name: "or needs a person", setup: func(w *world) { w.copied("now"); deny(w, "now"); w.add("now") }, want: []string{"attention ImageDenied a"}},
		{name: "a set leaves an image that is denied later", setup: func(w *world) { w.copied("old", "now"); deny(w, "now"); w.add("copy-now") },
			want: []string{"changed ImageDenied a >copy-old"}},
		{name: "the stream's regional image is of the denied release too", listed: true, setup: func(w *world) { deny(w, "now"); w.add("now") },
			want: []string{"attention ImageDenied a"}},
		{name: "and denies its source in turn", listed: true, setup: func(w *world) { w.copied("now"); deny(w, "now-regional"); w.add("now") },
			want: []string{"attention ImageDenied a"}},
		{name: "an earlier regional image is denied by its source", listed: true, setup: func(w *world) { deny(w, "old"); w.add("old-regional") },
			want: []string{"warning ImageDenied a"}},
		{name: "the installer's copy is denied by amiferry's", setup: func(w *world) {
			w.copied("now")
			w.installed("now")
			deny(w, "copy-now")
			w.add("installer-now")
		}, want: []string{"warning ImageDenied a"}},
		{name: "a stopgap is denied by its twin", setup: func(w *world) { w.copied("old"); w.installed("old"); deny(w, "installer-old"); w.add("now") }, want: copying},
		{name: "another architecture's denial does not count", setup: func(w *world) { w.copied("now"); deny(w, "now-arm"); w.add("now") }, want: repaired},
		{name: "a set warns if it has nowhere to go", setup: func(w *world) { w.copied("now"); deny(w, "now"); w.add("copy-now") }, want: []string{"warning ImageDenied a"}},
	})
}

func TestControlPlane(t *testing.T) {
	with := func(version, state string, optIn bool) func(*world) {
		return func(w *world) {
			w.installed("now")
			w.settings.ControlPlane = optIn
			w.must(w.cluster.SetHistory(w.t.Context(), "4.22.0", "Partial", version, "Completed"))
			w.must(w.cluster.AddControlPlane(w.t.Context(), w.cluster.InstallerFilter(), state))
		}
	}
	warned := []string{"warning ControlPlaneAtRisk controlplanemachineset"}
	fixed := []string{"changed ImageIDRequired controlplanemachineset >installer-now"}
	runRules(t, []ruleCase{
		{name: "not asked", setup: with("4.21.0", "Active", false), want: warned},
		{name: "an edit would replace every master", setup: with("4.20.9", "Active", true), want: warned},
		{name: "inactive", setup: with("4.19.0", "Inactive", true), want: warned},
		{name: "inactive on 4.21", setup: with("4.21.0", "Inactive", true), want: fixed},
		{name: "4.21", setup: with("4.21.0-okd-scos.1", "Active", true), want: fixed},
		{name: "5.0", setup: with("5.0.0", "Active", true), want: fixed},
		{name: "an older image that launches is left", setup: func(w *world) {
			w.copied("old", "now")
			w.settings.ControlPlane = true
			w.must(w.cluster.AddControlPlane(w.t.Context(), okd.AMI{ID: w.ids["copy-old"]}, "Inactive"))
		}},
	})
}
