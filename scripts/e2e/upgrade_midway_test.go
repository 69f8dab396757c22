//go:build e2e && upgrade

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

const midwayConfig = `region: eu-west-1
hub: "111122223333"
trail: false
clusters:
- {name: dev, kubeconfigSecret: amiferry/dev}
- {name: lab, kubeconfigSecret: amiferry/lab, canary: true}
- {name: staging, account: "444455556666", kubeconfigSecret: amiferry/staging, canary: true}
- {name: prod, kubeconfigSecret: amiferry/prod, after: [staging]}
- {name: shop, kind: karpenter, kubeconfigSecret: amiferry/shop, mode: follow}
mirrors:
- {name: base, source: {owner: self, name: base-*, region: eu-west-1}, regions: [eu-west-1], accounts: ["444455556666"], publish: /images/base}
`

// schemaless is a CRD, given its plural, group and kind.
const schemaless = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Cluster
  names: {plural: %[1]s, kind: %[3]s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// midway is the fleet that upgrade.Midway describes. It implements upgrade.Fleet.
type midway struct {
	*upgraded
	okd        map[string]*cluster
	shop       *karpentersim.Cluster
	kubernetes string
	// admin holds the path of an administrator's kubeconfig for each cluster.
	admin map[string]string
	// afterDeploy holds the changelog's commands that follow its cdk deploy.
	afterDeploy []string
}

// An operator follows the changelog while canaries boot and pins move.
// shared/sim/upgrade takes the same steps from the fixture that this records.
func TestUpgradeMidway(t *testing.T) {
	for _, pkg := range upgradedPrograms { // a slow build must not use up a canary's time
		binary(t, pkg)
	}
	m := leftMidway(t, buildRelease(t, upgrade.WithRollouts))
	left := m.remains()
	upgrade.Record(t, filepath.Join(programs.Root(t), "shared", "sim", "upgrade", "testdata", "v1", upgrade.MidwayFixture), left)

	var before []string
	before, m.afterDeploy = changelogSteps(t)
	m.Take()
	for _, fault := range upgrade.Play(m, upgrade.Step{Name: "the steps before the deployment", Do: func() { m.follow(before) }}) {
		t.Error(fault)
	}
	m.deployOver()
	for _, fault := range upgrade.Play(m, upgrade.FinishRollouts(m)...) {
		t.Error(fault)
	}
	var listed struct{ Changes []history.Change }
	programs.Must(t, json.Unmarshal([]byte(m.cli(0, "history", "-o", "json")), &listed))
	for _, fault := range left.NotListedOnce(t, listed.Changes) {
		t.Error(fault)
	}
}

// Connect takes the changelog's last steps. Until now the member has had the release's template.
func (m *midway) Connect() {
	m.redeployMember()
	m.follow(m.afterDeploy)
	for _, n := range m.notifications() {
		if slices.ContainsFunc(n.Findings, func(f finding.Finding) bool { return f.Reason != finding.RightsChanged }) {
			m.t.Errorf("the steps after the deployment sent %+v", n)
		}
	}
}

// redeployMember deploys today's template over the release's, which must lose nothing.
func (m *midway) redeployMember() {
	at := place{upgrade.Member, home}
	before := m.members[at]
	m.join(at.Account, at.Region)
	for _, lost := range cfn.Identify(m.t, []cfn.Template{before.Template}).Lost(cfn.Identify(m.t, []cfn.Template{m.members[at].Template})) {
		m.t.Error("in the member:", lost)
	}
	for arn, role := range m.members[at].roles {
		wantNewRightsListed(m.t, arn, actionsOf(m.t, before.roles[arn]), actionsOf(m.t, role))
	}
}

func leftMidway(t *testing.T, past pastRelease) *midway {
	defer past.use(t)()
	m := &midway{upgraded: &upgraded{stack: newAccount(t, startMoto(t)), t: t, past: past}, okd: map[string]*cluster{}, admin: map[string]string{}}
	m.ec2.Name, m.findable = past.commit, true
	m.clock.Advance(-5 * time.Minute) // as in leftBy
	m.configure(midwayConfig)
	m.moto.createState(t, "amiferry", m.deployed[0])
	m.run("amiferry", m.deployed...) // unlike runPast, as the member trusts only the functions' roles
	m.join(upgrade.Member, home)

	m.stream = m.publishMadeUp(scos9)
	for name, account := range map[string]string{"dev": ec2sim.Account, "lab": ec2sim.Account, "staging": upgrade.Member, "prod": ec2sim.Account} {
		c := m.install(startOKDServer(t, "4.19"), okdsim.Options{InfraID: upgrade.InfraID(name), Account: account, Stream: m.stream.JSON})
		c.addSet(okdsim.Set{Name: name, AMI: okd.AMI{ID: m.stream.Source(image.X86).ID}, Replicas: 1})
		m.okd[name] = c
		m.watch(name, c.api)
	}
	m.installShop()
	for name, kubeconfig := range m.admin {
		m.cli(0, "connect", "--cluster", name, "--kubeconfig", kubeconfig)
	}

	// Each set is repaired and gets a node. AWS recommends a release, and takes that back.
	m.build("base-1")
	m.Sweep()
	m.FinishCopies()
	m.RunControllers()
	m.Recommend("al2023@v20260821")
	m.Sweep()
	m.shop.AWS.Recommend("al2023@v20260818")
	m.Sweep()

	next := m.publishMadeUp(scos10)
	for _, c := range m.okd {
		programs.Must(t, c.SetStream(t.Context(), next.JSON))
	}
	m.okd["lab"].Fate = func(image.Image) okdsim.Fate { return okdsim.KeyUnusable }
	m.okd["dev"].JoinTime, m.okd["staging"].JoinTime = time.Hour, time.Hour
	m.Recommend("bottlerocket@v1.47.0")
	m.cli(0, "adopt", "web", "edge", "held", "--cluster", "shop")
	m.Sweep()
	m.cli(2, "rollback", "edge", "--cluster", "shop") // Karpenter has yet to take it in
	programs.Must(t, m.shop.SetAlias(t.Context(), "held", "bottlerocket@v1.46.0"))
	m.Recommend("al2023@v20260828")
	m.FinishCopies()
	m.Sweep()
	programs.Must(t, m.okd["dev"].Scale(t.Context(), "dev", 2))
	for _, c := range m.okd {
		c.launch()
	}
	programs.Must(t, m.shop.Run(t.Context()))
	m.cli(0, "adopt", "batch", "--cluster", "shop")
	m.build("base-2")
	m.Sweep()
	m.clock.Advance(m.ec2.InvisibleFor)
	m.Sweep()

	m.wantMidway()
	return m
}

// wantMidway checks that the release has got as far as upgrade.Midway says.
func (m *midway) wantMidway() {
	var got []string
	for _, name := range slices.Sorted(maps.Keys(m.okd)) {
		machines, err := m.okd[name].Machines(m.t.Context())
		programs.Must(m.t, err)
		line := name + ":"
		for _, machine := range machines {
			line += " " + machine.Status.Phase
		}
		got = append(got, fmt.Sprint(line, ", failed ", m.okd[name].set(name).Annotations["amiferry/failed"] != ""))
	}
	for _, pool := range upgrade.Pools {
		class, err := m.shop.Class(m.t.Context(), pool.Class)
		programs.Must(m.t, err)
		nodes, err := m.shop.Fleet(m.t.Context(), pool.Name)
		programs.Must(m.t, err)
		got = append(got, fmt.Sprintf("%s is on %s, left %q, runs %s", pool.Name, class.Alias(), class.Annotations["amiferry/rolled-back"]+class.Annotations["amiferry/undone"], nodes))
	}
	for _, c := range m.Copies() {
		if strings.HasPrefix(c.Name, "base") {
			got = append(got, fmt.Sprint(c.Name, " in ", c.Owner, " is ", c.State))
		}
	}
	if want := []string{
		"dev: Running Provisioned, failed false", "lab: Running, failed true", "prod: Running, failed false", "staging: Provisioned Running, failed false",
		`web is on al2023@v20260828, left "", runs al2023@v20260818: 1, al2023@v20260828: 1`,
		`batch is on al2023@v20260828, left "", runs al2023@v20260818: 1`,
		`edge is on bottlerocket@v1.46.0, left "bottlerocket@v1.47.0", runs bottlerocket@v1.46.0: 1`,
		`held is on bottlerocket@v1.46.0, left "bottlerocket@v1.47.0", runs bottlerocket@v1.46.0: 1`,
		"base-1 in " + upgrade.Member + " is available", "base-2 in " + upgrade.Member + " is pending",
	}; !slices.Equal(got, want) {
		m.t.Fatalf("the release left:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// publishMadeUp does not use upstream's stream, as this one goes into a fixture.
func (m *midway) publishMadeUp(version string) okdsim.Release {
	release, err := okdsim.Publish(m.ec2, okdsim.Stream(version))
	programs.Must(m.t, err)
	return release
}

func (m *midway) build(name string) {
	m.clock.Advance(time.Second)
	m.ec2.AddImage(ec2sim.Image{PrivateSnapshot: true, Image: image.Image{Ref: image.Ref{Region: home}, Name: name}})
}

func (m *midway) installShop() {
	t, api := m.t, programs.StartAPIServer(m.t)
	// The real CRDs come with Karpenter's controllers, which take minutes to build.
	for kind, r := range map[string]kube.Resource{"EC2NodeClass": karpentersim.Classes, "NodePool": karpentersim.Pools, "NodeClaim": karpentersim.Claims} {
		api.Apply(t, fmt.Sprintf(schemaless, r.Plural, r.Group, kind))
	}
	m.watch("shop", api)
	var err error
	m.kubernetes, err = api.Client.Version(t.Context())
	programs.Must(t, err)
	m.shop, err = karpentersim.Install(t.Context(), api.Admin, &karpentersim.AWS{EC2: m.ec2, Region: home}, "shop")
	programs.Must(t, err)
	for i, pool := range upgrade.Pools {
		alias := []string{"al2023@v20260818", "bottlerocket@v1.46.0"}[i/2]
		m.Recommend(alias)
		programs.Must(t, m.shop.AddClass(t.Context(), karpentersim.Class{Name: pool.Class, Alias: alias}))
		programs.Must(t, m.shop.AddPool(t.Context(), pool))
	}
	programs.Must(t, m.shop.Run(t.Context()))
}

// watch notes the writes that the token from connect is allowed to make.
func (m *midway) watch(name string, api *programs.APIServer) {
	api.StartTokenController(m.t)
	proxy := api.Proxy(m.t)
	proxy.ModifyResponse = func(answer *http.Response) error {
		r := answer.Request
		if r.Method == http.MethodGet || r.Header.Get("Authorization") == "Bearer "+api.Admin.BearerToken || r.URL.Query().Has("dryRun") || strings.HasSuffix(r.URL.Path, "reviews") {
			return nil
		}
		write := r.Method + " " + path.Base(r.URL.Path)
		if r.Method != http.MethodPost {
			write = r.Method + " " + path.Base(path.Dir(r.URL.Path)) + "/" + path.Base(r.URL.Path)
		}
		if answer.StatusCode >= http.StatusBadRequest {
			write += ": " + answer.Status
		}
		m.writesMu.Lock()
		defer m.writesMu.Unlock()
		m.writes = append(m.writes, name+": "+write)
		return nil
	}
	m.admin[name] = programs.KubeconfigFile(m.t, api.Behind(m.t, proxy))
}

func (m *midway) remains() upgrade.Midway {
	r := upgrade.Midway{At: time.Now().UTC(), Config: m.config, Ledger: m.ledgerItems(), Clusters: map[string]upgrade.Cluster{}}
	r.ReadAWS(m.ec2, "us-east-1", home)
	defer m.past.use(m.t)()
	for name := range m.admin {
		c, client := upgrade.Cluster{Kubernetes: m.kubernetes}, m.shop.Client
		if own, isOKD := m.okd[name]; isOKD {
			c, client = upgrade.Cluster{Stream: own.Stream}, own.Client
		}
		c.RBAC, c.Objects = m.cli(0, "connect", "--print", "--cluster", name), map[string][]json.RawMessage{}
		for _, resource := range c.Resources() {
			var err error
			c.Objects[resource.Plural], err = kube.List[json.RawMessage](m.t.Context(), client, resource)
			programs.Must(m.t, err)
		}
		r.Clusters[name] = c
	}
	return r
}

func (m *midway) RunControllers() {
	for _, c := range m.okd {
		c.JoinTime = 0
		c.launch()
	}
	programs.Must(m.t, m.shop.Run(m.t.Context()))
}

func (m *midway) BreakProd() {
	m.okd["prod"].addSet(okdsim.Set{Name: "late", AMI: okd.AMI{ID: m.stream.Source(image.X86).ID}})
}

func (m *midway) Recommend(alias string) {
	m.clock.Advance(time.Second)
	m.shop.AWS.Release(alias, m.kubernetes)
}

// changelogSteps reads the commands before and after the changelog's cdk deploy.
func changelogSteps(t *testing.T) (before, after []string) {
	_, block, _ := strings.Cut(changelog(t), "```sh\nmake install\n")
	block, _, _ = strings.Cut(block, "\n```")
	first, second, found := strings.Cut(block, "\ncdk deploy --all\n")
	if !found {
		t.Fatalf("the changelog's steps have no make install and cdk deploy --all:\n%s", block)
	}
	return strings.Split(first, "\n"), strings.Split(second, "\n")
}

// follow runs some of the changelog's commands, and one that names a cluster for each.
func (m *midway) follow(steps []string) {
	for _, step := range steps {
		step, _, _ = strings.Cut(step, "#")
		args, status := strings.Fields(step)[1:], 0
		if args[0] == "plan" || args[0] == "mirror" {
			status = 2 // work is under way
		}
		if !slices.Contains(args, "--cluster") {
			m.cli(status, args...)
			continue
		}
		for name, kubeconfig := range m.admin {
			m.cli(status, strings.Fields(strings.NewReplacer("prod", name, "admin.kubeconfig", kubeconfig).Replace(step))[1:]...)
		}
	}
}
