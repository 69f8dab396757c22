//go:build e2e && upgrade

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// upgraded is a stack that an earlier release deployed, and its cluster. It implements upgrade.Stack.
type upgraded struct {
	*stack
	t        *testing.T
	past     pastRelease
	config   string
	deployed []cfn.Template
	prod     *cluster
	stream   okdsim.Release

	writesMu sync.Mutex
	writes   []string
}

// sharedWith has access to the mirror os, and former had until before the upgrade.
const sharedWith, former = "777788889999", "555566667777"

// firstConfig is what each release is deployed with. The mirror late has no source
// image, that of locked cannot be copied, and the cluster down does not answer.
const firstConfig = `region: eu-west-1
trail: false
copies: {kmsKeys: {eu-west-1: alias/images}}
mirrors:
- {name: os, source: {owner: "999988887777", name: os-*, region: us-east-1}, regions: [eu-west-1], publish: /images/os, shareWith: ["555566667777", "777788889999"], prune: {keep: 1}}
- {name: app, source: {owner: "999988887777", name: app-*, region: us-east-1}, regions: [eu-west-1], prune: {keep: 1}}
- {name: locked, source: {owner: "999988887777", name: locked-*, region: us-east-1}, regions: [eu-west-1]}
- {name: late, source: {owner: "999988887777", name: late-*, region: us-east-1}, regions: [eu-west-1]}
clusters:
- {name: prod, kubeconfigSecret: amiferry/prod, prune: {keep: 1}}
- {name: down, region: eu-central-1, kubeconfigSecret: amiferry/down}
`

// Today's functions follow a release's own, on one account and one API server.
// shared/sim/upgrade takes the same steps from the fixture that this records.
func TestUpgrade(t *testing.T) {
	for _, commit := range upgrade.Releases {
		t.Run(commit, func(t *testing.T) {
			u := leftBy(t, buildRelease(t, commit))
			u.deployOver()
			for _, fault := range upgrade.Play(u, upgrade.CarryOn(u, commit, false)...) {
				t.Error(fault)
			}
		})
	}
}

// leftBy runs a release until it has done some of everything, and has more under way.
// It records the result, unless that release has a fixture.
func leftBy(t *testing.T, past pastRelease) *upgraded {
	defer past.use(t)()
	u := &upgraded{stack: newAccount(t, startMoto(t)), t: t, past: past}
	u.ec2.Name = past.commit
	// The functions go by the real clock, and do not count a copy from its future.
	u.clock.Advance(-5 * time.Minute)
	u.configure(firstConfig)
	u.moto.createState(t, "amiferry", u.deployed[0])
	u.runPast()
	u.installProd()
	u.storeKubeconfig("down", &rest.Config{Host: "https://" + programs.Address(t), BearerToken: "token"})

	// The MCO undoes the repair of worker, so that it is held. Git owns tracked, so it stays broken.
	broken := okd.AMI{ID: u.stream.Source(image.X86).ID}
	u.prod.addSet(okdsim.Set{Name: "worker", AMI: broken, Replicas: 1})
	u.prod.addSet(okdsim.Set{Name: "tracked", AMI: broken, Replicas: 2, Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "machines"}})
	u.prod.addSet(okdsim.Set{Name: "wrong", AMI: broken, InstanceType: "c9.huge"})
	u.prod.addSet(okdsim.Set{Name: "hooked", AMI: broken, Replicas: 2})
	u.prod.launch()
	u.guardMachinesOf("hooked")
	u.ec2.EditImage(u.release("locked-1").Ref, func(img *ec2sim.Image) { img.PrivateSnapshot = true })
	u.Sweep()
	silentSince, stopMCO := time.Now(), u.prod.runMCO()
	for _, version := range []string{"1", "2"} {
		u.release("os-" + version)
		u.release("app-" + version)
		u.Sweep()
		u.FinishCopies()
	}
	stopMCO()
	u.Prune()
	if past.commit != upgrade.First {
		// Later releases tell of a silent cluster only at its second sweep, by the real clock.
		time.Sleep(time.Until(silentSince.Add(incident.NextSweep)))
	}
	u.configure(strings.Replace(firstConfig, `"`+former+`", `, "", 1))
	u.runPast()

	// worker's new Machine gets a node, and then four copies start: two mirrors', a cluster's and a person's.
	u.prod.launch()
	u.release("os-3")
	u.release("app-3")
	u.prod.addSet(okdsim.Set{Name: "custom", AMI: okd.AMI{ID: "ami-0123456789abcdef0"}})
	u.prod.addSet(okdsim.Set{Name: "arm", AMI: okd.AMI{ID: u.stream.Source(image.Arm).ID}, InstanceType: "m6g.xlarge", Replicas: 1})
	u.prod.launch()
	u.invoke("copy", fmt.Appendf(nil, `{"sourceImageId": %q, "sourceRegion": "us-east-1"}`, u.release("tool-1").ID))
	u.Sweep()
	u.clock.Advance(u.ec2.InvisibleFor)
	// This sweep's wake-ups are still in the queue at the upgrade.
	u.deliver(u.routers[home].Tick("rate(5 minutes)", u.events.Schedule(home)))

	if u.prod.set("worker").Labels[okd.LabelHeld] == "" {
		t.Fatal("worker is not held")
	}
	u.wantImages("app-2 available []", "app-3 pending []", "os-1 available ["+sharedWith+"]", "os-2 available ["+sharedWith+"]", "os-3 pending []",
		"scos-"+scos9+"-aarch64 pending []", "scos-"+scos9+"-x86_64 available []", "tool-1 pending []")
	upgrade.Record(t, filepath.Join(programs.Root(t), "shared", "sim", "upgrade", "testdata", "v1", upgrade.FixtureOf(past.commit)), u.remains())
	u.Take()
	return u
}

