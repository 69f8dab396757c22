package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const (
	kopsJessie = "kope.io/k8s-1.8-debian-jessie-amd64-hvm-ebs-2017-12-02"
	kopsUbuntu = "099720109477"
)

// kopsApp has no default region, and its images are in eu-west-1.
func kopsApp(t *testing.T) (*app, *ec2sim.Sim) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	now := time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC)
	clock := sim.NewClock(now)
	ec2 := ec2sim.New(clock)
	day := 24 * time.Hour
	ena := image.Boot{ENA: true}
	for id, img := range map[string]image.Image{
		"ami-0000000a": {Owner: "383156758163", Name: strings.TrimPrefix(kopsJessie, "kope.io/"), Created: now.AddDate(-9, 0, 0)},
		"ami-0000000b": {Owner: "383156758163", Name: "k8s-1.8-debian-stretch-amd64-hvm-ebs-2018-02-08", Created: now.AddDate(-8, 0, 0), Boot: ena},
		"ami-0000000c": {Owner: kopsUbuntu, Name: "ubuntu/images/soon-1", Deprecates: now.Add(29 * day), Boot: ena},
		"ami-0000000d": {Owner: kopsUbuntu, Name: "ubuntu/images/past-1", Deprecates: now.Add(-day), Boot: ena},
		"ami-0000000e": {Name: "base-1", Created: now.Add(-day), Deprecates: now.Add(day), Boot: ena},
		"ami-0000000f": {Name: "base-2", Boot: image.Boot{ENA: true, RootGiB: 100}},
	} {
		img.Ref = image.Ref{Region: "eu-west-1", ID: id}
		ec2.AddImage(ec2sim.Image{Image: img, Public: true})
	}
	ec2.SetParameter("eu-west-1", "/images/base", "ami-0000000e")
	ec2.SetParameter("eu-west-1", "/password", "hunter2")
	return &app{clock: clock, stderr: io.Discard, loadAWS: func(context.Context) (aws.Config, error) { return ec2.Config(ec2sim.Account, ""), nil }}, ec2
}

func kopsFlags(t *testing.T, line string) (flags awsCheckFlags) {
	cmd := &cobra.Command{}
	flags.register(cmd)
	programs.Must(t, cmd.ParseFlags(strings.Fields(line)))
	return flags
}

// kopsWant compares the reasons, or "error", and looks for phrases in all that was said.
func kopsWant(t *testing.T, findings []finding.Finding, err error, reasons string, phrases ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, string(f.Reason))
	}
	if err != nil {
		got = append(got, "error")
	}
	said := fmt.Sprint(findings, err)
	if diff := cmp.Diff(reasons, strings.Join(got, " ")); diff != "" {
		t.Errorf("%s\n%s", diff, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			t.Errorf("%q is not in: %s", phrase, said)
		}
	}
	if strings.Contains(said, "hunter2") {
		t.Errorf("a parameter's value was shown: %s", said)
	}
}

func TestKopsCheckImage(t *testing.T) {
	const c5 = " --instance-type c5.large --region eu-west-1"
	for _, tc := range []struct{ line, reasons, phrase string }{
		{"--image ami-0000000a" + c5, "ENARequired", "fits c5.large: ami-0000000b"},
		{"--image AMI-0000000E --instance-type C5.Large --region EU-WEST-1", "ImageFits", "base-1"},
		{"--image " + kopsJessie + c5, "ENARequired", "can boot: c4.large"},
		{"--image ssm:/images/base" + c5, "ImageFits", "image/images/base/c5.large"},
		{"--image base-*" + c5, "ImageFits", "ami-0000000f"},
		{"--image base-1" + c5, "ImageFits", "ami-0000000e"},
		{"--image ami-0000000c" + c5, "ImageFits", "soon-1"},
		{"--image ubuntu/ubuntu/images/soon-1" + c5, "ImageNameExpiring ImageFits", "2026-09-30"},
		{"--image " + kopsUbuntu + "/ubuntu/images/past-1" + c5, "ImageNotFound", "ami-0000000d, which still launches"},
		{"--image ubuntu/images/soon-1" + c5, "ImageNotFound", "write 099720109477/ubuntu/images/soon-1"},
		{"--image canonical/x" + c5, "ImageNotFound", "nor a known alias"},
		{"--image ssm:/none" + c5, "ImageNotFound", "no SSM parameter /none"},
		{"--image ssm:/password" + c5, "ImageNotFound", "does not hold a plain image id"},
		{"--image ami-0000dead" + c5 + " --instance-type c9.huge", "ImageNotFound InstanceTypeNotOffered", "does not exist in eu-west-1"},
		{"--image base-1 --root-volume-size 8" + c5, "RootVolumeTooSmall", "at least 16 GiB"},
		{"--image base-1 --instance-type c5.large --zone eu-west-1d", "ZoneNotOffered", "only in eu-west-1a"},
		{
			"--image base-1 --region eu-west-1 --instance-type m3.medium,t2.medium,c4.large,m4.large,c5.lrage,m4.xlarge,t3.medium,m5.large,m5.xlarge,m6i.xlarge",
			strings.Repeat("ImageFits ", 4) + "InstanceTypeNotOffered" + strings.Repeat(" ImageFits", 5), "can boot: c5.large",
		},

		{c5, "error", "--image is missing"},
		{"--image base-1 --region eu-west-1", "error", "--instance-type is missing"},
		{"--image base-1 --instance-type c5.large", "error", "give --region"},
		{"--image ami-xyz" + c5, "error", "--image: \"ami-xyz\" is not an image id"},
		{"--image ssm:" + c5, "error", "--image: "},
		{"--image base-1" + c5 + "a", "error", "--region: "},
		{"--image base-1 --zone us-east-1a" + c5, "error", "--zone: "},
	} {
		t.Run(tc.line, func(t *testing.T) {
			a, _ := kopsApp(t)
			findings, err := a.checkImage(t.Context(), kopsFlags(t, tc.line))
			kopsWant(t, findings, err, tc.reasons, tc.phrase)
		})
	}
}

