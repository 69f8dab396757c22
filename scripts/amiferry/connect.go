package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) connectCommand() *cobra.Command {
	var (
		rotate, remove, replace, printOnly bool
		server                             string
	)
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Give the stack a least-privilege kubeconfig for a cluster",
		Long: `With your own kubeconfig, create a ServiceAccount with the least RBAC that the cluster's
kind and mode need. Then build a kubeconfig for it, prove that it works, and store it in
Secrets Manager. It is safe to repeat, and must be after a change of mode.`,
		Example: `  amiferry connect
  amiferry connect --cluster prod --context prod-admin --rotate
  amiferry connect --print > amiferry-rbac.yaml`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			cluster, err := a.clusterToConnect(acct.config)
			if err != nil {
				return err
			}
			if u, err := url.Parse(server); server != "" && (err != nil || u.Host == "" || !config.Secure(u)) {
				return errors.New("--server: write a URL such as https://api.example.com:6443")
			}
			if printOnly {
				manifests, err := connect.Manifests(fleet.Rights(cluster))
				if err == nil {
					_, err = a.stdout.Write(manifests)
				}
				return err
			}
			own, err := a.kubectlConfig()
			if err != nil {
				return err
			}
			a.clusterName = cluster.Name // for the commands that are suggested
			fmt.Fprintf(a.stderr, "Acting on cluster %s, at %s.\n", cluster.Name, finding.Plain(own.Host))
			c, err := connect.Open(ctx, connect.Request{
				Cluster: cluster, Own: own, Server: server, Replace: replace, Directory: acct.directory, Secrets: acct.secrets, Clock: a.clock,
			})
			if err != nil {
				return err
			}
			var findings []finding.Finding
			if remove {
				findings, err = c.Remove(ctx)
			} else {
				findings, err = c.Connect(ctx, rotate)
			}
			if len(findings) == 0 {
				return err
			}
			acct.remember(ctx, findings)
			return cmp.Or(err, a.report(findings))
		}),
	}
	cmd.Flags().BoolVar(&rotate, "rotate", false, "store a new token, then revoke the earlier ones")
	cmd.Flags().BoolVar(&remove, "remove", false, "delete the tokens, the ServiceAccount, its RBAC and the secret")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the manifests, for GitOps, and change nothing")
	cmd.Flags().StringVar(&server, "server", "", "the API server's `URL` for the stack, if it differs from yours")
	cmd.Flags().BoolVar(&replace, "replace", false, "store this cluster even if the secret, or the name, seems to be another's")
	cmd.MarkFlagsMutuallyExclusive("replace", "remove", "print")
	cmd.MarkFlagsMutuallyExclusive("rotate", "remove", "print")
	return cmd
}

func (a *app) clusterToConnect(cfg config.Config) (config.Cluster, error) {
	clusters, err := a.configuredClusters(cfg)
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c config.Cluster) bool { return c.KubeconfigSecret == "" })
	switch {
	case err != nil:
		return config.Cluster{}, err
	case len(clusters) == 0:
		return config.Cluster{}, errors.New("no configured cluster needs a kubeconfig; run amiferry init first, and note that kops needs none")
	case len(clusters) > 1:
		return config.Cluster{}, errors.New("the config lists several clusters; say with --cluster which one your kubeconfig points at")
	}
	return clusters[0], nil
}
