// Package cluster says what a platform is. app/fleet has the list of them, and nothing
// else tests a cluster's kind. Those that move images share rollout and converge.
package cluster

import (
	"context"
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
	// Siblings reads what the cluster's objects of another kind have given up. It is nil where there is one kind.
	Siblings func(context.Context) rollout.Siblings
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
