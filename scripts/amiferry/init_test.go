package main

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// initialised runs init, and returns the last cluster of the config that it prints.
func (l *laptop) initialised(flags string, phrases ...string) config.Cluster {
	l.t.Helper()
	var cfg config.Config
	programs.Must(l.t, json.Unmarshal([]byte(l.run(0, "init -o json "+flags, phrases...)), &cfg))
	return cfg.Clusters[len(cfg.Clusters)-1]
}

func TestInitAddKeepsTheFileAndItsLink(t *testing.T) {
	e := newEstate(t, "")
	programs.Must(t, os.Remove("amiferry.yaml"))
	e.run(0, "init --add --kubeconfig staging.kc --mode report --config real.yaml", "Wrote real.yaml", "Its mode is report")
	programs.Must(t, os.Symlink("real.yaml", "amiferry.yaml"))
	programs.Must(t, os.Chmod("real.yaml", 0o640))
	first, err := os.ReadFile("real.yaml")
	programs.Must(t, err)

	e.run(1, "init --kubeconfig prod.kc", "--add")
	e.run(0, "init --add --kubeconfig prod.kc", "Added the okd cluster prod", "Its mode is follow", "amiferry connect --cluster prod --kubeconfig prod.kc")
	e.run(1, "init --add --kubeconfig prod.kc", "already has a cluster named prod", "nothing was written")
	both, err := os.ReadFile("real.yaml")
	programs.Must(t, err)
	cfg, err := config.Parse("real.yaml", both)
	if err != nil || !strings.HasPrefix(string(both), string(first)) || len(cfg.Clusters) != 2 || cfg.Clusters[1].KubeconfigSecret != "amiferry/prod" {
		t.Errorf("error %v in:\n%s", err, both)
	}
	if info, err := os.Stat("real.yaml"); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is now %v (error %v)", info, err)
	}
}

func TestInitAddGoesByTheFilesHub(t *testing.T) {
	for hub, want := range map[string]string{ec2sim.Account: "", memberB: ec2sim.Account} {
		l := newEKSLaptop(t, ec2sim.Account)
		l.write("amiferry.yaml", "region: eu-west-1\nhub: '"+hub+"'\n")
		if got := l.initialised("--add").Account; got != want {
			t.Errorf("with hub %s the entry's account is %q, want %q", hub, got, want)
		}
	}
}

func TestInitFindsARegion(t *testing.T) {
	l := newPinnedLaptop(t)
	l.region = "ap-south-1"
	got := map[string]string{"subnets": l.initialised("--config subnets").Region}
	l.run(1, "init --region us-east-2", "the cluster is in eu-west-1")
	l.run(1, "init --region us-east-2a", "--region")
	l.run(1, "init --region=", "is blank")

	programs.Must(t, l.eks.Client.PatchStatus(t.Context(), karpenter.Classes, "default", okdsim.Object(`status: {subnets: null}`)))
	got["AWS_REGION"] = l.initialised("--config env", "taken from your AWS settings").Region
	got["flag"] = l.initialised("--config flag --region US-EAST-2").Region

	nodes, err := kube.List[struct{ Metadata struct{ Name string } }](t.Context(), l.eks.Client, okd.Nodes)
	programs.Must(t, err)
	programs.Must(t, l.eks.Client.Patch(t.Context(), okd.Nodes, nodes[0].Metadata.Name, okdsim.Object(`metadata: {labels: {topology.kubernetes.io/region: ca-central-1}}`)))
	got["nodes"] = l.initialised("--config nodes").Region

	server := httptest.NewServer(l.eks.API)
	defer server.Close()
	l.write("arn.kc", strings.ReplaceAll(string(programs.Kubeconfig(t, &rest.Config{Host: server.URL})), ": test", ": arn:aws:eks:sa-east-1:"+ec2sim.Account+":cluster/shop"))
	got["ARN"] = l.initialised("--config arn --kubeconfig arn.kc").Region

	want := map[string]string{"subnets": "eu-west-1", "AWS_REGION": "ap-south-1", "flag": "us-east-2", "nodes": "ca-central-1", "ARN": "sa-east-1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
