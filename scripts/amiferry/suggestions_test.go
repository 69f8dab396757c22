package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestReportModeSuggestsTheLeastModeThatHelps(t *testing.T) {
	w := &exitWorld{estate: newEstate(t, "mode: report")}
	if out := w.run(2, "apply --cluster prod", "apply --mode repair"); strings.Contains(out, "--mode follow") {
		t.Errorf("a broken set needs only a repair:\n%s", out)
	}
	w.run(0, "apply --mode repair --kubeconfig prod.kc --cluster prod", "ImageMissing")
	newRelease(w)
	if out := w.run(0, "apply --cluster prod", "apply --mode follow"); strings.Contains(out, "--mode repair") {
		t.Errorf("a repair moves no working set:\n%s", out)
	}
}

func TestEveryCommandIsSuggestedWithTheRunsConfig(t *testing.T) {
	readNone := []string{"demo", "explain", "stage"}
	for _, cmd := range (&app{}).rootCommand().Commands() {
		line := finding.Command("amiferry", cmd.Name())
		if got := (finding.Invocation{Config: "a.yaml"}).Complete(line); (got == line) != slices.Contains(readNone, cmd.Name()) {
			t.Errorf("got %q; give the command its reach in shared/finding/invocation.go", got)
		}
	}
}
