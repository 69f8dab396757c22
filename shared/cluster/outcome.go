package cluster

import (
	"cmp"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
)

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
	// OffAWS says that the cluster is of a kind that needs no AWS credentials.
	OffAWS bool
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
	// For a set that is migrating, it has the id of a twin that differs.
	Selects []string `json:"-"`
	// Partly is another release, which an update that is running or has failed gave some of its nodes.
	Partly string `json:"-"`
	// Nodes says whether more is to come of it.
	Nodes Nodes `json:"-"`
	// RolledBack says that its last advance gave no node, and that this or an earlier run took it back.
	RolledBack bool `json:"-"`
	// Tended says that amiferry deletes its dead Machines. That leaves no mark, so an earlier run may have.
	Tended bool `json:"-"`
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

// The zero Nodes means that it awaits none.
const (
	NodesExpected Nodes = iota + 1
	NodesFailed
	// NodesUnread means that one has registered, and amiferry may not see whether it is Ready.
	NodesUnread
)
