package compat_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

func year(y int) time.Time { return time.Date(y, 6, 1, 0, 0, 0, 0, time.UTC) }

func modern(edits ...func(*image.Image)) image.Image {
	img := image.Image{
		Ref: image.Ref{Region: "eu-west-1", ID: "ami-0000000a"}, Name: "base-1", Owner: "444455556666", State: image.Available, Created: year(2025),
		Boot: image.Boot{Arch: image.X86, ENA: true, Virtualization: "hvm", RootDeviceType: "ebs", RootGiB: 16},
	}
	for _, edit := range edits {
		edit(&img)
	}
	return img
}

func noENA(i *image.Image) { i.ENA = false }
func arm(i *image.Image)   { i.Arch = image.Arm }

func offered() compat.Types {
	sized := func(name string, vcpus, memory int, nitro bool) compat.InstanceType {
		t := compat.InstanceType{
			Name: name, VCPUs: vcpus, MemoryMiB: memory, Current: nitro, NeedsENA: nitro, NeedsNVMe: nitro,
			Architectures: []string{"x86_64"}, BootModes: []string{"legacy-bios"}, Virtualization: []string{"hvm"}, RootDevices: []string{"ebs"},
			Zones: []string{"eu-west-1a", "eu-west-1b"},
		}
		if nitro {
			t.BootModes = append(t.BootModes, "uefi")
		}
		return t
	}
	graviton, gpu, rare := sized("c6g.large", 2, 4096, true), sized("g2.large", 2, 4096, false), sized("c4.large", 2, 3840, false)
	graviton.Architectures, graviton.BootModes = []string{"arm64"}, []string{"uefi"}
	gpu.Accelerated, rare.Zones = true, []string{"eu-west-1a"}
	return compat.Index([]compat.InstanceType{
		graviton, gpu, rare, sized("c5.large", 2, 4096, true), sized("zz99.large", 2, 8192, true),
		sized("t2.medium", 2, 4096, false), sized("t2.small", 1, 2048, false), sized("m4.large", 2, 8192, false),
	})
}

func TestCheck(t *testing.T) {
	on := func(name string) compat.Launch { return compat.Launch{InstanceType: name} }
	boot := func(mode string) image.Image { return modern(func(i *image.Image) { i.BootMode = mode }) }
	oldCopy := modern(func(i *image.Image) {
		i.Tags = image.Lineage{Source: image.Ref{Region: "us-east-1", ID: "ami-0000000b"}, SourceCreated: year(2017)}.AsTags()
	})
	for _, tc := range []struct {
		name   string
		img    image.Image
		launch compat.Launch
		want   string // a guess ends in ?
	}{
		{"fits", modern(), on("c5.large"), ""},
		{"a type released tomorrow", modern(), on("zz99.large"), ""},
		{"no ENA", modern(noENA), on("c5.large"), "ENARequired NVMeUncertain?"},
		{"no ENA, none needed", modern(noENA), on("c4.large"), ""},
		{"from before 2018", modern(func(i *image.Image) { i.Created = year(2017) }), on("c5.large"), "NVMeUncertain?"},
		{"a new copy of an old image", oldCopy, on("c5.large"), "NVMeUncertain?"},
		{"unset boot mode is UEFI on Arm", modern(arm), on("c6g.large"), ""},
		{"unset boot mode is BIOS on x86", modern(), on("c6g.large"), "ArchitectureMismatch BootModeMismatch"},
		{"UEFI only", boot("uefi"), on("c4.large"), "BootModeMismatch"},
		{"UEFI preferred", boot("uefi-preferred"), on("c4.large"), ""},
		{"not in the supported list", modern(func(i *image.Image) { i.SupportedTypes = []string{"m*"} }), on("c5.large"), "InstanceTypeExcluded"},
		{"in the supported list", modern(func(i *image.Image) { i.SupportedTypes = []string{"m*", "c5.*"} }), on("c5.large"), ""},
		{"unsupported wins", modern(func(i *image.Image) { i.SupportedTypes, i.UnsupportedTypes = []string{"c*"}, []string{"c5.large"} }), on("c5.large"), "InstanceTypeExcluded"},
		{"unknown type", modern(), on("c5.lrage"), "InstanceTypeNotOffered"},
		{"zone without the type", modern(), compat.Launch{InstanceType: "c4.large", Zones: []string{"eu-west-1a", "eu-west-1b"}}, "ZoneNotOffered"},
		{"root volume of the snapshot's size", modern(), compat.Launch{InstanceType: "c5.large", RootGiB: 16}, ""},
		{
			"every reason at once",
			modern(noENA, arm, func(i *image.Image) {
				i.State, i.Virtualization, i.RootDeviceType = image.Pending, "paravirtual", "instance-store"
			}),
			compat.Launch{InstanceType: "c5.large", RootGiB: 15},
			"ImageNotAvailable ArchitectureMismatch ENARequired VirtualizationMismatch RootDeviceMismatch RootVolumeTooSmall NVMeUncertain?",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			for _, issue := range compat.Check(tc.img, tc.launch, offered()) {
				got = append(got, string(issue.Reason)+map[bool]string{true: "?"}[issue.Guess])
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAGuessOnlyWarnsAndSaysSo(t *testing.T) {
	img := modern(func(i *image.Image) { i.Created = year(2017) })
	f := compat.Check(img, compat.Launch{InstanceType: "c5.large"}, offered()).Finding("nodes")
	if f.State != finding.Warning || !strings.Contains(f.Message, "This is a guess") {
		t.Errorf("got %+v", f)
	}
}

func TestNearestTypes(t *testing.T) {
	for _, tc := range []struct {
		name   string
		img    image.Image
		launch compat.Launch
		want   []string
	}{
		{"the same class first, and no GPU", modern(noENA), compat.Launch{InstanceType: "c5.large"}, []string{"c4.large", "t2.medium", "m4.large"}},
		{"only what the zones offer", modern(noENA), compat.Launch{InstanceType: "c5.large", Zones: []string{"eu-west-1b"}}, []string{"t2.medium", "m4.large", "t2.small"}},
		{"the image's architecture", modern(arm), compat.Launch{InstanceType: "c5.large"}, []string{"c6g.large"}},
		{"a typo goes by name", modern(), compat.Launch{InstanceType: "c5.larg"}, []string{"c5.large", "c4.large"}},
		{"none boots a failed image", modern(func(i *image.Image) { i.State = image.Failed }), compat.Launch{InstanceType: "c5.large"}, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, compat.NearestTypes(tc.img, tc.launch, offered(), max(len(tc.want), 2))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNewestImage(t *testing.T) {
	release := func(id string, y int, edits ...func(*image.Image)) image.Image {
		return modern(append(edits, func(i *image.Image) { i.ID, i.Created = id, year(y) })...)
	}
	misfits := []image.Image{
		release("arm", 2026, arm), release("no ENA", 2026, noENA),
		release("stranger's", 2026, func(i *image.Image) { i.Owner = "777788889999" }),
		release("other family", 2026, func(i *image.Image) { i.Name = "base-minimal-1" }),
	}
	launches := []compat.Launch{{InstanceType: "c5.large"}}
	if got, ok := compat.NewestImage(modern(noENA), misfits, launches, offered()); ok {
		t.Errorf("chose %s, which does not qualify", got.ID)
	}
	if got, _ := compat.NewestImage(modern(noENA), append(misfits, release("newer", 2024), release("older", 2023)), launches, offered()); got.ID != "newer" {
		t.Errorf("chose %q, want the newer of the two that fit", got.ID)
	}
}
