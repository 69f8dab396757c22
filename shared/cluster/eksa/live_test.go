package eksa

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	platform "github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
)

type rig struct {
	eksatest.Site
	t      *testing.T
	server *kubesim.Server
	client *kube.Client
}

func newRig(t *testing.T, base ...string) rig {
	server := kubesim.New(clock.Real{})
	client, err := kube.New(server.Config())
	must(t, err)
	return rig{eksatest.NewSite(t, client, eksatest.Edit(t, eksatest.Manifest, base...)), t, server, client}
}

func (r rig) observe() State {
	s, err := Observe(r.t.Context(), r.client, nil)
	must(r.t, err)
	return s
}

func (r rig) inspect() []finding.Finding {
	found, err := inspect(r.t.Context(), r.client, serve(eksatest.Images))
	must(r.t, err)
	return found
}

func (r rig) plan() Change {
	c, err := PlanChange(r.observe(), Request{URL: eksatest.NewURL})
	must(r.t, err)
	return c
}

func (r rig) annotate(resource kube.Resource, key string) {
	r.Patch(resource, "prod", `{"metadata":{"annotations":{"`+key+`":"true"}}}`)
}

func (r rig) setURL(url string) {
	r.Patch(eksatest.Datacenters, "prod", `{"spec":{"osImageURL":"`+url+`"}}`)
}

