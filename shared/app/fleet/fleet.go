// Package fleet is the one way into a cluster of any kind, for the functions
// and the CLI alike. What happens there is left to the cluster's platform.
package fleet

import (
	"cmp"
	"context"
	"net/http"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

const parallelVisits = 16

// Fleet visits clusters.
type Fleet struct {
	org         jobs.Organization
	web         *http.Client
	clusters    []config.Cluster
	connect     kube.Connector
	reached     ledger.Table[reach]
	lastReached ledger.Table[lastReach]
	rollouts    ledger.Table[rolloutRecord]
	directory   *Directory
	elsewhere   Remote
}

// New wires the platforms. web, if set, carries the requests to image servers.
func New(org jobs.Organization, connect kube.Connector, web *http.Client) Fleet {
	return Fleet{
		org: org, web: web, clusters: org.Config.Clusters, connect: connect,
		reached: ledger.Table[reach]{Store: org.Hub.Ledger, Kind: "reached"}, rollouts: ledger.Table[rolloutRecord]{Store: org.Hub.Ledger, Kind: "rollout"},
		lastReached: ledger.Table[lastReach]{Store: org.Hub.Ledger, Kind: "last-reached"},
	}
}

// Jobs gives the jobs of a cluster's account.
func (f Fleet) Jobs(c config.Cluster) jobs.Set { return f.org.In(c.Account) }

// With returns a Fleet that asks d, and not the ledger, whether two entries are one cluster.
func (f Fleet) With(d *Directory) Fleet {
	f.directory = d
	return f
}

// byHand reports whether a person runs it. They can ask every cluster, and a function goes by the ledger.
func (f Fleet) byHand() bool { return f.directory != nil }

// Visit is one run on one cluster. A cluster with no kind is asked for it.
type Visit struct {
	Cluster config.Cluster
	Command rollout.Command
	DryRun  bool
	// ForEdit, Patient and Hurried are as in cluster.Request.
	ForEdit, Patient, Hurried bool
	// SkipGates lets advances through.
	SkipGates bool
	// ModeGiven says that a person chose the mode of a cluster with no kind. Otherwise follow yields to its kind's default.
	ModeGiven bool
	// forBake says that a dry run is made for a later cluster that waits for a bake here.
	forBake bool
}

// Visits makes an ordinary visit of each cluster.
func Visits(clusters []config.Cluster, dryRun bool) (visits []Visit) {
	for _, c := range clusters {
		visits = append(visits, Visit{Cluster: c, DryRun: dryRun})
	}
	return visits
}

// Run visits a cluster. Whatever is wrong with it comes back as a finding.
func (f Fleet) Run(ctx context.Context, v Visit) cluster.Outcome { return f.RunAll(ctx, []Visit{v})[0] }

func (f Fleet) visit(ctx context.Context, v Visit, gates cluster.Gates) cluster.Outcome {
	saveProgress := f.progressSaver(ctx, v, gates.Followed)
	controls := &controlsOf{Fleet: f, cluster: v.Cluster}
	bake := f.watchBake(ctx, v.Cluster)
	gates.Health = bake.Health
	out, err := f.runAndPublish(ctx, v, gates, controls)
	if err != nil {
		out.Findings, out.Partial = append(out.Findings, finding.FromError("cluster", err)), true
	}
	if controls.last.Err != nil || out.DenyInDoubt { // what the cluster boots may still be denied
		out.Unchecked = append(out.Unchecked, finding.ImageDenied)
	}
	if f.byHand() && v.Command.Verb == "" { // the stack has its errors alarm
		out.Findings = append(out.Findings, controls.unread(out.Findings)...)
	}
	bake.finish(ctx, &out, !v.DryRun || v.forBake && f.unswept(ctx, v.Cluster))
	f.saveSelections(ctx, v, out.Selections)
	saveProgress(out, controls.last)
	f.noteCanaries(ctx, v, out)
	if v.Cluster.Name != "" {
		finding.InCluster(v.Cluster.Name, out.Findings)
	}
	finding.InAccount(v.Cluster.Account, out.Findings)
	controls.explain(ctx, out)
	if v.Cluster.HasCredential() {
		finding.Invocation{Cluster: v.Cluster.Name}.CompleteAll(out.Findings)
	}
	return out
}

func (f Fleet) run(ctx context.Context, v Visit, gates cluster.Gates, controls *controlsOf) (out cluster.Outcome, err error) {
	req := cluster.Request{Settings: v.Cluster, Connect: f.connectLate, DryRun: v.DryRun, ForEdit: v.ForEdit, Patient: v.Patient, Hurried: v.Hurried, Gates: gates}
	var warnings []finding.Finding
	if kind.Of(v.Cluster.Kind).Kubeconfig {
		if req.Client, warnings, err = f.connect(ctx, v.Cluster); err != nil {
			return out, err
		}
		defer req.Client.Close()
		twice, err := f.duplicate(ctx, v.Cluster, req.Client)
		if err != nil {
			return cluster.Outcome{Findings: warnings}, err
		}
		warnings, req.DryRun = append(warnings, twice...), req.DryRun || len(twice) > 0
	}
	if v.Cluster.Kind == "" && v.Command.Verb == "" {
		// A failure here comes up again below, with the same advice.
		found, _ := Detect(ctx, req.Client)
		if !kind.Of(found.Kind).Kubeconfig {
			return f.Run(ctx, Visit{Cluster: found, DryRun: v.DryRun}), nil
		}
		req.Settings.Kind = found.Kind
		if v.Cluster.Mode == config.Follow && !v.ModeGiven {
			req.Settings.Mode = config.DefaultMode(found.Kind)
		}
	}
	denied, unknown, doubt := f.denied(ctx, req.Settings, req.DryRun)
	if req.Settings.Deny, warnings = denied, append(warnings, unknown...); doubt != nil {
		warnings, req.DenyInDoubt = append(warnings, finding.FromError("deny", doubt)), true
	}
	out, err = controls.steer(ctx, req, v.Command, func(req cluster.Request) (cluster.Outcome, error) {
		platform := f.platformOf(req.Settings)
		if commander, ok := platform.(cluster.Commander); ok && v.Command.Verb != "" {
			return commander.Command(ctx, req, v.Command)
		}
		return platform.Run(ctx, req)
	})
	out.Findings, out.Doubt = append(out.Findings, warnings...), cmp.Or(out.Doubt, doubt, controls.last.Err)
	out.DenyInDoubt, out.OffAWS = req.DenyInDoubt, !kind.Of(req.Settings.Kind).OnAWS()
	f.checkAge(ctx, v, req, &out)
	return out, err
}
