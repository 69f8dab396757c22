package kops

import (
	"cmp"
	"context"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Usage implements cluster.ImageUser. The groups' launch templates show in EC2, and an idle EC2NodeClass does not.
func (p Platform) Usage(ctx context.Context, req cluster.Request) (u prune.Usage, err error) {
	c := req.Settings
	// The record says that the cluster runs Karpenter, which may have no node at the next look.
	sightings, name := ledger.Table[bool]{Store: p.Ledger, Kind: "kops", Lasting: true}, path.Join(c.Region, c.Name)
	var runs bool
	if c.HasCredential() {
		if u.Named, runs, err = classImages(ctx, req); err == nil {
			sightings.Update(ctx, name, func(seen *bool) { *seen = runs })
		}
		return u, err
	}
	runs, doubt := sightings.Read(ctx, name)
	if !runs {
		if runs, err = karpenter.HasNodes(ctx, p.Account.Client, c.Region, c.Name); !runs {
			return u, cmp.Or(err, doubt)
		}
		sightings.Update(ctx, name, func(seen *bool) { *seen = true })
	}
	return u, finding.Problemf(finding.PruneBlocked, "Give the cluster a kubeconfigSecret in amiferry.yaml, deploy, and run:\n"+finding.Command("amiferry", "connect", "--cluster", c.Name),
		"it runs Karpenter, whose classes may name a copy, and it has no kubeconfigSecret to read them with")
}

// classImages says, for an id, which class names it.
func classImages(ctx context.Context, req cluster.Request) (named map[string]string, runsKarpenter bool, err error) {
	client, _, err := req.Connect(ctx, req.Settings)
	if err != nil {
		return nil, false, err
	}
	defer client.Close()
	if err := client.Discover(ctx, karpenter.Classes); apierrors.IsNotFound(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	named = map[string]string{}
	_, err = karpenter.NoteClasses(ctx, client, named)
	return named, true, err
}
