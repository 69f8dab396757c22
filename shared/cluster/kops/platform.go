package kops

import (
	"context"
	"path"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// Platform is kops on AWS, which amiferry reads through AWS alone.
type Platform struct {
	Account cloud.Account
	Checker bootcheck.Checker
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.Kops }

// Rights implements cluster.Platform.
func (Platform) Rights(config.Cluster) []kube.Right { return nil }

// Detect implements cluster.Platform.
func (Platform) Detect(ctx context.Context, c *kube.Client) (config.Cluster, bool, error) {
	cm, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, c, kube.Resource{Version: "v1", Plural: "configmaps", Namespace: "kube-system"}, "kops-controller")
	if err != nil {
		return config.Cluster{}, false, err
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
		return config.Cluster{}, false, err
	}
	found := config.Cluster{Name: path.Base(settings.ConfigBase), Region: settings.Server.Provider.AWS.Region}
	return found, settings.ConfigBase != "" && found.Region != "", nil
}
