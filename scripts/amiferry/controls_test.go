package main

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// onTheNextRelease is a stack that has moved prod's set on.
func onTheNextRelease(t *testing.T) (b *beside, before string) {
	b = besideAStack(t, "canary: false", okdsim.Joins)
	before = b.image()
	b.sweep(time.Minute)
	b.sweep(time.Hour)
	if b.TakeMessages(); b.image() == before {
		t.Fatal("the set has not moved")
	}
	return b, before
}

func (b *beside) inForce() []control.Control { return b.Book().InForce(b.t.Context()).List }

func TestADenyWakesTheStack(t *testing.T) {
	b, before := onTheNextRelease(t)
	bad := b.image()
	b.run(0, "deny "+bad+" --comment broken", "deny/coreos@"+nextRelease, "planned", bad+" -> "+before, "has been woken", "coreos@"+nextRelease+" is the release's full name")
	ft.Equal(t, "the set, before the stack runs", b.image(), bad)
	_, err := b.Deliver(t.Context())
	programs.Must(t, err)
	ft.Equal(t, "the set", b.image(), before)
	b.run(0, "apply --skip-gates", "broken")
	b.run(0, "history", "ControlGiven", "broken")

	b.run(1, "deny "+nextRelease+" --undo --cluster prod", "nothing was undone", "amiferry deny coreos@"+nextRelease+" --undo")
	b.denied = func(action string) bool { return action == "PutEvents" }
	b.run(0, "deny scos@"+nextRelease+" --undo", "ControlUndone", "next sweep acts")
	b.sweep(time.Minute)
	ft.Equal(t, "the set", b.image(), bad)
}

func TestAControlNeedsNoConfigFile(t *testing.T) {
	b, _ := onTheNextRelease(t)
	programs.Must(t, os.Remove("amiferry.yaml"))
	b.run(1, "freeze --cluster pord --comment sale", `"prod"`)
	b.run(0, "deny "+nextRelease+" --cluster prod --comment broken", "No cluster was read")
	ft.Equal(t, "controls", b.inForce()[0].String(), "deny coreos@"+nextRelease+" in prod")
}

func TestAControlThatNothingWouldHeedIsRefused(t *testing.T) {
	b := besideAStack(t, "", okdsim.Joins)
	for _, action := range []string{"DescribeStacks", "GetItem", "PutItem"} {
		b.denied = func(a string) bool { return a == action }
		b.run(1, "freeze --comment sale", action)
	}
	b.denied = func(string) bool { return false }
	for line, says := range map[string]string{
		"freeze": "--comment", "freeze --comment " + strings.Repeat("é", control.MaxComment+1): "501 characters",
		"freeze --comment x --no-stack": "is deployed", "freeze --comment x --cluster pord": `"prod"`,
		"freeze --comment x --for 0s": "--for", "freeze --comment x --for=": "--for", "freeze --comment x --for soon": "72h", "freeze --undo --for 1h": "--for",
		"deny " + nextRelease + " --comment x --for 1h": "--for", "deny 9.0.20990101-0 --comment x": "nearest",
		"silence cluster/prod/* --comment x": "--for", "silence cluster/*/x --for 1h --comment x": "key", "silence ImageMissing --for 1h --comment x": "key",
	} {
		b.run(1, line, says)
	}
	b.earlier = true
	b.run(1, "freeze --comment sale", "earlier amiferry", "eu-west-1")
	ft.Equal(t, "controls", len(b.inForce()), 0)
}

func TestACommentStaysText(t *testing.T) {
	b := besideAStack(t, "canary: false", okdsim.Joins)
	const comment = "=1+1\x1b[2J\u202e<!channel>"
	var doc finding.Document
	programs.Must(t, json.Unmarshal([]byte(b.run(0, "freeze -o json --comment "+comment)), &doc))
	b.sweep(time.Minute)
	b.sweep(time.Hour)
	shown := doc.Findings[0].Message + b.all(2, "plan") + b.all(0, "history -o csv")
	for _, m := range b.TakeMessages() {
		shown += m.Subject + m.Text
	}
	if strings.ContainsAny(shown, "\x1b\u202e") || strings.Contains(shown, ",=1+1") || strings.Count(shown, "=1+1") < 4 {
		t.Errorf("the comment is missing, or is more than text:\n%s", shown)
	}
}

func TestRollbackFrom(t *testing.T) {
	b, before := onTheNextRelease(t)
	bad := b.image()
	b.run(1, "rollback worker --from "+nextRelease, "leave out")
	b.run(0, "rollback --from 9.0.20250510-0", "No object is on it")
	b.run(2, "rollback --dry-run --from "+nextRelease, bad+" -> "+before)
	b.terminal, b.stdin = true, "n\n"
	b.run(2, "rollback --from "+nextRelease, bad+" -> "+before, "[y/N]")
	ft.Equal(t, "the set", b.image(), bad)
	b.run(0, "rollback --yes --from "+nextRelease, "changed")
	b.run(0, "rollback --yes --from "+nextRelease, "No object is on it")
	ft.Equal(t, "the set", b.image(), before)

	delete(b.secrets, "prod")
	b.run(2, "rollback --yes --from "+nextRelease, "SecretUnreadable")
}

