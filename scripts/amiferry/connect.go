package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) connectCommand() *cobra.Command {
	var (
		rotate, remove, replace, printOnly, clusterAPI bool
		server                                         string
	)
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Give the stack a least-privilege way into a cluster",
		Long: `With your own kubeconfig, create a ServiceAccount with the least RBAC that the cluster's
kind and mode need, and admission policies that limit what it can write. Then build a
kubeconfig for it, prove that it works, and store it in Secrets Manager. It is safe to
repeat, and must be after a change of mode.

An eksCluster gets the same for the group amiferry, and access entries that put amiferry's
roles in it. Nothing is stored. The roles must exist, so deploy first.`,
		Example: `  amiferry connect
  amiferry connect --cluster prod --context prod-admin --rotate
  amiferry connect --print > amiferry-rbac.yaml`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			cluster, err := a.clusterToConnect(acct.config)
			if err != nil {
				return err
			}
			if u, err := url.Parse(server); server != "" && (err != nil || u.Host == "" || !config.Secure(u) || strings.ContainsAny(server, "@?#")) {
				return errors.New("--server: write a URL such as https://api.example.com:6443, with no password or query")
			}
			if replace && remove && cluster.EKSCluster == "" {
				return errors.New("--replace stores a kubeconfig, and --remove deletes one; give only one of them")
			}
			if clusterAPI && (!printOnly || cluster.Kind != config.OKD) {
				return errors.New("--cluster-api is for --print and an OKD cluster; without --print, connect asks the cluster whether it has that API")
			}
			if printOnly {
				return a.printManifests(ctx, acct, cluster, clusterAPI)
			}
			own, err := a.kubectlConfig()
			if err != nil {
				return err
			}
			a.clusterName = cluster.Name // for the commands that are suggested
			fmt.Fprintf(a.stderr, "Acting on cluster %s, at %s.\n", cluster.Name, finding.Plain(own.Host))
			c, err := acct.open(ctx, connect.Request{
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
			acct.remember(ctx, finding.InAccount(cluster.Account, finding.InCluster(cluster.Name, findings)))
			return cmp.Or(err, a.report(findings))
		}),
	}
	cmd.Flags().BoolVar(&rotate, "rotate", false, "store a new token, then revoke the earlier ones; for an eksCluster, make the access entries anew")
	cmd.Flags().BoolVar(&remove, "remove", false, "delete the tokens, the ServiceAccount and the secret, or the access entries, with the RBAC and the admission policies")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the manifests, for GitOps, and change nothing")
	cmd.Flags().BoolVar(&clusterAPI, "cluster-api", false, "with --print, add what an OKD cluster needs that has the namespace openshift-cluster-api")
	cmd.Flags().StringVar(&server, "server", "", "the API server's `URL` for the stack, if it differs from yours")
	cmd.Flags().BoolVar(&replace, "replace", false, "store this cluster even if the secret, or the name, seems to be another's; for an eksCluster, accept a proxy's kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("replace", "print")
	cmd.MarkFlagsMutuallyExclusive("rotate", "remove", "print")
	return cmd
}

// connection is a cluster's access, by a stored kubeconfig or by access entries.
type connection interface {
	Connect(ctx context.Context, rotate bool) ([]finding.Finding, error)
	Remove(context.Context) ([]finding.Finding, error)
}

func (acct account) open(ctx context.Context, req connect.Request) (connection, error) {
	if req.Cluster.EKSCluster != "" {
		return connect.OpenEKS(ctx, req, acct.eks, acct.access)
	}
	return connect.Open(ctx, req)
}

func (a *app) printManifests(ctx context.Context, acct account, c config.Cluster, clusterAPI bool) (err error) {
	var manifests []byte
	policies, policyErr := connect.PolicyManifests(c)
	switch {
	case clusterAPI:
		manifests, policies, err = connect.AllManifests(c)
	case c.EKSCluster == "":
		manifests, err = connect.Manifests(fleet.Rights(c))
	default:
		roles, unknown := connect.Roles(ctx, acct.access, c)
		if unknown != nil {
			roles = []string{"ROLE_ARN"}
			a.warn(fmt.Errorf("put the stack's output %s in place of ROLE_ARN: %w", stack.OutputReconcileRole, unknown))
		}
		manifests, err = connect.EKSManifests(c, roles)
	}
	if err = cmp.Or(err, policyErr); err == nil {
		_, err = a.stdout.Write(append(manifests, policies...))
	}
	return err
}

func (a *app) clusterToConnect(cfg config.Config) (config.Cluster, error) {
	clusters, err := a.configuredClusters(cfg)
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c config.Cluster) bool { return !c.HasCredential() })
	switch {
	case err != nil:
		return config.Cluster{}, err
	case len(cfg.Clusters) == 0:
		return config.Cluster{}, errors.New("the config lists no cluster; run amiferry init first")
	case len(clusters) == 0:
		return config.Cluster{}, errors.New("there is nothing to connect or remove: a kops cluster is read through AWS, and takes a kubeconfigSecret only to vouch for a release")
	case len(clusters) > 1:
		return config.Cluster{}, errors.New("the config lists several clusters; say with --cluster which one your kubeconfig points at")
	}
	return clusters[0], nil
}
