package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func TestAChangeReachesTheStackUnderTheCallersName(t *testing.T) {
	const caller = "arn:aws:sts::111122223333:assumed-role/ops/on-call"
	l, denied := newLaptop(t), false
	s, heard := &stackLaptop{laptop: l, deployed: true}, map[string]bool{}
	l.services = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, _, service := ec2sim.Scope(r); {
		case service == "sts":
			fmt.Fprintf(w, "<R><GetCallerIdentityResult><Arn>%s</Arn></GetCallerIdentityResult></R>", caller)
		case service == "dynamodb" && denied:
			http.Error(w, `{"__type": "AccessDeniedException"}`, http.StatusBadRequest)
		case service == "sns", strings.HasSuffix(r.Header.Get("X-Amz-Target"), "PutItem"):
			body, _ := io.ReadAll(r.Body)
			heard[service] = heard[service] || strings.Contains(string(body), "on-call")
			fmt.Fprint(w, map[string]string{"sns": "<R><PublishResult/></R>", "dynamodb": "{}"}[service])
		default:
			s.ServeHTTP(w, r)
		}
	})
	l.run(0, "apply")
	if !heard["sns"] || !heard["dynamodb"] {
		t.Errorf("the caller's change reached %v, want the topic and the table", heard)
	}

	s.deployed = false
	l.Clock.Advance(72 * time.Hour)
	if out := l.run(0, "status --since 7d", caller, "this machine's alone"); strings.Contains(out, "warning") {
		t.Errorf("having no stack is a fault in:\n%s", out)
	}
	if out := l.run(0, "status --since 2d"); strings.Contains(out, caller) {
		t.Errorf("an older change is in:\n%s", out)
	}
	l.run(1, "status --since yesterday", "--since", "such as 12h or 7d")

	s.deployed, denied = true, true
	l.run(0, "release worker", "may not have heard of it", "dynamodb:GetItem")
}

// withStack deploys a stack, and returns what its topic is sent.
func withStack(l *laptop, caller string) *[]url.Values {
	s, sent := &stackLaptop{laptop: l, deployed: true}, &[]url.Values{}
	l.services = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, _, service := ec2sim.Scope(r); {
		case service == "sts":
			fmt.Fprintf(w, "<R><GetCallerIdentityResult><Arn>%s</Arn></GetCallerIdentityResult></R>", caller)
		case service == "sns":
			_ = r.ParseForm() // a form that is not read fails the test
			*sent = append(*sent, r.PostForm)
			fmt.Fprint(w, "<R><PublishResult/></R>")
		case strings.HasSuffix(r.Header.Get("X-Amz-Target"), "PutItem"):
			fmt.Fprint(w, "{}")
		default:
			s.ServeHTTP(w, r)
		}
	})
	return sent
}

func TestSetImageAndStageAreInTheHistoryOnce(t *testing.T) {
	const caller = "arn:aws:iam::111122223333:user/ops"
	for name, tc := range map[string]struct {
		arrange         func(t *testing.T) (line string)
		reason, subject string
		// again is the exit status of a second run, which changes nothing.
		again int
	}{
		"stage": {func(t *testing.T) string {
			r := stageSetup(t)
			return "stage " + r.file + " --to " + r.to
		}, "Staged", "amiferry: disk.vhd staged", 0},
		"set-image": {func(t *testing.T) string {
			c, site, _ := eksaWithCluster(t)
			site.AddHost("cp-4", "cp", false)
			return c.setImage() + " --yes --no-wait"
		}, "ImageURLSet", "amiferry: TinkerbellDatacenterConfig prod moved to another image", 2},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t)
			sent, line := withStack(l, caller), tc.arrange(t)
			l.run(0, line)
			l.run(tc.again, line, "already")
			if len(*sent) != 1 || (*sent)[0].Get("Subject") != tc.subject || !strings.Contains((*sent)[0].Get("Message"), caller) || strings.Contains((*sent)[0].Encode(), "SECRET") {
				t.Errorf("the topic got %v, want one message from the caller, %q, with no credential", *sent, tc.subject)
			}
			var status struct{ Changes []history.Change }
			programs.Must(t, json.Unmarshal([]byte(l.run(2, "status -o json")), &status))
			if len(status.Changes) != 1 || string(status.Changes[0].Reason) != tc.reason || status.Changes[0].Actor != caller {
				t.Errorf("the history is %+v", status.Changes)
			}
		})
	}
}

func TestConnectIsInTheHistory(t *testing.T) {
	e := newEstate(t, "")
	e.run(0, "connect --cluster prod --kubeconfig prod.kc")
	e.run(0, "history --cluster prod", "RightsChanged", "Connected", "which has every right that it needs.")
	if out := e.run(2, "status --cluster prod", "CHANGED", "Connected", "amiferry history"); strings.Contains(out, "RightsChanged") {
		t.Errorf("one connect has several rows:\n%s", out)
	}
	for line := range strings.Lines(e.run(2, "status --cluster prod --since 1d", "RightsChanged")) {
		if strings.Contains(line, "RightsChanged") && len(line) > 200 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestFortySetsWithOneFaultFitOnAScreen(t *testing.T) {
	l := newLaptop(t)
	for i := range 39 {
		programs.Must(t, l.cluster.AddSet(t.Context(), okdsim.Set{Name: fmt.Sprint("demo-x7k2p-worker-eu-west-1a-", i), AMI: okd.AMI{ID: l.source}, Replicas: 1}))
	}
	programs.Must(t, l.Launch(t.Context(), l.cluster))
	short, long := l.run(2, "plan", "The same for 39 more", "--verbose lists each.\n"), l.run(2, "plan --verbose")
	t.Logf("%d characters, and %d with --verbose", len(short), len(long))
	if len(short) >= 4000 || strings.Count(long, " machineset/") != 40 {
		t.Errorf("plan prints:\n%s\nand with --verbose:\n%s", short, long)
	}
	var doc finding.Document
	programs.Must(t, json.Unmarshal([]byte(l.run(2, "plan -o json")), &doc))
	keys := map[string]bool{}
	for _, f := range doc.Findings {
		if f.Kind() == "machineset" {
			keys[f.Key] = true
		}
	}
	if len(keys) != 40 {
		t.Errorf("the JSON has these keys for 40 sets: %v", keys)
	}
}
