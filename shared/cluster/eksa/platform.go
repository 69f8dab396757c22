package eksa

import (
	"context"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	platform "github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Platform is EKS Anywhere on bare metal, which amiferry only watches.
type Platform struct {
	// Web, if set, carries the requests to image servers.
	Web   *http.Client
	Clock clock.Clock
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.EKSAnywhere }

// Rights are the least that Run and Detect need. None allows a write.
func (Platform) Rights(config.Cluster) []kube.Right {
	resources := []kube.Resource{
		resourceOf(kindCluster), resourceOf(kindDatacenter), resourceOf(kindMachineConfig), resourceOf(kindTemplate),
		hardwareResource, bmcResource, deploymentResource, controlPlaneResource,
	}
	return collect(resources, func(r kube.Resource) kube.Right { return kube.Right{Resource: r, Verbs: []string{"list"}} })
}

// Detect reports whether c is an EKS Anywhere management cluster, and its name.
func (Platform) Detect(ctx context.Context, c *kube.Client) (config.Cluster, bool, error) {
	clusters, err := listIfServed[cluster](ctx, c, resourceOf(kindCluster))
	if apierrors.IsForbidden(err) {
		// RBAC answers before routing, so a narrow token for some other kind of
		// cluster lands here.
		if err := c.Discover(ctx, kube.Resource{Group: apiGroup, Version: apiVersion}); apierrors.IsNotFound(err) {
			return config.Cluster{}, false, nil
		}
	}
	for _, cl := range clusters {
		if cl.selfManaged() {
			return config.Cluster{Name: cl.Meta.Name}, true, nil
		}
	}
	return config.Cluster{}, false, err
}

// Run reports on every bare metal cluster of a management cluster: those that
// are stuck, and image URLs that have stopped answering. It only reads.
func (p Platform) Run(ctx context.Context, req platform.Request) (platform.Outcome, error) {
	s, err := observeClusters(ctx, req.Client)
	if err == nil && slices.ContainsFunc(s.layouts(), func(l layout) bool { return l.failure() != "" || len(s.unsettled(l)) > 0 }) {
		err = s.readHardware(ctx, req.Client)
	}
	if err != nil {
		return platform.Outcome{}, err
	}
	answers := Prober{Web: p.Web}.Probe(ctx, collect(s.groups(), func(g group) string { return g.image }))
	if err := ctx.Err(); err != nil { // every URL would look unreachable
		return platform.Outcome{}, finding.Transientf(finding.ImageURLUnreachable, "ask the image servers: the run was stopped first: %w", err)
	}
	return platform.Outcome{Findings: s.sweep(answers, p.Clock.Now())}, nil
}

func (s State) sweep(answers Answers, now time.Time) []finding.Finding {
	var found []finding.Finding
	for _, l := range s.layouts() {
		own, total := s.diagnose(l, now), 0
		for _, g := range l.groups {
			own = append(own, answers.inUse(g)...)
			total += s.size(g)
		}
		if !finding.Any(own, finding.Waiting, finding.Attention) {
			own = slices.Insert(own, 0, note(finding.OK, finding.BareMetalHealthy, l.id(), "", "reconciled, with %s", finding.Count(total, "machine")))
		}
		found = appendNew(found, own...)
	}
	return append(found, s.bmcFindings(finding.Warning)...)
}
