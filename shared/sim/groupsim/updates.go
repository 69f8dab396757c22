package groupsim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Fate is how an update ends.
type Fate int

// The fates.
const (
	Succeeds Fate = iota
	// NeverJoins and NoCapacity both end in NodeCreationFailure. Only the scaling activities tell them apart.
	NeverJoins
	NoCapacity
	// PodsStay ends in PodEvictionFailure, with nodes of both releases.
	PodsStay
)

// Request is the body of UpdateNodegroupVersion.
type Request struct {
	Version string `json:"version"`
	Release string `json:"releaseVersion"`
	Token   string `json:"clientRequestToken"`
	Force   bool   `json:"force"`
}

// Update is one of a group's updates.
type Update struct {
	ID, Status string
	// Version and Release are those that it moves to, and Asked is what was sent.
	Version, Release string
	Asked            Request
	Started          time.Time

	fate Fate
	// template is the version of a CUSTOM group's launch template that it moves to.
	template int
}

type activity struct {
	At      time.Time `xml:"StartTime"`
	Status  string    `xml:"StatusCode"`
	Message string    `xml:"StatusMessage,omitempty"`
}

const inProgress = "InProgress"

// passable are the health issues that do not keep a group from being updated.
var passable = []string{"AsgInstanceLaunchFailures", "InstanceLimitExceeded", "InsufficientFreeAddresses", "ClusterUnreachable"}

// ErrInUse refuses a second update during one.
var ErrInUse = &ec2sim.Error{Status: http.StatusConflict, Code: "ResourceInUseException", Message: "Nodegroup cannot be updated as it is currently not in Active State"}

func invalid(kind, format string, args ...any) error {
	return &ec2sim.Error{Status: http.StatusBadRequest, Code: "Invalid" + kind + "Exception", Message: fmt.Sprintf(format, args...)}
}

// Update starts one as the group's owner would, who has every right.
func (c *Cluster) Update(name string, r Request) error {
	defer c.sim.lock()()
	_, err := c.start(c.groups[name], r, 0)
	return err
}

// UpdateImage has a CUSTOM group's owner add a version to its launch template, and start an update to that.
func (c *Cluster) UpdateImage(name, id string) error {
	defer c.sim.lock()()
	g := c.groups[name]
	g.template = append(g.template, id)
	c.sim.aws.EC2.AddTemplateVersion(g.templateID(), cloud.Template{Image: id})
	_, err := c.start(g, Request{}, len(g.template))
	return err
}

// Put has the group's owner give it a release, with no time passing. Like Terraform, it strips the tags that it does not know.
func (c *Cluster) Put(name, release string) error {
	defer c.sim.lock()()
	g := c.groups[name]
	c.end(g)
	g.Tags = nil
	_, err := c.start(g, Request{Version: g.Version, Release: release}, 0)
	c.end(g)
	return err
}

func (g *Group) running() *Update {
	if n := len(g.Updates); n > 0 && g.Updates[n-1].Status == inProgress {
		return &g.Updates[n-1]
	}
	return nil
}

func (c *Cluster) start(g *Group, r Request, template int) (Update, error) {
	if i := slices.IndexFunc(g.Updates, func(u Update) bool { return r.Token != "" && u.Asked.Token == r.Token }); i >= 0 {
		return g.Updates[i], nil
	}
	u := Update{Status: inProgress, Asked: r, Started: c.sim.now(), Version: cmp.Or(r.Version, c.Version)}
	u.Release = cmp.Or(r.Release, c.sim.latest[published{amiType: g.AMIType, version: u.Version}])
	if template > 0 {
		u.template, u.Version, u.Release = template, g.Version, g.template[template-1]
	}
	if err := c.refusal(g, u); err != nil {
		return u, err
	}
	if c.Fate != nil && g.Nodes > 0 {
		u.fate = c.Fate(g.Name, u.Release)
	}
	// The ids sort in no useful order.
	c.sim.serial++
	u.ID = fmt.Sprintf("%08x-0000-3000-8000-%012x", uint32(c.sim.serial)*2654435761, c.sim.serial) //nolint:gosec // it may wrap
	switch {
	case u.fate == NoCapacity:
		g.activities = append(g.activities, activity{u.Started, "Failed", "Could not launch On-Demand Instances. InsufficientInstanceCapacity - " +
			"We currently do not have sufficient m6i.large capacity in the Availability Zone you requested. Launching EC2 instance failed."})
	case g.Nodes > 0:
		g.activities = append(g.activities, activity{At: u.Started, Status: "Successful"})
		c.launch(g, u.Version, u.Release)
	}
	g.Updates, g.modified = append(g.Updates, u), u.Started
	return u, nil
}

func (c *Cluster) refusal(g *Group, u Update) error {
	date := func(release string) string { return release[strings.LastIndex(release, "-")+1:] }
	for code := range g.Issues {
		if !slices.Contains(passable, code) {
			return invalid("Request", "Nodegroup health has issues other than %v", passable)
		}
	}
	switch {
	case g.running() != nil:
		return ErrInUse
	case u.template > 0:
	case g.AMIType == "CUSTOM":
		return invalid("Parameter", "Launch template details can't be null for Custom ami type node group")
	case c.sim.images[published{g.AMIType, u.Version, u.Release}] == "":
		return invalid("Parameter", "Requested release version %s is not valid for kubernetes version %s.", u.Release, u.Version)
	case c.RefusesGoingBack && date(u.Release) < date(g.Release):
		return invalid("Parameter", "Requested Nodegroup release version %s is invalid. Allowed release version is %s", u.Release, g.Release)
	}
	return nil
}

func (c *Cluster) step(g *Group) {
	if u := g.running(); u != nil {
		takes := c.sim.FailTime
		if u.fate == Succeeds {
			takes = c.sim.UpdateTime
		}
		if c.sim.now().Sub(u.Started) >= takes {
			c.end(g)
		}
	}
}

func (c *Cluster) end(g *Group) {
	u := g.running()
	if u == nil {
		return
	}
	u.Status, g.modified = "Failed", c.sim.now()
	switch u.fate {
	case Succeeds:
		u.Status, g.Version, g.Release = "Successful", u.Version, u.Release
		for range g.Nodes {
			c.launch(g, g.Version, g.Release)
		}
	case NeverJoins:
		slices.Reverse(g.instances) // so that the new one goes
	case NoCapacity, PodsStay:
	}
	c.resize(g)
}

func (u Update) describe() any {
	type object = map[string]any
	errors := []object{}
	if u.Status == "Failed" && u.fate == PodsStay {
		errors = append(errors, object{"errorCode": "PodEvictionFailure", "errorMessage": "Reached max retries while trying to evict pods from nodes in node group"})
	} else if u.Status == "Failed" {
		errors = append(errors, object{"errorCode": "NodeCreationFailure", "errorMessage": "Couldn't proceed with upgrade process as new nodes are not joining node group"})
	}
	params := []object{{"type": "Version", "value": u.Version}, {"type": "ReleaseVersion", "value": u.Release}}
	if u.template > 0 {
		params = []object{{"type": "LaunchTemplateVersion", "value": strconv.Itoa(u.template)}}
	}
	return object{"update": object{
		"id": u.ID, "status": u.Status, "type": "VersionUpdate", "createdAt": epoch(u.Started), "errors": errors, "params": params,
	}}
}

func epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
