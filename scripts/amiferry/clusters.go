package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// ownKubeconfig reports whether the flags name a kubeconfig, which then wins
// over a stored one.
func (a *app) ownKubeconfig() bool { return a.kubeconfig != "" || a.kubeContext != "" }

// kubectlConfig finds the cluster as kubectl would. It reads the file once, so
// that a change of context in another terminal cannot move a run.
func (a *app) kubectlConfig() (_ *rest.Config, err error) {
	if a.own == nil {
		a.own, err = kube.Own(a.kubeconfig, a.kubeContext)
	}
	return a.own, err
}

// kubectl connects to the cluster that kubectl would.
func (a *app) kubectl() (*kube.Client, error) {
	cfg, err := a.kubectlConfig()
	if err != nil {
		return nil, err
	}
	return kube.New(cfg)
}

// configuredClusters returns the one that --cluster names, or else all.
func (a *app) configuredClusters(cfg config.Config) ([]config.Cluster, error) {
	if a.clusterName == "" {
		return cfg.Clusters, nil
	}
	c, err := cfg.FindCluster(a.clusterName)
	if err != nil {
		return nil, fmt.Errorf("--cluster: %w", err)
	}
	return []config.Cluster{c}, nil
}

// targets lists the clusters that a command acts on. A kubeconfig given by flag
// means one cluster, and so does having none in the config. That one gets its
// entry's settings, or the defaults if it has none. A command that only looks
// may also use the defaults when in doubt.
func (a *app) targets(ctx context.Context, acct account, onlyLooks bool) ([]config.Cluster, error) {
	clusters, err := a.configuredClusters(acct.config)
	if err != nil {
		return nil, err
	}
	if len(clusters) > 0 && !a.ownKubeconfig() {
		return clusters, nil
	}
	defaults := []config.Cluster{{Mode: config.Follow}}
	if len(clusters) == 0 {
		return defaults, a.lookBeside(ctx, acct)
	}
	own, err := a.kubectl()
	if err != nil {
		return defaults, err
	}
	defer own.Close()
	if a.clusterName != "" {
		if !clusters[0].HasCredential() {
			return clusters, nil
		}
		return clusters, a.refuse(acct.directory.Confirm(ctx, clusters[0], own))
	}
	entry, found := a.namedInEKS(clusters, acct.config.Hub)
	if !found {
		entry, found, err = acct.directory.Recognize(ctx, own)
	}
	switch {
	case found:
		a.clusterName = entry.Name
		fmt.Fprintf(a.stderr, "This kubeconfig reaches the configured cluster %s, so its settings apply.\n", entry.Name)
		return []config.Cluster{entry}, nil
	case err == nil:
		fmt.Fprintln(a.stderr, "This kubeconfig reaches none of the configured clusters, so the default settings apply.")
	case onlyLooks:
		a.warn(fmt.Errorf("showing the default settings; name the entry with --cluster: %w", err))
	default:
		return nil, a.refuse(err)
	}
	return defaults, nil
}

// namedInEKS finds the entry of kind eks whose ARN the kubeconfig has. Its API server may never have let amiferry in.
func (a *app) namedInEKS(clusters []config.Cluster, hub string) (config.Cluster, bool) {
	own, label, err := kube.OwnLabelled(a.kubeconfig, a.kubeContext)
	if err != nil {
		return config.Cluster{}, false
	}
	name, account := eks.Named(own, label)
	same := slices.DeleteFunc(slices.Clone(clusters), func(c config.Cluster) bool {
		return c.Kind != config.EKS || c.EKSCluster != name || c.Region != eks.Region(label) || account != cmp.Or(c.Account, hub, account)
	})
	if len(same) != 1 {
		return config.Cluster{}, false
	}
	return same[0], true
}

// refuse ends a command with a finding about the cluster, unless err is nil.
func (a *app) refuse(err error) error {
	if err == nil {
		return nil
	}
	return a.report([]finding.Finding{finding.FromError("cluster", err)})
}

// announce says which clusters are about to be changed. It asks a person at a
// terminal, who may well be thinking of kubectl's, if they are any others.
func (a *app) announce(ctx context.Context, acct account, clusters []config.Cluster, yes bool) error {
	var stored []config.Cluster
	for _, c := range clusters {
		switch {
		case c.EKSCluster != "" && !a.ownKubeconfig():
			stored = append(stored, c)
			fmt.Fprintf(a.stderr, "Acting on cluster %s, which is %s in EKS.\n", c.Name, c.EKSCluster)
		case c.HasCredential() && !a.ownKubeconfig():
			stored = append(stored, c)
			fmt.Fprintf(a.stderr, "Acting on cluster %s, through secret %s.\n", c.Name, c.KubeconfigSecret)
		case c.Name == "":
			fmt.Fprintf(a.stderr, "Acting on the cluster at %s.\n", finding.Plain(a.own.Host))
		case c.HasCredential():
			fmt.Fprintf(a.stderr, "Acting on cluster %s, at %s.\n", c.Name, finding.Plain(a.own.Host))
		default:
			fmt.Fprintf(a.stderr, "Acting on cluster %s, through AWS.\n", c.Name)
		}
	}
	if yes || !a.interactive || len(stored) == 0 {
		return nil
	}
	own, err := a.kubectl()
	if pointsNowhere := err != nil; pointsNowhere {
		return nil
	}
	defer own.Close()
	if len(stored) == 1 && acct.directory.Reaches(ctx, stored[0], own) {
		return nil
	}
	return a.confirm("kubectl points at " + own.Host() + ", and this acts on the above. Go on?")
}

// connector uses a person's own kubeconfig where the flags or the lack of a
// credential call for it, and otherwise the entry's.
func (a *app) connector(configured kube.Connector) kube.Connector {
	return func(ctx context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
		if c.HasCredential() && (!a.ownKubeconfig() || c.Name != a.clusterName) {
			return configured(ctx, c)
		}
		client, err := a.kubectl()
		return client, nil, err
	}
}

// oneCluster connects a command that works on a single cluster: the one that
// --cluster names, as its entry says, or else kubectl's.
func (a *app) oneCluster(ctx context.Context) (*kube.Client, error) {
	if a.clusterName == "" || a.ownKubeconfig() {
		return a.kubectl()
	}
	acct, err := a.account(ctx)
	if err != nil {
		return nil, err
	}
	clusters, err := a.configuredClusters(acct.config)
	if err != nil {
		return nil, err
	}
	if !clusters[0].HasCredential() {
		return nil, fmt.Errorf("--cluster: the config has no way in to the API server of %s; give --kubeconfig or --context", clusters[0].Name)
	}
	client, _, err := acct.configured(ctx, clusters[0])
	return client, err
}