func TestAStoppedRunBlamesNoImageServer(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	web := serve(func(w http.ResponseWriter, _ *http.Request) {
		stop()
		w.WriteHeader(http.StatusMethodNotAllowed)
	})
	if found, err := inspect(ctx, newRig(t).client, web); len(found) > 0 || !finding.IsTransient(err) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestInspect(t *testing.T) {
	for _, tc := range []struct {
		name    string
		base    []string
		arrange func(rig)
		want    string
		says    []string
	}{
		{name: "healthy", want: "ok BareMetalHealthy"},
		{name: "image gone", base: []string{"/old/", "/gone/"}, want: "attention ImageURLGone", says: []string{"HTTP 404"}},
		{name: "a template's image gone", base: append(slices.Clone(templated), "old/custom", "gone/custom"), want: "attention ImageURLGone", says: []string{"TinkerbellTemplateConfig/prod-disk"}},
		{name: "signed", base: []string{".gz", ".gz?Expires=1&Signature=SECRET"}, want: "ok BareMetalHealthy, warning ImageURLExpires"},
		{name: "wedged", arrange: func(r rig) { r.setURL(eksatest.NewURL); r.Refuse(eksatest.NoSpare) }, want: "attention ClusterWedged",
			says: []string{"type=cp has 0 spares and needs 1 for the control plane", "Add 1 spare machine with the labels type=cp", `"maxSurge":0`, untried}},
		{name: "wedged with one control plane machine", base: []string{"count: 3", "count: 1"}, arrange: func(r rig) { r.Refuse(eksatest.NoSpare) },
			want: "attention ClusterWedged", says: []string{"!maxSurge"}},
		{name: "wedged by a count", arrange: func(r rig) { r.Refuse(strings.Replace(eksatest.NoSpare, "node rollout", "scale up", 1)) },
			want: "attention ClusterWedged", says: []string{"wants to add machines", "lower the count", "!maxSurge"}},
		{name: "the spare has arrived", arrange: func(r rig) { r.Refuse(eksatest.NoSpare); r.AddHost("cp-4", "cp", false) }, want: "attention ClusterWedged", says: []string{"is there now"}},
		{name: "another refusal", arrange: func(r rig) { r.Refuse("missing kube version: url=https://h/a.gz?sig=SECRET") }, want: "attention ClusterWedged", says: []string{"missing kube version"}},
		{name: "after Ctrl-C and a revert", arrange: func(r rig) {
			r.StartScaling(3)
			r.annotate(eksatest.Clusters, pausedAnnotation)
			r.annotate(eksatest.Datacenters, cliAnnotation)
		}, want: "attention ReconcilePaused, attention HeldByCLI, attention ScaleUpStuck",
			says: []string{"1 of 3 machines ready", "annotate tinkerbelldatacenterconfigs.anywhere.eks.amazonaws.com prod -n default " + cliAnnotation + "-", untried}},
		{name: "an ordinary scale-up", arrange: func(r rig) { r.StartScaling(3) }, want: "waiting ClusterUnsettled"},
		{name: "a scale-up from yesterday", arrange: func(r rig) { r.StartScaling(3); r.Ready("False", time.Now().AddDate(0, 0, -1)) }, want: "attention ScaleUpStuck"},
		{name: "a scale-up beyond the hardware", arrange: func(r rig) { r.StartScaling(5) }, want: "attention ScaleUpStuck", says: []string{"type=worker is 2 machines short"}},
		{name: "rolling", arrange: func(r rig) { r.StartRoll() }, want: "waiting ClusterUnsettled", says: []string{"1 of 3 machines replaced"}},
		{name: "a status from before the last change", arrange: func(r rig) {
			r.Patch(eksatest.ControlPlanes, "prod", `{"spec":{"version":"v1.31.2"}}`)
			r.Status(eksatest.ControlPlanes, "prod", `{"observedGeneration":1}`)
		}, want: "waiting ClusterUnsettled", says: []string{"not yet acted on the last change to the control plane"}},
		{name: "a config not yet applied", arrange: func(r rig) { r.setURL(eksatest.NewURL) }, want: "waiting ClusterUnsettled", says: []string{"last change to its configs"}},
		{name: "observed but not reconciled", arrange: func(r rig) {
			r.Patch(eksatest.Clusters, "prod", `{"spec":{"eksaVersion":"v0.22.6"}}`)
			r.Status(eksatest.Clusters, "prod", `{"observedGeneration":2}`)
		}, want: "waiting ClusterUnsettled", says: []string{"generation 1 of the Cluster, not 2"}},
		{name: "the autoscaler's count", base: []string{"count: 1", "count: 2\n      autoscalingConfiguration: {minCount: 1, maxCount: 3}"}, want: "ok BareMetalHealthy"},
		{name: "silent BMCs", arrange: func(r rig) {
			r.AddSilentBMC("bmc-cp-1")
			r.AddSilentBMC("bmc-cp-2")
			r.Patch(eksatest.BMCs, "bmc-cp-2", `{"metadata":{"labels":{"`+skipBMCLabel+`":"true"}}}`)
		}, want: "ok BareMetalHealthy, warning BMCUnreachable"},
		{name: "one bad cluster does not hide another", base: neighbour, want: "waiting ClusterUnsettled, ok BareMetalHealthy"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, tc.base...)
			if tc.arrange != nil {
				tc.arrange(r)
			}
			r.server.TakeRequests()
			found := r.inspect()
			expect(t, found, tc.want, tc.says...)
			requests := r.server.TakeRequests()
			if slices.ContainsFunc(requests, kubesim.Request.Writes) || tc.want == "ok BareMetalHealthy" && len(requests) > 8 {
				t.Errorf("a sweep writes nothing, and a healthy one sends at most 8 requests: %v", requests)
			}
		})
	}
}

func TestInspectWithOlderClusterAPI(t *testing.T) {
	r := newRig(t)
	r.Status(eksatest.Deployments, "prod-md-0", `{"upToDateReplicas":null,"updatedReplicas":0}`)
	cfg := r.server.Config()
	cfg.Transport = sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.Contains(req.URL.Path, "v1beta2") || strings.Contains(req.URL.Path, bmcResource.Group) {
			http.NotFound(w, req)
			return
		}
		r.server.ServeHTTP(w, req)
	})}
	var err error
	r.client, err = kube.New(cfg)
	must(t, err)
	expect(t, r.inspect(), "waiting ClusterUnsettled", "worker group md-0 is rolling")
}

