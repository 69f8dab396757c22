//go:build unix

package rigtest

import (
	"runtime"
	"syscall"
	"testing"
	"time"
)

// CPU is the processor time that the whole process uses during work. Unlike
// wall time, it says much the same on a busy machine.
func CPU(b *testing.B, work func()) time.Duration {
	used := func() time.Duration {
		var u syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
			b.Fatal(err)
		}
		return time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	runtime.GC()
	before := used()
	work()
	return used() - before
}
