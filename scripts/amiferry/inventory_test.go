package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/creack/pty"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// withNodes is an empty folder with no kubeconfig, and an account with three clusters in the rig's region.
func withNodes(t *testing.T) *laptop {
	l := &laptop{Rig: rig.New(config.Config{}), t: t, account: ec2sim.Account}
	publish := func(region, name, date string) string {
		created, err := time.Parse(time.DateOnly, date)
		programs.Must(t, err)
		return nodesim.Publish(l.EC2, region, name, created)
	}
	const eks = "amazon-eks-node-al2023-x86_64-standard-1.33-"
	source := publish("us-east-1", "scos-9.0.20250510-0-x86_64", "2025-05-10")
	publish("us-east-1", "scos-9.0.20250827-0-x86_64", "2025-08-27")
	publish(rig.Region, "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20260811", "2026-08-11")
	copied := l.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: rig.Region}, Name: "prod-x7k2p-master", CopiedFrom: source, CopiedFromRegion: "us-east-1"}}).ID
	for _, g := range []nodesim.Group{
		{Platform: inventory.OKD, Cluster: "prod-x7k2p", ControlPlane: true, Count: 3, Image: copied},
		{Platform: inventory.OKD, Cluster: "prod-x7k2p", Name: "prod-x7k2p-worker", Count: 12, Image: copied},
		{Platform: inventory.NodeGroup, Cluster: "shop", Name: "system", Count: 3, Image: publish(rig.Region, eks+"v20260415", "2026-04-15")},
		{Platform: inventory.Karpenter, Cluster: "shop", Name: "general", Count: 40, Image: publish(rig.Region, eks+"v20260818", "2026-08-18")},
		{Platform: inventory.Kops, Cluster: "ci.k8s.local", Name: "nodes", Count: 6, Image: publish(rig.Region, "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20230919", "2023-09-19")},
	} {
		g.Region = rig.Region
		nodesim.Add(l.EC2, g)
	}
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	return l
}

type nodesDocument struct {
	Nodes  []nodeRow
	Unread []unreadPlace
}

func (l *laptop) nodes(status int, flags string) (doc nodesDocument) {
	l.t.Helper()
	programs.Must(l.t, json.Unmarshal([]byte(l.run(status, "nodes -o json "+flags)), &doc))
	return doc
}

// perCluster counts the nodes of each "account region cluster".
func (doc nodesDocument) perCluster() map[string]int {
	counts := map[string]int{}
	for _, n := range doc.Nodes {
		counts[n.Account+" "+n.Region+" "+n.Cluster]++
	}
	return counts
}

// A marked block has a command after "$ ", and then the first lines of what it prints.
func TestQuotedNodesAreWhatTheCommandPrints(t *testing.T) {
	var blocks []string
	eachMatch(t, "(?s)<!-- from simulated nodes -->\n```text\n\\$ amiferry (.*?\n)```", func(_, block string) error {
		blocks = append(blocks, block)
		return nil
	})
	l := withNodes(t)
	for _, block := range blocks {
		line, want, _ := strings.Cut(block, "\n")
		status := exitDone
		if strings.Contains(line, "--max-age") {
			status = exitRemains
		}
		if got := l.run(status, line); !strings.HasPrefix(got, strings.TrimSuffix(want, "...\n")) {
			t.Errorf("amiferry %s prints:\n%s\nand the docs have:\n%s", line, got, want)
		}
	}
}

func TestNodesNeedsOnlyTwoReads(t *testing.T) {
	l := withNodes(t)
	doc := l.nodes(0, "--cluster prod")
	calls := l.EC2.TakeCalls()
	rigtest.Equal(t, "other calls", len(calls)-calls.Count("DescribeInstances", "")-calls.Count("DescribeImages", ""), 0)
	rigtest.Equal(t, "nodes", len(doc.Nodes), 15)
	got := doc.Nodes[14]
	rigtest.Equal(t, "a worker", got, nodeRow{
		Account: ec2sim.Account, Region: rig.Region, Cluster: "prod-x7k2p", Group: "prod-x7k2p-worker", Instance: got.Instance, Launched: "2026-09-01T09:00:00Z",
		Image: l.EC2.Images(rig.Region)[4].ID, ImageName: "prod-x7k2p-master", Release: "9.0.20250510-0", ImageBuilt: "2025-05-10T00:00:00Z", AgeDays: new(479), Newest: "9.0.20250827-0",
	})
}