func TestDetect(t *testing.T) {
	r := newRig(t, neighbour...)
	if c, found, err := (Platform{}).Detect(t.Context(), r.client); c.Name != "prod" || !found || err != nil {
		t.Errorf("got %q, %t, %v", c.Name, found, err)
	}
	r.server.Before = func(kubesim.Request) error { return apierrors.NewNotFound(schema.GroupResource{}, "") }
	if _, found, err := (Platform{}).Detect(t.Context(), r.client); found || err != nil {
		t.Errorf("without the CRD: got %t, %v", found, err)
	}
	if _, err := inspect(t.Context(), r.client, nil); !finding.Is(err, finding.NoBareMetalCluster) {
		t.Errorf("Inspect without the CRD: %v", err)
	}
	r.server.Before = func(kubesim.Request) error { return apierrors.NewUnauthorized("") }
	if _, _, err := (Platform{}).Detect(t.Context(), r.client); !finding.Is(err, finding.CredentialRejected) {
		t.Errorf("with a bad token: %v", err)
	}
}

func TestLivePreflight(t *testing.T) {
	const reimaged = "warning ImageURLMoved, warning NodesReimaged"
	withOIDC := func(r rig) {
		r.Create("apiVersion: anywhere.eks.amazonaws.com/v1alpha1\nkind: OIDCConfig\nmetadata: {name: sso}\nspec: {clientId: a}")
		r.Patch(eksatest.Clusters, "prod", `{"spec":{"identityProviderRefs":[{"kind":"OIDCConfig","name":"sso"}]}}`)
		r.Settle()
		r.Status(eksatest.Clusters, "prod", `{"childrenReconciledGeneration":4}`)
	}
	for name, tc := range map[string]struct {
		arrange func(rig)
		want    string
	}{
		"an identity provider counts as a child": {withOIDC, reimaged + ", ok PreflightPassed"},
		"an identity provider's edit is pending": {func(r rig) {
			withOIDC(r)
			r.Patch(resourceOf("OIDCConfig").In("default"), "sso", `{"spec":{"clientId":"b"}}`)
		}, "attention ClusterUnsettled, " + reimaged},
		"an identity provider may not be read": {func(r rig) {
			withOIDC(r)
			r.server.Before = func(req kubesim.Request) error {
				if req.Name == "sso" {
					return apierrors.NewForbidden(schema.GroupResource{}, req.Name, errors.New("no"))
				}
				return nil
			}
		}, "attention ClusterForbidden, " + reimaged},
		"an empty owner label is still an owner": {func(r rig) {
			r.Patch(eksatest.Hosts, "cp-4", `{"metadata":{"labels":{"`+ownerLabel+`":""}}}`)
		}, "attention SpareMissing, " + reimaged},
		"not Ready":  {func(r rig) { r.Ready("False", time.Time{}) }, "attention ClusterUnsettled, " + reimaged},
		"silent BMC": {func(r rig) { r.AddSilentBMC("bmc-cp-1") }, "attention BMCUnreachable, " + reimaged},
		"deleting": {func(r rig) {
			r.Patch(eksatest.Clusters, "prod", `{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"}}`)
		}, "attention BareMetalDeleting, " + reimaged},
		"Argo CD": {func(r rig) { r.annotate(eksatest.Datacenters, "argocd.argoproj.io/tracking-id") }, "attention ConfigInGit, " + reimaged},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.AddHost("cp-4", "cp", false)
			tc.arrange(r)
			expect(t, judge(t, r.plan().Edit), tc.want)
		})
	}
}

func TestScalingIsNotCalledSafeBesideAnUnreadConfig(t *testing.T) {
	sso := []string{"  datacenterRef:", "  identityProviderRefs: [{kind: OIDCConfig, name: sso}]\n  datacenterRef:"}
	r := newRig(t, sso...)
	r.Status(eksatest.Clusters, "prod", `{"childrenReconciledGeneration":4}`)
	r.AddHost("cp-4", "cp", false)
	r.AddHost("worker-9", "worker", false)
	r.server.Before = func(req kubesim.Request) error {
		if req.Name == "sso" {
			return apierrors.NewForbidden(schema.GroupResource{}, req.Name, errors.New("no"))
		}
		return nil
	}
	e, err := Propose(r.observe(), mustParse(t, eksatest.Edit(t, eksatest.Manifest, and(sso, and(scale, newImage))...)))
	must(t, err)
	expect(t, judge(t, e), "attention ClusterForbidden, attention ScaleWithRoll, "+reimaged, "!alone is safe")
}

