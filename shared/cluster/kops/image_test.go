package kops

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

func TestParseImage(t *testing.T) {
	for text, want := range map[string]bootcheck.Source{
		"ami-0000000a":                 {ID: "ami-0000000a"},
		"ssm:/images/base":             {Parameter: "/images/base"},
		"base-*":                       {Owner: "self", Name: "base-*"},
		"099720109477/ubuntu/images/x": {Owner: "099720109477", Name: "ubuntu/images/x"},
		"ubuntu/images/x":              {Owner: "099720109477", Name: "images/x", MeantName: "ubuntu/images/x"},
		"redhat.com/RHEL-9":            {Owner: "309956199498", Name: "RHEL-9", MeantName: "redhat.com/RHEL-9"},
		"":                             {},
		"ssm:":                         {},
		"/images/base":                 {},
		"ubuntu/":                      {},
	} {
		got, err := ParseImage(text)
		if diff := cmp.Diff(want, got); diff != "" || (err != nil) != (want == bootcheck.Source{}) {
			t.Errorf("%q: error %v\n%s", text, err, diff)
		}
	}
}

func TestOwnerAliases(t *testing.T) {
	for account, aliases := range map[string][]string{
		"137112412989": {"amazon", "amazon.com"},
		"136693071363": {"debian", "debian11"},
		"075585003325": {"flatcar"},
		"309956199498": {"redhat", "redhat.com"},
		"099720109477": {"ubuntu"},
		"792107900819": {"rocky", "rockylinux"},
	} {
		for _, alias := range aliases {
			if got, err := ParseImage(alias + "/name"); got.Owner != account || got.Name != "name" {
				t.Errorf("%s: got %+v, error %v, want the owner %s", alias, got, err, account)
			}
		}
	}
}

func TestWhichImagesAnUpgradeReplaces(t *testing.T) {
	for text, want := range map[string]bool{
		"kope.io/k8s-1.8-debian-stretch-amd64-hvm-ebs-2017-12-02":                         true,
		"099720109477/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20240607":     true,
		"099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20250610": true,
		"ubuntu/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20240607":           false,
		"ssm:/aws/service/canonical/ubuntu/server/24.04":                                  false,
		"ami-0000000a": false,
	} {
		if got := channelImage.MatchString(text); got != want {
			t.Errorf("%s: got %t, want %t", text, got, want)
		}
	}
}
