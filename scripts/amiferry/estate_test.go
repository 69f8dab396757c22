package main

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// estate is a laptop with two broken clusters, prod and staging, whose
// kubeconfigs are stored under those names. The files prod.kc and staging.kc
// reach them at other addresses. kubectl points at neither.
type estate struct {
	*laptop
	prod, staging *rig.Cluster

	mu      sync.Mutex
	secrets map[string]string
}

func newEstate(t testing.TB, prodSettings string) *estate {
	e := &estate{laptop: newLaptop(t), secrets: map[string]string{}}
	e.services = e
	e.prod, e.staging = e.install("prod"), e.install("staging")
	e.configure(prodSettings)
	return e
}

// install adds a broken cluster.
func (e *estate) install(name string) *rig.Cluster {
	c, err := e.Install(e.t.Context(), name, okdsim.Options{InfraID: name + "-abcde", Stream: e.release.JSON})
	programs.Must(e.t, err)
	programs.Must(e.t, c.AddSet(e.t.Context(), okdsim.Set{Name: "worker", AMI: okd.AMI{ID: e.source}, Replicas: 1}))
	c.API.Admit = func(object *unstructured.Unstructured) error {
		if object.GetKind() == "Secret" {
			object.Object["data"] = map[string]any{"token": base64.StdEncoding.EncodeToString([]byte("made-up-" + name))}
		}
		return nil
	}
	e.secrets[name] = string(programs.Kubeconfig(e.t, e.serve(c)))
	e.write(name+".kc", string(programs.Kubeconfig(e.t, e.serve(c))))
	return c
}

func (e *estate) configure(prodSettings string) {
	e.write("amiferry.yaml", "region: eu-west-1\nclusters:\n- {name: staging, kubeconfigSecret: staging}\n- {name: prod, kubeconfigSecret: prod, "+prodSettings+"}\n")
}

// serve gives a cluster one more address.
func (e *estate) serve(c *rig.Cluster, certificates ...tls.Certificate) *rest.Config {
	server := httptest.NewUnstartedServer(withApply(c.API))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: certificates}, log.New(io.Discard, "", 0)
	server.StartTLS()
	e.t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, BearerToken: "made-up", TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

// ServeHTTP adds Secrets Manager to the simulator.
func (e *estate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action, ok := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "secretsmanager.")
	if !ok {
		e.EC2.ServeHTTP(w, r)
		return
	}
	var in struct{ SecretID, Name, SecretString string }
	_ = json.NewDecoder(r.Body).Decode(&in)
	e.mu.Lock()
	defer e.mu.Unlock()
	value, exists := e.secrets[in.SecretID]
	switch {
	case action == "CreateSecret", action == "PutSecretValue" && exists:
		e.secrets[in.SecretID+in.Name] = in.SecretString
	case !exists:
		http.Error(w, `{"__type": "ResourceNotFoundException"}`, http.StatusBadRequest)
		return
	case action == "DeleteSecret":
		delete(e.secrets, in.SecretID)
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"SecretString": value})
}

// untouched fails if amiferry wrote to any of the clusters since the last look.
func (e *estate) untouched(clusters ...*rig.Cluster) {
	e.t.Helper()
	for _, c := range clusters {
		if writes := eksaWrites(c.API); len(writes) > 0 {
			e.t.Errorf("%s was written to: %v", c.InfraID, writes)
		}
	}
}