func TestMaxAgeAndBadFlags(t *testing.T) {
	l := withNodes(t)
	nodesim.Add(l.EC2, nodesim.Group{Region: rig.Region, Cluster: "lost", Name: "asg", Image: "ami-0000aaaa"})
	for flags, status := range map[string]int{
		"": 0, "--cluster shop --max-age 140d": 0, "--cluster shop --max-age 139d": 2, "--cluster shop --max-age 0d -o csv": 2,
		"--cluster lost": 0, "--cluster lost --max-age 9999d": 2, "--account " + ec2sim.Account: 0,
		"--cluster shp --max-age 1d": 1, "--max-age 90": 1, "--max-age 3M": 1, "--max-age=": 1, "--region=": 1, "--region eu-west-1a": 1,
		"--region eu-west-1 --all-regions": 1, "--account 444455556666": 1, "-o html": 1,
	} {
		l.run(status, "nodes "+flags)
	}
}

func TestNodesAsCSV(t *testing.T) {
	l := withNodes(t)
	id := nodesim.Add(l.EC2, nodesim.Group{Region: "us-east-2", Cluster: "=cmd|' /C calc'!A0", Name: "@a,\"b\"\n\u009b2J", Image: "ami-0000aaaa"})[0]
	rows, err := csv.NewReader(strings.NewReader(l.run(0, "nodes -o csv --region us-east-2"))).ReadAll()
	programs.Must(t, err)
	rigtest.Equal(t, "rows", rows, [][]string{
		strings.Fields("account region cluster group instance launched image imageName release imageBuilt ageDays newest"),
		{ec2sim.Account, "us-east-2", "'=cmd|' /C calc'!A0", `'@a,"b"  2J`, id, "2026-09-01T09:00:00Z", "ami-0000aaaa", "", "", "", "", ""},
	})
	for _, format := range []string{"text", "json"} {
		if out := l.run(0, "nodes --region us-east-2 -o "+format); strings.Contains(out, "\u009b") {
			t.Errorf("a control character is in %q", out)
		}
	}
}

func TestNodesNamesWhatItCannotReadAndListsTheRest(t *testing.T) {
	const good, refusing = "444455556666", "777788889999"
	l := withNodes(t)
	l.EC2.Trust(good, true)
	l.EC2.Regions = map[string][]string{good: {"us-east-2", "af-south-1"}}
	for _, region := range l.EC2.Regions[good] {
		nodesim.Add(l.EC2, nodesim.Group{Platform: inventory.Karpenter, Account: good, Region: region, Cluster: "eks-data", Name: "spot"})
	}
	l.write("amiferry.yaml", `{region: eu-west-1, accounts: [{id: "`+refusing+`"}], clusters: [{name: prod, kubeconfigSecret: prod},
  {name: data, kind: karpenter, eksCluster: eks-data, account: "`+good+`", region: us-east-2}]}`)
	want := map[string]int{ec2sim.Account + " eu-west-1 prod": 15, ec2sim.Account + " eu-west-1 shop": 43, ec2sim.Account + " eu-west-1 ci.k8s.local": 6, good + " us-east-2 data": 1}
	doc := l.nodes(2, "")
	rigtest.Equal(t, "clusters", doc.perCluster(), want)
	for _, u := range doc.Unread {
		rigtest.Equal(t, "unread", [2]string{u.Account, string(u.Reason)}, [2]string{refusing, string(finding.MemberRefused)})
	}
	l.run(2, "nodes", "eu-west-1 of account "+refusing)
	rigtest.Equal(t, "one cluster", l.nodes(0, "--cluster data").perCluster(), map[string]int{good + " us-east-2 data": 1})
	rigtest.Equal(t, "a member's own regions", l.nodes(0, "--all-regions --account "+good).perCluster(), map[string]int{good + " us-east-2 data": 1, good + " af-south-1 eks-data": 1})

	l.EC2.Fail("DescribeRegions", "", -1, ec2sim.ErrDenied)
	rigtest.Equal(t, "with no list of regions", l.nodes(2, "--all-regions --account "+good).perCluster(), map[string]int{good + " us-east-2 data": 1})
}

func TestNodesAsksAClusterWhoseNameSaysNothing(t *testing.T) {
	e := newEstate(t, "")
	e.write("amiferry.yaml", "region: eu-west-1\nclusters: [{name: live, kubeconfigSecret: prod}]")
	nodesim.Add(e.EC2, nodesim.Group{Platform: inventory.OKD, Region: rig.Region, Cluster: e.prod.InfraID, Name: "worker"})
	rigtest.Equal(t, "nodes", e.nodes(0, "--cluster live").perCluster(), map[string]int{ec2sim.Account + " eu-west-1 live": 1})
}

