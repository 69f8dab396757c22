package okd

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

// Identify reads which cluster this is. It fails for anything but OKD on AWS.
func Identify(ctx context.Context, c *kube.Client) (Identity, error) {
	infra, err := kube.Get[struct {
		Metadata metadata `json:"metadata"`
		Status   struct {
			InfraID  string `json:"infrastructureName"`
			Platform struct {
				Type string `json:"type"`
				AWS  struct {
					Region string `json:"region"`
				} `json:"aws"`
			} `json:"platformStatus"`
		} `json:"status"`
	}](ctx, c, Infrastructures, singleton)
	const checkCluster = "Check that the kubeconfig points at the right cluster, and the cluster's kind in amiferry.yaml."
	status := infra.Status
	region, regionErr := image.ParseRegion(status.Platform.AWS.Region)
	switch {
	case apierrors.IsNotFound(err):
		err = finding.Problemf(finding.UnsupportedPlatform, checkCluster, "%s is not an OKD cluster: %w", c.Host(), err)
	case err != nil:
	case status.Platform.Type == "Azure":
		err = finding.Problemf(finding.UnsupportedPlatform, "Stage a boot disk with `amiferry stage`, which prints the edit to make. See docs/guide/azure.md.",
			"%s runs on Azure, where amiferry patches nothing", status.InfraID)
	case regionErr != nil || status.InfraID == "":
		err = finding.Problemf(finding.UnsupportedPlatform, checkCluster, "Infrastructure gives no name and AWS region; its platform is %q", status.Platform.Type)
	}
	return Identity{InfraID: status.InfraID, Region: region, Paused: rollout.Ignored(infra.Metadata.Annotations)}, err
}

// readCluster fills in what the cluster itself knows, but for its identity.
func readCluster(ctx context.Context, c *kube.Client, s *Snapshot) error {
	err := parallel.Do(
		func() error { return readSets(ctx, c, s) },
		func() error { return readMachines(ctx, c, s) },
		func() (err error) { s.Catalog, err = readCatalog(ctx, c); return err },
		func() (err error) { s.Version, err = readVersion(ctx, c); return err },
		func() (err error) { s.ControlPlane, err = readControlPlane(ctx, c); return err },
	)
	if err == nil {
		// A set is unpaused before its twin hands it authority, so the twin is read first.
		s.readClusterAPI(ctx, c)
	}
	return err
}

func readSets(ctx context.Context, c *kube.Client, s *Snapshot) error {
	// A run reads a cluster several times, and growing its lists would hold them twice.
	s.Sets = make([]MachineSet, 0, len(s.Sets))
	return kube.Each(ctx, c, MachineSets, func(o machineSetObject) { s.Sets = append(s.Sets, o.narrow()) })
}

func readMachines(ctx context.Context, c *kube.Client, s *Snapshot) error {
	s.Machines = make([]Machine, 0, len(s.Machines))
	return kube.Each(ctx, c, Machines, func(o machineObject) { s.Machines = append(s.Machines, o.narrow()) })
}

func readControlPlane(ctx context.Context, c *kube.Client) (*MachineSet, error) {
	o, err := kube.Get[machineSetObject](ctx, c, ControlPlaneSets, singleton)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	set := o.narrow()
	set.ControlPlane = true
	return &set, nil
}

func readCatalog(ctx context.Context, c *kube.Client) (stream.Catalog, error) {
	cm, err := kube.Get[struct {
		Data map[string]string `json:"data"`
	}](ctx, c, ConfigMaps, bootImages)
	if err = unlessAbsent(err); err != nil {
		return stream.Catalog{}, err
	}
	catalog, err := stream.ParseCatalog(cm.Data)
	if err != nil {
		return catalog, finding.Problemf(finding.StreamInvalid, "The cluster version operator writes this ConfigMap. Check it with:\noc get clusterversion",
			"ConfigMap %s/%s: %w", ConfigMaps.Namespace, bootImages, err)
	}
	return catalog, nil
}

func readVersion(ctx context.Context, c *kube.Client) (Version, error) {
	cv, err := kube.Get[struct {
		Status struct {
			History []struct {
				State   string `json:"state"`
				Version string `json:"version"`
			} `json:"history"`
		} `json:"status"`
	}](ctx, c, ClusterVersions, versionName)
	var v Version
	for i, entry := range cv.Status.History { // from the newest
		// An install with no workers stays Partial for ever. That is no upgrade.
		v = Version{Running: entry.Version, Upgrading: i > 0}
		if entry.State == "Completed" {
			break
		}
	}
	return v, err
}

func unlessAbsent(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
