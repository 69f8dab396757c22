//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const (
	spareName = "amiferry-canary-0123456789abcdef"
	spareMeta = `metadata: {name: ` + spareName + `, labels: {amiferry/canary: "true"}, annotations: {amiferry/canary: ticket}}`

	spareClass = `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, ` + spareMeta + `,
  spec: {amiSelectorTerms: [{alias: al2023@v20260828}], instanceProfile: node, subnetSelectorTerms: [{id: subnet-0a}], securityGroupSelectorTerms: [{id: sg-0a}]}}`
	spareClaim = `{apiVersion: karpenter.sh/v1, kind: NodeClaim, ` + spareMeta + `,
  spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: ` + spareName + `}, requirements: [], expireAfter: 12h,
    taints: [{key: amiferry/canary, effect: NoSchedule}]}}`
)

// claims makes and deletes, as amiferry, the classes and claims that its RBAC allows.
func (g *guarded) claims(t *testing.T, c *ks.Cluster) {
	ctx := t.Context()
	for _, patch := range []string{"metadata: {name: mine}", "metadata: {labels: null}", "metadata: {labels: {team: a}}", "metadata: {finalizers: [a.example/b]}"} {
		wantRefusal(t, g.amiferry.Create(ctx, ks.Classes, merged(t, spareClass, patch), nil), "canary-class")
		wantRefusal(t, g.amiferry.Create(ctx, ks.Claims, merged(t, spareClaim, patch), nil), "canary-claim")
	}
	for _, patch := range []string{
		"metadata: {labels: {karpenter.sh/nodepool: default}}", "spec: {taints: null}", "spec: {expireAfter: Never}", "spec: {nodeClassRef: {name: default}}",
		"spec: {requirements: [{key: karpenter.sh/nodepool, operator: In, values: [default]}]}",
	} {
		wantRefusal(t, g.amiferry.Create(ctx, ks.Claims, merged(t, spareClaim, patch), nil), "canary-claim")
	}
	for resource, object := range map[kube.Resource]string{ks.Classes: spareClass, ks.Claims: spareClaim} {
		wantRefusal(t, g.amiferry.Create(ctx, resource, merged(t, object, "{}"), nil), noRefusal)
		wantRefusal(t, g.amiferry.Delete(ctx, resource, spareName, nil), noRefusal)
	}
	wantRefusal(t, g.amiferry.Delete(ctx, ks.Classes, "default", nil), "class-deletion")

	c.Fate = func(image.Image) ks.Fate { return ks.NeverReady }
	c.Scale("default", 2)
	programs.Must(t, c.AddClaim(ctx, "alone", "default", ks.X86))
	programs.Must(t, c.Run(ctx))
	claims, err := c.Claims(ctx)
	if err != nil || len(claims) != 3 {
		t.Fatalf("got %+v (%v), want a working claim, one that is never ready, and one with no pool", claims, err)
	}
	for _, claim := range claims {
		mayGo := strings.HasPrefix(claim.Name, "default-") && !claim.Is("Initialized")
		wantRefusal(t, g.amiferry.Delete(ctx, ks.Claims, claim.Name, nil), map[bool]string{true: noRefusal, false: "claim-deletion"}[mayGo])
	}
}
