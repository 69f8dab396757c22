package kops_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/kops"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const (
	jessie  = "ami-0000000a" // lacks ENA
	stretch = "ami-0000000b"
	armed   = "ami-0000000c"
)

var demo = config.Cluster{Name: "demo.example.com", Kind: config.Kops, Region: rig.Region}

type account struct{ *rig.Rig }

func newAccount() account {
	a := account{rig.New(config.Config{Clusters: []config.Cluster{demo}})}
	for id, boot := range map[string]image.Boot{jessie: {}, stretch: {ENA: true}, armed: {ENA: true, Arch: image.Arm}} {
		a.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: rig.Region, ID: id}, Name: "k8s-1.8-" + id, Boot: boot}})
	}
	return a
}

// template makes a version for each image, the first of them the default.
func (a account) template(version, instanceType string, images ...string) cloud.TemplateRef {
	t := ec2sim.LaunchTemplate{Name: "nodes", Region: rig.Region}
	for _, id := range images {
		t.Versions = append(t.Versions, cloud.Template{Image: id, InstanceType: instanceType})
	}
	return cloud.TemplateRef{ID: a.EC2.AddTemplate(t), Version: version}
}

func (a account) group(name string, launches ...cloud.Launch) {
	a.EC2.AddGroup(rig.Region, cloud.Group{
		Name: name, Zones: []string{rig.Region + "a"}, Launches: launches,
		Tags: map[string]string{cloud.TagLegacyCluster: demo.Name, cloud.TagInstanceGroup: name},
	})
}

func (a account) simple(name, version string, images ...string) {
	a.group(name, cloud.Launch{Template: a.template(version, "c5.large", images...)})
}

func TestInspect(t *testing.T) {
	for _, tc := range []struct {
		name    string
		arrange func(account)
		want    []string
		partial bool
	}{
		{"no groups", func(account) {}, []string{"cluster NoGroupsFound"}, true},
		{"the version in use, of one template", func(a account) { a.simple("a", "2", stretch, jessie, stretch) }, []string{"a/c5.large ENARequired"}, false},
		{"the version in use, of several", func(a account) {
			a.simple("default", cloud.Default, jessie, stretch)
			a.simple("latest", cloud.Latest, jessie, stretch)
			a.simple("pinned", "2", stretch, jessie, stretch)
		}, []string{"default/c5.large ENARequired", "latest/c5.large ImageFits", "pinned/c5.large ENARequired"}, false},
		{"overrides, each with its own template or image", func(a account) {
			base, own := a.template(cloud.Latest, "t3.medium", jessie), a.template(cloud.Latest, "", armed)
			a.group("a",
				cloud.Launch{Template: base, InstanceType: "c4.large"}, cloud.Launch{Template: base, InstanceType: "c5.large"},
				cloud.Launch{Template: base, InstanceType: "c5.lrage"}, cloud.Launch{Template: own, InstanceType: "c6g.large"},
				cloud.Launch{Template: base, InstanceType: "m5.large", ImageID: stretch})
		}, []string{"a/c4.large ImageFits", "a/c5.large ENARequired", "a/c5.lrage InstanceTypeNotOffered", "a/c6g.large ImageFits", "a/m5.large ImageFits"}, false},
		{"types by attributes", func(a account) {
			a.group("a", cloud.Launch{Template: a.template(cloud.Latest, "c5.large", jessie), ByAttributes: true})
		}, []string{"a ImageFits"}, false},
		{"a parameter in the template", func(a account) {
			a.EC2.SetParameter(rig.Region, "/image", jessie)
			a.simple("a", cloud.Latest, cloud.SSMPrefix+"/image")
		}, []string{"a/c5.large ENARequired"}, false},
		{"a launch configuration", func(a account) {
			a.EC2.AddConfiguration(rig.Region, cloud.Template{Name: "old", Image: jessie, InstanceType: "c5.large"})
			a.group("a", cloud.Launch{Configuration: "old"})
		}, []string{"a/c5.large ENARequired"}, false},
		{"a small root volume", func(a account) {
			ref := a.template(cloud.Latest, "")
			a.EC2.AddTemplateVersion(ref.ID, cloud.Template{Image: stretch, InstanceType: "c5.large", VolumeGiB: map[string]int{"/dev/xvda": 8, "/dev/sdf": 100}})
			a.group("a", cloud.Launch{Template: ref})
		}, []string{"a/c5.large RootVolumeTooSmall"}, false},
		{"what is gone does not stop the rest", func(a account) {
			a.simple("a", "7", stretch)
			a.simple("b", cloud.Latest, "ami-0000dead")
			a.simple("c", cloud.Latest, stretch)
		}, []string{"a TemplateMissing", "b ImageNotFound", "c/c5.large ImageFits"}, false},
		{"a failed look-up proves nothing", func(a account) {
			a.EC2.Fail("GetParameter", "", -1, ec2sim.ErrThrottled)
			a.simple("a", cloud.Latest, cloud.SSMPrefix+"/image")
			a.simple("b", cloud.Latest, jessie)
		}, []string{"a AWSUnavailable", "b/c5.large ENARequired"}, true},
		{"unreadable templates", func(a account) {
			a.EC2.Fail("DescribeLaunchTemplateVersions", "", -1, ec2sim.ErrDenied)
			a.simple("a", cloud.Latest, jessie)
		}, []string{"a AWSAccessDenied"}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a := newAccount()
			a.EC2.PageSize = 2
			a.EC2.AddGroup(rig.Region, cloud.Group{
				Name: "another cluster's", Tags: map[string]string{cloud.TagLegacyCluster: "other"},
				Launches: []cloud.Launch{{Template: a.template(cloud.Latest, "c5.large", jessie)}},
			})
			tc.arrange(a)
			findings, partial, err := inspect(t, a.Jobs())
			if err != nil || partial != tc.partial {
				t.Errorf("partial %t, error %v", partial, err)
			}
			var got []string
			for _, f := range findings {
				got = append(got, fmt.Sprint(strings.TrimPrefix(f.Object, "autoscalinggroup/"), " ", f.Reason))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
			if writes := a.EC2.TakeCalls().Writes(); len(writes) > 0 {
				t.Errorf("it wrote: %v", writes)
			}
		})
	}
}

