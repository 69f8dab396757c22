package triage

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/sim"
)

type drillQueue struct {
	sent []event.Wakeup
	err  error
}

func (q *drillQueue) Send(_ context.Context, messages []Message) error {
	for _, m := range messages {
		q.sent = append(q.sent, m.Wakeup)
	}
	return q.err
}

func TestDrill(t *testing.T) {
	later := noon.Add(3 * time.Second)
	drill := []event.Wakeup{{Drill: "A1", Cause: event.CauseDrill}}
	for name, tc := range map[string]struct {
		call     string
		open     bool
		queueErr error
		sent     []event.Wakeup
		record   ledger.Drill
	}{
		"it wakes no cluster":   {"DescribeImages", true, nil, drill, ledger.Drill{Open: true, Called: noon, Triaged: later}},
		"nobody waits for it":   {"DescribeImages", false, nil, nil, ledger.Drill{}},
		"a failure is recorded": {"DescribeImages", true, errors.New("denied"), drill, ledger.Drill{Open: true, Called: noon, Triaged: later, Failure: "denied"}},
		"a launch is never one": {"RunInstances", true, nil, []event.Wakeup{{Cluster: "okd", Cause: event.CauseLaunch}}, ledger.Drill{Open: true}},
	} {
		t.Run(name, func(t *testing.T) {
			queue := &drillQueue{err: tc.queueErr}
			h := Handler{Config: clusters, Queue: queue, Clock: sim.NewClock(later), Ledger: &ledger.Memory{}}
			drills := ledger.Drills(h.Ledger)
			drills.Update(t.Context(), "A1", func(d *ledger.Drill) { d.Open = tc.open })
			events := sim.Events{Now: func() time.Time { return noon }}
			call := fmt.Appendf(nil, `{"eventName": %q, "errorCode": "Client.InvalidAMIID.NotFound", "userAgent": "aws-sdk-go-v2/1 amiferry-drill/A1 m/E"}`, tc.call)
			if _, err := h.Handle(t.Context(), events.Envelope(home, "aws.ec2", event.TypeAPICall, call)); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.sent, queue.sent) + cmp.Diff(tc.record, drills.Get(t.Context(), "A1")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
