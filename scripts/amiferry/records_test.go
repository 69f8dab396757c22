package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/dynamosim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// beside is an estate whose cluster prod works and is a release behind, beside a deployed stack: the rig's.
type beside struct {
	*estate
	next okdsim.Release
	// denied says which of AWS's actions the CLI may not take.
	denied func(action string) bool
	// earlier says that the stack is of a release that heeds no controls.
	earlier bool
}

func besideAStack(t *testing.T, settings string, fate okdsim.Fate) *beside {
	b := &beside{estate: newEstate(t, ""), denied: func(string) bool { return false }}
	b.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: prod, kubeconfigSecret: prod, "+settings+"}]}")
	b.run(0, "apply")
	var err error
	b.Config, err = config.Load("")
	programs.Must(t, errors.Join(err, b.Launch(t.Context(), b.prod)))
	b.sweep(time.Hour + time.Minute)
	b.next, err = okdsim.Publish(b.EC2, okdsim.Stream(nextRelease))
	programs.Must(t, errors.Join(err, b.prod.SetStream(t.Context(), b.next.JSON)))
	b.prod.Fate = func(img image.Image) okdsim.Fate {
		return map[bool]okdsim.Fate{true: fate}[img.CopiedFrom == b.next.Source(image.X86).ID]
	}
	b.runMachineAPI(b.prod)
	b.services = b
	b.TakeMessages()
	return b
}

func (b *beside) sweep(after time.Duration) {
	b.Clock.Advance(after)
	_, err := b.Sweep(b.t.Context())
	programs.Must(b.t, err)
}

func (b *beside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch _, _, service := ec2sim.Scope(r); {
	case service == "cloudformation" && b.denied("DescribeStacks"):
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>not authorized</Message></Error></ErrorResponse>", http.StatusForbidden)
	case service == "cloudformation":
		digest, _ := b.Config.Digest()
		fmt.Fprintf(w, `<R><DescribeStacksResult><Stacks><member><Outputs><member><OutputKey>TableName</OutputKey><OutputValue>ledger</OutputValue></member>
<member><OutputKey>TopicArn</OutputKey><OutputValue>topic</OutputValue></member>
<member><OutputKey>Controls</OutputKey><OutputValue>%s</OutputValue></member>
<member><OutputKey>ConfigDigest</OutputKey><OutputValue>%s</OutputValue></member></Outputs></member></Stacks></DescribeStacksResult></R>`,
			map[bool]string{false: "deny"}[b.earlier], digest)
	case service == "events" && b.denied("PutEvents"):
		http.Error(w, `{"__type": "AccessDeniedException"}`, http.StatusBadRequest)
	case service == "events":
		b.Wake(r.Context())
		fmt.Fprint(w, "{}")
	case service == "dynamodb":
		dynamosim.Table{Store: b.Ledger, Denied: b.denied}.ServeHTTP(w, r)
	case service == "sns":
		var bodies struct{ Default string }
		var doc finding.Document
		programs.Must(b.t, json.Unmarshal([]byte(r.FormValue("Message")), &bodies))
		programs.Must(b.t, json.Unmarshal([]byte(bodies.Default), &doc))
		programs.Must(b.t, b.Publish(r.Context(), notify.Message{Findings: doc.Findings}))
		fmt.Fprint(w, "<R><PublishResult/></R>")
	default:
		b.estate.ServeHTTP(w, r)
	}
}

func (b *beside) image() string {
	set, err := b.prod.Set(b.t.Context(), "worker")
	programs.Must(b.t, err)
	return set.AMI().ID
}

// changes lists the reasons of the changes to the set that have been published, in order.
func (b *beside) changes() (reasons []finding.Reason) {
	for _, m := range b.TakeMessages() {
		for _, f := range m.Findings {
			if f.State == finding.Changed && f.Object == "machineset/worker" {
				reasons = append(reasons, f.Reason)
			}
		}
	}
	return reasons
}

func TestWithNoConfigABadReleaseReachesNoWorkingSet(t *testing.T) {
	for _, fate := range []okdsim.Fate{okdsim.KeyUnusable, okdsim.NeverJoins, okdsim.NeverReady} {
		l := newLaptop(t)
		l.runMachineAPI(l.cluster)
		l.run(0, "apply --wait-for-nodes")
		next, err := okdsim.Publish(l.EC2, okdsim.Stream(nextRelease))
		programs.Must(t, errors.Join(err, l.cluster.SetStream(t.Context(), next.JSON)))
		l.cluster.Fate = func(image.Image) okdsim.Fate { return fate }
		l.run(2, "apply", "ImageFailed", "amiferry adopt worker --retry")
		l.run(2, "apply", "ImageFailed")
		set, err := l.cluster.Set(t.Context(), "worker")
		programs.Must(t, err)
		ft.Equal(t, "the image, the canaries", []any{set.AMI().ID, len(l.cluster.Standalone)}, []any{l.EC2.Copies(rig.Region)[0].ID, 1})
	}
}

