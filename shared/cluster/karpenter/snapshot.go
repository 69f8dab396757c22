package karpenter

import (
	"iter"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// Snapshot is all that a plan is made from.
type Snapshot struct {
	// Now is by the cluster's clock, which stamps its objects. Wall is by amiferry's own, for soak and window.
	Now, Wall time.Time
	Settings  config.Cluster
	Scope     rollout.Scope
	Classes   []Class
	// Specs holds the classes' specs by their shape.
	Specs    map[string]rawSpec
	Canaries []Canary
	// NodesErr says why no Node could be read.
	NodesErr error
	// Ended holds, by pool, the instances that have ended. EndedErr and CanariesErr say why EC2 could not be asked about those, or about a canary's.
	Ended                 map[string][]cloud.Instance
	EndedErr, CanariesErr error
	// Created holds what came of each part of a canary that this run tried to create.
	Created map[string]error
	// LastRounds says that the run is nearly over, so that a canary's next step is left to another.
	LastRounds bool

	// The catalog's LedgerErr also says that Memory may lack a failure.
	eksami.Catalog
	Mirrors mirrorami.Catalog
	// MirrorErr says that a mirror which some class may follow could not be read.
	MirrorErr error
	// Organization is the config of all accounts.
	Organization config.Config
	// Denials only names an image's release here, which takes no call.
	Denials *deny.Finder
	// Matches holds, by Term.String, what each term that is no alias selects.
	Matches map[string]Match
	// Sized holds, by id, the images for which a volume seemed too small.
	Sized map[string]bootcheck.Sized
	// Names holds, by id, those of the images that some NodeClaims run and no status lists. It is "" for one that has gone.
	Names map[string]string
	// Types holds those that pools name.
	Types    compat.Types
	TypesErr error

	Memory Memory
	Gates  cluster.Gates
	// Retried holds the failures that this run has cleared, and does not record again.
	Retried map[string]bool
	Earlier []rollout.Report
	// Siblings is what the cluster's node groups have given up. They are read only once a class has somewhere to go.
	Siblings rollout.Siblings
}

func newSnapshot(now time.Time, settings config.Cluster) Snapshot {
	return Snapshot{
		Now: now, Wall: now, Settings: settings, Catalog: eksami.NewCatalog(settings.Region),
		Matches: map[string]Match{}, Sized: map[string]bootcheck.Sized{}, Names: map[string]string{},
		Created: map[string]error{}, Retried: map[string]bool{},
	}
}

// allNodeClaims yields those that have an instance, and the canaries'.
func (s Snapshot) allNodeClaims() iter.Seq[*NodeClaim] {
	return func(yield func(*NodeClaim) bool) {
		for _, c := range s.Classes {
			for _, nodeClaim := range c.NodeClaims {
				if !yield(nodeClaim) {
					return
				}
			}
		}
		for _, c := range s.Canaries {
			if c.NodeClaim != nil && !yield(c.NodeClaim) {
				return
			}
		}
	}
}

func (s Snapshot) nodesForbidden() bool { return finding.Is(s.NodesErr, finding.ClusterForbidden) }

// Match is the available images of one term.
type Match struct {
	Images []image.Image
	// ID is what the term's parameter holds, and Err why that could not be read.
	ID  string
	Err error
	// Written is when the parameter got its value.
	Written time.Time
}

// behind reports whether some pin has a release to move to.
func (s Snapshot) behind() bool {
	return slices.ContainsFunc(s.Classes, func(c Class) bool {
		return slices.ContainsFunc(s.offered(c), c.isAhead)
	})
}

// unchecked lists the reasons that rest on a record which could not be read. Their absence is no all-clear.
func (s Snapshot) unchecked() (reasons []finding.Reason) {
	for _, recommended := range s.Recommended {
		if recommended.Fresh || s.LedgerErr != nil {
			reasons = appendNew(reasons, finding.EditProposed, finding.PinNotRecommended, finding.FailedEarlier, finding.ImageFailed)
		}
	}
	if s.MirrorErr != nil {
		reasons = appendNew(reasons, finding.EditProposed, finding.FailedEarlier, finding.ImageFailed, finding.ImageDenied, finding.ReleaseRecalled, finding.MirrorNotFollowed)
	}
	if s.Siblings.Unread != "" {
		reasons = appendNew(reasons, finding.EditProposed, finding.FailedEarlier, finding.ImageFailed)
	}
	if s.EndedErr != nil || s.NodesErr != nil && !s.nodesForbidden() {
		reasons = append(reasons, finding.NodesNotJoining)
	}
	return appendNew(reasons, rollout.Unheard(s.Earlier)...)
}
