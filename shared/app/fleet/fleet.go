// Package fleet is the one way into a cluster of any kind, for the reconcile
// function and the CLI alike. What happens there is left to the platform's package.
package fleet

import (
	"context"
	"net/http"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/cluster/kops"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Fleet visits clusters.
type Fleet struct {
	Ferry   *copies.Service
	Connect kube.Connector
	// Web, if set, carries the requests to image servers.
	Web *http.Client
}

// Visit is one run on one cluster.
type Visit struct {
	Cluster config.Cluster
	Intent  okd.Intent
	DryRun  bool
}

// Outcome is what a visit found and did. Only OKD fills in more than findings.
type Outcome = okd.Outcome

// Run visits a cluster. Whatever is wrong with it comes back as a finding.
func (f Fleet) Run(ctx context.Context, v Visit) Outcome {
	out, err := f.run(ctx, v)
	if err != nil {
		out.Findings, out.Partial = append(out.Findings, finding.FromError("cluster", err)), true
	}
	if v.Cluster.Name != "" {
		finding.InCluster(v.Cluster.Name, out.Findings)
	}
	return out
}

func (f Fleet) run(ctx context.Context, v Visit) (out Outcome, err error) {
	if v.Cluster.Kind == config.Kops {
		out.Findings, out.Partial, err = kops.Inspect(ctx, f.Ferry, v.Cluster)
		return out, err
	}
	client, warnings, err := f.Connect(ctx, v.Cluster)
	if err != nil {
		return out, err
	}
	defer client.Close()
	if v.Cluster.Kind == "" && v.Intent.Verb == okd.Reconcile {
		// A failure here comes up again below, with the same advice.
		found, _ := Detect(ctx, client)
		if found.Kind == config.Kops {
			return f.Run(ctx, Visit{Cluster: found}), nil
		}
		v.Cluster.Kind = found.Kind
	}
	if v.Cluster.Kind == config.EKSAnywhere {
		out.Findings, err = eksa.Inspect(ctx, client, f.Web, f.Ferry.Clock.Now())
	} else {
		out = okd.Run(ctx, f.Ferry, okd.Request{Client: client, Settings: v.Cluster, Intent: v.Intent, DryRun: v.DryRun})
	}
	out.Findings = slices.Concat(out.Findings, warnings)
	return out, err
}

// Rights is the least RBAC that visits to a cluster need.
func Rights(c config.Cluster) []kube.Right {
	switch c.Kind {
	case config.Kops:
		return nil
	case config.EKSAnywhere:
		return eksa.Rights()
	default:
		return okd.Rights(c)
	}
}
