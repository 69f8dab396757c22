package fleet

import (
	"context"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// ChecksUpgrades reports whether a cluster's images depend on its version of Kubernetes.
func ChecksUpgrades(c config.Cluster) bool {
	_, ok := unwired.platformOf(c).(cluster.UpgradeChecker)
	return ok
}

// CheckUpgrade says whether a cluster that ChecksUpgrades would have its images on a version of Kubernetes.
func (f Fleet) CheckUpgrade(ctx context.Context, c config.Cluster, kubernetes string) []finding.Finding {
	client, findings, err := f.connect(ctx, c)
	if err == nil {
		defer client.Close()
		c.Deny, err = f.allDenied(ctx, c)
		findings = append(findings, denyInDoubt(err)...)
		var checked []finding.Finding
		checked, err = f.platformOf(c).(cluster.UpgradeChecker).CheckUpgrade(ctx, cluster.Request{Settings: c, Client: client}, kubernetes)
		findings = append(checked, findings...)
	}
	if err != nil {
		findings = append(findings, finding.FromError("cluster", err))
	}
	return finding.InAccount(c.Account, finding.InCluster(c.Name, findings))
}

// Kubernetes reads a cluster's version, such as 1.34.
func (f Fleet) Kubernetes(ctx context.Context, c config.Cluster) (string, error) {
	client, _, err := f.connect(ctx, c)
	if err != nil {
		return "", err
	}
	defer client.Close()
	return client.Version(ctx)
}
