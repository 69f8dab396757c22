//go:build e2e

package clusterapi

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// The kinds of write to a cluster.
const (
	copyTemplate  = "POST infrastructure.cluster.x-k8s.io/awsmachinetemplates"
	patchSet      = "PATCH cluster.x-k8s.io/machinesets"
	deleteMachine = "DELETE cluster.x-k8s.io/machines"
	patchTwin     = "PATCH machine.openshift.io/machinesets"
	deleteTwin    = "DELETE machine.openshift.io/machines"
)

// write is a request of amiferry's that changes something. Its Kind is one of the above, or an action of EC2.
type write struct {
	Kind, Name string
	Accepted   bool
}

// heldWrite waits for the test to send it on, and then to let its answer through.
type heldWrite struct {
	write
	send   func() write
	answer func()
}

// gateway is amiferry's way to AWS and to the cluster. It hands each write to the test's goroutine.
type gateway struct {
	aws    string
	admin  *rest.Config
	writes chan heldWrite
	// secret is the one value in Secrets Manager.
	secret atomic.Pointer[string]
	// hourLater makes the cluster's clock, by which amiferry tells an object's age, seem an hour ahead.
	hourLater atomic.Bool
}

func startGateway(c *cluster) *gateway {
	g := &gateway{writes: make(chan heldWrite)}
	aws := httptest.NewServer(g.holding(awsWrite, g.withSecrets(c.ec2)))
	c.t.Cleanup(aws.Close)
	proxy := c.api.Proxy(c.t)
	proxy.ModifyResponse = func(r *http.Response) error {
		if g.hourLater.Load() {
			r.Header.Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		}
		return nil
	}
	g.aws, g.admin = aws.URL, c.api.Behind(c.t, g.holding(clusterWrite, proxy))
	return g
}

func (g *gateway) holding(writeOf func(*http.Request, []byte) write, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		held := heldWrite{write: writeOf(r, body)}
		if held.Kind == "" {
			next.ServeHTTP(w, r)
			return
		}
		response, answered := httptest.NewRecorder(), make(chan struct{})
		held.answer = func() { close(answered) }
		held.send = func() write {
			next.ServeHTTP(response, r)
			return write{held.Kind, held.Name, response.Code < http.StatusBadRequest}
		}
		for writes := g.writes; ; writes = nil {
			select {
			case writes <- held:
			case <-answered:
				maps.Copy(w.Header(), response.Header())
				w.WriteHeader(response.Code)
				_, _ = response.Body.WriteTo(w)
				return
			case <-r.Context().Done():
				return
			}
		}
	})
}

func awsWrite(_ *http.Request, body []byte) write {
	form, _ := url.ParseQuery(string(body))
	if action := form.Get("Action"); len(ec2sim.Calls{{Action: action}}.Writes()) > 0 {
		return write{Kind: action}
	}
	return write{}
}

func clusterWrite(r *http.Request, body []byte) write {
	path := strings.Split(r.URL.Path, "/") // /apis/GROUP/VERSION/namespaces/NAMESPACE/PLURAL[/NAME]
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || len(path) < 7 || path[1] != "apis" {
		return write{}
	}
	var named metav1.PartialObjectMetadata
	if _ = json.Unmarshal(body, &named); len(path) > 7 {
		named.Name = path[7]
	}
	return write{Kind: r.Method + " " + path[2] + "/" + path[6], Name: named.Name}
}

func (g *gateway) withSecrets(next http.Handler) http.Handler {
	type value struct{ SecretString *string }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Amz-Target") {
		case "secretsmanager.PutSecretValue":
			var put value
			_ = json.NewDecoder(r.Body).Decode(&put)
			g.secret.Store(put.SecretString)
			_, _ = io.WriteString(w, "{}")
		case "secretsmanager.GetSecretValue":
			if stored := g.secret.Load(); stored != nil {
				_ = json.NewEncoder(w).Encode(value{stored})
			} else {
				http.Error(w, `{"__type": "ResourceNotFoundException"}`, http.StatusBadRequest)
			}
		default:
			next.ServeHTTP(w, r)
		}
	})
}