func TestNodesWithNoRegionLooksEverywhereAndShowsItsProgress(t *testing.T) {
	l := withNodes(t)
	t.Setenv("TERM", "xterm")
	screen, terminal, err := pty.Open()
	programs.Must(t, err)
	defer screen.Close()
	var stdout strings.Builder
	a := &app{stdout: &stdout, stderr: terminal, clock: l.Clock, loadAWS: func(context.Context) (aws.Config, error) { return l.EC2.Config(l.account, ""), nil }}
	rigtest.Equal(t, "status", a.run(t.Context(), []string{"nodes"}), exitDone)
	programs.Must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // it ends with an error once the other side is closed
	if !strings.Contains(string(shown), "0 of 6 regions") || !strings.HasSuffix(string(shown), "6 of 6 regions, 64 nodes\r\x1b[K") {
		t.Errorf("the terminal shows %q", shown)
	}
}

func TestInitDiscoverTellsSelfManagedNodesOfEKSFromOthers(t *testing.T) {
	l := withNodes(t)
	for name, owner := range map[string]string{"own": "aws:eks:cluster-name", "kubeadm": "KubernetesCluster"} {
		l.EC2.AddInstance(ec2sim.Instance{Region: "us-east-2", Tags: map[string]string{
			owner: name, "kubernetes.io/cluster/" + name: "owned", "aws:autoscaling:groupName": "workers",
		}})
	}
	l.run(0, "init --discover --region us-east-2", "1 cluster", "1 more cluster")
	cfg, err := config.Load(config.DefaultPath)
	programs.Must(t, err)
	rigtest.Equal(t, "the entry", []string{string(cfg.Clusters[0].Kind), cfg.Clusters[0].EKSCluster}, []string{"eks", "own"})
}

func TestInitDiscover(t *testing.T) {
	l := withNodes(t)
	nodesim.Add(l.EC2,
		nodesim.Group{Platform: inventory.Karpenter, Region: "us-east-2", Cluster: "shop", Name: "spot"},
		nodesim.Group{Platform: inventory.OKD, Region: "us-east-2", Cluster: "dev-bbbbb", Name: "worker"},
		nodesim.Group{Platform: inventory.OKD, Region: "us-east-2", Cluster: "dev-ccccc", Name: "worker"},
		nodesim.Group{Platform: inventory.ClusterAPI, Region: "us-east-2", Cluster: "lab", Name: "md"},
		nodesim.Group{Platform: inventory.Kops, Region: "us-east-2", Cluster: "x\nhub: '1'", Name: "nodes"})
	l.run(1, "init --discover --region us-west-2", "nothing was written")
	l.run(1, "init --discover --mode follow")
	l.run(1, "init --all-regions")
	l.run(0, "init --discover --all-regions", "cdk deploy --all") // a second region makes a second stack
	l.run(1, "init --discover", "left as it is")

	cfg, err := config.Load(config.DefaultPath)
	programs.Must(t, err)
	var got []string
	for _, c := range cfg.Clusters {
		got = append(got, strings.Join([]string{c.Name, string(c.Kind), c.Region, string(c.Mode), c.EKSCluster + c.KubeconfigSecret}, " "))
	}
	rigtest.Equal(t, "entries", got, []string{
		"ci.k8s.local kops eu-west-1 report ", "prod okd eu-west-1 report amiferry/prod", "shop-eu-west-1 eks eu-west-1 report shop",
		"dev-bbbbb okd us-east-2 report amiferry/dev-bbbbb", "dev-ccccc okd us-east-2 report amiferry/dev-ccccc", "shop-us-east-2 karpenter us-east-2 report shop",
	})
	text, err := os.ReadFile(config.DefaultPath)
	programs.Must(t, err)
	rigtest.Equal(t, "comments on connect, and on clusters left out", [2]int{strings.Count(string(text), "amiferry connect --cluster"), strings.Count(string(text), "is left out")}, [2]int{5, 2})
	rigtest.Equal(t, "nodes of an entry", len(l.nodes(0, "--cluster shop-us-east-2").Nodes), 1)

	l.EC2.Fail("", "us-east-2", -1, ec2sim.ErrDenied)
	l.run(2, "init --discover --all-regions --config partial.yaml", "us-east-2", "3 clusters")
	l.EC2.Heal()
	l.run(0, "init --discover --cluster lab --region us-east-2 --config comments.yaml", "0 clusters")
}
