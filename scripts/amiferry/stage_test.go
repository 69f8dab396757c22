package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

type stageRig struct {
	store    blobsim.Server
	clock    *sim.Clock
	file, to string
}

func noAWS(context.Context) (aws.Config, error) {
	return aws.Config{}, errors.New("this command should need no AWS")
}

func stageSetup(t testing.TB) *stageRig {
	t.Setenv(connectionStringVariable, "")
	r := &stageRig{file: filepath.Join(t.TempDir(), "disk"), clock: sim.NewClock(time.Time{})}
	server := httptest.NewServer(http.StripPrefix("/account", &r.store))
	t.Cleanup(server.Close)
	r.to = server.URL + "/account/vhd/disk.vhd?sp=rw&sig=SECRET"
	if err := os.WriteFile(r.file, vhdsim.Gzip(vhdsim.Fixed(1, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

// run checks a run's status and a part of its output, and returns its standard output.
func (r *stageRig) run(t *testing.T, status int, part string, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	a := &app{stdout: &stdout, stderr: &stderr, clock: r.clock, loadAWS: noAWS}
	got := a.run(t.Context(), append([]string{"stage"}, args...))
	if output := stdout.String() + stderr.String(); got != status || !strings.Contains(output, part) || strings.Contains(output, "SECRET") {
		t.Errorf("got status %d, want %d and %q and no credential, in:\n%s", got, status, part, output)
	}
	return stdout.Bytes()
}

func TestStageBadInput(t *testing.T) {
	r := stageSetup(t)
	for says, args := range map[string][]string{
		"amiferry stage SOURCE --to BLOB_URL": {r.file, r.to},
		"--to: not the https URL":             {r.file, "--to", "vhd/disk.vhd?sig=SECRET"},
		"--sha256: not a SHA-256":             {r.file, "--to", r.to, "--sha256", "abc"},
		"--uncompressed-sha256: not a":        {r.file, "--to", r.to, "--uncompressed-sha256", "abc"},
		"--architecture: ":                    {r.file, "--to", r.to, "--architecture", "s390x"},
		"no such file":                        {"images.example.com/disk.vhd?sig=SECRET", "--to", r.to},
		"is a directory":                      {t.TempDir(), "--to", r.to},
		"not a valid https URL":               {"s3://bucket/disk.vhd?sig=SECRET", "--to", r.to},
		"az storage container create":         {r.file, "--to", strings.Replace(r.to, "/vhd/", "/other/", 1)},
	} {
		r.run(t, exitError, says, args...)
	}
}

func TestStageJSON(t *testing.T) {
	r := stageSetup(t)
	for _, c := range []struct {
		hash   string
		status int
		reason finding.Reason
		state  finding.State
	}{
		{vhdsim.SHA256(nil), exitError, finding.HashMismatch, finding.Attention},
		{strings.ToUpper(vhdsim.SHA256(vhdsim.Fixed(1, 1))), exitDone, finding.Staged, finding.Changed},
		{"", exitDone, finding.Staged, finding.OK},
	} {
		var doc finding.Document
		err := json.Unmarshal(r.run(t, c.status, "next", r.file, "--to", r.to, "--uncompressed-sha256", c.hash, "-o", "json"), &doc)
		if err != nil || len(doc.Findings) != 1 || doc.Findings[0].Reason != c.reason || doc.Findings[0].State != c.state {
			t.Errorf("got %+v, %v; want %s, %s", doc, err, c.reason, c.state)
		}
	}
}

func TestStageWaitsForALease(t *testing.T) {
	r := stageSetup(t)
	blob := blobsim.Blob{Type: "PageBlob", Lease: "other", Metadata: map[string]string{"amiferry_schema": "1"}}
	r.store.Put("disk.vhd", blob)
	r.run(t, exitRemains, "BlobBusy", r.file, "--to", r.to, "--no-wait")
	r.run(t, exitRemains, "StagePaused", r.file, "--to", r.to, "--timeout", "1ns")
	blob.Lease = ""
	r.clock.OnAdvance(func() { r.store.Put("disk.vhd", blob) })
	r.run(t, exitDone, "waiting for another writer", r.file, "--to", r.to)
}

func TestStageSucceedsThoughItCannotBeRecorded(t *testing.T) {
	r := stageSetup(t)
	r.run(t, exitDone, "warning: the change was made, but is not in the history", r.file, "--to", r.to)
}
