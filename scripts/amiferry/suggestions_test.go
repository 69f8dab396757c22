package main

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestEveryCommandIsSuggestedWithTheRunsConfig(t *testing.T) {
	readNone := []string{"demo", "explain", "stage"}
	for _, cmd := range (&app{}).rootCommand().Commands() {
		line := finding.Command("amiferry", cmd.Name())
		if got := (finding.Invocation{Config: "a.yaml"}).Complete(line); (got == line) != slices.Contains(readNone, cmd.Name()) {
			t.Errorf("got %q; give the command its reach in shared/finding/invocation.go", got)
		}
	}
}
