package okd_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// capiWorld serves Cluster API too, and has copies of the releases old and now.
type capiWorld struct {
	*world
	api *capisim.Cluster
}

func newCAPIWorld(t *testing.T, listedRegions ...string) capiWorld {
	w := newWorld(t, okdsim.Options{}, listedRegions...)
	w.must(w.ServeClusterAPI(t.Context(), w.cluster))
	w.copied("old", "now")
	return capiWorld{w, w.cluster.CAPI}
}

// addLone creates a set that has no twin. Its image is given by name, and "" is an empty id.
func (w capiWorld) addLone(set capisim.Set) {
	set.AMI = w.ids[set.AMI]
	w.must(w.api.AddSet(w.t.Context(), set))
	w.pass(time.Minute)
}

// addTwins creates a Machine API set, and hands it to an authority.
func (w capiWorld) addTwins(name, image string, authority okdsim.Authority) {
	w.must(w.cluster.AddSet(w.t.Context(), okdsim.Set{Name: name, AMI: okd.AMI{ID: w.ids[image]}}))
	w.must(w.api.Sync(w.t.Context()))
	w.migrate(name, authority)
}

func (w capiWorld) migrate(name string, to okdsim.Authority) {
	w.must(w.api.SetAuthority(w.t.Context(), name, to))
	w.must(w.api.Sync(w.t.Context()))
}

func (w capiWorld) pass(d time.Duration) {
	for ; d > 0; d -= time.Minute {
		w.Clock.Advance(time.Minute)
		w.must(w.Launch(w.t.Context(), w.cluster))
	}
}

func (w capiWorld) objects() capisim.Objects {
	objects, err := w.api.Objects(w.t.Context())
	w.must(err)
	return objects
}

func (w capiWorld) template(set string) string { return w.objects().Sets[set].TemplateName() }

func (w capiWorld) wantTemplateImage(image string) {
	w.t.Helper()
	if got := w.objects().Image("a"); got != w.ids[image] {
		w.t.Fatalf("the template has %q, want %s (%s)", got, image, w.ids[image])
	}
}

// copies names the templates that look like amiferry's.
func (w capiWorld) copies() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.objects().Templates)), func(name string) bool { return !strings.HasPrefix(name, "amiferry-") })
}

// wantClusterWrites checks amiferry's writes since the last call, in any order, each as "METHOD group plural".
func (w capiWorld) wantClusterWrites(want ...string) {
	w.t.Helper()
	var got []string
	for _, r := range w.cluster.API.TakeRequests() {
		if group, _, _ := strings.Cut(r.Group, "."); r.Writes() {
			got = append(got, r.Method+" "+group+" "+r.Plural)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.t.Errorf("the writes are %q, want %q", got, want)
	}
}

// fail answers amiferry's requests for one resource with an error.
func (w capiWorld) fail(method string, r kube.Resource, err error) {
	w.cluster.API.Before = func(req kubesim.Request) error {
		if req.Manager == kube.Manager && req.Method == method && req.Group == r.Group && req.Plural == r.Plural {
			return err
		}
		return nil
	}
}

// before does something once, just ahead of amiferry's first such request.
func (w capiWorld) before(method string, r kube.Resource, do func()) {
	w.cluster.API.Before = func(req kubesim.Request) error {
		if req.Manager == kube.Manager && req.Method == method && req.Group == r.Group && req.Plural == r.Plural {
			w.cluster.API.Before = nil
			do()
		}
		return nil
	}
}

var (
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`User "amiferry" cannot do that`)) //nolint:staticcheck // RBAC's own words
	errNotServed = apierrors.NewNotFound(schema.GroupResource{}, "")
	errDown      = apierrors.NewServiceUnavailable("the conversion webhook is down")
)

const (
	copyTemplate   = "POST infrastructure awsmachinetemplates"
	deleteTemplate = "DELETE infrastructure awsmachinetemplates"
	patchCAPISet   = "PATCH cluster machinesets"
	deleteCAPI     = "DELETE cluster machines"
	patchMAPISet   = "PATCH machine machinesets"
	deleteMAPI     = "DELETE machine machines"
)
