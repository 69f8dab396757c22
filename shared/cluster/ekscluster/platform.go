// Package ekscluster looks after a whole EKS cluster, by joining what others do for its parts:
// its managed node groups, its self-managed groups and, where that runs, Karpenter.
package ekscluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/nodegroup"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/cluster/selfmanaged"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Platform is EKS.
type Platform struct {
	Groups    nodegroup.Groups
	Karpenter karpenter.Platform
	Checker   bootcheck.Checker
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.EKS }

// Detect implements cluster.Platform. No object holds the cluster's name.
func (Platform) Detect(_ context.Context, c *kube.Client) (config.Cluster, bool, error) {
	region := karpenter.EndpointRegion(c)
	return config.Cluster{Name: "eks", Region: region}, region != "", nil
}

// Rights implements cluster.Platform.
func (p Platform) Rights(c config.Cluster) []kube.Right { return p.Karpenter.Rights(c) }

// Limits implements cluster.Confiner.
func (p Platform) Limits() []admission.Limit { return p.Karpenter.Limits() }

// ID implements cluster.Identifier.
func (p Platform) ID(ctx context.Context, c *kube.Client) (string, error) {
	return p.Karpenter.ID(ctx, c)
}

// CheckUpgrade implements cluster.UpgradeChecker. A node group keeps its own version, so only classes can break.
func (p Platform) CheckUpgrade(ctx context.Context, req cluster.Request, kubernetes string) ([]finding.Finding, error) {
	return p.Karpenter.CheckUpgrade(ctx, req, kubernetes)
}

// ParseTarget implements cluster.Commander.
func (p Platform) ParseTarget(s string) (string, error) { return p.Karpenter.ParseTarget(s) }

// Objects implements cluster.Commander. A name with no kind in front is a class's.
func (p Platform) Objects() rollout.Objects {
	objects := p.Karpenter.Objects()
	objects.Plural = "node groups or " + objects.Plural
	return objects
}

// Run implements cluster.Platform.
func (p Platform) Run(ctx context.Context, req cluster.Request) (cluster.Outcome, error) {
	return p.Command(ctx, req, rollout.Command{})
}

// part makes a run on one part of the cluster.
type part func(context.Context) (cluster.Outcome, error)

// Command implements cluster.Commander.
func (p Platform) Command(ctx context.Context, req cluster.Request, cmd rollout.Command) (cluster.Outcome, error) {
	if req.Settings.EKSCluster == "" {
		return cluster.Outcome{}, finding.Problemf(finding.EKSClusterMissing, "Give it an entry, and leave out --kubeconfig and --context:\n"+rollout.Amiferry("init"),
			"this is an EKS cluster, whose node groups are found by its name in amiferry.yaml")
	}
	parts, preview := p.parts(req, cmd), req
	preview.DryRun = true
	// One wrong name stops a command, also in the part that it does not concern.
	for i := 0; len(parts) > 1 && len(cmd.Names) > 0 && i < len(parts); i++ {
		out, err := p.parts(preview, cmd)[i](ctx)
		if wrong := slices.DeleteFunc(out.Findings, func(f finding.Finding) bool {
			return f.Reason != finding.NoSuchNodeClass && f.Reason != finding.NoSuchObject
		}); len(wrong) > 0 || err != nil {
			return cluster.Outcome{Findings: wrong}, err
		}
	}
	// One part that cannot be read stops no other.
	whole, failure := nothing(), error(nil)
	for _, run := range parts {
		out, err := run(ctx)
		if failure = cmp.Or(failure, err); err != nil {
			out.Releases, out.Workers = nil, nil
		}
		whole = join(whole, out)
	}
	if len(whole.Findings) == 0 && failure == nil {
		whole.Findings = []finding.Finding{{
			Object: "cluster", State: finding.Warning, Reason: finding.NothingChecked, Message: "The cluster has no node group and no Karpenter that amiferry can see, so nothing was checked.",
			Next: "Check that this is the right cluster. EKS Auto Mode and Fargate choose their own images.",
		}}
	}
	return whole, failure
}

// parts lists those that a command concerns. The classes come first: they move in minutes, and the groups over hours.
func (p Platform) parts(req cluster.Request, cmd rollout.Command) (parts []part) {
	groups, classes := cmd, cmd
	groups.Names, classes.Names = nil, nil
	for _, name := range cmd.Names {
		if own, isGroup := strings.CutPrefix(name, nodegroup.Prefix); isGroup {
			groups.Names = append(groups.Names, own)
		} else {
			classes.Names = append(classes.Names, name)
		}
	}
	var givenUp rollout.Siblings
	run := p.Groups.NewRun(req, groups)
	req.Gates.Siblings = run.GivenUp
	if len(classes.Names) > 0 || len(cmd.Names) == 0 {
		parts = append(parts, func(ctx context.Context) (cluster.Outcome, error) {
			out, err := p.classes(ctx, req, classes)
			givenUp = p.givenUp(ctx, req.Settings, out, err)
			return out, err
		})
	}
	if len(groups.Names) > 0 || len(cmd.Names) == 0 {
		parts = append(parts, func(ctx context.Context) (cluster.Outcome, error) { return run.Converge(ctx, givenUp) })
	}
	if cmd.Verb == "" {
		parts = append(parts, func(ctx context.Context) (cluster.Outcome, error) { return p.selfManaged(ctx, req.Settings) })
	}
	return parts
}

func (p Platform) selfManaged(ctx context.Context, c config.Cluster) (cluster.Outcome, error) {
	groups, err := p.Groups.Account.Groups(ctx, c.Region, cloud.Filter{Name: "tag-key", Values: []string{image.TagCluster + c.EKSCluster}})
	groups = slices.DeleteFunc(groups, func(g cloud.Group) bool { return g.Tags[cloud.TagNodeGroup] != "" })
	if err != nil || len(groups) == 0 {
		return nothing(), err
	}
	out, err := selfmanaged.Checker{Organization: p.Groups.Mirrors.Organization, Account: p.Groups.Account, Checker: p.Checker, Denials: p.Groups.Mirrors.Denials, Advise: func(s bootcheck.Subject) bootcheck.Subject {
		s.Steps = "Make the change where the group's launch template is defined, and then replace its nodes."
		return s
	}}.Check(ctx, c, groups)
	out.Releases, out.Workers, out.Broken = nothing().Releases, nothing().Workers, map[string]bool{}
	for _, f := range out.Findings {
		if f.State == finding.Attention {
			out.Broken[f.Object] = true
		}
	}
	return out, err
}

// Usage implements cluster.ImageUser.
func (p Platform) Usage(ctx context.Context, req cluster.Request) (u prune.Usage, err error) {
	if u, err = p.Groups.Usage(ctx, req); err != nil {
		return u, err
	}
	req.DryRun = true
	if req.Client, _, err = p.reach(ctx, req); req.Client == nil {
		return u, err
	}
	defer req.Client.Close()
	classes, err := p.Karpenter.Usage(ctx, req)
	classes.Named, classes.Fallbacks = union(classes.Named, u.Named), append(classes.Fallbacks, u.Fallbacks...)
	return classes, err
}
