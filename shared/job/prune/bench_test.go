//go:build unix

package prune_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// BenchmarkPrune deletes all but the newest of one mirror's copies.
func BenchmarkPrune(b *testing.B) {
	for _, count := range []int{1000, 4000} {
		b.Run(fmt.Sprint(count, " copies"), func(b *testing.B) {
			r, _ := ft.Large(b, 1, count)
			cpu := ft.CPU(b, func() { pruneHome(b.Context(), r) })
			if left := len(r.EC2.Copies(ft.Home)); left != 1 {
				b.Fatalf("%d copies are left", left)
			}
			calls := r.EC2.TakeCalls()
			b.ReportMetric(cpu.Seconds(), "cpu-s")
			b.ReportMetric(float64(len(calls)), "calls")
			b.ReportMetric(float64(slices.IndexFunc(calls, func(c ec2sim.Call) bool { return c.Action == "DeregisterImage" })), "calls-before-deleting")
			b.ReportMetric(0, "ns/op")
		})
	}
}
