package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/amiferry/amiferry/shared/awsconfig"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/discover"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/kube"
	"github.com/amiferry/amiferry/shared/ledger"
	"github.com/amiferry/amiferry/shared/notify"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/trigger"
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
		_, c.place, _ = ec2sim.Scope(req)
		if _, c.action, _ = strings.Cut(req.Header.Get("X-Amz-Target"), "."); c.action == "" {
			c.action = field(c.body, "Action=", "&")
		}
		c.writes = len(ec2sim.Calls{{Action: c.action}}.Writes()) > 0
	case kubeService:
		parts := strings.Split(req.URL.Path, "/")
		if last := len(parts) - 1; c.action == http.MethodGet && req.URL.Query().Has("limit") {
			c.action = "LIST " + parts[last]
		} else {
			c.action, c.object = c.action+" "+parts[last-1], parts[last]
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
	api := w.apis[c.Name]
	cfg := api.Config()
	cfg.Transport = wire{w, kubeService, c.Name, api}
	client, err := kube.New(cfg)
	return client, nil, err
}

// services stands in for the table, the secrets, the topic, the queue and the bus.
type services struct{ *world }

// ask waits as long as the SDK would, over all its tries.
func ask[T any](ctx context.Context, s services, c *call, do func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(retry.DefaultMaxAttempts)*attemptTimeout)
	defer cancel()
	var answer, nothing T
	failure := errRefused
	c.perform = func() {
		if c.fault != refused {
			answer, failure = do()
		}
	}
	err := s.gate(ctx, c)
	if c.service == ledgerService && !c.by.killed && (err != nil || c.fault == refused) {
		c.by.ledgerFailed.Store(true)
	}
	if err != nil {
		return nothing, err
	}
	return answer, failure
}

func (s services) send(ctx context.Context, c *call, do func() error) error {
	_, err := ask(ctx, s, c, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

type table struct{ services }

func (t table) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	return ask(ctx, t.services, &call{service: ledgerService, action: "get " + kind, object: name},
		func() (ledger.Item, error) { return t.ledger.Get(ctx, kind, name) })
}

func (t table) List(ctx context.Context, kind string) ([]ledger.Item, error) {
	return ask(ctx, t.services, &call{service: ledgerService, action: "list " + kind},
		func() ([]ledger.Item, error) { return t.ledger.List(ctx, kind) })
}

func (t table) Put(ctx context.Context, item ledger.Item) error {
	// Noting the time of a sweep is all that a settled system may write.
	c := &call{service: ledgerService, action: "put " + item.Kind, object: item.Name, writes: item.Kind != ledger.Sweeps(nil).Kind}
	return t.send(ctx, c, func() error { return t.ledger.Put(ctx, item) })
}

// Read gives a SAS for every secret. A cluster's connection needs only the call.
func (s services) Read(ctx context.Context, id string) ([]byte, error) {
	err := s.send(ctx, &call{service: secretService, action: "read", object: id}, func() error { return nil })
	return []byte("sp=rw&sig=made-up"), awsconfig.Explain("read secret "+id, err)
}

func (s services) Publish(ctx context.Context, m notify.Message) error {
	c := &call{service: snsService, action: "publish", writes: true}
	return s.send(ctx, c, func() error {
		s.read(c.by, s.sabotage.message(m))
		return nil
	})
}

func (s services) Send(ctx context.Context, messages []triage.Message) error {
	return s.send(ctx, &call{service: queueService, action: "send"}, func() error {
		for _, m := range messages {
			s.enqueue(m)
		}
		return nil
	})
}

func (s services) Put(ctx context.Context, events []discover.Announcement) error {
	if len(events) == 0 {
		return nil // the real bus is not called either
	}
	return s.send(ctx, &call{service: busService, action: "put"}, func() error {
		for _, e := range events {
			detail, err := json.Marshal(e.Detail)
			if err != nil {
				return err
			}
			target := map[string]function{trigger.TypeImageDiscovered: copyFunction, trigger.TypeVHDDiscovered: stageFunction}[e.Type]
			s.emit(e.Type, s.events.Envelope(home, trigger.Source, e.Type, detail), target)
		}
		return nil
	})
}