const kopsCluster = `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: demo.example.com}
spec:
  cloudProvider: aws
  subnets: [{name: private, zone: eu-west-1a}, {name: far, zone: eu-west-1d, type: Utility}]
---
`

// kopsGroup starts the spec on its fifth line.
func kopsGroup(spec ...string) string {
	return "apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: nodes}\nspec:\n  " + strings.Join(spec, "\n  ") + "\n---\n"
}

// kopsMachineSet starts the provider spec on its ninth line.
func kopsMachineSet(value ...string) string {
	return "apiVersion: machine.openshift.io/v1beta1\nkind: MachineSet\nmetadata: {name: workers}\nspec:\n template:\n  spec:\n   providerSpec:\n    value:\n     " +
		strings.Join(value, "\n     ") + "\n---\n"
}

func kopsCheck(t *testing.T, a *app, text, flags string) ([]finding.Finding, error) {
	t.Helper()
	manifests, err := input.Manifests("c.yaml", []byte(text))
	programs.Must(t, err)
	return a.checkAWSManifests(t.Context(), manifests, kopsFlags(t, flags))
}

func TestKopsCheckManifests(t *testing.T) {
	const base, c5, placed = "image: base-1", "machineType: c5.large", "placement: {region: eu-west-1, availabilityZone: eu-west-1a}"
	for _, tc := range []struct {
		name, text, flags, reasons string
		phrases                    []string
	}{
		{"c5.large on jessie", kopsCluster + kopsGroup("image: "+kopsJessie, c5, "subnets: [private]"), "", "ENARequired UpgradeReplacesImage",
			[]string{"c.yaml:13: c5.large requires ENA", "can boot: c4.large", "ami-0000000b", "c.yaml:12: kops upgrade cluster"}},
		{"mixed instances, before the Cluster", kopsGroup("image: ami-0000000a", "machineType: c4.large", "mixedInstancesPolicy:", "  instances:", "  - c4.large", "  - m5.large") + kopsCluster, "",
			"ImageFits ENARequired", []string{"c.yaml:10: m5.large requires"}},
		{"a list in machineType", kopsCluster + kopsGroup(base, "machineType: c5.large, c6g.large"), "", "ImageFits ArchitectureMismatch", nil},
		{"the Cluster's region wins", kopsCluster + kopsGroup(base, c5), "--region us-east-1", "ImageFits", nil},
		{"a subnet's zone", kopsCluster + kopsGroup(base, c5, "subnets: [far]"), "", "ZoneNotOffered", []string{"eu-west-1d"}},
		{"no Cluster, but a subnet named for its zone", kopsGroup(base, c5, "subnets: [utility-eu-west-1a]"), "", "ImageFits", nil},
		{"no Cluster, but --region", kopsGroup(base, c5, "subnets: [private]"), "--region eu-west-1", "ImageFits", nil},
		{"a small root volume", kopsCluster + kopsGroup(base, c5, "rootVolumeSize: 8"), "", "RootVolumeTooSmall", []string{"c.yaml:14: "}},
		{"the role's default root volume", kopsCluster + kopsGroup("image: base-2", c5, "role: Master", "subnets: [private]") + kopsGroup("image: base-2", c5, "role: Node"), "", "RootVolumeTooSmall ImageFits", []string{"has 64 GiB"}},
		{"no image", kopsCluster + kopsGroup(c5), "", "UpgradeReplacesImage", []string{"was not checked"}},
		{"a name about to expire", kopsCluster + kopsGroup("image: "+kopsUbuntu+"/ubuntu/images/soon-1", c5), "", "ImageNameExpiring ImageFits", []string{"c.yaml:12: "}},
		{"a MachineSet", kopsMachineSet("ami: {id: ami-0000000a}", "instanceType: c5.large", placed), "", "ENARequired", []string{"machineset/workers/c5.large", "c.yaml:10: "}},
		{"a MachineSet with another region's id", kopsMachineSet("ami: {id: ami-0000000e}", "instanceType: c5.large"), "--region us-east-1", "ImageNotFound", []string{"c.yaml:9: "}},
		{"a MachineSet with only a filter", kopsMachineSet("ami: {filters: [{name: name, values: [base-1]}]}", "instanceType: c5.large", placed), "", "ImageIDRequired", nil},
		{"a ControlPlaneMachineSet", strings.NewReplacer("kind: ", "kind: ControlPlane", " template:\n", " template:\n  machines_v1beta1_machine_openshift_io:\n   spec:\n", "  spec:\n   providerSpec:\n    value:", "    providerSpec:\n     value:", "\n     ", "\n      ").
			Replace(kopsMachineSet("ami: {id: ami-0000000a}", "instanceType: c5.large", placed)), "", "ENARequired", []string{"controlplanemachineset/workers"}},
		{"nothing on AWS", kopsMachineSet("kind: AzureMachineProviderSpec") + "apiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineSet\n", "", "", nil},

		{"no region", kopsGroup(base, c5), "", "error", []string{"c.yaml:1: ", "give --region"}},
		{"a Cluster alone", kopsCluster, "", "error", []string{"add its InstanceGroups"}},
		{"another cloud", strings.Replace(kopsCluster, "aws", "gce", 1) + kopsGroup(base), "", "error", []string{"c.yaml:5: spec.cloudProvider"}},
		{"two regions", strings.Replace(kopsCluster, "eu-west-1d", "us-east-1d", 1) + kopsGroup(base), "", "error", []string{"spec.subnets[1].zone"}},
		{"every bad value", kopsCluster + kopsGroup("subnets: [none]") + kopsGroup("rootVolumeSize: big") + kopsGroup("image: 'ssm:'") + kopsMachineSet(placed), "", "error",
			[]string{"c.yaml:12: spec.subnets[0]", "c.yaml:18: spec.rootVolumeSize", "c.yaml:24: spec.image", "instanceType: missing"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, _ := kopsApp(t)
			findings, err := kopsCheck(t, a, tc.text, tc.flags)
			kopsWant(t, findings, err, tc.reasons, tc.phrases...)
		})
	}
}

