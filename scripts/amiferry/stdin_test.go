package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

// idleTerminal is standard input at which someone presses Ctrl-C and types nothing.
type idleTerminal struct {
	interrupt func()
	closed    <-chan struct{}
}

func (r idleTerminal) Read([]byte) (int, error) {
	r.interrupt()
	<-r.closed
	return 0, io.EOF
}

func TestCtrlCEndsAWaitForInput(t *testing.T) {
	var out strings.Builder
	ctx, interrupt := context.WithCancel(t.Context())
	a := &app{stdin: idleTerminal{interrupt, t.Context().Done()}, stdout: &out, stderr: &out}
	if status := a.run(ctx, []string{"check", "-f", "-"}); status != exitError || !strings.Contains(out.String(), "standard input: interrupted") {
		t.Errorf("status %d after:\n%s", status, &out)
	}
	if err := a.confirm("Go on?"); !errors.Is(err, errRemains) {
		t.Errorf("the question was answered with %v", err)
	}
}
