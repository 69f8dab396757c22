// Command amiferry runs from a laptop the same code that the stack runs unattended.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, clock: clock.Real{}, loadAWS: awsconfig.Load}
	status := a.run(ctx, os.Args[1:])
	stop()
	os.Exit(status)
}