func TestKopsCheckWhenARegionCannotBeRead(t *testing.T) {
	a, ec2 := kopsApp(t)
	ec2.Fail("", "us-east-1", -1, ec2sim.ErrDenied)
	unreadable := kopsMachineSet("ami: {id: ami-0000000e}", "instanceType: c5.large", "placement: {region: us-east-1}")
	findings, err := kopsCheck(t, a, unreadable, "")
	kopsWant(t, findings, err, "error", "UnauthorizedOperation")
	findings, err = kopsCheck(t, a, unreadable+kopsCluster+kopsGroup("image: base-1", "machineType: c5.large"), "")
	kopsWant(t, findings, err, "AWSAccessDenied ImageFits", "region/us-east-1")
}

func TestKopsOwnManifestChecksAsItStands(t *testing.T) {
	// kops takes "ubuntu" for the owner, so the name that it looks for lacks it.
	const name = "images/hvm-ssd-gp3/ubuntu-resolute-26.04-amd64-server-20220404"
	a, ec2 := kopsApp(t)
	ec2.AddImage(ec2sim.Image{Public: true, Image: image.Image{Ref: image.Ref{Region: "us-test-1"}, Owner: kopsUbuntu, Name: name, Boot: image.Boot{ENA: true}}})
	text, checked := strings.ReplaceAll(kopsCluster, "eu-west-1", "us-test-1")+kopsGroup("image: ubuntu/"+name, "machineType: m3.medium"), 1
	if path, ok := programs.Upstream(t, "kops/in-v1alpha2.yaml"); ok {
		data, err := os.ReadFile(path)
		programs.Must(t, err)
		text, checked = string(data), 6
		t.Log("using", path)
	} else {
		t.Log("using the project's own sample")
	}
	findings, err := kopsCheck(t, a, text, "")
	kopsWant(t, findings, err, strings.TrimSpace(strings.Repeat("ImageFits ", checked)))
}

func TestKopsOnlyRegionIsSharedWithManifests(t *testing.T) {
	for line, want := range map[string]bool{
		"": false, "--region eu-west-1": false,
		"--image base-1": true, "--instance-type c5.large": true, "--zone eu-west-1a": true, "--root-volume-size 8": true,
	} {
		if got := kopsFlags(t, line).wantsImage(); got != want {
			t.Errorf("%q: got %t, want %t", line, got, want)
		}
	}
}
