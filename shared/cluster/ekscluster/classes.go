package ekscluster

import (
	"context"
	"path"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/nodegroup"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// probeTimeout bounds a try at an API server that amiferry may have no need of, and no route to.
const probeTimeout = 5 * time.Second

// sighting is the ledger's record that a cluster runs Karpenter, which may have no node at the moment.
type sighting struct {
	Karpenter bool `json:"karpenter"`
}

func (p Platform) sightings() ledger.Table[sighting] {
	return ledger.Table[sighting]{Store: p.Groups.Ledger, Kind: "eks", Lasting: true}
}

func sightingOf(c config.Cluster) string { return path.Join(c.Region, c.EKSCluster) }

// reach connects to a cluster that runs Karpenter, and gives no client for any other.
// Failing to get in is an error only where Karpenter or its nodes have been seen, or the ledger cannot say.
func (p Platform) reach(ctx context.Context, req cluster.Request) (*kube.Client, []finding.Finding, error) {
	sightings, name := p.sightings(), sightingOf(req.Settings)
	was, doubt := sightings.Read(ctx, name)
	expected, try := was.Karpenter, ctx
	if !expected {
		var err error
		if expected, err = karpenter.HasNodes(ctx, p.Groups.Account.Client, req.Settings.Region, req.Settings.EKSCluster); err != nil {
			return nil, nil, err
		}
	}
	if !expected {
		var cancel func()
		try, cancel = context.WithTimeout(ctx, probeTimeout)
		defer cancel()
	}
	client, warnings, err := req.Connect(try, req.Settings)
	var absent bool
	if err == nil {
		if err = client.Discover(try, karpenter.Classes); err != nil {
			absent = apierrors.IsNotFound(err)
			client.Close()
		}
	}
	if (err == nil || absent) && was.Karpenter == absent && !req.DryRun {
		sightings.Update(ctx, name, func(s *sighting) { s.Karpenter = !absent })
	}
	switch {
	case err == nil:
		return client, warnings, nil
	case absent:
		return nil, nil, nil
	case !expected:
		return nil, nil, doubt
	}
	return nil, nil, err
}

// classes is a run of kind karpenter, where that runs.
func (p Platform) classes(ctx context.Context, req cluster.Request, cmd rollout.Command) (out cluster.Outcome, err error) {
	var warnings []finding.Finding
	if req.Client, warnings, err = p.reach(ctx, req); req.Client == nil {
		if out = nothing(); err == nil {
			out.Selections = cluster.Selections{}
		}
		for _, name := range cmd.Names {
			out.Findings = append(out.Findings, finding.Finding{
				Object: "ec2nodeclass/" + name, State: finding.Attention, Reason: finding.NoSuchObject, Next: groupHint(name),
				Message: "A name alone means an EC2NodeClass, and amiferry reaches none in this cluster, so nothing was done.",
			})
		}
		return out, err
	}
	defer req.Client.Close()
	req.DryRun = req.DryRun || slices.ContainsFunc(warnings, func(f finding.Finding) bool { return f.Reason == finding.ClusterListedTwice })
	out, err = p.Karpenter.Command(ctx, req, cmd)
	for i, f := range out.Findings {
		if f.Reason == finding.NoSuchNodeClass {
			out.Findings[i].Next += "\n" + groupHint(f.Name())
		}
	}
	out.Findings = append(out.Findings, warnings...)
	return out, err
}

// givenUp tells the groups what a run on the classes has found. Classes that amiferry has never reached hold nothing.
func (p Platform) givenUp(ctx context.Context, c config.Cluster, out cluster.Outcome, err error) rollout.Siblings {
	classes := rollout.Siblings{Singular: "class", Plural: "classes"}
	if err != nil || out.Releases == nil {
		if seen, doubt := p.sightings().Read(ctx, sightingOf(c)); seen.Karpenter || doubt != nil {
			classes.Unread = finding.ClusterUnreachable
		}
	} else if out.Doubt != nil {
		classes.Unread = finding.FromError("", out.Doubt).Reason
	}
	for _, r := range out.Releases {
		if r.GivenUp() {
			classes.Rejections = append(classes.Rejections, rollout.Rejection{Release: r.Release, Standing: r.Standing, Name: "CLASS"})
		}
	}
	return classes
}

// Selections implements cluster.Selector.
func (p Platform) Selections(ctx context.Context, req cluster.Request) (_ cluster.Selections, err error) {
	if req.Client, _, err = p.reach(ctx, req); req.Client == nil {
		return cluster.Selections{}, err
	}
	defer req.Client.Close()
	return p.Karpenter.Selections(ctx, req)
}

func groupHint(name string) string { return "For a node group, write " + nodegroup.Prefix + name + "." }
