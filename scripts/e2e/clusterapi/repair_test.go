//go:build e2e

package clusterapi

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// The sets of a broken cluster.
const (
	ofMachineAPI = "machine-api"
	ofClusterAPI = "cluster-api"
	twinless     = "twinless"
)

var brokenSets = []string{ofMachineAPI, ofClusterAPI, twinless}

// installersTemplate has more fields than amiferry reads.
const installersTemplate = `{template: {metadata: {labels: {team: a}}, spec: {ami: {id: ""}, instanceType: m6i.xlarge, iamInstanceProfile: demo-x7k2p-worker-profile,
  ignition: {version: "3.4", storageType: UnencryptedUserData}, rootVolume: {size: 120, type: gp3, encrypted: true}, sshKeyName: "",
  additionalTags: {cost-centre: "42"}, instanceMetadataOptions: {httpTokens: required}}}}`

// startBroken has a set of each authority and one with no twin, all with an empty image id.
func startBroken(t *testing.T) *amiferry {
	c := start(t)
	c.addTwins(ofMachineAPI, okdsim.MachineAPI, "")
	c.must(c.okd.AddFrozenMachine(t.Context(), ofMachineAPI))
	c.addTwins(ofClusterAPI, okdsim.ClusterAPI, "")
	c.create(capisim.Templates, "AWSMachineTemplate", "{name: workers}", installersTemplate)
	c.addTwinless(capisim.Set{Name: twinless, Template: "workers"})
	a := c.connect()
	c.awaitStuck(ofClusterAPI, twinless)
	c.awaitPolicies(ofClusterAPI, okdsim.ClusterAPI)
	return a
}

// copyOf is the id of the one copy that amiferry has made of an image.
func (c *cluster) copyOf(source image.Ref) string {
	c.t.Helper()
	var ids []string
	for _, copied := range c.ec2.Copies(region) {
		if copied.CopiedFrom == source.ID {
			ids = append(ids, copied.ID)
		}
	}
	if len(ids) != 1 {
		c.t.Fatalf("the copies of %s are %v, want one", source, ids)
	}
	return ids[0]
}

// wantRepaired requires that each set has its one Ready node, that no other
// instance was launched, and that amiferry then finds nothing to write.
func (a *amiferry) wantRepaired(sets ...string) {
	a.t.Helper()
	id, want := a.copyOf(a.source), map[string][]string{}
	for _, set := range sets {
		want[set] = []string{id}
	}
	rigtest.Equal(a.t, "the nodes' images", a.awaitNodes(sets...), want)
	launched := 0
	for _, i := range a.ec2.Instances() {
		if i.ImageID == id {
			launched++
		}
	}
	rigtest.Equal(a.t, "the number of instances", launched, len(sets))

	a.before, a.killAfter = nil, nil
	for _, f := range a.apply().findings { // which notes that the image has given a node
		if f.State != finding.OK {
			a.t.Errorf("after the repair: %+v", f)
		}
	}
	rigtest.Equal(a.t, "a further run's writes", a.apply().writes, nil)
}

