// Package cluster says what a platform is. app/fleet has the list of them, and nothing
// else tests a cluster's kind. Those that move images share rollout and converge.
package cluster

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Platform is a kind of cluster. Kind, Detect and Rights must not use what it was wired with.
type Platform interface {
	// Kind names its row in config/kind, which says what events concern it.
	Kind() config.Kind
	// Detect reads a cluster's name and region, if it is of this kind.
	Detect(context.Context, *kube.Client) (c config.Cluster, found bool, err error)
	// Rights is the least RBAC for a cluster's settings.
	Rights(config.Cluster) []kube.Right
	// Run looks after a cluster once.
	Run(context.Context, Request) (Outcome, error)
}

// Request is one run on one cluster.
type Request struct {
	Settings config.Cluster
	// Client is nil for a kind that has no kubeconfig.
	Client *kube.Client
	// Connect is for such a kind, if it finds that it needs one after all.
	Connect kube.Connector
	// DryRun plans, and neither copies nor writes.
	DryRun bool
	// ForEdit copies in any mode, writes nothing to the cluster, and proposes every change.
	ForEdit bool
	// DenyInDoubt says that an id in deny could not be traced to its release.
	DenyInDoubt bool
	// Patient lets the run wait out a slow controller that may undo its writes.
	// No function does that: its next wake-up finishes the job.
	Patient bool
	// Hurried does not wait for any controller after a write.
	Hurried bool
	Gates   Gates
	// Controls are those that cover the cluster. Settings.Deny includes what they deny.
	Controls control.Set
	// Recheck fails if the controls have changed since the run read them. It may be nil.
	Recheck func(context.Context) error
}

// Scope is what the run may do, under a command or none.
func (r Request) Scope(cmd rollout.Command) rollout.Scope {
	return rollout.Scope{Mode: r.Settings.Mode, Command: cmd, ForEdit: r.ForEdit, DenyInDoubt: r.DenyInDoubt, Controls: r.Controls, Health: r.Gates.Health}
}

// Loop completes a driver's settings of the loop with those of the run.
func (r Request) Loop(own converge.Loop) converge.Loop {
	own.Recheck, own.Hurried = r.Recheck, r.Hurried
	return own
}

// Gates is what a run needs from outside its cluster to work the gates.
type Gates struct {
	// Earlier reads the clusters that this one comes after, directly or through others.
	Earlier func(context.Context) []rollout.Report
	// Outsiders lists the other clusters' classes that select this one's parameters. The error says that there may be more.
	Outsiders func() ([]Outsider, error)
	// Followed says that some cluster comes after this one, and so waits for its nodes.
	Followed bool
	// Skip lets advances through.
	Skip   bool
	Health rollout.Health
}

// Input starts the engine's input with the gates that every driver has. wall is amiferry's own time, by which the window goes.
func (g Gates) Input(c config.Cluster, scope rollout.Scope, earlier []rollout.Report, wall time.Time) rollout.Input {
	return rollout.Input{
		Scope: scope, Now: wall, Rollbacks: rollout.NewRollbacks(),
		After: c.After, Earlier: earlier, Opens: rollout.Opens(c.Window, wall), SkipGates: g.Skip,
	}
}

// Outcome is what a run found and did.
type Outcome struct {
	Findings []finding.Finding
	// Partial says that the run did not get to see the whole cluster.
	Partial bool
	// Unchecked lists the reasons that a failed look-up may have kept out of Findings.
	Unchecked []finding.Reason
	// Broken holds the objects that cannot add a node. If it is nil, as for a
	// platform that only watches, those are the objects that need attention.
	Broken map[string]bool
	// Pending lists the copies that a later run can use.
	Pending []copies.Request
	Images  []Image
	// Proposals has an entry for each finding that asks for an edit to a known image.
	Proposals []Proposal
	// Applied gives, by object, the id or alias that amiferry wrote and that it still names.
	Applied map[string]string
	// Writes gives amiferry's last change of each object that still has it.
	Writes map[string]finding.Write
	// Releases says where each release stands. It is nil if the cluster was not read.
	Releases []rollout.Progress
	// Workers counts the worker nodes, by boot image. It is nil if they were not read.
	Workers []Workers
	// Readers are the objects that select the cluster's own parameters.
	Readers []Reader
	// Selections is nil unless its classes were read.
	Selections Selections
	// Kubernetes is the control plane's minor version, if the run has asked for it.
	Kubernetes string
	// Alarm says why the cluster vouches for nothing at the moment.
	Alarm string
	// Doubt says why Releases may lack a verdict.
	Doubt error
	// DenyInDoubt is as in the Request.
	DenyInDoubt bool
	// Canary says that a canary is running, or about to, which a later run must delete.
	Canary bool
	// Canaries is nil unless the run saw or made one.
	Canaries *Canaries
}

