// Package kubesim is an in-memory Kubernetes API server for the demo and for
// tests that need no more than resource versions, merge patches, paging and the
// status subresource. It has no schemas and no RBAC: make e2e covers those.
package kubesim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/sim"
)

// Server is one cluster's API.
type Server struct {
	// Admit, if set, may refuse an object on create or update, as a webhook does.
	Admit func(object *unstructured.Unstructured) error
	// Validate, if set, may deny a write, as an admission policy does.
	Validate func(Write) error
	// Before, if set, runs ahead of each request, and may fail it with an API error.
	Before func(Request) error
	// LoseAnswer, if set, picks the requests of amiferry that take effect, and end in a gateway's time-out.
	LoseAnswer func(method string) bool
	// Name goes into every UID, so that two servers' differ.
	Name string

	clock     clock.Clock
	mu        sync.Mutex
	release   string
	version   int
	deletions int
	objects   map[key]*unstructured.Unstructured
	// encoded spares reads the encoding, which is most of their cost.
	encoded  map[key]json.RawMessage
	requests []Request
}

// Request is one request that the server has seen.
type Request struct {
	Manager, Method, Plural, Name string
	// Group tells apart the resources of one name.
	Group string
}

// Writes reports whether the request may change something.
func (r Request) Writes() bool { return r.Method != http.MethodGet }

type key struct{ group, plural, namespace, name string }

// New makes an empty server.
func New(c clock.Clock) *Server {
	return &Server{clock: c, release: "1.34", objects: map[key]*unstructured.Unstructured{}, encoded: map[key]json.RawMessage{}}
}

// Config connects a client to the server in this process.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: sim.Transport{Handler: s}}
}

// SetVersion upgrades the server to a version of Kubernetes, such as 1.35.
func (s *Server) SetVersion(version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release = version
}

// Version changes whenever an object does.
func (s *Server) Version() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version + s.deletions
}

// Restore stores an object as another server had it, with its UID, managers and status.
func (s *Server) Restore(r kube.Resource, saved []byte) error {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(saved); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.commit(key{r.Group, r.Plural, r.Namespace, object.GetName()}, object)
	return err
}

// TakeRequests returns and forgets the requests so far, keeping only amiferry's.
func (s *Server) TakeRequests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.requests
	s.requests = nil
	return slices.DeleteFunc(taken, func(r Request) bool { return r.Manager != kube.Manager })
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := s.serve(r)
	if s.LoseAnswer != nil && r.UserAgent() == kube.Manager && s.LoseAnswer(r.Method) {
		err = apierrors.NewTimeoutError("the answer was lost", 0)
	}
	w.Header().Set("Date", s.clock.Now().UTC().Format(http.TimeFormat))
	if err != nil {
		status := apierrors.NewBadRequest(err.Error()).ErrStatus
		if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
			status = known.ErrStatus
		}
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(status.Code))
		body, _ = json.Marshal(status)
	}
	_, _ = w.Write(body)
}

func (s *Server) serve(r *http.Request) ([]byte, error) {
	k, status := route(r.URL.Path)
	manager, _, _ := strings.Cut(r.UserAgent(), "/")
	request := Request{Manager: manager, Method: r.Method, Plural: k.plural, Name: k.name, Group: k.group}
	body, err := io.ReadAll(r.Body)
	if err == nil && s.Before != nil {
		err = s.Before(request)
	}
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	stored := s.objects[k]
	switch {
	case r.URL.Path == "/version":
		major, minor, _ := strings.Cut(s.release, ".")
		return json.Marshal(version.Info{Major: major, Minor: minor + "+"}) // as EKS writes it
	case (k.plural == "" || k.optional() && r.Method != http.MethodPost) && !s.serves(k.group):
		return nil, apierrors.NewNotFound(k.resource(), "")
	case r.Method == http.MethodPost:
		return s.create(k, manager, body)
	case k.name == "":
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		return s.list(k, limit, r.URL.Query().Get("continue"))
	case stored == nil:
		return nil, apierrors.NewNotFound(k.resource(), k.name)
	case r.Method == http.MethodPatch:
		return s.patch(k, manager, body, status)
	case r.Method == http.MethodDelete:
		return s.delete(k, body)
	}
	return s.encoded[k], nil
}

