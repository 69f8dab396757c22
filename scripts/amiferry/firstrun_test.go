package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestConfigSaysWhenItCheckedNoFile(t *testing.T) {
	const none = "has no amiferry.yaml"
	l := newLaptop(t)
	l.run(0, "config", none)
	l.write("other.yaml", "region: eu-west-1")
	printed := l.all(0, "config --config other.yaml")
	l.write("amiferry.yaml", "region: eu-west-1")
	if printed += l.all(0, "config"); strings.Contains(printed, none) {
		t.Errorf("there was a file each time:\n%s", printed)
	}
}

func TestDoctorsAdviceNamesTheCluster(t *testing.T) {
	e := newEstate(t, "")
	newOrganization(e.laptop) // which holds no kubeconfig
	e.run(2, "doctor", "amiferry connect --cluster staging\n", "amiferry connect --cluster prod\n")
}

func TestPlanOnBareMetalNeedsNoAWSCredentials(t *testing.T) {
	c, _, _ := eksaWithCluster(t)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	var out strings.Builder
	none := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, errors.New("not signed in") })
	a := &app{stdout: &out, stderr: &out, clock: c.clock, loadAWS: func(context.Context) (aws.Config, error) {
		return aws.Config{Credentials: none, BaseEndpoint: new(c.images)}, nil
	}}
	if status := a.run(t.Context(), []string{"plan"}); status != exitDone || !strings.Contains(out.String(), "BareMetalHealthy") || strings.Contains(out.String(), "ledger") || strings.Contains(out.String(), "warning:") {
		t.Errorf("status %d:\n%s", status, &out)
	}
}

func TestAControlWithNoEndDoesNotLookUndone(t *testing.T) {
	b, _ := onTheNextRelease(t)
	b.run(0, "freeze --comment sale")
	if out := b.run(0, "status", "no end"); strings.Contains(out, "undone") {
		t.Errorf("the freeze is in force:\n%s", out)
	}
}
