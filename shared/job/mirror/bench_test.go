//go:build unix

package mirror_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// BenchmarkMirrors is an idle sweep of mirrors with three releases each.
func BenchmarkMirrors(b *testing.B) {
	for _, count := range []int{30, 120} {
		b.Run(fmt.Sprint(count, " mirrors"), func(b *testing.B) {
			r, _ := ft.Large(b, count, 3)
			sweepAll(b.Context(), r) // takes the claims over, and publishes
			r.EC2.TakeCalls()
			peak := ft.InFlight(r.EC2, 50*time.Millisecond)
			cpu := ft.CPU(b, func() {
				if n := countReason(sweepAll(b.Context(), r), finding.Published); n != count {
					b.Fatalf("%d mirrors are published", n)
				}
			})
			b.ReportMetric(cpu.Seconds(), "cpu-s")
			b.ReportMetric(float64(len(r.EC2.TakeCalls())), "calls")
			b.ReportMetric(float64(peak()), "in-flight")
			b.ReportMetric(0, "ns/op")
		})
	}
}