func TestChoosingWhatToPatch(t *testing.T) {
	for _, tc := range []struct {
		base    []string
		request Request
		want    string
	}{
		{nil, Request{Clusters: []string{"default/prod"}}, "TinkerbellDatacenterConfig/prod"},
		{nil, Request{MachineConfig: "prod-cp"}, "leave out --machine-config"},
		{nil, Request{Clusters: []string{"prd"}}, `did you mean "prod"?`},
		{perGroup, Request{}, "--machine-config: prod-cp, prod-workers"},
		{perGroup, Request{MachineConfig: "prod-workers"}, "TinkerbellMachineConfig/prod-workers"},
		{neighbour, Request{}, "choose with --name: edge, prod"},
		{neighbour, Request{Clusters: []string{"edge", "prod"}}, "TinkerbellDatacenterConfig/prod"},
	} {
		tc.request.URL = eksatest.NewURL
		c, err := PlanChange(newRig(t, tc.base...).observe(), tc.request)
		got := c.holder.id().String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %q, want %q", tc.request, got, tc.want)
		}
	}
}

func TestApplyIsGuarded(t *testing.T) {
	r := newRig(t)
	c := r.plan()
	r.annotate(eksatest.Datacenters, cliAnnotation)
	if err := c.Apply(t.Context(), r.client); !finding.Is(err, finding.WriteConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
	if got := r.Get(eksatest.Datacenters, "prod").Spec.OSImageURL; got != eksatest.OldURL {
		t.Errorf("the URL became %s", got)
	}
}

func TestProgress(t *testing.T) {
	const revert = `-p '{"spec":{"osImageURL":"` + eksatest.OldURL + `"}}'`
	refuse := func(r rig) { r.Refuse(eksatest.NoSpare) }
	for _, tc := range []struct {
		name string
		base []string
		then func(rig)
		want string
		says []string
	}{
		{"Ready from before the patch", nil, func(rig) {}, "waiting ReimageRunning", []string{"no machine has rolled yet"}},
		{"refused", nil, refuse, "attention ClusterWedged", []string{revert}},
		{"refused, with a secret in the old URL", []string{".gz", ".gz?token=SECRET"}, refuse, "attention ClusterWedged", []string{"$(kubectl get"}},
		{"rolling", nil, func(r rig) { r.StartRoll() }, "waiting ReimageRunning", []string{doNotRevert}},
		{"refused while rolling", nil, func(r rig) { r.StartRoll(); refuse(r) }, "attention ClusterWedged", []string{doNotRevert, "!" + revert}},
		{"refused after one group has finished", nil, func(r rig) {
			r.StartRoll()
			r.Status(eksatest.ControlPlanes, "prod", `{"replicas":3,"upToDateReplicas":3}`)
			refuse(r)
		}, "attention ClusterWedged", []string{doNotRevert, "!" + revert}},
		{"done", nil, func(r rig) { r.StartRoll(); r.Settle() }, "ok ReimageDone", nil},
		{"a later, unrelated refusal", nil, func(r rig) { r.Settle(); refuse(r) }, "attention ClusterWedged", []string{"!old URL"}},
		{"overwritten", nil, func(r rig) { r.setURL(eksatest.OldURL) }, "attention WriteConflict", nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, tc.base...)
			c := r.plan()
			must(t, c.Apply(t.Context(), r.client))
			tc.then(r)
			expect(t, c.Progress(r.observe()), tc.want, tc.says...)
		})
	}
}

func inspect(ctx context.Context, c *kube.Client, imageServers *http.Client) ([]finding.Finding, error) {
	outcome, err := Platform{Web: imageServers, Clock: clock.Real{}}.Run(ctx, platform.Request{Client: c})
	return outcome.Findings, err
}