func TestAHealthySweepMakesFiveCalls(t *testing.T) {
	a := newAccount()
	for i := range 50 {
		a.simple(fmt.Sprint("nodes-", i), []string{cloud.Latest, "2"}[i%2], jessie, stretch)
	}
	findings, _, err := inspect(t, a.Jobs())
	if err != nil || len(findings) != 50 || finding.Any(findings, finding.Attention, finding.Warning, finding.Waiting) {
		t.Fatalf("error %v, findings %v", err, findings)
	}
	if calls := a.EC2.TakeCalls(); len(calls) != 5 {
		t.Errorf("got %d calls, want 5: %v", len(calls), calls)
	}
}

func TestTheSweepWarnsOnceBeforeAnyLaunchAndClears(t *testing.T) {
	a := newAccount()
	ref := a.template(cloud.Latest, "c5.large", jessie)
	a.group("nodes", cloud.Launch{Template: ref})
	sweep := func() (texts []string) {
		if _, err := a.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, m := range a.TakeMessages() {
			texts = append(texts, m.Text)
		}
		return texts
	}
	want := `2026-09-01 09:00 UTC
Cluster demo.example.com

NEEDS YOU

* autoscalinggroup/nodes/c5.large (ENARequired)
  Launch template nodes, version 1: c5.large requires ENA networking, which
  ami-0000000a lacks. c5.large attaches volumes as NVMe, and ami-0000000a lacks
  ENA, which came at about the same time, so it may not mount them. This is a
  guess: images do not state NVMe support. The image is ami-0000000a
  (k8s-1.8-ami-0000000a).
  Next: Nearest instance types that the image can boot: c4.large, t2.medium,
        m4.large.
        Newest image of the same owner and family that fits c5.large:
        ami-0000000b (k8s-1.8-ami-0000000b).
        Make the change in the instance group (spec.image, machineType,
        mixedInstancesPolicy or rootVolumeSize), then roll it out:
        kops edit instancegroup nodes --name demo.example.com
        kops update cluster --name demo.example.com --yes
        kops rolling-update cluster --name demo.example.com --instance-group nodes --yes
`
	if diff := cmp.Diff([]string{want}, append(sweep(), sweep()...)); diff != "" {
		t.Error(diff)
	}
	a.EC2.AddTemplateVersion(ref.ID, cloud.Template{Image: jessie, InstanceType: "c4.large"})
	if got := sweep(); len(got) != 1 || !strings.Contains(got[0], "ENARequired ended after") {
		t.Errorf("after the cure: %q", got)
	}
}

