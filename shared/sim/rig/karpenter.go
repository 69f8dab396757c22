package rig

import (
	"context"

	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
)

// EKS is a simulated Karpenter cluster and its API server.
type EKS struct {
	*karpentersim.Cluster
	API *kubesim.Server
}

// InstallKarpenter creates the Karpenter cluster that the config knows by a name. Its controller runs only when told to.
func (r *Rig) InstallKarpenter(ctx context.Context, name string, aws *karpentersim.AWS) (EKS, error) {
	api := kubesim.New(r.Clock)
	api.Name = name
	r.clusters[name] = &Cluster{API: api}
	c, err := karpentersim.Install(ctx, api.Config(), aws, name)
	return EKS{Cluster: c, API: api}, err
}
