package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// BenchmarkCommands runs the commands and a sweep of the functions on an input, and on one
// ten times as large. The CPU time includes the simulators'. Each step builds on the one
// before, so all of a scene's run, whichever are asked for.
func BenchmarkCommands(b *testing.B) {
	for _, scene := range []struct {
		name  string
		small int
		play  func(b *testing.B, n int)
	}{
		{"clusters", 30, chainOfClusters}, {"sets", 50, setsOfOneCluster}, {"ClusterAPI", 30, clusterAPISets},
		{"groups", 10, nodeGroups}, {"mirrors", 12, mirrors}, {"manifests", 300, manifests}, {"hosts", 100, hosts},
	} {
		for _, n := range []int{scene.small, 10 * scene.small} {
			b.Run(fmt.Sprint(scene.name, "=", n), func(b *testing.B) { scene.play(b, n) })
		}
	}
}

func measure(b *testing.B, name string, aws *ec2sim.Sim, work func()) {
	calls := func() int {
		if aws == nil {
			return 0
		}
		return len(aws.TakeCalls())
	}
	calls()
	cpu := rigtest.CPU(b, work)
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(float64(cpu.Milliseconds()), "cpu-ms")
		b.ReportMetric(float64(calls()), "AWS-calls")
		b.ReportMetric(0, "ns/op")
	})
}

// timed runs a command, and names the result by its first words.
func (l *laptop) timed(b *testing.B, status int, line string, phrases ...string) {
	words := strings.Fields(line)
	measure(b, strings.Join(words[:min(2, len(words))], " "), l.EC2, func() { l.run(status, line, phrases...) })
}

// timedSweep has the functions take over the folder's config.
func (l *laptop) timedSweep(b *testing.B) {
	var err error
	l.Config, err = config.Load("")
	programs.Must(b, err)
	l.TakeEvents() // of the commands' copies
	measure(b, "sweep", l.EC2, func() { _, err = l.Sweep(b.Context()) })
	programs.Must(b, err)
}

func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// chainOfClusters has each cluster come after the one before.
func chainOfClusters(b *testing.B, n int) {
	e := newEstate(b, "")
	var clusters []*rig.Cluster
	text := "region: eu-west-1\nclusters:\n- {name: c0, kubeconfigSecret: c0, canary: false}\n"
	for i := range n {
		clusters = append(clusters, e.install(fmt.Sprint("c", i)))
		if i > 0 {
			text += fmt.Sprintf("- {name: c%d, kubeconfigSecret: c%[1]d, canary: false, after: [c%d], bake: 1h, maxAge: 900d}\n", i, i-1)
		}
	}
	e.write("amiferry.yaml", text)
	e.timed(b, 0, "config")
	e.timed(b, 2, "plan")
	e.timed(b, 0, "apply")
	next, err := okdsim.Publish(e.EC2, okdsim.Stream(nextRelease))
	programs.Must(b, err)
	for _, c := range clusters {
		programs.Must(b, e.Launch(b.Context(), c))
		programs.Must(b, c.SetStream(b.Context(), next.JSON))
	}
	e.Clock.Advance(2 * time.Hour)
	e.timed(b, 2, "apply --timeout 5m")
	e.timed(b, 2, "status")
	e.timed(b, 2, "status -ohtml")
	e.timed(b, 0, "nodes")
	e.timed(b, 2, "doctor")
	e.timed(b, 0, "prune")
	for _, control := range []string{"freeze", "silence c1* --for 1h", "expedite " + nextRelease, "deny " + nextRelease} {
		e.timed(b, 0, control+" --no-stack --comment sale")
	}
	e.timed(b, 0, "rollback --from "+nextRelease+" --no-stack")
	e.timed(b, 0, "history")
	e.timed(b, 0, "connect --print --cluster c1")
	e.timed(b, 0, "init --add")
	e.timed(b, 0, "init --discover --config found.yaml")
	e.write("amiferry.yaml", text)
	e.timedSweep(b)
}

