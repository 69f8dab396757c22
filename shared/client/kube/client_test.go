package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/finding"
)

var sets = Resource{Group: "x.io", Version: "v1", Plural: "sets", Namespace: "ns"}

func clientOf(t *testing.T, server *httptest.Server) *Client {
	t.Helper()
	t.Cleanup(server.Close)
	c, err := New(&rest.Config{Host: server.URL, BearerToken: token})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func refusing(err *apierrors.StatusError) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status := err.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

func TestListFollowsPages(t *testing.T) {
	pages := map[string]string{
		"/apis/x.io/v1/namespaces/ns/sets 250 ":  `{"metadata": {"continue": "b"}, "items": [1, 2]}`,
		"/apis/x.io/v1/namespaces/ns/sets 250 b": `{"metadata": {"continue": "c"}, "items": []}`,
		"/apis/x.io/v1/namespaces/ns/sets 250 c": `{"items": [3]}`,
	}
	c := clientOf(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, pages[r.URL.Path+" "+r.FormValue("limit")+" "+r.FormValue("continue")])
	})))
	got, err := List[int](t.Context(), c, sets)
	if diff := cmp.Diff([]int{1, 2, 3}, got); err != nil || diff != "" {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestANameReachesOneObjectOnly(t *testing.T) {
	paths := make(chan string, 8)
	c := clientOf(t, httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path })))
	for _, name := range []string{"", ".", "..", "../secrets/a"} {
		if err := c.Delete(t.Context(), sets, name, nil); err == nil || len(paths) > 0 {
			t.Fatalf("deleting %q was sent", name)
		}
	}
	if err := errors.Join(c.PatchStatus(t.Context(), sets, "a", 1), c.Delete(t.Context(), Resource{Version: "v1", Plural: "nodes"}, "Node.1", nil)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"/apis/x.io/v1/namespaces/ns/sets/a/status", "/api/v1/nodes/Node.1"}, []string{<-paths, <-paths}); diff != "" {
		t.Error(diff)
	}
}

func TestEachFailureHasItsReason(t *testing.T) {
	var resource schema.GroupResource
	var strayed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer elsewhere.Close()
	forbidden := func(why string) http.Handler { return refusing(apierrors.NewForbidden(resource, "a", errors.New(why))) }
	for name, tc := range map[string]struct {
		handler http.Handler
		read    bool
		want    string
	}{
		"revoked":        {refusing(apierrors.NewUnauthorized("")), true, "CredentialRejected attention"},
		"RBAC":           {forbidden(`User "me" cannot patch resource "sets"`), false, "ClusterForbidden attention"},
		"webhook":        {forbidden(`admission webhook "w" denied the request: ami cannot be changed`), false, "WriteRefused attention"},
		"forbidden read": {forbidden("no"), true, "ClusterForbidden attention"},
		"invalid":        {refusing(apierrors.NewInvalid(schema.GroupKind{}, "a", nil)), false, "WriteRefused attention"},
		"conflict":       {refusing(apierrors.NewConflict(resource, "a", errors.New("changed"))), false, "WriteConflict waiting"},
		"exists":         {refusing(apierrors.NewAlreadyExists(resource, "a")), false, "WriteConflict waiting"},
		"not found":      {refusing(apierrors.NewNotFound(resource, "a")), true, "UnexpectedError attention"},
		"expired page":   {refusing(apierrors.NewResourceExpired("too old")), true, "ClusterUnreachable waiting"},
		"throttled":      {refusing(apierrors.NewTooManyRequests("", 0)), true, "ClusterUnreachable waiting"},
		"web page":       {http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }), true, "ClusterUnreachable attention"},
		"redirect":       {http.RedirectHandler(elsewhere.URL, http.StatusFound), true, "ClusterUnreachable attention"},
		"proxy that echoes": {http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusBadGateway)
		}), true, "ClusterUnreachable waiting"},
	} {
		c := clientOf(t, httptest.NewServer(tc.handler))
		err := c.Patch(t.Context(), sets, "a", 1)
		if tc.read {
			_, err = Get[any](t.Context(), c, sets, "a")
		}
		if err == nil {
			t.Fatalf("%s: no error", name)
		}
		f := finding.FromError("", err)
		if got := fmt.Sprint(f.Reason, " ", f.State); got != tc.want || f.Next == "" || strings.Contains(f.Message, token) || apierrors.IsNotFound(err) != (name == "not found") {
			t.Errorf("%s: got %+v, want %s with a next step and no token", name, f, tc.want)
		}
	}
	if strayed.Load() {
		t.Error("the token followed a redirect to another server")
	}
}

func TestAServerThatCannotBeUsedSaysWhatToCheck(t *testing.T) {
	down := httptest.NewServer(nil)
	down.Close()
	for want, server := range map[string]*httptest.Server{"certificate-authority-data": httptest.NewTLSServer(nil), "`network`": down} {
		_, err := List[any](t.Context(), clientOf(t, server), sets)
		if !finding.Is(err, finding.ClusterUnreachable) || !strings.Contains(finding.FromError("", err).Next, want) {
			t.Errorf("got %v, want advice on %s", err, want)
		}
	}
}
