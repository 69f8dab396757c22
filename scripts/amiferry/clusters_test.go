package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func TestAnEntrysLimitsHoldUnderYourOwnKubeconfig(t *testing.T) {
	e := newEstate(t, "mode: report")
	e.run(2, "apply --kubeconfig prod.kc", "the configured cluster prod")
	e.configure("deny: " + e.source)
	e.run(2, "apply --kubeconfig prod.kc", "denied")
	e.run(2, "apply --kubeconfig prod.kc --cluster staging", "ClusterUnrecognized", "reaches prod-abcde")
	e.run(2, "prune --yes --kubeconfig prod.kc --cluster staging", "ClusterUnrecognized")
	e.run(0, "apply --kubeconfig "+os.Getenv("KUBECONFIG"), "none of the configured clusters", "changed")

	delete(e.secrets, "staging")
	e.run(2, "apply --kubeconfig prod.kc --cluster staging", "which is cluster prod")
	e.write("amiferry.yaml", "region: eu-west-1\nclusters: [{name: test, kubeconfigSecret: staging}, {name: prod, kubeconfigSecret: prod}]")
	for _, command := range []string{"apply", "adopt --all", "rollback --all", "release --all"} {
		e.run(2, command+" --kubeconfig staging.kc", "ClusterUnrecognized", "--cluster NAME")
	}
	e.run(2, "plan --kubeconfig staging.kc", "warning: showing the default settings", "machineset/worker")
	e.untouched(e.prod, e.staging)
	e.run(0, "apply --kubeconfig staging.kc --cluster test", "changed")
}

func TestYourOwnKubeconfigWorksBetweenInitAndConnect(t *testing.T) {
	e := newEstate(t, "")
	programs.Must(t, os.Remove("amiferry.yaml"))
	e.run(0, "init --kubeconfig prod.kc --mode report")
	e.run(2, "plan", "SecretUnreadable", "add --kubeconfig or --context")
	e.run(2, "apply --kubeconfig prod.kc", "the configured cluster prod", "attention")
	e.run(2, "apply --kubeconfig staging.kc", "ClusterUnrecognized")
	e.untouched(e.prod, e.staging)
	e.run(0, "apply --kubeconfig prod.kc --mode repair", "changed")

	// A second entry that cannot be asked may be this cluster too, with stricter limits.
	e.run(0, "init --add --kubeconfig staging.kc")
	e.run(2, "apply --kubeconfig staging.kc", "ClusterUnrecognized", "--cluster NAME")
	e.untouched(e.staging)
}

func TestAWriteNamesItsClustersAndAsksIfKubectlPointsElsewhere(t *testing.T) {
	e := newEstate(t, "")
	e.terminal = true
	t.Setenv("KUBECONFIG", "staging.kc")
	for _, command := range []string{"apply", "apply --cluster prod", "adopt --all --cluster prod", "rollback --all --cluster prod", "release --all --cluster prod"} {
		e.run(2, command, "Acting on cluster prod", "[y/N]", "Nothing was changed")
	}
	e.untouched(e.prod, e.staging)
	e.run(0, "apply --cluster staging", "Acting on cluster staging", "changed")
	e.run(0, "apply --cluster prod --yes", "changed")
	e.stdin = "y\n"
	e.run(0, "apply", "[y/N]")
	e.terminal, e.stdin = false, ""
	e.run(0, "apply", "Acting on cluster prod")
}

func TestTwoSecretsForOneClusterChangeNothing(t *testing.T) {
	e := newEstate(t, "mode: report")
	e.secrets["staging"] = string(programs.Kubeconfig(t, e.serve(e.prod)))
	for _, command := range []string{"apply", "apply --cluster staging", "apply --kubeconfig prod.kc", "adopt --all --cluster staging"} {
		e.run(2, command, "ClusterListedTwice")
	}
	e.untouched(e.prod)
}

func TestBlankAndUnknownFlagValues(t *testing.T) {
	e := newEstate(t, "region: eu-wset-1")
	for _, line := range []string{"apply --mode=", "apply --cluster=", "rollback --all --cluster prod --to=", "init --mode="} {
		e.run(1, line, "is blank")
	}
	e.untouched(e.prod, e.staging)
	e.run(0, "config", `warning: amiferry.yaml:4: clusters[1].region: eu-wset-1 is not a region`)
	e.run(2, "copy "+e.source+" --from us-east-1 --to eu-centrl-1 --dry-run", `did you mean "eu-central-1"?`)
	e.run(1, "init --config new.yaml --mode reprot", `did you mean "report"?`)
	e.run(0, "init --config new.yaml --mode Report", "\namiferry connect --config new.yaml", "cdk deploy --all -c config=new.yaml")
	e.run(0, "config --config new.yaml", "mode: report")
}

func TestSuggestedCommandsActOnWhatTheRunDid(t *testing.T) {
	e := newEstate(t, "")
	programs.Must(t, os.Rename("amiferry.yaml", "other.yaml"))
	programs.Must(t, e.prod.AddSet(t.Context(), okdsim.Set{Name: "mine", AMI: okd.AMI{ID: "ami-0123456789abcdef0"}}))
	for _, output := range []string{"text", "json"} {
		e.run(2, "plan --config other.yaml --kubeconfig prod.kc -o "+output, "amiferry adopt mine --cluster prod --config other.yaml --kubeconfig prod.kc")
		e.EC2.FailLate("one", "two", "three")
		e.run(2, "copy "+e.source+" --from us-east-1 --to sa-east-1 --config other.yaml -o "+output, "--to sa-east-1 --config other.yaml")
	}
	delete(e.secrets, "prod")
	e.run(2, "plan --config other.yaml", "amiferry connect --cluster prod --config other.yaml")
}

func TestADamagedLedgerStopsNoRepairAndLiftsNoDeny(t *testing.T) {
	e := newEstate(t, "canary: false")
	damage := func() string {
		files, _ := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "amiferry", "*.jsonl"))
		e.write(files[0], `{"schema":1,"ite`)
		return files[0]
	}
	e.run(2, "apply --cluster prod --no-wait")
	file := damage()
	e.run(0, "apply --cluster prod", "ImageMissing", file+" is damaged")
	e.run(2, "plan --cluster prod --fail-on warning", "LedgerUnreadable", "The controls were not read") // with nothing to advance
	programs.Must(t, os.Remove(file))

	newRelease(&exitWorld{estate: e})
	e.run(0, "deny coreos@10.0.20251103-0 --no-stack --comment broken")
	damage()
	for range 2 {
		e.run(2, "apply --cluster prod", "LedgerUnreadable", file+" is damaged")
	}
	programs.Must(t, os.Remove(file))
	e.run(0, "apply --cluster prod", "NewRelease")
}

func TestAHugeKubeconfigIsRefusedBeforeItIsParsed(t *testing.T) {
	l := newLaptop(t)
	l.write("wide", "x: ["+strings.Repeat("a,", 1<<20)+"]")
	l.write("long", strings.Repeat(" ", 9<<20))
	l.write("aliased", "a: &a "+strings.Repeat("a", 1<<20)+"\nb: ["+strings.Repeat("*a,", 20)+"]")
	for file, want := range map[string]string{"wide": "wide:1: passes the limit", "long": "limit of 8 MiB", "aliased": "aliases"} {
		l.run(1, "plan --kubeconfig "+file, want)
	}
	t.Setenv("KUBECONFIG", os.Getenv("KUBECONFIG")+string(os.PathListSeparator)+"wide")
	l.run(1, "plan", "wide:1: passes the limit")
}