func TestAFaultIsToldEvenIfNoWayOutCanBeRead(t *testing.T) {
	a := newAccount()
	a.simple("nodes", cloud.Latest, jessie)
	reads := 0
	a.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Action == "DescribeInstanceTypes" {
			if reads++; reads > 1 {
				return ec2sim.ErrThrottled
			}
		}
		return run()
	}
	findings, _, err := inspect(t, a.Jobs())
	if err != nil || len(findings) != 1 || findings[0].Reason != finding.ENARequired || !strings.Contains(findings[0].Next, "RequestLimitExceeded") {
		t.Errorf("error %v, findings %+v", err, findings)
	}
}

func inspect(t *testing.T, j jobs.Set) (findings []finding.Finding, partial bool, err error) {
	out, err := kops.Platform{Account: j.Account, Checker: j.Checker}.Run(t.Context(), cluster.Request{Settings: demo})
	return out.Findings, out.Partial, err
}

func TestGroupsAreKnownByTheirTagsWhateverTheirNames(t *testing.T) {
	a := newAccount()
	launches := []cloud.Launch{{Template: a.template(cloud.Latest, "c5.large", jessie)}}
	for name, role := range map[string]string{"ig.": "node", "ig.masters.": "control-plane", "ig.apiservers.": "apiserver"} {
		a.EC2.AddGroup(rig.Region, cloud.Group{Name: name + demo.Name, Launches: launches, Tags: map[string]string{
			"KubernetesCluster": demo.Name, "kubernetes.io/cluster/" + demo.Name: "owned", "kops.k8s.io/instancegroup": "ig",
			"k8s.io/role/" + role: "1", "Name": name + demo.Name, "k8s.io/cluster-autoscaler/node-template/label/a": "b",
		}})
	}
	a.EC2.AddGroup(rig.Region, cloud.Group{Name: "eks." + demo.Name, Launches: launches, Tags: map[string]string{"kubernetes.io/cluster/" + demo.Name: "owned"}})
	findings, err := a.Sweep(t.Context())
	if len(findings) != 3 || err != nil {
		t.Fatalf("got %v, error %v", findings, err)
	}
	for _, f := range findings {
		if f.Reason != finding.ENARequired || !strings.Contains(f.Next, "kops edit instancegroup ig --name "+demo.Name) {
			t.Errorf("got %+v", f)
		}
	}
}

func TestAZoneMayBeServedByAnotherTemplatesType(t *testing.T) {
	a := newAccount()
	a.EC2.Types = append(slices.Clone(a.EC2.Types), compat.InstanceType{Name: "c7i.large", Zones: []string{"b"}})
	base := a.template(cloud.Latest, "", stretch)
	a.group("mixed", cloud.Launch{Template: base, InstanceType: "c7i.large"}, cloud.Launch{Template: base, InstanceType: "c6g.large", ImageID: armed})
	a.group("single", cloud.Launch{Template: base, InstanceType: "c7i.large"})
	findings, err := a.Sweep(t.Context())
	var got []finding.State
	for _, f := range findings {
		got = append(got, f.State)
	}
	if diff := cmp.Diff([]finding.State{finding.Warning, finding.OK, finding.Attention}, got); diff != "" || err != nil {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestAGroupThatMayHaveNoInstanceNeedsNoAttention(t *testing.T) {
	a := newAccount()
	a.EC2.AddGroup(rig.Region, cloud.Group{
		Name: "old", Off: true, Tags: map[string]string{cloud.TagLegacyCluster: demo.Name}, Launches: []cloud.Launch{{Template: a.template(cloud.Latest, "c5.large", jessie)}},
	})
	if findings, _, err := inspect(t, a.Jobs()); err != nil || len(findings) != 1 || findings[0].State != finding.OK || findings[0].Reason != finding.Ignored {
		t.Errorf("got %+v, %v", findings, err)
	}
}