// serves stands in for discovery: with no CRDs, a group exists while it has an object.
func (s *Server) serves(group string) bool {
	for k := range s.objects {
		if k.group == group {
			return true
		}
	}
	return false
}

func route(path string) (k key, status bool) {
	parts := append(strings.Split(strings.Trim(path, "/"), "/"), make([]string, 8)...)
	if parts[0] == "apis" {
		k.group, parts = parts[1], parts[1:]
	}
	if parts = parts[2:]; parts[0] == "namespaces" && parts[2] != "" {
		k.namespace, parts = parts[1], parts[2:]
	}
	k.plural, k.name = parts[0], parts[1]
	return k, parts[2] == "status"
}

// optional holds for Cluster API in OpenShift, which few clusters serve.
func (k key) optional() bool { return k.namespace == "openshift-cluster-api" }

func (k key) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.group, Resource: k.plural}
}

func (k key) conflict() error {
	return apierrors.NewConflict(k.resource(), k.name, errors.New("the object has been modified"))
}

func (s *Server) list(k key, limit int, after string) ([]byte, error) {
	found := map[string]json.RawMessage{}
	for other, object := range s.encoded {
		at := other.namespace + "/" + other.name
		if other.resource() == k.resource() && (k.namespace == "" || k.namespace == other.namespace) && at > after {
			found[at] = object
		}
	}
	names, next := slices.Sorted(maps.Keys(found)), ""
	if limit > 0 && len(names) > limit {
		names, next = names[:limit], names[limit-1]
	}
	items := make([][]byte, len(names))
	for i, name := range names {
		items[i] = found[name]
	}
	// json.Marshal would parse each item again.
	meta, err := json.Marshal(metav1.ListMeta{Continue: next})
	return fmt.Appendf(nil, `{"metadata":%s,"items":[%s]}`, meta, bytes.Join(items, []byte(","))), err
}

func (s *Server) create(k key, manager string, body []byte) ([]byte, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	k.name = object.GetName()
	if s.objects[k] != nil {
		return nil, apierrors.NewAlreadyExists(k.resource(), k.name)
	}
	delete(object.Object, "status")
	object.SetNamespace(k.namespace)
	object.SetUID(types.UID(fmt.Sprintf("%suid-%d", s.Name, s.version)))
	object.SetCreationTimestamp(metav1.NewTime(s.clock.Now()))
	return s.store(k, manager, &unstructured.Unstructured{}, object)
}

func (s *Server) patch(k key, manager string, body []byte, statusOnly bool) ([]byte, error) {
	old, before := s.objects[k], s.encoded[k]
	after, err := jsonpatch.MergePatch(before, body)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(after); err != nil {
		return nil, err
	}
	if v := object.GetResourceVersion(); v != "" && v != old.GetResourceVersion() {
		return nil, k.conflict()
	}
	status := old.Object["status"]
	if statusOnly {
		status, object = object.Object["status"], old.DeepCopy()
	}
	delete(object.Object, "status")
	if status != nil {
		object.Object["status"] = status
	}
	if reflect.DeepEqual(old.Object, object.Object) {
		return before, nil
	}
	if statusOnly {
		return s.commit(k, object)
	}
	return s.store(k, manager, old, object)
}

func (s *Server) store(k key, manager string, old, object *unstructured.Unstructured) ([]byte, error) {
	if err := s.admit(k, manager, object); err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(old.Object["spec"], object.Object["spec"]) {
		object.SetGeneration(old.GetGeneration() + 1)
		object.SetManagedFields(ownChanges(old, object, manager, s.clock.Now()))
	}
	return s.commit(k, object)
}

func (s *Server) commit(k key, object *unstructured.Unstructured) ([]byte, error) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	data, err := object.MarshalJSON()
	if err == nil {
		s.objects[k], s.encoded[k] = object, data
	}
	return data, err
}

func (s *Server) delete(k key, body []byte) ([]byte, error) {
	var options metav1.DeleteOptions
	if err := json.Unmarshal(body, &options); err != nil {
		return nil, err
	}
	object := s.objects[k]
	if p := options.Preconditions; p != nil &&
		(p.UID != nil && *p.UID != object.GetUID() || p.ResourceVersion != nil && *p.ResourceVersion != object.GetResourceVersion()) {
		return nil, k.conflict()
	}
	s.deletions++
	delete(s.objects, k)
	delete(s.encoded, k)
	return object.MarshalJSON()
}
