package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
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
		if metrics.Read(percent); percent[0].Value.Uint64() == 25 {
			return
		}
	}
	t.Errorf("GOGC is still %d", percent[0].Value.Uint64())
}

func TestAnAnswerAndAnErrorLoseTheirControlCharacters(t *testing.T) {
	const hostile = "a\x1b\u009b\u202ez"
	answer, err := plainly(t.Context(), func(context.Context, json.RawMessage) (string, error) { return hostile, nil }, nil)
	if string(answer) != "\"a   z\"\n" || err != nil {
		t.Errorf("got %q, %v", answer, err)
	}
	_, err = plainly(t.Context(), func(context.Context, json.RawMessage) (string, error) { return "", errors.New(hostile) }, nil)
	if err == nil || err.Error() != "a   z" {
		t.Errorf("got %q", err)
	}
}
