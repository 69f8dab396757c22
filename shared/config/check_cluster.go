package config

import (
	"cmp"

	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

var eksName = newForm(`[0-9A-Za-z][\w-]{0,99}`, "the cluster's name in EKS, not its ARN")

// ParseMode reads a mode in any case.
func ParseMode(s string) (Mode, error) { return oneOf("mode", s, Report, Propose, Repair, Follow) }

func parseKind(s string) (Kind, error) {
	var kinds []Kind
	for _, t := range kind.All {
		kinds = append(kinds, Kind(t.Name))
	}
	return oneOf("kind", s, kinds...)
}

func (k *checker) cluster(path string, c *Cluster, all Config) {
	k.limits(path, "account", "mode", "optOutOnRevert", "deleteFailedMachines", "rollbackOnFailure", "canary", "after", "bake", "alarms", "window", "maxAge")
	c.Kind = cmp.Or(c.Kind, OKD)
	parse(k, path+".kind", &c.Kind, parseKind)
	traits := kind.Of(c.Kind)
	c.Mode = cmp.Or(c.Mode, DefaultMode(c.Kind))
	parse(k, path+".mode", &c.Mode, ParseMode)
	k.place(path, c, all.Region)
	k.credential(path, *c)

	if c.MaxAge != 0 && !traits.OnAWS() {
		k.fail(path+".maxAge", "a cluster of kind %s boots no AMI; remove this key", c.Kind)
	}
	if len(c.Deny) > 0 && !traits.OnAWS() {
		k.fail(path+".deny", "a cluster of kind %s boots no AMI; remove this key", c.Kind)
	}
	parseDenied := all.ParseRelease
	switch {
	case traits.Pins:
		parseDenied = all.parseDeniedPin
		if c.ControlPlane || c.Prune != nil {
			k.fail(path, "controlPlane and prune do not apply to a %s cluster, for which nothing is copied; remove them", c.Kind)
		}
		if c.Mode == Repair {
			k.fail(path+".mode", "moving a pin replaces nodes, so a %s cluster has no repair; write propose or follow", c.Kind)
		}
	case !traits.Copies && (c.ControlPlane || c.Soak != 0 && len(c.Publish) == 0 || c.Prune != nil):
		k.fail(path, "controlPlane, soak and prune do not apply to a %s cluster; remove them, or put them on a mirror", c.Kind)
	}
	k.lifecycle(path, &c.Lifecycle, parseDenied)
}

// DefaultMode is the mode of a cluster that states none.
func DefaultMode(k Kind) Mode {
	if kind.Of(k).Pins {
		return Propose
	}
	return Follow
}

func (k *checker) place(path string, c *Cluster, home string) {
	traits := kind.Of(c.Kind)
	if traits.OnAWS() {
		c.Region = cmp.Or(c.Region, home)
	}
	if c.Region != "" {
		parse(k, path+".region", &c.Region, image.ParseRegion)
		k.samePartition(path+".region", c.Region, home)
	} else if traits.OnAWS() {
		k.fail(path+".region", "missing; name the cluster's region, such as eu-west-1")
	}
	if c.Account != "" {
		parse(k, path+".account", &c.Account, ParseAccount)
		if !traits.OnAWS() {
			k.fail(path+".account", "a cluster of kind %s is in no AWS account; remove this key", c.Kind)
		}
	}
	k.network(path+".network", c.Network)
	if c.Network != nil && !c.HasCredential() && !traits.Kubeconfig && !traits.EKS {
		k.fail(path+".network", "a %s cluster is read through AWS alone; remove this key", c.Kind)
	}
}

func (k *checker) credential(path string, c Cluster) {
	switch traits := kind.Of(c.Kind); {
	case c.EKSCluster != "" && !traits.EKS:
		k.fail(path+".eksCluster", "a cluster of kind %s is not on EKS; write kind: %s, or remove this key", c.Kind, Karpenter)
	case c.EKSCluster != "" && c.KubeconfigSecret != "":
		k.fail(path+".eksCluster", "give either this or kubeconfigSecret, not both")
	case c.EKSCluster != "":
		k.form(path+".eksCluster", c.EKSCluster, eksName)
	case traits.NodeGroups:
		k.fail(path+".eksCluster", "missing; write %s", eksName.expect)
	case traits.EKS && c.KubeconfigSecret == "":
		k.fail(path+".eksCluster", "missing; write %s, or give kubeconfigSecret", eksName.expect)
	case traits.Kubeconfig, traits.Groups && c.KubeconfigSecret != "":
		k.secret(path+".kubeconfigSecret", c.KubeconfigSecret)
	case c.KubeconfigSecret != "":
		k.fail(path+".kubeconfigSecret", "a %s cluster is read through AWS alone; remove this key", c.Kind)
	}
}

// ownCredentials keeps one entry from getting round the mode and deny of another.
func (k *checker) ownCredentials(clusters []Cluster) {
	type credential struct{ secret, account, region, eks string }
	users := map[credential]string{}
	for i, c := range clusters {
		key, what, used := "kubeconfigSecret", "secret", credential{secret: c.KubeconfigSecret}
		if c.EKSCluster != "" {
			key, what, used = "eksCluster", "name", credential{account: c.Account, region: c.Region, eks: c.EKSCluster}
		}
		if other, taken := users[used]; taken && c.HasCredential() && other != c.Name {
			k.fail(index("clusters", i)+"."+key, "%s has this %s too, so both would act on one cluster; give each its own, or remove one entry", other, what)
		}
		users[used] = c.Name
	}
}
