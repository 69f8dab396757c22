package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
)

// wire carries HTTP requests through the gate to a simulator.
type wire struct {
	*world
	service service
	place   string
	server  http.Handler
}

func (t wire) RoundTrip(req *http.Request) (*http.Response, error) {
	c := &call{service: t.service, place: t.place, action: req.Method}
	if req.Body != nil {
		defer req.Body.Close()
		c.body, _ = io.ReadAll(req.Body) // from memory
	}
	switch t.service {
	case awsService:
		c.account, c.place, _ = ec2sim.Scope(req)
		c.role = req.Header.Get("X-Amz-Security-Token")
		_, c.action, _ = strings.Cut(req.Header.Get("X-Amz-Target"), ".")
		if _, operation, isCBOR := strings.Cut(req.URL.Path, "/operation/"); isCBOR {
			c.action = operation
		} else if c.action == "" {
			c.action = field(c.body, "Action=", "&")
		}
		if c.action == "AssumeRole" {
			c.account = field(c.body, "iam%3A%3A", "%3A")
		}
		c.writes = len(ec2sim.Calls{{Action: c.action}}.Writes()) > 0
		if eks := groupsim.Parse(req); eks.Cluster != "" {
			c.action, c.object, c.writes = eks.Action, req.URL.RequestURI(), eks.Action == groupsim.UpdateVersion
		}
	case kubeService:
		parts := strings.Split(req.URL.Path, "/")
		if last := len(parts) - 1; c.action == http.MethodGet && req.URL.Query().Has("limit") {
			c.action = "LIST " + parts[last]
		} else if c.action == http.MethodPost {
			c.action = "POST " + parts[last]
		} else {
			c.action, c.object = c.action+" "+parts[last-1], parts[last]
		}
		if slices.Contains(parts, capisim.Namespace) {
			c.action += inClusterAPI
		}
		c.writes = req.Method != http.MethodGet
	case webService:
		c.object = req.URL.Path
	case azureService:
		c.action, c.object = describeAzure(req)
		c.writes = req.Method == http.MethodPut
	}

	recorder := httptest.NewRecorder()
	c.perform = func() {
		t.sabotage.request(c)
		sent := req.WithContext(context.Background())
		t.sabotage.aim(c, sent)
		sent.Body = io.NopCloser(bytes.NewReader(c.body))
		if (t.service == webService || t.service == azureService) && c.fault == refused {
			recorder.WriteHeader(http.StatusServiceUnavailable)
		} else {
			t.server.ServeHTTP(recorder, sent)
		}
		c.status, c.reply = recorder.Code, recorder.Body.Bytes()
		if c.fault == garbled {
			c.reply[len(c.reply)/2]++
		}
	}
	if err := t.gate(req.Context(), c); err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: c.status, Header: recorder.Header(), Request: req, ContentLength: -1,
		Body: io.NopCloser(bytes.NewReader(t.sabotage.reply(c))),
	}, nil
}

// client-go warns of a transport that lacks these two.
func (wire) CloseIdleConnections()       {}
func (wire) CancelRequest(*http.Request) {}

// field returns the text between two marks.
func field(text []byte, from, to string) string {
	_, rest, _ := bytes.Cut(text, []byte(from))
	value, _, _ := bytes.Cut(rest, []byte(to))
	return string(value)
}

func (w *world) connect(ctx context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
	if _, err := (services{w}).Read(ctx, c.KubeconfigSecret); err != nil {
		return nil, nil, err
	}
	if !invocationOf(ctx).reaches(c.Name) {
		return nil, nil, finding.Problemf(finding.ClusterUnreachable, "Reach it from its own network.", "there is no route to cluster %s", c.Name)
	}
	api := w.apis[c.Name]
	cfg := api.Config()
	// A cluster with no id goes by its address, so each needs its own.
	cfg.Host, cfg.Transport = "http://"+c.Name+".localhost", wire{w, kubeService, c.Name, api}
	client, err := kube.New(cfg)
	return client, nil, err
}

// page is the answer to a LIST.
type page[T any] struct{ Items []T }

// replyOf reads an API server's answer as it gave it, before any sabotage.
func replyOf[T any](w *world, c *call) (value T) {
	w.must(json.Unmarshal(c.reply, &value))
	return value
}
