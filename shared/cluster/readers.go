package cluster

import (
	"context"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
)

// Reader is an object that takes its image from its cluster's own parameters, and whose nodes are
// replaced when one of them changes. Its platform adopts it, boots its canaries and judges its
// nodes. Package parameter makes the writes, and takes them back.
type Reader struct {
	// Name is as commands take it, and Object as findings spell it.
	Name, Object string
	// Parameters are the names that it selects, such as /images/prod/x86_64.
	Parameters []string
	// Adopted is when a person handed it to amiferry, or "".
	Adopted string
	Ignored bool
	// Nodes counts its nodes by the id of their image.
	Nodes map[string]int
	// Machines has the architecture and the variant of each kind of node that it runs, and no version.
	Machines []rollout.Release
	// Served says that a node of it has been Ready on what the parameters hold now. A canary's does not count.
	Served bool
	// Progress is how far it is with getting a node from Seen, the ids that its parameters held when it was read.
	Seen     []string
	Progress Nodes
	// Unfit holds, by Release.Version, why a release cannot boot it.
	Unfit map[string]rollout.Hold
}

// Selections names, for each parameter as its terms spell it, one of a cluster's classes that selects it.
type Selections map[string]string

// Selector is a platform whose nodes may be replaced by a write to a parameter.
type Selector interface {
	// Selections reads no more than it must.
	Selections(context.Context, Request) (Selections, error)
}

// Outsider is a class that selects another cluster's parameter. No gate of its own cluster holds a write, so it cannot be adopted.
type Outsider struct {
	Cluster          config.Cluster
	Class, Parameter string
}
