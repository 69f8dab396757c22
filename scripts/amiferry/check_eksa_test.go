package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
)

// eksaCLI runs commands in an empty folder, with no kubeconfig and no AWS.
type eksaCLI struct {
	t     testing.TB
	clock *sim.Clock
	stdin io.Reader
	// images is the image server's address, and manifest the example pointed at it.
	images, manifest string
}

func eksaNewCLI(t testing.TB) *eksaCLI {
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", "absent")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	images := eksatest.ServeImages(t)
	return &eksaCLI{t, sim.NewClock(time.Now()), strings.NewReader(""), images, eksatest.Edit(t, eksatest.Manifest, eksatest.ImageHost, images)}
}

func (c *eksaCLI) write(name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

// run checks the status, and that each phrase is printed, or with ! is not.
func (c *eksaCLI) run(line string, want int, phrases ...string) (stdout string) {
	c.t.Helper()
	var out, errOut strings.Builder
	a := &app{stdin: c.stdin, stdout: &out, stderr: &errOut, clock: c.clock, loadAWS: func(context.Context) (aws.Config, error) {
		return aws.Config{}, errors.New("this command should need no AWS")
	}}
	got := a.run(c.t.Context(), strings.Fields(line))
	all := out.String() + errOut.String()
	if got != want {
		c.t.Errorf("%s: exit status %d, want %d\n%s", line, got, want, all)
	}
	for _, phrase := range append(phrases, "!made-up") {
		if word, absent := strings.CutPrefix(phrase, "!"); strings.Contains(strings.Join(strings.Fields(all), " "), word) == absent {
			c.t.Errorf("%s: want %q in:\n%s", line, phrase, all)
		}
	}
	return out.String()
}

// eksaReasons reads output that must be one JSON document.
func eksaReasons(t *testing.T, stdout string) string {
	t.Helper()
	var doc checkResult
	if err := json.Unmarshal([]byte(stdout), &doc); err != nil || doc.Schema != 1 {
		t.Fatalf("not one document of schema 1: %v\n%s", err, stdout)
	}
	var reasons []string
	for _, f := range doc.Findings {
		reasons = append(reasons, string(f.Reason))
	}
	return strings.Join(reasons, " ")
}

const eksaOffline = " --current old.yaml --hardware-csv hardware.csv"

func eksaWithFiles(t *testing.T) *eksaCLI {
	c := eksaNewCLI(t)
	c.write("old.yaml", c.manifest)
	c.write("both.yaml", eksatest.Edit(t, c.manifest, "count: 1", "count: 3", "/old/", "/new/"))
	c.write("count.yaml", eksatest.Edit(t, c.manifest, "count: 1", "count: 3"))
	c.write("url.yaml", eksatest.Edit(t, c.manifest, "/old/", "/new/"))
	c.write("hardware.csv", eksatest.Hardware)
	return c
}

func TestEKSACheckFromFiles(t *testing.T) {
	c := eksaWithFiles(t)
	c.run("check -f both.yaml"+eksaOffline, exitRemains, "prod control plane yes (image URL) no type=cp 1 0", "prod md-0 yes (image URL) 1 -> 3 type=worker 3 2",
		"type=cp has 0 spares and needs 1: the control plane would roll", "Scaling alone is safe", "by ETag and length")
	c.run("check -f both.yaml --verify"+eksaOffline, exitRemains, "downloaded, sha256")
	c.run("check -f count.yaml"+eksaOffline, exitDone, "!warning")
	if got := eksaReasons(t, c.run("check -o json -f count.yaml"+eksaOffline, exitDone, `"groups"`)); got != "PreflightPassed" {
		t.Errorf("got %s", got)
	}
	c.write("hardware.csv", eksatest.Hardware+eksatest.Row(1, "type=cp"))
	c.run("check -f url.yaml"+eksaOffline, exitDone, "every node is re-imaged")
	c.run("check -f url.yaml --offline"+eksaOffline, exitDone, "!ImageURLMoved", "image server not checked")
}

func TestEKSACheckSaysWhatItLeftOut(t *testing.T) {
	c := eksaWithFiles(t)
	c.write("new.yaml", eksatest.Edit(t, c.manifest, "  datacenterRef", "  licenseToken: made-up\n  datacenterRef"))
	c.run("check -f new.yaml"+eksaOffline, exitRemains, "FieldNotExamined", "spec.licenseToken", "!PreflightPassed")
	c.write("hardware.csv", eksatest.Hardware+"spare,,,,,,,,,type=worker,\n")
	c.run("check -f count.yaml"+eksaOffline, exitError, "hardware.csv:8: mac is empty")
}

func TestEKSACheckRefusesHalfAnEdit(t *testing.T) {
	c := eksaWithFiles(t)
	c.write("new.yaml", eksatest.Edit(t, c.manifest, "\nkind: TinkerbellDatacenter", "\nkind: TinkerbellDataCenter", "/old/", "/new/"))
	c.run("check -f new.yaml"+eksaOffline, exitError, "new.yaml:19: kind: this looks like an EKS Anywhere object", "!PreflightPassed")
}

func TestEKSACheckAgainstACluster(t *testing.T) {
	c, _, _ := eksaWithCluster(t)
	c.write("url.yaml", eksatest.Edit(t, c.manifest, "/old/", "/new/"))
	c.run("check -f url.yaml", exitRemains, "type=cp has 0 spares")
	c.write("hardware.csv", eksatest.Hardware)
	c.run("check -f url.yaml --hardware-csv hardware.csv", exitRemains, "type=cp has 0 spares")
	c.write("hardware.csv", eksatest.Hardware+eksatest.Row(1, "type=cp"))
	c.run("check -f url.yaml --hardware-csv hardware.csv", exitDone)
}
