package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// ownKubeconfig reports whether the flags name a kubeconfig, which then wins
// over a stored one.
func (a *app) ownKubeconfig() bool { return a.kubeconfig != "" || a.kubeContext != "" }

// kubectlConfig finds the cluster as kubectl would.
func (a *app) kubectlConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: a.kubeContext})
	cfg, err := loader.ClientConfig()
	if err == nil {
		return cfg, nil
	}
	if file, rawErr := loader.RawConfig(); rawErr == nil && len(file.Contexts) > 0 && file.Contexts[cmp.Or(a.kubeContext, file.CurrentContext)] == nil {
		file.CurrentContext = "-"
		_, err = kube.ChooseContext(&file)
	} else if clientcmd.IsEmptyConfig(err) {
		err = errors.New("none was found")
	}
	return nil, finding.Problemf(finding.KubeconfigInvalid, "Choose the cluster with --kubeconfig, KUBECONFIG or --context.", "kubeconfig: %w", err)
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
// means one cluster, and so does having none in the config. Unless --cluster
// says which it is, that one gets the default settings.
func (a *app) targets(cfg config.Config) ([]config.Cluster, error) {
	clusters, err := a.configuredClusters(cfg)
	if err != nil || a.clusterName != "" || len(clusters) > 0 && !a.ownKubeconfig() {
		return clusters, err
	}
	if len(clusters) > 0 {
		fmt.Fprintln(a.stderr, "Using default settings. To use a configured cluster's with this kubeconfig, add --cluster NAME.")
	}
	_, err = a.kubectlConfig()
	return []config.Cluster{{Mode: config.Follow}}, err
}

// connector uses a person's own kubeconfig where the flags or the lack of a
// secret call for it, and otherwise the stored one.
func (a *app) connector(secrets secret.Reader) kube.Connector {
	stored := kube.FromSecrets(secrets, a.clock)
	return func(ctx context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
		if c.KubeconfigSecret != "" && (!a.ownKubeconfig() || c.Name != a.clusterName) {
			return stored(ctx, c)
		}
		client, err := a.kubectl()
		return client, nil, err
	}
}

// oneCluster connects a command that works on a single cluster: the one that
// --cluster names, through its stored kubeconfig, or else kubectl's.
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
	client, _, err := kube.Open(ctx, acct.secrets, clusters[0].KubeconfigSecret, a.clock.Now())
	return client, err
}