// setsOfOneCluster has half of its sets on an image that a person chose, each on another.
func setsOfOneCluster(b *testing.B, n int) {
	l := newLaptop(b)
	for i := range n {
		id := l.source
		if i%2 == 1 {
			id = l.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: rig.Region}, Name: fmt.Sprint("own-", i), Boot: image.Boot{ENA: true}}}).ID
		}
		programs.Must(b, l.cluster.AddSet(b.Context(), okdsim.Set{Name: fmt.Sprint("set-", i), AMI: okd.AMI{ID: id}, Replicas: 2}))
	}
	programs.Must(b, l.Launch(b.Context(), l.cluster))
	l.timed(b, 2, "plan")
	l.timed(b, 0, "apply")
	programs.Must(b, l.Launch(b.Context(), l.cluster))
	l.timed(b, 0, "status")
	l.timed(b, 0, "adopt --all")
	l.timed(b, 2, "rollback --all")
	l.timed(b, 0, "release --all")
}

func clusterAPISets(b *testing.B, n int) {
	l := newLaptop(b)
	programs.Must(b, l.ServeClusterAPI(b.Context(), l.cluster))
	for i := range n {
		programs.Must(b, l.cluster.CAPI.AddSet(b.Context(), capisim.Set{Name: fmt.Sprint("set-", i), Replicas: 2}))
	}
	programs.Must(b, l.Launch(b.Context(), l.cluster))
	l.timed(b, 2, "plan")
	l.timed(b, 0, "apply")
	l.timed(b, 0, "status")
}

func nodeGroups(b *testing.B, n int) {
	l, shop := withNodeGroups(b)
	for i := range n {
		shop.Add(groupsim.Group{Name: fmt.Sprint("group-", i), Release: olderRelease, Nodes: 3 + i%20})
	}
	l.write("amiferry.yaml", "clusters: [{name: shop, kind: eks, region: eu-west-1, eksCluster: shop, mode: follow}]")
	l.timed(b, 0, "plan")
	l.timed(b, 0, "adopt --yes"+repeated(n, " nodegroup/group-%d"))
	l.timed(b, 2, "apply")
	l.timed(b, 2, "status")
	l.timedSweep(b)
}

// mirrors has five builds of each mirror, and publishes the newest in three regions.
func mirrors(b *testing.B, n int) {
	l := newLaptop(b)
	l.write("amiferry.yaml", "region: eu-west-1\nmirrors:\n"+repeated(n,
		"- {name: m%d, source: {owner: self, name: m%[1]d-*, region: us-east-1}, regions: [eu-west-1, eu-west-2, eu-west-3], publish: /m%[1]d, prune: {keep: 1}}\n"))
	var built string
	for build := range 5 {
		for i := range n {
			built = l.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: "us-east-1"}, Name: fmt.Sprintf("m%d-%d", i, build)}}).ID
		}
		if build < 4 {
			l.run(0, "mirror")
		} else {
			l.timed(b, 0, "mirror")
		}
		l.Clock.Advance(10 * 24 * time.Hour)
	}
	l.timed(b, 0, "status")
	l.timed(b, 0, "prune --yes", "It was deleted")
	l.timed(b, 0, "copy "+built+" --from us-east-1 --to eu-north-1")
	l.timedSweep(b)
}

func manifests(b *testing.B, n int) {
	l := newLaptop(b)
	for i := range n / 10 {
		l.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: rig.Region}, Name: fmt.Sprint("base-", i), Boot: image.Boot{ENA: true}}})
	}
	var groups strings.Builder
	for i := range n {
		fmt.Fprintf(&groups, "---\n{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {name: g%d}, spec: {image: base-%d, machineType: c5.large}}\n", i, i/10)
	}
	l.write("groups.yaml", groups.String())
	l.timed(b, 0, "check -fgroups.yaml --region eu-west-1")
	l.write("amiferry.yaml", "region: eu-west-1\naccounts:\n"+repeated(n/60, "- {id: \"4000000%05d\"}\n"))
	l.timed(b, 0, "member-template")
	l.timed(b, 0, "explain ImageMissing")
}

func hosts(b *testing.B, n int) {
	c, site, _ := eksaWithCluster(b)
	for i := range n {
		site.AddHost(fmt.Sprint("spare-", i), "cp", false)
	}
	c.write("new.yaml", eksatest.Edit(b, c.manifest, "/old/", "/new/"))
	measure(b, "check", nil, func() { c.run("check -f new.yaml", exitDone) })
	measure(b, "set-image", nil, func() { c.run(c.setImage()+" --yes --dry-run", exitRemains, "planned") })
}
