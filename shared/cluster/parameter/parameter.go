// Package parameter keeps a cluster's own SSM parameters on the releases that its gates have
// let through. It is a driver of the engine that runs after the cluster's platform, whose
// verdicts it goes by. It writes no launch template, and starts no node.
package parameter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Objects has the words for parameters.
var Objects = rollout.Objects{
	Kind: "parameter", Singular: "parameter", Plural: "parameters", WritingModes: "follow",
	NoSuch: finding.NoSuchObject, List: rollout.Amiferry("status"),
}

// IsNamed reports whether an object of a finding, or a name in a command, is a parameter's.
func IsNamed(name string) bool {
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, Objects.Kind+"/")
}

// Publisher looks after the parameters of the clusters in one account.
type Publisher struct {
	Mirrors mirror.Service
}

// run is the driver of one run on one cluster.
type run struct {
	Publisher
	cluster.Request
	s       snapshot
	catalog mirrorami.Catalog
	// plan is the latest.
	plan plan
}

// Command makes a run on a cluster's parameters. platform is the outcome of the run on the cluster
// itself. Releases and Workers in the result are the whole cluster's, and the rest is the parameters' alone.
func (p Publisher) Command(ctx context.Context, req cluster.Request, cmd rollout.Command, platform cluster.Outcome) (cluster.Outcome, error) {
	c, scope := req.Settings, req.Scope(cmd)
	req.DryRun = req.DryRun || req.ForEdit || scope.ReportsOnly()
	r := &run{
		Publisher: p, Request: req, catalog: mirrorami.NewCatalog(c.Region),
		s: snapshot{Settings: c, Scope: scope, Gates: req.Gates, Platform: platform, Moved: map[string]bool{}},
	}
	result, err := converge.Run(ctx, req.Loop(converge.Loop{
		Clock: p.Mirrors.Clock, Codec: codec, Command: cmd, DryRun: req.DryRun,
		Edit:        func(object, id string) string { return putCommand(c.Region, nameOf(c, object), id) },
		ShowWriters: func(object string) string { return historyCommand(c.Region, nameOf(c, object)) },
	}), r)
	out := cluster.Outcome{Findings: result.Findings, Writes: result.Writes, Releases: platform.Releases, Workers: platform.Workers}
	if result.Planned {
		out.Images, out.Broken, out.Releases, out.Workers = r.plan.Images, r.plan.Broken, r.plan.Releases, r.plan.Workers
		out.Applied = r.plan.Applied
	}
	if r.s.advanceErr() != nil || rollout.Unheard(r.s.Earlier) != nil {
		out.Unchecked = append(rollout.Unheard(r.s.Earlier), finding.EditProposed, finding.NodeNotJoined, finding.ImageFailed, finding.ReleaseRecalled, finding.PatchUndone)
	}
	if out.Doubt = r.s.LedgerErr; r.s.judgesNodes() {
		out.Doubt = r.s.doubt()
	}
	return out, err
}

// Plan implements converge.Driver.
func (r *run) Plan(context.Context, []step) (converge.Plan[step], error) {
	r.plan = makePlan(r.s)
	return converge.Plan[step]{Steps: r.plan.Steps, Findings: r.plan.Findings}, nil
}

func objectOf(c config.Cluster, name string) string { return mirror.ParameterObject(c.Region, name) }

// nameOf reads a path or a parameter's name, also as findings spell it.
func nameOf(c config.Cluster, object string) string {
	if name, spelt := strings.CutPrefix(strings.TrimPrefix(object, Objects.Kind+"/"), c.Region+"/"); spelt {
		object = "/" + name
	}
	return cmp.Or(strings.TrimSuffix(object, "/"), object)
}

type configured string

func (name configured) Named() (string, string) { return string(name), "" }

// Unknown refuses the names that are neither a path of the cluster's nor a parameter under one.
func Unknown(c config.Cluster, names []string) []finding.Finding {
	var cmd rollout.Command
	for _, name := range names {
		cmd.Names = append(cmd.Names, nameOf(c, name))
	}
	var known []configured
	for _, name := range slices.Concat(slices.Sorted(maps.Values(c.Publish)), c.Parameters()) {
		known = append(known, configured(name))
	}
	_, refusals := rollout.Select(cmd, Objects, known)
	for i, f := range refusals {
		refusals[i].Object = strings.Replace(f.Object, "//", "/", 1)
	}
	return refusals
}

func putCommand(region, name, id string) string {
	return finding.Command("aws", "ssm", "put-parameter", "--region", region, "--name", name, "--type", "String", "--data-type", "aws:ec2:image", "--overwrite", "--value", id)
}

func historyCommand(region, name string) string {
	return finding.Command("aws", "ssm", "get-parameter-history", "--region", region, "--name", name)
}
