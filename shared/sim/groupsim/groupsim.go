// Package groupsim is a stand-in for EKS's managed node groups, which the real SDK talks to. Their
// instances and images are ec2sim's.
//
// It keeps the documented behaviour that hurts: an update with no version moves the minor, one
// with no release takes the latest, none can be stopped, and one that fails leaves the group
// ACTIVE at its old release.
package groupsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// Sim is the node groups of one region, in every account. Set the exported fields before use.
type Sim struct {
	// UpdateTime is how long an update takes to succeed, and FailTime to fail.
	UpdateTime, FailTime time.Duration
	// Around, if set, wraps each call, as ec2sim's does.
	Around func(call Call, run func() error) error

	aws      *karpentersim.AWS
	mu       sync.Mutex
	clusters []*Cluster
	images   map[published]string
	latest   map[published]string
	serial   int
	calls    []Call
}

// Call is one request.
type Call struct{ Action, Account, Cluster, Group string }

// New makes a simulator with no clusters, for the region in which aws publishes.
func New(aws *karpentersim.AWS) *Sim {
	return &Sim{UpdateTime: 8 * time.Minute, FailTime: 18 * time.Minute, aws: aws, images: map[published]string{}, latest: map[published]string{}}
}

// Cluster is an EKS cluster. Its exported fields may change between requests.
type Cluster struct {
	Account, Name, Version string
	// Fate, if set, says how an update that starts now will end.
	Fate func(group, release string) Fate
	// RefusesGoingBack plays the API reference, which says that a group cannot have an earlier release.
	RefusesGoingBack bool
	// ChecksTemplates has an update of a group with a launch template need rights that the caller lacks.
	ChecksTemplates bool

	sim    *Sim
	groups map[string]*Group
}

// Group is a managed node group.
type Group struct {
	Name string
	// AMIType is by default AL2023_x86_64_STANDARD, and Version the cluster's.
	AMIType, Version string
	// Release is an image's id if AMIType is CUSTOM.
	Release string
	Nodes   int
	// Minimal has an update end old nodes before it starts new ones.
	Minimal, HasTemplate bool
	// Reconfiguring says that an update of its size, labels or taints is running.
	Reconfiguring bool
	// Issues holds the messages of its health issues, by code.
	Issues, Tags map[string]string
	// Updates starts with the oldest.
	Updates []Update

	// template has the image of each version of a CUSTOM group's launch template.
	template   []string
	serial     int
	modified   time.Time
	instances  []string
	activities []activity
}

// Add makes a cluster, by default in ec2sim's own account and on Kubernetes 1.34.
func (s *Sim) Add(c Cluster) *Cluster {
	defer s.lock()()
	c.Account, c.Version, c.sim, c.groups = cmp.Or(c.Account, ec2sim.Account), cmp.Or(c.Version, "1.34"), s, map[string]*Group{}
	s.clusters = append(s.clusters, &c)
	return &c
}

// Add makes a group, with its nodes and its Auto Scaling group. One of the same name is deleted first.
func (c *Cluster) Add(g Group) {
	c.Delete(g.Name)
	defer c.sim.lock()()
	c.sim.serial++
	g.AMIType, g.Version, g.serial, g.modified = cmp.Or(g.AMIType, "AL2023_x86_64_STANDARD"), cmp.Or(g.Version, c.Version), c.sim.serial, c.sim.now()
	if c.groups[g.Name] = &g; g.AMIType == "CUSTOM" {
		g.template = []string{g.Release}
		c.sim.aws.EC2.AddTemplate(ec2sim.LaunchTemplate{ID: g.templateID(), Name: g.Name, Region: c.sim.aws.Region, Versions: []cloud.Template{{Image: g.Release}}})
	}
	c.resize(&g)
	c.sim.aws.EC2.AddGroup(c.sim.aws.Region, cloud.Group{Name: g.scalingGroup(), Tags: c.tags(&g), Launches: []cloud.Launch{{Template: cloud.TemplateRef{Name: g.scalingGroup(), Version: "1"}}}})
}

// Delete ends a group and its nodes.
func (c *Cluster) Delete(name string) {
	defer c.sim.lock()()
	if g := c.groups[name]; g != nil {
		g.Nodes = 0
		c.resize(g)
		delete(c.groups, name)
	}
}

// Edit changes a group's size, tags or health.
func (c *Cluster) Edit(name string, edit func(*Group)) {
	defer c.sim.lock()()
	g := c.groups[name]
	edit(g)
	g.modified = c.sim.now()
	c.resize(g)
}

// Group is a copy of one.
func (c *Cluster) Group(name string) Group {
	defer c.sim.lock()()
	g := *c.groups[name]
	g.Updates = slices.Clone(g.Updates)
	return g
}

// Names lists the groups, in order.
func (c *Cluster) Names() []string {
	defer c.sim.lock()()
	return slices.Sorted(maps.Keys(c.groups))
}

// Heading is the release that a group is on, or being updated to.
func (g Group) Heading() string {
	if u := g.running(); u != nil {
		return u.Release
	}
	return g.Release
}

// TakeCalls returns the calls since it was last called.
func (s *Sim) TakeCalls() (calls []Call) {
	defer s.lock()()
	calls, s.calls = s.calls, nil
	return calls
}

// Run ends the updates whose time has come. So does every other method.
func (s *Sim) Run() { s.lock()() }

func (s *Sim) lock() (unlock func()) {
	s.mu.Lock()
	for _, c := range s.clusters {
		for _, name := range slices.Sorted(maps.Keys(c.groups)) {
			c.step(c.groups[name])
		}
	}
	return s.mu.Unlock
}

func (s *Sim) now() time.Time { return s.aws.EC2.Now() }

func (g *Group) scalingGroup() string { return fmt.Sprintf("eks-%s-%08x", g.Name, g.serial) }

func (g *Group) templateID() string { return fmt.Sprintf("lt-e%016x", g.serial) }

func (c *Cluster) tags(g *Group) map[string]string {
	return map[string]string{"eks:cluster-name": c.Name, "eks:nodegroup-name": g.Name, "kubernetes.io/cluster/" + c.Name: "owned"}
}

func (c *Cluster) launch(g *Group, version, release string) {
	tags := c.tags(g)
	tags["aws:autoscaling:groupName"] = g.scalingGroup()
	g.instances = append(g.instances, c.sim.aws.EC2.AddInstance(ec2sim.Instance{
		Region: c.sim.aws.Region, Account: c.Account, Tags: tags, ImageID: cmp.Or(c.sim.images[published{g.AMIType, version, release}], release),
	}))
}

// resize ends the oldest instances first.
func (c *Cluster) resize(g *Group) {
	for len(g.instances) < g.Nodes {
		c.launch(g, g.Version, g.Release)
	}
	for ; len(g.instances) > g.Nodes; g.instances = g.instances[1:] {
		c.sim.aws.EC2.Terminate(g.instances[0], ec2sim.UserShutdown)
	}
}
