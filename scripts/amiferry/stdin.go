package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// interruptible gives up a read on Ctrl-C. The signal is caught, so a read of
// the terminal would otherwise go on waiting.
type interruptible struct {
	ctx  context.Context
	from io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	var n int
	buffer, done := make([]byte, len(p)), make(chan error, 1) // a read that is given up may still fill its buffer
	go func() {
		var err error
		n, err = r.from.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, errors.New("interrupted")
	}
}

// confirm asks a question on standard error. Anything but yes is no.
func (a *app) confirm(question string) error {
	fmt.Fprintf(a.stderr, "%s [y/N] ", finding.Plain(question))
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	fmt.Fprintln(a.stderr, "\nNothing was changed. --yes answers for you.")
	return errRemains
}