func TestTheCLIKnowsWhatTheStackSawFail(t *testing.T) {
	b := besideAStack(t, "", okdsim.KeyUnusable)
	programs.Must(t, b.prod.Client.Patch(t.Context(), okd.MachineSets, "worker", okdsim.Object("metadata: {labels: {kustomize.toolkit.fluxcd.io/name: x}}")))
	for range 3 {
		b.sweep(ft.Interval)
	}
	b.denied = func(action string) bool { return action == "PutItem" }
	for _, line := range []string{"plan", "status", "edit . --dry-run", "adopt worker --retry --dry-run"} {
		if out := b.all(2, line); strings.Contains(out, "PutItem") || strings.Contains(out, "EditProposed") {
			t.Errorf("%s wrote to the table, or offers the image:\n%s", line, out)
		}
	}
	b.run(2, "edit .", "ImageFailed")
	b.run(2, "adopt worker --retry", "dynamodb:PutItem")
	b.denied = func(string) bool { return false }
	b.run(0, "adopt worker --retry", "FailureCleared")
	b.sweep(ft.Interval)
	b.Clock.Advance(time.Second)
	ft.Equal(t, "canaries", len(b.prod.Standalone), 2)
}

func TestALedgerThatCannotBeReadHoldsOnlyAdvances(t *testing.T) {
	for action, right := range map[string]string{"DescribeStacks": "cloudformation:DescribeStacks", "GetItem": "dynamodb:GetItem"} {
		t.Run(action, func(t *testing.T) {
			b := besideAStack(t, "canary: false", okdsim.Joins)
			b.denied = func(a string) bool { return a == action }
			programs.Must(t, b.prod.AddSet(t.Context(), okdsim.Set{Name: "broken", AMI: okd.AMI{ID: b.next.Source(image.X86).ID}}))
			before := b.image()
			b.run(2, "apply --skip-gates", "LedgerUnreadable", right, "ImageMissing")
			ft.Equal(t, "the working set", b.image(), before)
			b.run(0, "copy "+b.source+" --from us-east-1 --to eu-central-1")
			if action == "DescribeStacks" {
				b.run(0, "apply --no-stack", "NewRelease")
			} else {
				b.run(1, "apply --no-stack", "is deployed in eu-west-1")
			}
		})
	}
}

func TestWritingWithAnotherConfigIsWarnedOf(t *testing.T) {
	const warning = "its next sweep may undo"
	b := besideAStack(t, "", okdsim.Joins)
	if out := b.all(0, "apply"); strings.Contains(out, warning) {
		t.Error(out)
	}
	b.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: prod, kubeconfigSecret: prod, canary: false}]}")
	if out := b.all(0, "plan"); strings.Contains(out, warning) {
		t.Error(out)
	}
	b.run(0, "apply", warning)
}

func TestAChangeIsToldBeforeTheStackUndoesIt(t *testing.T) {
	b, busy := besideAStack(t, "canary: false", okdsim.KeyUnusable), false
	before := b.image()
	b.Clock.OnAdvance(func() {
		if !busy && b.image() != before {
			busy = true
			defer func() { busy = false }()
			if set, _ := b.prod.Set(t.Context(), "worker"); set.Spec.Replicas == 1 {
				programs.Must(t, b.prod.Scale(t.Context(), "worker", 2))
				return
			}
			b.sweep(0)
		}
	})
	b.run(2, "apply --wait-for-nodes", "was rolled back")
	b.sweep(ft.Interval)
	ft.Equal(t, "told", b.changes(), []finding.Reason{finding.NewRelease, finding.RolledBack})
}

func TestAPatchWhoseAnswerIsLostIsToldOnce(t *testing.T) {
	for name, stop := range map[string]bool{"and the run goes on": false, "and the run ends": true} {
		t.Run(name, func(t *testing.T) {
			b := besideAStack(t, "canary: false", okdsim.Joins)
			b.sweep(0)
			b.Clock.Advance(b.EC2.CopyTime)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			b.prod.API.LoseAnswer = func(method string) bool {
				if method == http.MethodPatch && stop {
					cancel()
				}
				return method == http.MethodPatch
			}
			_, _ = b.Sweep(ctx)
			b.prod.API.LoseAnswer = nil
			b.sweep(ft.Interval)
			b.sweep(ft.Interval)
			ft.Equal(t, "told", b.changes(), []finding.Reason{finding.NewRelease})
			b.run(0, "status", "NewRelease")
		})
	}
}

