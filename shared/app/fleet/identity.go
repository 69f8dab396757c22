package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
)

// lookTimeout bounds a look at a cluster that is not the one being visited.
const lookTimeout = 5 * time.Second

// Identity tells one cluster from another, whatever kubeconfig reaches it.
type Identity struct {
	// ID is "" if the cluster could not be asked, or its platform has none.
	ID string
	// Server is "" if the kubeconfig could not be read.
	Server string
	// Err is why the cluster could not be asked.
	Err error
}

// Is goes by address only where an id is missing: one cluster may have several
// addresses, and a tunnel's address serves several clusters.
func (i Identity) Is(other Identity) bool {
	if i.ID != "" && other.ID != "" {
		return i.ID == other.ID
	}
	return i.Server != "" && i.Server == other.Server
}

// IsNot reports whether both clusters gave an id, and those differ.
func (i Identity) IsNot(other Identity) bool { return i.ID != "" && other.ID != "" && i.ID != other.ID }

func (i Identity) String() string { return cmp.Or(i.ID, i.Server) }

// Identify asks a cluster of c's kind who it is.
func Identify(ctx context.Context, c config.Cluster, client *kube.Client) Identity {
	who := Identity{Server: client.Host()}
	if p, ok := unwired.platformOf(c).(cluster.Identifier); ok {
		who.ID, who.Err = p.ID(ctx, client)
	}
	return who
}

func identifyEntry(ctx context.Context, connect kube.Connector, c config.Cluster) Identity {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	client, _, err := connect(ctx, c)
	if err != nil {
		return Identity{Err: err}
	}
	defer client.Close()
	return Identify(ctx, c, client)
}