// Report is what a visit learnt of a cluster's releases. A cluster with no name in the config goes by its own.
func (o Outcome) Report(name string) rollout.Report {
	r := rollout.Report{Cluster: name, Alarm: o.Alarm, Releases: append([]rollout.Progress{}, o.Releases...)}
	if len(o.Findings) > 0 {
		r.Cluster = cmp.Or(name, o.Findings[0].Cluster)
		if o.Releases == nil {
			r.Unknown = strings.TrimSuffix(o.Findings[0].Message, ".")
		}
	}
	if o.Doubt != nil {
		r.Unknown = o.Doubt.Error()
	}
	return r
}

// Image says what one of a cluster's objects boots.
type Image struct {
	Object  string `json:"object"`
	Image   string `json:"image"`
	Release string `json:"release,omitempty"`
	// Selects lists the ids that Image stands for now, if it is of no known release, as a search by name or tags is.
	Selects []string `json:"-"`
	// Partly is another release, which an update that is running or has failed gave some of its nodes.
	Partly string `json:"-"`
	// Nodes says whether more is to come of it.
	Nodes Nodes `json:"-"`
	// RolledBack says that its last advance gave no node, and that this or an earlier run took it back.
	RolledBack bool `json:"-"`
	// Ignored says that amiferry leaves the object alone.
	Ignored bool `json:"-"`
	// ByHand says that another image takes more than a new value in its manifest, so that edit cannot give it one.
	ByHand bool `json:"-"`
	// Override says that a person chose the image, so that Release is only what its name suggests.
	Override bool `json:"-"`
	// ControlPlane says that its nodes are no workers.
	ControlPlane bool `json:"-"`
}

// Proposal is an edit that amiferry leaves to a person, and what its reviewer must know.
type Proposal struct {
	Object, From, To string
	// FromRelease, ToRelease and Built, the date of the new release, are empty if not known.
	FromRelease, ToRelease string
	Built                  time.Time
	// Urgent is set for a repair, and for the way off a denied or failed release.
	Urgent bool
	// RanIn names this and the earlier clusters, where the new release has given a Ready node.
	RanIn []string
	// Replaces counts the nodes that the edit replaces. Cost says that in a sentence, or is "" if it replaces none by design.
	Replaces int
	Cost     string
}

// Nodes is how far an object is with getting a node.
type Nodes int

// The zero Nodes means that it has one, or wants none.
const (
	NodesExpected Nodes = iota + 1
	NodesFailed
	// NodesUnread means that one has registered, and amiferry may not see whether it is Ready.
	NodesUnread
)

// Identifier is a platform whose clusters have an id that no other shares. The
// clusters of any other are told apart by their address.
type Identifier interface {
	ID(context.Context, *kube.Client) (string, error)
}

// ImageUser is a platform whose use of images does not show in EC2 alone.
type ImageUser interface {
	// Usage fails unless it can account for every object.
	Usage(context.Context, Request) (prune.Usage, error)
}

// GroupMaker is a platform that makes Auto Scaling groups.
type GroupMaker interface {
	Platform
	// Owns reports whether a group is a cluster's.
	Owns(config.Cluster, cloud.Group) bool
	// ClusterOf names the cluster, configured or not, that these tags show, or is "".
	ClusterOf(tags map[string]string) string
	// Advise gives a subject the platform's own steps, if its tags show that the platform made it.
	Advise(bootcheck.Subject) bootcheck.Subject
}

// ManifestReader is a platform whose manifests name images and instance types.
type ManifestReader interface {
	Knows(input.Manifest) bool
	// Subjects reads the manifests that it knows, and says what is plain from
	// their text alone. region serves those that state none.
	Subjects(manifests []input.Manifest, region string) ([]bootcheck.Subject, []finding.Finding, error)
}

// ManifestChecker is a platform whose manifests name images only together with where they are applied.
type ManifestChecker interface {
	Knows(input.Manifest) bool
	// CheckManifests judges those that it knows. Unlike the methods above, it calls AWS.
	CheckManifests(context.Context, []input.Manifest, Target) ([]finding.Finding, error)
}

// Target is where manifests are to be applied. What is not known is empty.
type Target struct {
	Region string
	// Kubernetes is a minor version, such as 1.35.
	Kubernetes string
	Deny       []string
}

// UpgradeChecker is a platform whose images depend on the version of Kubernetes.
type UpgradeChecker interface {
	CheckUpgrade(ctx context.Context, req Request, kubernetes string) ([]finding.Finding, error)
}