func TestACanaryThatNoRunLooksAfterIsReported(t *testing.T) {
	for name, abandon := range map[string]func(*beside){
		"its cluster left the config": func(b *beside) { b.Config.Clusters = nil },
		"its cluster cannot be read": func(b *beside) {
			b.prod.API.Before = func(r kubesim.Request) error {
				return map[bool]error{true: errors.New("no route")}[r.Manager == kube.Manager]
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := besideAStack(t, "", okdsim.NeverJoins)
			b.sweep(0)
			b.sweep(ft.Interval)
			abandon(b)
			for range 4 {
				b.sweep(ft.Interval)
			}
			machines, err := b.prod.Machines(t.Context())
			programs.Must(t, err)
			var told []finding.Finding
			for _, m := range b.TakeMessages() {
				told = append(told, slices.DeleteFunc(m.Findings, func(f finding.Finding) bool { return f.Reason != finding.CanaryLeft })...)
			}
			ft.Equal(t, "messages", len(told), 1)
			ft.Says(t, told, "attention CanaryLeft", filepath.Base(machines[0].Spec.ProviderID))

			programs.Must(t, b.prod.Client.Delete(t.Context(), okd.Machines, machines[0].Name, nil))
			b.sweep(ft.Interval)
			ft.Says(t, b.TakeMessages()[0].Findings, "ok Cleared", "CanaryLeft")
		})
	}
}

func TestOneFileServesEachKeyOfAnAccount(t *testing.T) {
	l := newLaptop(t)
	dir := filepath.Join(os.Getenv("XDG_STATE_HOME"), "amiferry")
	programs.Must(t, os.MkdirAll(dir, 0o700))
	earlier := func(name, account, object string) {
		record, _ := json.Marshal(incident.Record{Pending: []history.Change{{At: l.Clock.Now(), Actor: "arn:aws:sts::" + account + ":assumed-role/ops/me", Finding: finding.Finding{Object: object}}}})
		item, _ := json.Marshal(ledger.Item{Kind: "notified", Name: incident.CLIScope, Body: record, Version: 1})
		l.write(filepath.Join(dir, name), fmt.Sprintf(`{"schema":1,"items":[%s,"expires":"2999-01-01T00:00:00Z"}]}`, item[:len(item)-1]))
	}
	earlier("ledger-000000000001.json", ec2sim.Account, "machineset/monday")
	earlier("ledger-000000000002.json", ec2sim.Account, "machineset/tuesday")
	earlier("ledger-000000000003.json", memberA, "machineset/elsewhere")
	l.key = "ASIAFIRST"
	l.run(0, "apply")
	l.key = "ASIASECOND"
	if out := l.run(0, "status", "monday", "tuesday", "ImageMissing"); strings.Contains(out, "elsewhere") || strings.Count(out, "monday") != 1 {
		t.Error(out)
	}
}

func TestAChainIsReadOnce(t *testing.T) {
	const length = 30
	e, yaml := newEstate(t, ""), "region: eu-west-1\nclusters:\n"
	var chain []*rig.Cluster
	for i := range length {
		name := fmt.Sprint("c", i)
		c, err := e.Install(t.Context(), name, okdsim.Options{InfraID: name + "-abcde", Stream: e.release.JSON})
		programs.Must(t, errors.Join(err, c.AddSet(t.Context(), okdsim.Set{Name: "worker", AMI: okd.AMI{ID: e.source}})))
		e.secrets[name], chain = string(programs.Kubeconfig(t, e.serve(c))), append(chain, c)
		yaml += fmt.Sprintf("- {name: %s, kubeconfigSecret: %[1]s%s}\n", name, map[bool]string{true: fmt.Sprintf(", after: [c%d]", i-1)}[i > 0])
	}
	e.write("amiferry.yaml", yaml)
	for _, line := range []string{"plan", "status", "plan --cluster c29"} {
		e.run(2, line)
		for _, c := range chain {
			if requests := c.API.TakeRequests(); len(requests) > 10 || len(requests) < 8 {
				t.Fatalf("%s asked %s: %v", line, c.InfraID, requests)
			}
		}
	}
}

func TestWaitingForNodesTakesAReleaseThroughBothClusters(t *testing.T) {
	e := stagedEstate(t, "canary: false", "canary: false, after: [staging]", okdsim.Joins)
	programs.Must(t, e.staging.Scale(t.Context(), "worker", 2))
	e.staging.JoinTime = time.Hour
	e.Clock.OnAdvance(func() { // the autoscaler adds a node once the set has moved
		if set, _ := e.staging.Set(t.Context(), "worker"); set.Annotations[okd.AnnotationAdvanced] != "" && set.Spec.Replicas == 2 {
			e.staging.JoinTime = 4 * time.Minute
			programs.Must(t, e.staging.Scale(t.Context(), "worker", 3))
		}
	})
	e.run(0, "apply --yes --wait-for-nodes")
	e.wantStages(0, "joined", "untried")
}

func TestAKeyThatDoesNothingIsWarnedOf(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", "region: eu-west-1\nclusters:\n- {name: shop, kind: karpenter, eksCluster: shop,\n   optOutOnRevert: false}\n- {name: prod, kubeconfigSecret: p, optOutOnRevert: false}")
	if out := l.all(0, "config"); strings.Count(out, "warning:") != 1 || !strings.Contains(out, "amiferry.yaml:4: clusters[0].optOutOnRevert: does nothing") {
		t.Error(out)
	}
}
