package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// The patch level and EKS's suffix, as kubectl version prints them, make no difference to an image's parameter.
var kubernetesVersion = regexp.MustCompile(`^v?(1\.[1-9]\d{0,2})(\+|\.\d+([-+][\w.-]+)?)?$`)

// givenTarget reads --kubernetes-version and --region. Each is "" if its flag is not set.
func (f awsCheckFlags) givenTarget() (kubernetes, region string, err error) {
	if m := kubernetesVersion.FindStringSubmatch(strings.TrimSpace(f.kubernetes)); m != nil {
		kubernetes = m[1]
	} else if f.kubernetes != "" {
		return "", "", fmt.Errorf("--kubernetes-version: %q is not a version of Kubernetes; write it like 1.35", f.kubernetes)
	}
	region, err = f.givenRegion()
	return kubernetes, region, err
}

// checkUpgrade checks the live pins of each cluster that has any against another version of Kubernetes.
func (a *app) checkUpgrade(ctx context.Context, flags awsCheckFlags) ([]finding.Finding, error) {
	kubernetes, region, err := flags.givenTarget()
	if err != nil {
		return nil, err
	}
	acct, err := a.account(ctx)
	if err != nil {
		return nil, err
	}
	clusters, err := a.targets(ctx, acct, true)
	if err != nil {
		return nil, err
	}
	if err := a.learnKind(ctx, &clusters[0]); err != nil {
		return []finding.Finding{finding.FromError("cluster", err)}, nil
	}
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c config.Cluster) bool { return !fleet.ChecksUpgrades(c) })
	if len(clusters) == 0 {
		return nil, errors.New("--kubernetes-version is for a Karpenter cluster; choose one with --cluster, or give EC2NodeClass files with -f")
	}
	return slices.Concat(parallel.Map(clusters, func(c config.Cluster) []finding.Finding {
		c.Region = cmp.Or(region, c.Region) // a wrong one is reported
		return acct.fleet.CheckUpgrade(ctx, c, kubernetes)
	})...), nil
}

// checkForTarget checks the manifests that need to know where they will be applied. The flags win over --cluster.
func (a *app) checkForTarget(ctx context.Context, acct account, in place, manifests []input.Manifest, flags awsCheckFlags) ([]finding.Finding, error) {
	if !slices.ContainsFunc(manifests, fleet.NeedsTarget) {
		return nil, nil
	}
	kubernetes, region, err := flags.givenTarget()
	if err != nil {
		return nil, err
	}
	var c config.Cluster
	if a.clusterName != "" || a.ownKubeconfig() {
		clusters, err := a.targets(ctx, acct, true)
		if err != nil {
			return nil, err
		}
		c = clusters[0]
		// AWS_REGION need not be the region of a cluster that has no entry.
		if region == "" {
			if err := a.learnKind(ctx, &c); err != nil {
				return nil, err
			}
		}
		if kubernetes == "" {
			if kubernetes, err = acct.fleet.Kubernetes(ctx, c); err != nil {
				return nil, err
			}
		}
	}
	region = cmp.Or(region, c.Region, acct.aws.Region, acct.config.Region)
	return acct.fleet.CheckFor(ctx, cmp.Or(in.account, c.Account), c, cluster.Target{Region: region, Kubernetes: kubernetes}, manifests)
}
