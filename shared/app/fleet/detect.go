package fleet

import (
	"context"
	"path"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// The installer makes an infrastructure id from the name and five random characters.
var infraSuffix = regexp.MustCompile(`-[a-z0-9]{5}$`)

// Detect reads a cluster's name, kind and region.
func Detect(ctx context.Context, c *kube.Client) (config.Cluster, error) {
	identity, err := okd.Identify(ctx, c)
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return config.Cluster{Name: infraSuffix.ReplaceAllString(identity.InfraID, ""), Kind: config.OKD, Region: identity.Region}, err
	}
	if name, found, _ := eksa.Detect(ctx, c); found {
		return config.Cluster{Name: name, Kind: config.EKSAnywhere}, nil
	}
	if cluster, found := detectKops(ctx, c); found {
		return cluster, nil
	}
	if apierrors.IsNotFound(err) {
		err = finding.Problemf(finding.UnsupportedPlatform, "Choose the cluster with --kubeconfig or --context.", "%s is not an OKD, kops or EKS Anywhere cluster", c.Host())
	}
	return config.Cluster{}, err
}

func detectKops(ctx context.Context, c *kube.Client) (config.Cluster, bool) {
	cm, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, c, kube.Resource{Version: "v1", Plural: "configmaps", Namespace: "kube-system"}, "kops-controller")
	if err != nil {
		return config.Cluster{}, false
	}
	var settings struct {
		// The state store keeps each cluster in a folder of its name.
		ConfigBase string `json:"configBase"`
		Server     struct {
			Provider struct {
				AWS struct {
					Region string `json:"Region"`
				} `json:"aws"`
			} `json:"provider"`
		} `json:"server"`
	}
	doc, err := input.Single("kops-controller", []byte(cm.Data["config.yaml"]))
	if err != nil || doc.DecodeKnown(&settings) != nil {
		return config.Cluster{}, false
	}
	cluster := config.Cluster{Name: path.Base(settings.ConfigBase), Kind: config.Kops, Region: settings.Server.Provider.AWS.Region}
	return cluster, settings.ConfigBase != "" && cluster.Region != ""
}
