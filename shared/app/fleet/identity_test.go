package fleet_test

import (
	"context"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestASweepFindsTwoEntriesForOneCluster(t *testing.T) {
	w := rigtest.New(t, "{region: eu-west-1, clusters: [{name: prod, kubeconfigSecret: a, mode: report}, {name: staging, kubeconfigSecret: b}]}")
	release, err := okdsim.Publish(w.EC2, okdsim.Stream("9.0.20250510-0"))
	rigtest.Must(t, err)
	install := func(id string) *rig.Cluster {
		c, err := w.Install(t.Context(), id, okdsim.Options{InfraID: id, Stream: release.JSON})
		rigtest.Must(t, err)
		c.AddInstallerCopy(release.Source(image.X86))
		rigtest.Must(t, c.AddSet(t.Context(), okdsim.Set{Name: "worker", AMI: okd.AMI{ID: release.Source(image.X86).ID}}))
		return c
	}
	one, other := install("one-abcde"), install("other-abcde")
	reaches := map[string]*rig.Cluster{"prod": one, "staging": one}
	f := fleet.New(w.Organization(env.Reconcile), func(_ context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
		if reaches[c.Name] == nil {
			return nil, nil, finding.Problemf(finding.CredentialRejected, "", "expired")
		}
		client, err := kube.New(reaches[c.Name].API.Config())
		return client, nil, err
	}, nil)
	twice := func(entry int) bool {
		out := f.Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[entry]})
		return slices.ContainsFunc(out.Findings, func(f finding.Finding) bool {
			return f.Reason == finding.ClusterListedTwice && f.State == finding.Attention
		})
	}
	written := func() bool { return slices.ContainsFunc(one.API.TakeRequests(), kubesim.Request.Writes) }

	rigtest.Equal(t, "prod, staging and prod again", []bool{twice(0), twice(1), twice(0), written()}, []bool{false, true, true, false})
	reaches["prod"] = nil
	rigtest.Equal(t, "while prod's token has expired", []bool{twice(1), written()}, []bool{true, false})
	reaches["prod"] = other
	rigtest.Equal(t, "once prod's secret is corrected", []bool{twice(1), twice(0), written()}, []bool{false, false, true})
}

func TestEntriesInTwoNetworks(t *testing.T) {
	const entries = `{region: eu-west-1, clusters: [{name: a, kind: %[1]s, kubeconfigSecret: a},
  {name: b, kind: %[1]s, kubeconfigSecret: b, network: {vpcId: vpc-0b, subnetIds: [subnet-0b]}}]}`
	w := rigtest.New(t, entries, config.OKD)
	install := func(id string) *rig.Cluster {
		c, err := w.Install(t.Context(), id, okdsim.Options{InfraID: id})
		rigtest.Must(t, err)
		return c
	}
	one := install("one-abcde")
	reaches := map[string]*rig.Cluster{"a": one, "b": one}
	// Each function reaches only its own network's entry.
	twice := func(entry int) bool {
		own := w.Config.Clusters[entry]
		out := fleet.New(w.Organization(env.Reconcile), func(_ context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
			if c.Name != own.Name {
				return nil, nil, finding.Problemf(finding.ClusterUnreachable, "", "no route")
			}
			client, err := kube.New(reaches[c.Name].API.Config())
			return client, nil, err
		}, nil).Run(t.Context(), fleet.Visit{Cluster: own})
		return slices.ContainsFunc(out.Findings, func(f finding.Finding) bool { return f.Reason == finding.ClusterListedTwice })
	}
	rigtest.Equal(t, "a, b and a again", []bool{twice(0), twice(1), twice(0)}, []bool{false, true, true})
	reaches["b"] = install("other-abcde")
	rigtest.Equal(t, "once b's secret is corrected", []bool{twice(1), twice(0)}, []bool{false, false})

	w.Configure(entries, config.EKSAnywhere)
	reaches["b"] = one
	rigtest.Equal(t, "with no id, and one address in both", []bool{twice(0), twice(1), twice(0)}, []bool{false, false, false})
}
