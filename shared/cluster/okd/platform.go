package okd

import (
	"context"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Platform is OKD or OpenShift on AWS.
type Platform struct {
	Account cloud.Account
	Copies  *copies.Service
	Checker bootcheck.Checker
	Ledger  ledger.Store
	Clock   clock.Clock
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.OKD }

// The installer makes an infrastructure id from the name and five random characters.
var infraSuffix = regexp.MustCompile(`-[a-z0-9]{5}$`)

// Detect implements cluster.Platform. A narrow token for another kind of cluster is forbidden to ask.
func (Platform) Detect(ctx context.Context, c *kube.Client) (config.Cluster, bool, error) {
	identity, err := Identify(ctx, c)
	found := !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
	return config.Cluster{Name: infraSuffix.ReplaceAllString(identity.InfraID, ""), Region: identity.Region}, found, unlessAbsent(err)
}

// Run implements cluster.Platform.
func (p Platform) Run(ctx context.Context, req cluster.Request) (cluster.Outcome, error) {
	return p.Command(ctx, req, cluster.Command{})
}
