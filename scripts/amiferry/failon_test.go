package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
)

func unreachable(w *exitWorld) {
	w.prod.API.Before = func(kubesim.Request) error { return apierrors.NewServiceUnavailable("down") }
}

func anotherAccount(w *exitWorld) { w.account = "444455556666" }

func noImage(w *exitWorld) {
	w.stdin = "{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {name: a}, spec: {machineType: m5.large}}"
}

func aSkippedDocument(w *exitWorld) {
	w.stdin = "{apiVersion: v1, kind: Service}\n---\n{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {name: a}, spec: {machineType: m5.large, image: " + w.source + "}}"
}

func TestFailOnChoosesTheStatesThatExit2(t *testing.T) {
	const apply = "apply --cluster prod"
	type given = []circumstance
	paused := ignored(okd.Infrastructures, "cluster")
	for _, tc := range []struct {
		line, when string
		given      given
		// statuses go by the flag's value.
		statuses map[string]int
	}{
		{"plan --cluster prod", "a fault that can be repaired", nil, map[string]int{"": 2, "attention": 0, "attention,planned": 2, "PLANNED": 2, "planned --fail-on waiting": 2}},
		{"status --cluster prod -o json", "a fault that can be repaired", nil, map[string]int{"": 2, "attention": 0, "planned": 2}},
		{"plan --cluster prod", "healthy", given{after(apply)}, map[string]int{"": 0, "planned,waiting,warning,attention": 0}},
		{"check -f - --region us-east-1", "a warning", given{aSkippedDocument}, map[string]int{"": 0, "attention": 0, "warning": 2}},
		{apply, "a person is needed", given{inMode("report")}, map[string]int{"": 2, "waiting": 0, "attention": 2}},
		{apply + " --no-wait", "waiting", nil, map[string]int{"": 2, "attention": 0, "waiting": 2}},
		{"copy --no-wait", "started", given{anImage}, map[string]int{"": 0, "attention": 0, "waiting": 2}},
		{"set-image --dry-run", "safe", given{bareMetal(true)}, map[string]int{"": 2, "attention": 0}},
		{"set-image --dry-run", "no spare", given{bareMetal(false)}, map[string]int{"attention": 2}},

		{"plan --cluster prod", "unreachable", given{unreachable}, map[string]int{"": 2, "planned": 2, "warning": 2}},
		{"plan --cluster prod", "another account", given{anotherAccount}, map[string]int{"planned": 2}},
		{"check -f - --region us-east-1", "nothing to check", given{noImage}, map[string]int{"waiting": 2}},
		{apply, "paused", given{after(apply), paused}, map[string]int{"planned": 2}},
		{apply, "interrupted", given{stoppedWaiting}, map[string]int{"warning": 2}},
		{"apply --cluster staging --kubeconfig prod.kc", "another cluster", nil, map[string]int{"warning": 2}},
		{"set-image", "not confirmed", given{bareMetal(true)}, map[string]int{"attention": 2}},
		{"set-image -o json", "not confirmed", given{bareMetal(true)}, map[string]int{"attention": 2}},
		{"plan --config none.yaml", "bad input", nil, map[string]int{"warning": 1}},
		{"plan", "bad states", nil, map[string]int{"ok": 1, "changed": 1, "waiting,": 1, "atention": 1}},
	} {
		t.Run(strings.Fields(tc.line)[0]+"/"+tc.when, func(t *testing.T) {
			w := &exitWorld{estate: newEstate(t, "")}
			w.ctx, w.interrupt = context.WithCancel(t.Context())
			for _, arrange := range tc.given {
				arrange(w)
			}
			for states, status := range tc.statuses {
				if states != "" {
					states = " --fail-on " + states
				}
				w.runIn(w.ctx, status, tc.line+w.args+states)
			}
		})
	}
}

func TestEveryCommandWithFindingsTakesFailOn(t *testing.T) {
	without := []string{"config", "demo", "explain", "history", "init", "member-template", "nodes", "deny", "freeze", "expedite", "silence"}
	for _, cmd := range (&app{}).rootCommand().Commands() {
		if takes := cmd.Flags().Lookup("fail-on") != nil; takes == slices.Contains(without, cmd.Name()) {
			t.Errorf("%s takes --fail-on: %t", cmd.Name(), takes)
		}
	}
}
