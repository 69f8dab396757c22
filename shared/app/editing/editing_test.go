package editing_test

import (
	"os"
	"testing"

	"github.com/amiferry/amiferry/shared/app/editing"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func TestOnlyARepairIsMadeWhileDenyIsInDoubt(t *testing.T) {
	const object, from, to, marker = "machineset/a", "ami-0a", "ami-0b", " # amiferry: prod/machineset/a"
	for urgent, want := range map[bool]string{true: to, false: from} {
		dir, err := os.OpenRoot(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer dir.Close()
		if err := dir.WriteFile("a", []byte(from+marker), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err = editing.Editor{Cluster: config.Cluster{Name: "prod", Mode: config.Follow}, Dir: dir}.Edit(t.Context(), cluster.Outcome{
			Images: []cluster.Image{{Object: object, Image: from}}, Proposals: []cluster.Proposal{{Object: object, From: from, To: to, Urgent: urgent}},
			Findings:    []finding.Finding{{Object: object, State: finding.Warning, Reason: finding.EditProposed, From: from, To: to}},
			DenyInDoubt: true,
		})
		if got, _ := dir.ReadFile("a"); err != nil || string(got) != want+marker {
			t.Errorf("urgent %t: got %q and %v, want %s", urgent, got, err, want)
		}
	}
}

func TestAnObjectThatNeedsMoreThanAnIDIsLeftToAPerson(t *testing.T) {
	const object, text, next = "machineset/a", "ami-0a # amiferry: prod/machineset/a", "oc create -f copy.json"
	dir, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if err := dir.WriteFile("a", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	report, err := editing.Editor{Cluster: config.Cluster{Name: "prod", Mode: config.Follow}, Dir: dir}.Edit(t.Context(), cluster.Outcome{
		Images: []cluster.Image{{Object: object, Image: "ami-0a", ByHand: true}}, Proposals: []cluster.Proposal{{Object: object, From: "ami-0a", To: "ami-0b"}},
		Findings: []finding.Finding{{Object: object, State: finding.Warning, Reason: finding.EditProposed, To: "ami-0b", Next: next}},
	})
	got, _ := dir.ReadFile("a")
	if f := report.Findings; err != nil || string(got) != text || len(f) != 1 || f[0].Reason != finding.EditByHand || f[0].State != finding.Attention || f[0].Next != next {
		t.Errorf("got %q, %+v and %v", got, f, err)
	}
}
