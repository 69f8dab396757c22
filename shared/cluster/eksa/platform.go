package eksa

import (
	"context"
	"net/http"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	platform "github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
)

// Platform is EKS Anywhere on bare metal, which amiferry only watches.
type Platform struct {
	// Web, if set, carries the requests to image servers.
	Web   *http.Client
	Clock clock.Clock
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.EKSAnywhere }

// Rights implements cluster.Platform.
func (Platform) Rights(config.Cluster) []kube.Right { return Rights() }

// Detect implements cluster.Platform.
func (Platform) Detect(ctx context.Context, c *kube.Client) (config.Cluster, bool, error) {
	name, found, err := Detect(ctx, c)
	return config.Cluster{Name: name}, found, err
}

// Run implements cluster.Platform.
func (p Platform) Run(ctx context.Context, req platform.Request) (platform.Outcome, error) {
	findings, err := Inspect(ctx, req.Client, p.Web, p.Clock.Now())
	return platform.Outcome{Findings: findings}, err
}
