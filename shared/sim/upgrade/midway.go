package upgrade

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// WithRollouts is the commit of the first release that had canaries, Karpenter and members.
const WithRollouts = "21f1c0e"

// MidwayFixture holds the Midway that WithRollouts left.
const MidwayFixture = "midway-" + WithRollouts + ".json"

// Member owns the cluster staging, and the copies of the mirror base.
const Member = "444455556666"

// InfraID is that of one of a Midway's OKD clusters.
func InfraID(cluster string) string { return cluster + "-x7k2p" }

// Midway is what a release's own programs left in a hub, a member and five clusters
// in the middle of their rollouts. make upgrade records it.
//
//	dev      has no canary. Its set has advanced, and the first Machine on the new release is booting
//	lab      its canary of the new release has failed
//	staging  its canary is booting
//	prod     waits for staging, and has never had a canary's rights
//	shop     Karpenter. web is half replaced, and batch has only just been patched. A person
//	         has rolled edge back, and something has undone the patch of held. AWS has recalled a release.
//	base     a mirror of the hub's own image, whose second copy is under way in the member
type Midway struct {
	At         time.Time          `json:"at"`
	Config     string             `json:"config"`
	Images     []Image            `json:"images"`
	Instances  []Instance         `json:"instances"`
	Parameters []ParameterWrite   `json:"parameters"`
	Ledger     []ledger.Item      `json:"ledger"`
	Clusters   map[string]Cluster `json:"clusters"`
}

// Cluster is one of a Midway's.
type Cluster struct {
	// Stream is OKD's, and Kubernetes is given for Karpenter.
	Stream     json.RawMessage `json:"stream,omitempty"`
	Kubernetes string          `json:"kubernetes,omitempty"`
	// RBAC is what the release's connect prints.
	RBAC string `json:"rbac"`
	// Objects holds the Resources, by plural.
	Objects map[string][]json.RawMessage `json:"objects"`
}

// Resources lists those that are recorded of a cluster.
func (c Cluster) Resources() []kube.Resource {
	if c.Kubernetes != "" {
		return []kube.Resource{kube.Namespaces, karpentersim.Classes, karpentersim.Pools, karpentersim.Claims, karpentersim.NodeObjects}
	}
	return append([]kube.Resource{okd.Nodes}, Written...)
}

// Instance is a running one.
type Instance struct {
	ID       string            `json:"id"`
	Region   string            `json:"region"`
	Account  string            `json:"account"`
	Image    string            `json:"image"`
	Launched time.Time         `json:"launched"`
	Tags     map[string]string `json:"tags"`
}

// ParameterWrite is one version of an SSM parameter.
type ParameterWrite struct {
	Region string    `json:"region"`
	Name   string    `json:"name"`
	Value  string    `json:"value"`
	At     time.Time `json:"at"`
}

// ReadAWS fills in what EC2 and SSM hold.
func (m *Midway) ReadAWS(ec2 *ec2sim.Sim, regions ...string) {
	m.Images = ImagesIn(ec2, regions...)
	for _, i := range ec2.Instances() {
		if i.State == "running" {
			m.Instances = append(m.Instances, Instance{i.ID, i.Region, i.Account, i.ImageID, i.Launched.UTC(), i.Tags})
		}
	}
	for _, w := range ec2.ParameterWrites() {
		m.Parameters = append(m.Parameters, ParameterWrite{w.Region, w.Name, w.Value, w.At.UTC()})
	}
}

// RestoreAWS undoes ReadAWS.
func (m Midway) RestoreAWS(ec2 *ec2sim.Sim) {
	for _, img := range m.Images {
		img.AddTo(ec2)
	}
	ec2.TakeChanges() // the earlier release had those events
	for _, i := range m.Instances {
		ec2.AddInstance(ec2sim.Instance{ID: i.ID, Region: i.Region, Account: i.Account, ImageID: i.Image, Launched: i.Launched, Tags: i.Tags})
	}
	for _, w := range m.Parameters {
		ec2.RestoreParameter(ec2sim.ParameterWrite{Region: w.Region, Name: w.Name, Value: w.Value, At: w.At})
	}
}

// LeftMidway reads MidwayFixture.
func LeftMidway(t *testing.T) (m Midway) {
	t.Helper()
	loadWhole(t, MidwayFixture, &m)
	return m
}

// NotListedOnce describes each change that the release recorded, and that a history lacks or repeats.
func (m Midway) NotListedOnce(t *testing.T, listed []history.Change) (faults []string) {
	recorded := 0
	for _, item := range m.Ledger {
		var record struct{ History []history.Change }
		if path.Base(item.Kind) == "notified" {
			must(t, json.Unmarshal(item.Body, &record))
		}
		for _, was := range record.History {
			recorded++
			same := slices.DeleteFunc(slices.Clone(listed), func(c history.Change) bool {
				return c.Cluster != was.Cluster || c.Object != was.Object || c.Reason != was.Reason || c.Message != was.Message || c.Actor != was.Actor || !c.At.Equal(was.At)
			})
			if len(same) != 1 {
				faults = append(faults, fmt.Sprintf("the history has %d of %+v", len(same), was))
			}
		}
	}
	if recorded == 0 {
		t.Fatal("the release recorded no change")
	}
	return faults
}

// Pools are shop's. Each has the name of its class.
var Pools = []karpentersim.Pool{
	{Name: "web", Class: "web", Variant: karpentersim.X86, Nodes: 2},
	{Name: "batch", Class: "batch", Variant: karpentersim.X86, Nodes: 1},
	{Name: "edge", Class: "edge", Variant: karpentersim.X86, Nodes: 1},
	{Name: "held", Class: "held", Variant: karpentersim.X86, Nodes: 1},
}
