package bootstrap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheFirstCollectionEndsTheHighGOGC(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	collectOftenSoon()
	runtime.GC()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if metrics.Read(percent); percent[0].Value.Uint64() == 50 {
			return
		}
	}
	t.Errorf("GOGC is still %d", percent[0].Value.Uint64())
}
