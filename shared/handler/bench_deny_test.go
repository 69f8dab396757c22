package handler_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// realPauses is the simulator's clock, with pauses that take their time.
type realPauses struct{ clock.Clock }

func (realPauses) Sleep(ctx context.Context, d time.Duration) error {
	return clock.Real{}.Sleep(ctx, d)
}

// BenchmarkDeny times a deny until the last of 900 sets in 300 clusters is back, with the workers that the stack has for them.
func BenchmarkDeny(b *testing.B) {
	const bad = "9.0.20250910-0"
	o := newOrganization(b)
	next, err := okdsim.Publish(o.EC2, okdsim.Stream(bad))
	for i, c := range o.clusters {
		o.Config.Clusters[i].Canary = new(false)
		err = errors.Join(err, c.SetStream(b.Context(), next.JSON))
	}
	must(b, err)
	for range 2 {
		_, err = o.Sweep(b.Context())
		must(b, err)
	}

	o.Own = realPauses{o.Clock}
	var back atomic.Int64
	start := time.Now()
	cpu := rigtest.CPU(b, func() {
		_, err = o.Give(b.Context(), control.Control{Kind: control.Deny, Target: bad, Comment: "pods lose DNS"}, 0)
		must(b, err)
		b.ReportMetric(time.Since(start).Seconds(), "stored-s")
		for _, e := range o.TakeEvents() {
			_, err := o.Triage(b.Context(), e)
			must(b, err)
		}
		queue := make(chan triage.Message, clusterCount)
		for _, m := range o.TakeWakeups() {
			queue <- m
		}
		close(queue)
		var workers errgroup.Group
		for range workerCount {
			workers.Go(func() error {
				h := reconcile.New(o.Organization(env.Reconcile), o.connect, nil, o.Notifier)
				for m := range queue {
					body, _ := json.Marshal(m.Wakeup)
					response, err := h.Handle(b.Context(), fmt.Appendf(nil, `{"Records": [{"body": %q}]}`, body))
					if err != nil {
						return err
					}
					back.Add(int64(len(slices.DeleteFunc(response.Findings, func(f finding.Finding) bool {
						return f.State != finding.Changed || f.Reason != finding.ImageDenied
					}))))
				}
				return nil
			})
		}
		must(b, workers.Wait())
	})
	if back.Load() != 3*clusterCount {
		b.Fatalf("%d sets went back", back.Load())
	}
	b.ReportMetric(time.Since(start).Seconds(), "last-back-s")
	b.ReportMetric(cpu.Seconds(), "cpu-s")
	b.ReportMetric(0, "ns/op")
}