// guardMachinesOf gives a set's Machines a lifecycle hook, so that amiferry keeps them and alerts.
func (u *upgraded) guardMachinesOf(set string) {
	machines, err := u.prod.Machines(u.t.Context())
	programs.Must(u.t, err)
	for _, m := range machines {
		if m.Labels["set"] == set {
			programs.Must(u.t, u.prod.Client.Patch(u.t.Context(), okd.Machines, m.Name, okdsim.Object("spec: {lifecycleHooks: {preDrain: [{name: backup, owner: ops}]}}")))
		}
	}
}

// configure has the earlier release synthesize a config.
func (u *upgraded) configure(config string) {
	u.config, u.deployed = config, u.past.synth(u.t, config)
	programs.Must(u.t, os.WriteFile(filepath.Join(u.dir, "amiferry.yaml"), []byte(config), 0o600))
}

// runPast starts the earlier release's functions. Their roles are not judged: the
// evaluator rejects the first release's condition on events:source, which AWS may accept.
func (u *upgraded) runPast() {
	u.run("amiferry", u.deployed...)
	clear(u.roles)
}

// rbac is what the CLI in use prints for a cluster with some settings.
func (u *upgraded) rbac(settings string) string {
	config := filepath.Join(u.t.TempDir(), "amiferry.yaml")
	programs.Must(u.t, os.WriteFile(config, []byte(upgrade.ConfigWith(settings)), 0o600))
	return u.cli(0, "connect", "--print", "--config", config, "--cluster", "prod")
}

// installProd gives the stack only the rights that the earlier release's connect grants.
func (u *upgraded) installProd() {
	var err error
	u.stream, err = okdsim.Publish(u.ec2, okdsim.Stream(scos9)) // not upstream's, as it goes into a fixture
	programs.Must(u.t, err)
	u.prod = u.install(startOKDServer(u.t, "4.19"), okdsim.Options{Stream: u.stream.JSON, Fallback: true})
	u.prod.api.Apply(u.t, u.rbac(upgrade.Defaults))
	u.storeKubeconfig("prod", u.proxy(u.prod, u.prod.api.AsUser(u.t, connect.User, time.Now().AddDate(1, 0, 0)), func(answer *http.Response) error {
		r := answer.Request
		if answer.StatusCode == http.StatusForbidden && path.Base(r.URL.Path) != "nodes" { // of which the story expects to be told
			u.t.Errorf("the rights of %s do not allow %s %s", u.past.commit, r.Method, r.URL.Path)
		}
		if r.Method != http.MethodGet {
			u.writesMu.Lock()
			defer u.writesMu.Unlock()
			u.writes = append(u.writes, r.Method+" "+path.Base(path.Dir(r.URL.Path))+"/"+path.Base(r.URL.Path))
		}
		return nil
	}))
}