// copies lists amiferry's copies of templates.
func (c *cluster) copies() (names []string) {
	for name := range c.objects().Templates {
		if strings.HasPrefix(name, "amiferry-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *cluster) templateOf(set string) string { return c.objects().Sets[set].TemplateName() }

// wantTrueCopy requires that a set's template is the installer's with another image.
func (c *cluster) wantTrueCopy(set, id string) {
	c.t.Helper()
	specOf := func(name string) string {
		template, err := kube.Get[struct{ Spec json.RawMessage }](c.t.Context(), c.Client, capisim.Templates, name)
		c.must(err)
		return string(template.Spec)
	}
	rigtest.Equal(c.t, "the template's spec", specOf(c.templateOf(set)), strings.Replace(specOf("workers"), `"id":""`, `"id":"`+id+`"`, 1))
}

func TestLifeOfASet(t *testing.T) {
	t.Parallel()
	a := startBroken(t)
	a.addTwinless(capisim.Set{Name: "sharer", Template: "workers", Annotations: map[string]string{rollout.AnnotationIgnore: "true"}})
	a.awaitStuck("sharer")
	before := a.objects()

	a.repair()
	repaired := a.templateOf(twinless)
	a.followProposals()
	a.rollBack(repaired)

	after := a.objects()
	rigtest.Equal(t, "the other set on the shared template", after.Sets["sharer"].Spec, before.Sets["sharer"].Spec)
	rigtest.Equal(t, "the shared template", after.Templates["workers"].Spec, before.Templates["workers"].Spec)
	rigtest.Equal(t, "that set's Machine", machinesOf(after, "sharer")[0].UID, machinesOf(before, "sharer")[0].UID)
}

func (a *amiferry) repair() {
	rigtest.Equal(a.t, "the writes of plan", a.run(2, "plan").writes, nil)
	rigtest.Equal(a.t, "the repair", a.apply("--wait-for-nodes").said(), []string{
		"changed FailedMachineDeleted machine/" + ofClusterAPI, "changed FailedMachineDeleted machine/" + ofMachineAPI, "changed FailedMachineDeleted machine/" + twinless,
		"changed ImageIDRequired machineset/" + ofClusterAPI, "changed ImageIDRequired machineset/" + ofMachineAPI, "changed ImageIDRequired machineset/" + twinless,
	})
	a.wantRepaired(brokenSets...)
	a.wantTrueCopy(twinless, a.copyOf(a.source))
	rigtest.Equal(a.t, "the copies", a.copies(), []string{a.templateOf(ofClusterAPI), a.templateOf(twinless)})

	// The earlier template cannot launch.
	refused := a.run(2, "rollback", twinless)
	rigtest.Equal(a.t, "a rollback to no image", refused.said(), []string{"attention RollbackRefused machineset/" + twinless})
	rigtest.Equal(a.t, "its writes", refused.writes, nil)
}

// followProposals has OKD publish a release. The Machine API's set gets it after a canary, and the others from a person.
func (a *amiferry) followProposals() {
	next := a.publish("10.0.20260819-0")
	a.must(a.okd.SetStream(a.t.Context(), next.JSON))
	copies := a.copies()
	proposed := a.apply()
	old, id := a.copyOf(a.source), a.copyOf(next.Source(image.X86))
	rigtest.Equal(a.t, "the copies after a proposal", a.copies(), copies)
	rigtest.Equal(a.t, "the number of canaries", len(a.okd.Standalone), 1)
	rigtest.Equal(a.t, "the Machine API's set", a.twin(ofMachineAPI).AMI().ID, id)

	var followed []string
	for _, f := range proposed.findings {
		if f.Reason == finding.EditProposed {
			rigtest.Equal(a.t, "the image before the edit", a.objects().Image(strings.TrimPrefix(f.Object, "machineset/")), old)
			a.follow(f)
			followed = append(followed, f.Object)
		}
	}
	rigtest.Equal(a.t, "the proposals", followed, []string{"machineset/" + ofClusterAPI, "machineset/" + twinless})
	a.wantTrueCopy(twinless, id)
	a.wantNextNode(ofClusterAPI, old, id)
	a.wantNextNode(twinless, old, id)
	rigtest.Equal(a.t, "the findings once they are followed", a.apply().said(), nil)
}

// rollBack comes when the earlier template is old enough to be deleted, were it not needed.
func (a *amiferry) rollBack(template string) {
	old, id, copies := a.copyOf(a.source), a.objects().Image(twinless), a.copies()
	a.gateway.hourLater.Store(true)
	a.apply()
	rigtest.Equal(a.t, "the rollback", a.run(0, "rollback", twinless).said(), []string{"changed RolledBack machineset/" + twinless})
	rigtest.Equal(a.t, "the findings after it", a.apply().said(), nil)
	rigtest.Equal(a.t, "the template", a.templateOf(twinless), template)
	rigtest.Equal(a.t, "the copies after a rollback", a.copies(), copies)
	a.wantNextNode(twinless, old, id, old)
}

// wantNextNode scales a set up by one, and checks the images of all its nodes.
func (c *cluster) wantNextNode(set string, images ...string) {
	c.t.Helper()
	c.must(c.Scale(c.t.Context(), set, len(images)))
	slices.Sort(images)
	rigtest.Equal(c.t, "the images of "+set, c.awaitNodes(set)[set], images)
}