func TestWithNoStackAControlIsThisMachines(t *testing.T) {
	e := newEstate(t, "canary: false")
	e.run(0, "apply --cluster prod")
	newRelease(&exitWorld{estate: e})
	e.run(0, "freeze --no-stack --for 30d --comment sale", "this machine")
	e.run(2, "apply --cluster prod", "Frozen", "sale", "amiferry freeze --undo\n")
	e.Clock.Advance(30 * 24 * time.Hour)
	e.run(0, "apply --cluster prod", "NewRelease")
}

func TestTheDemoStopsBothReleases(t *testing.T) {
	out := newLaptop(t).run(0, "demo stop")
	end := out[strings.LastIndex(out, "WHERE"):]
	ft.Equal(t, "objects on the earlier releases", strings.Count(end, "9.0.20250510-0")+strings.Count(end, "v20260818"), 4)
}

func TestRollbackFromGoesOnBesideTheControlPlane(t *testing.T) {
	b, before := onTheNextRelease(t)
	programs.Must(t, b.prod.AddControlPlane(t.Context(), okd.AMI{ID: b.image()}, "Active"))
	b.run(2, "rollback --yes --from "+nextRelease, "controlplanemachineset/cluster", "RollbackRefused")
	ft.Equal(t, "the set", b.image(), before)
}

func TestRollbackFromNamesTheClustersThatItsConfigLacks(t *testing.T) {
	b, _ := onTheNextRelease(t)
	b.Config.Clusters = append(b.Config.Clusters, config.Cluster{Name: "shop", Kind: config.OKD, KubeconfigSecret: "shop"})
	b.sweep(time.Minute)
	b.run(2, "rollback --yes --from 9.0.20250510-0", "cluster shop", "--config")
	b.run(0, "rollback --yes --from 9.0.20250510-0 --cluster prod", "No object is on it")
	b.run(0, "deny 9.0.20250510-0 --comment broken", "cluster shop", "--config")
}

func TestRollbackFromIsNotDoneWhileTheStacksClustersAreUnknown(t *testing.T) {
	b, _ := onTheNextRelease(t)
	b.Config.Clusters = append(b.Config.Clusters, config.Cluster{Name: "shop", Kind: config.OKD, KubeconfigSecret: "shop"})
	b.sweep(time.Minute)
	for _, action := range []string{"DescribeStacks", "Query"} {
		b.denied = func(a string) bool { return a == action }
		b.run(2, "rollback --yes --from coreos@9.0.20250510-0", "clusters that this config lacks")
	}
}

func TestRollbackFromNeverPassesOverAClassThatIsOnTheRelease(t *testing.T) {
	type terms = []karpentersim.Term
	named := "amazon-eks-node-al2023-x86_64-standard-1.34-" + strings.TrimPrefix(newerPin, "al2023@")
	for name, selector := range map[string]func(x86, arm image.Ref) terms{
		"one id":  func(x86, _ image.Ref) terms { return terms{{ID: x86.ID}} },
		"two ids": func(x86, arm image.Ref) terms { return terms{{ID: arm.ID}, {ID: x86.ID}} },
		"a name":  func(_, _ image.Ref) terms { return terms{{Name: named, Owner: "amazon"}} },
		"a parameter": func(_, _ image.Ref) terms {
			return terms{{SSMParameter: "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/" + named + "/image_id"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newPinnedLaptop(t)
			class := karpentersim.Class{Name: "own", Terms: selector(l.eks.AWS.Image(newerPin, "1.34", karpentersim.X86), l.eks.AWS.Image(newerPin, "1.34", karpentersim.Arm))}
			programs.Must(t, errors.Join(l.eks.AddClass(t.Context(), class), l.eks.Run(t.Context())))
			l.configure("")
			l.run(2, "rollback --yes --from "+newerPin+l.own, "ec2nodeclass/own", "RollbackRefused")
		})
	}
}

func TestCheckHeedsEveryDeny(t *testing.T) {
	l := newPinnedLaptop(t)
	l.write("class.yaml", classManifest(olderPin))
	denied := func() {
		t.Helper()
		l.run(0, "check --kubernetes-version 1.34 --region eu-west-1 -f class.yaml", "ImageDenied")
		l.run(0, "check --kubernetes-version 1.34", "ImageDenied")
		l.run(0, "check --region eu-west-1 --instance-type m5.large --image "+l.eks.AWS.Image(olderPin, "1.34", karpentersim.X86).ID, "ImageDenied")
	}
	l.write("amiferry.yaml", "{region: eu-west-1, deny: ["+olderPin+"]}")
	denied()
	l.write("amiferry.yaml", "region: eu-west-1")
	l.run(0, "deny --no-stack --comment broken "+olderPin)
	denied()
}

func TestASilenceThatCoversNothingListsTheOpenKeys(t *testing.T) {
	b, _ := onTheNextRelease(t)
	programs.Must(t, b.prod.AddSet(t.Context(), okdsim.Set{Name: "own", AMI: okd.AMI{ID: "ami-0123456789abcdef0"}}))
	b.sweep(time.Minute)
	key := b.TakeMessages()[0].Findings[0].Key
	b.run(0, "silence machineset/own --for 1h --comment known", "No open incident", key)
}