func (u *upgraded) release(name string) image.Image {
	u.clock.Advance(time.Second)
	return u.ec2.AddImage(ec2sim.Image{Public: true, Image: image.Image{Ref: image.Ref{Region: "us-east-1"}, Name: name, Owner: "999988887777"}})
}

// wantImages checks the copies, each given as "name state [accounts that may use it]".
func (u *upgraded) wantImages(want ...string) {
	u.t.Helper()
	var got []string
	for _, c := range u.Copies() {
		got = append(got, fmt.Sprint(c.Name, " ", c.State, " ", c.SharedWith))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		u.t.Fatalf("the copies are %q, want %q", got, want)
	}
}

func (u *upgraded) remains() upgrade.Remains {
	r := upgrade.Remains{
		At: time.Now().UTC(), Config: u.config, Stream: u.stream.JSON, RBAC: map[string]string{}, Images: upgrade.ImagesIn(u.ec2, "us-east-1", home),
		Published: u.ec2.Parameter(home, upgrade.Parameter), Ledger: u.ledgerItems(), Objects: map[string][]json.RawMessage{},
	}
	for _, settings := range []string{upgrade.Defaults, "mode: report", "mode: propose", "mode: repair, controlPlane: true", "deleteFailedMachines: false, optOutOnRevert: false", "kind: eks-anywhere"} {
		r.RBAC[settings] = u.rbac(settings)
	}
	for _, resource := range upgrade.Written {
		var err error
		r.Objects[resource.Plural], err = kube.List[json.RawMessage](u.t.Context(), u.prod.Client, resource)
		programs.Must(u.t, err)
	}
	return r
}

func (u *upgraded) table() ledger.Dynamo {
	return ledger.Dynamo{Client: dynamodb.NewFromConfig(u.moto.aws), Table: u.template.Ref(u.template.IDs("AWS::DynamoDB::Table")[0])}
}

func (u *upgraded) ledgerItems() (items []ledger.Item) {
	table := u.table()
	stored, err := table.Client.Scan(u.t.Context(), &dynamodb.ScanInput{TableName: &table.Table})
	programs.Must(u.t, err)
	for _, keys := range stored.Items {
		item, err := table.Get(u.t.Context(), keys[ledger.PartitionKey].(*types.AttributeValueMemberS).Value, keys[ledger.SortKey].(*types.AttributeValueMemberS).Value)
		programs.Must(u.t, err)
		items = append(items, item)
	}
	return items
}

// deployOver is cdk deploy with today's code.
func (u *upgraded) deployOver() {
	next := synth(u.t, u.config)
	for _, lost := range cfn.Identify(u.t, u.deployed).Lost(cfn.Identify(u.t, next)) {
		u.t.Error(lost)
	}
	wantFunctionsRightsListed(u.t, u.past.commit, u.deployed[0], next[0])
	u.run("amiferry", next...)
}

func (u *upgraded) Connect() { u.prod.api.Apply(u.t, u.rbac(upgrade.Defaults)) }

func (u *upgraded) Sweep() { u.sweep() }

func (u *upgraded) Copies() []ec2sim.Image { return u.ec2.Copies(home) }

func (u *upgraded) Prune() { u.tick("rate(1 day)") }

func (u *upgraded) FinishCopies() {
	u.finishCopies()
	u.settle()
}

func (u *upgraded) Take() upgrade.Effects {
	effects := upgrade.Effects{AWS: u.ec2.TakeCalls()}
	for _, n := range u.notifications() {
		effects.Messages = append(effects.Messages, n.Findings)
	}
	u.writesMu.Lock()
	defer u.writesMu.Unlock()
	effects.Cluster, u.writes = u.writes, nil
	return effects
}
