package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const olderRelease, newerRelease = "1.34.18-20260818", "1.34.28-20260828"

// withNodeGroups has run init for an EKS cluster with no Karpenter, and a newer release than its groups'.
func withNodeGroups(t testing.TB) (*laptop, *groupsim.Cluster) {
	l := &laptop{Rig: rig.New(config.Config{}), t: t, account: ec2sim.Account}
	eks := l.NodeGroups(&karpentersim.AWS{EC2: l.EC2, Region: rig.Region})
	eks.Release(olderPin)
	eks.Release(newerPin)
	shop := eks.Add(groupsim.Cluster{Name: "shop"})
	shop.Add(groupsim.Group{Name: "System", Release: olderRelease, Nodes: 2})
	shop.Add(groupsim.Group{Name: "web", Release: olderRelease, Nodes: 5})

	server := httptest.NewServer(kubesim.New(l.Clock))
	t.Cleanup(server.Close)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	const arn = "arn:aws:eks:eu-west-1:" + ec2sim.Account + ":cluster/shop"
	l.write("kubeconfig", fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: %[1]q}}], clusters: [{name: %[1]q, cluster: {server: %[2]q}}]}", arn, server.URL))
	t.Setenv("KUBECONFIG", "kubeconfig")
	l.run(0, "init", "the eks cluster shop", "propose", "Only if the cluster runs Karpenter")
	return l, shop
}

func TestNodeGroupsFromAdoptToRollback(t *testing.T) {
	l, shop := withNodeGroups(t)
	l.run(0, "apply --kubeconfig kubeconfig", "configured cluster shop", "nodegroup/web", newerRelease)
	l.run(2, "adopt nodegroup/System", "ModeForbids")
	l.write("amiferry.yaml", "clusters: [{name: shop, kind: eks, region: eu-west-1, eksCluster: shop, mode: follow}]")
	l.run(2, "adopt System", "write nodegroup/System")
	l.run(2, "adopt --all", "must be named")
	l.run(0, "adopt nodegroup/System nodegroup/web", "cannot be stopped")
	l.run(2, "apply", "started its update")
	l.Clock.Advance(time.Hour)

	l.run(0, "deny "+newerRelease+" --comment broken --no-stack", newerPin, "nodegroup/System", "\namiferry rollback --from "+newerPin+" --no-stack\n")
	l.run(0, "rollback --from "+newerRelease, "back to "+olderRelease)
	l.Clock.Advance(time.Hour)
	l.run(0, "apply")
	l.run(0, "status", "shop")
	rigtest.Equal(t, "releases", []string{shop.Group("System").Release, shop.Group("web").Release}, []string{olderRelease, olderRelease})
	l.run(0, "release --all", "Released")
}

func TestEditReachesTerraformAndEksctl(t *testing.T) {
	l, _ := withNodeGroups(t)
	programs.Must(t, os.Mkdir("infra", 0o700))
	files := map[string]string{
		"infra/main.tf":      "resource \"aws_eks_node_group\" \"system\" {\n  release_version = \"" + olderRelease + "\" # amiferry: shop/nodegroup/System\n}\n",
		"infra/cluster.yaml": "managedNodeGroups:\n  - name: web\n    releaseVersion: " + olderRelease + "\n",
	}
	for name, text := range files {
		l.write(name, text)
	}
	l.run(2, "edit infra --dry-run", "cluster.yaml:3", "# amiferry: shop/nodegroup/web")
	files["infra/cluster.yaml"] = strings.TrimSuffix(files["infra/cluster.yaml"], "\n") + " # amiferry: shop/nodegroup/web\n"
	l.write("infra/cluster.yaml", files["infra/cluster.yaml"])
	l.run(0, "edit infra", "ManifestEdited")
	for name, text := range files {
		got, err := os.ReadFile(name)
		programs.Must(t, err)
		rigtest.Equal(t, name, string(got), strings.Replace(text, olderRelease, newerRelease, 1))
	}
}
