package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// ownerTimeout bounds init's look at AWS, which it can do without.
const ownerTimeout = 5 * time.Second

// detect makes an entry for kubectl's cluster, to go in file.
func (a *app) detect(ctx context.Context, f initFlags, file configFile) (c config.Cluster, err error) {
	if f.region != "" {
		if f.region, err = image.ParseRegion(f.region); err != nil {
			return c, fmt.Errorf("--region: %w", err)
		}
	}
	member := f.member
	if member != "" {
		if member, err = config.ParseAccount(member); err != nil {
			return c, fmt.Errorf("--account: %w", err)
		}
	}
	own, label, err := kube.OwnLabelled(a.kubeconfig, a.kubeContext)
	if err != nil {
		return c, err
	}
	client, err := kube.New(own)
	if err != nil {
		return c, err
	}
	defer client.Close()
	c, err = fleet.Detect(ctx, client)
	if name, _ := eks.Named(own, label); name != "" && finding.Is(err, finding.UnsupportedPlatform) { // as through a tunnel
		c.Kind = config.EKS
	} else if err != nil {
		return c, err
	}
	if kind.Of(c.Kind).OnAWS() && c.Region == "" {
		c.Region = eks.Region(label)
	}
	if c.Region, err = a.regionFor(ctx, c, client, f.region, file); err != nil {
		return c, err
	}
	var owner string
	if kind.Of(c.Kind).EKS {
		if c.EKSCluster, owner = eks.Named(own, label); c.EKSCluster == "" {
			a.warn(fmt.Errorf("the kubeconfig does not give the cluster's name in EKS, so eksCluster: %s is a guess", c.Name))
		}
		c.EKSCluster = cmp.Or(c.EKSCluster, c.Name)
		c.Name = c.EKSCluster
	}
	if member != "" && owner != "" && owner != member {
		return c, fmt.Errorf("--account: the kubeconfig is for a cluster of account %s, not of %s; correct the flag, or choose the cluster with --context", owner, member)
	}
	if c.Account = member; member == "" && kind.Of(c.Kind).OnAWS() {
		if c.Account, err = a.otherAccount(ctx, c, file.config.Hub, owner, fleet.Identify(ctx, c, client).ID); err != nil {
			a.warn(fmt.Errorf("%w. If the stack will live in another account than the cluster, add the cluster's account to its entry", err))
		}
	}
	if c.Kind == config.Karpenter && a.hasNodeGroups(ctx, c) {
		c.Kind = config.EKS
	}
	return c, nil
}

// hasNodeGroups is false if EKS cannot be asked.
func (a *app) hasNodeGroups(ctx context.Context, c config.Cluster) bool {
	ctx, cancel := context.WithTimeout(ctx, ownerTimeout)
	defer cancel()
	settings, err := a.loadAWS(ctx)
	if err != nil {
		return false
	}
	names, _ := cloud.New(settings).NodeGroups(c.Region, c.EKSCluster).Names(ctx)
	return len(names) > 0
}

// regionFor settles the region. c has the one that the cluster or its kubeconfig shows, and given is the flag's.
// For a cluster outside AWS it is the stack's, and may be "".
func (a *app) regionFor(ctx context.Context, c config.Cluster, client *kube.Client, given string, file configFile) (string, error) {
	onAWS := kind.Of(c.Kind).OnAWS()
	if onAWS && c.Region == "" {
		c.Region = regionOfNodes(ctx, client)
	}
	switch {
	case !onAWS && file.exists && given != "" && given != file.config.Region:
		return "", fmt.Errorf("--region: %s is not on AWS, and --add does not move the stack; leave the flag out", c.Name)
	case !onAWS && file.exists:
		return "", nil
	case c.Region != "" && given != "" && given != c.Region:
		return "", fmt.Errorf("--region: the cluster is in %s, not in %s; correct the flag, or choose the cluster with --context", c.Region, given)
	case c.Region != "":
		return c.Region, nil
	case given != "":
		if err := config.DoubtRegion(given); err != nil {
			a.warn(err)
		}
		return given, nil
	}
	settings, err := a.loadAWS(ctx)
	switch {
	case !onAWS:
		return settings.Region, nil // such a cluster can be looked at with no AWS settings
	case err != nil:
		return "", err
	case settings.Region == "":
		return "", errors.New("neither the cluster nor its kubeconfig shows a region; give it with --region, or set AWS_REGION")
	}
	a.warn(fmt.Errorf("neither the cluster nor its kubeconfig shows a region, so %s was taken from your AWS settings; check it", settings.Region))
	return settings.Region, nil
}

// regionOfNodes is "" if no node that can be read has the label.
func regionOfNodes(ctx context.Context, client *kube.Client) (region string) {
	_ = client.EachNode(ctx, func(n kube.Node) {
		if parsed, err := image.ParseRegion(n.Region); err == nil { // a hybrid node may name its site
			region = parsed
		}
	})
	return region
}

// otherAccount is the cluster's account, or "" if that is the hub: the config's, or else that of the
// credentials. owner is the cluster's account, if the kubeconfig shows it. It fails if it cannot tell.
func (a *app) otherAccount(ctx context.Context, c config.Cluster, hub, owner, id string) (string, error) {
	unlessHub := func(account string) string {
		if account == hub {
			return ""
		}
		return account
	}
	if hub != "" && owner != "" {
		return unlessHub(owner), nil
	}
	ctx, cancel := context.WithTimeout(ctx, ownerTimeout)
	defer cancel()
	settings, err := a.loadAWS(ctx)
	if err != nil {
		return "", err
	}
	settings.Region = c.Region
	caller, err := sts.NewFromConfig(settings).GetCallerIdentity(ctx, nil)
	if err != nil {
		return "", awsconfig.Explain("could not check the cluster's account", err)
	}
	account := aws.ToString(caller.Account)
	if hub = cmp.Or(hub, account); owner != "" {
		return unlessHub(owner), nil
	}
	// Each platform tags its instances so, with the cluster's id or its name.
	_, found, err := cloud.New(settings).FindInstance(ctx, c.Region, cloud.Filter{Name: "tag-key", Values: []string{image.TagCluster + c.Name, image.TagCluster + cmp.Or(id, c.Name)}})
	if err != nil || !found {
		return "", cmp.Or(err, fmt.Errorf("your AWS credentials are of account %s, which has no instance of this cluster", account))
	}
	return unlessHub(account), nil
}
