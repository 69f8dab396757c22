package kube

import (
	"context"
	"errors"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/finding"
)

// signInTimeout leaves a person time to log in with a browser.
const signInTimeout = 2 * time.Minute

// plugin bounds the exec program of a person's own kubeconfig. client-go runs
// it inside a request, under no context, and has no way to stop it.
type plugin struct {
	command string
	// signIn has client-go's credential wrappers with no server behind them.
	signIn  http.RoundTripper
	timeout time.Duration
	// stuck is set once the program was given up. It still holds client-go's lock.
	stuck atomic.Bool
}

func newPlugin(cfg *rest.Config) (*plugin, error) {
	if cfg.ExecProvider == nil {
		return nil, nil
	}
	if isCommandLine(cfg.ExecProvider.Command) {
		return nil, errors.New("its exec command is no program; put arguments under args, and variables under env")
	}
	signIn, err := rest.HTTPWrappersForConfig(cfg, nowhere{})
	return &plugin{command: cfg.ExecProvider.Command, signIn: signIn, timeout: signInTimeout}, err
}

// isCommandLine recognizes arguments or variables where only a program belongs. They may hold a credential, which client-go would quote.
func isCommandLine(command string) bool {
	_, err := exec.LookPath(command)
	return err != nil && strings.ContainsAny(command, "= \t\n")
}

// do signs in first, so that a slow login does not use up the request's own time.
func (p *plugin) do(ctx context.Context, req *rest.Request) ([]byte, error) {
	late := p.failure("it did not finish in " + p.timeout.String())
	if p.stuck.Load() {
		return nil, late
	}
	type answer struct {
		data []byte
		err  error
	}
	done := make(chan answer, 1)
	go func() {
		if resp, err := p.signIn.RoundTrip(&http.Request{URL: req.URL(), Header: http.Header{}}); err != nil {
			done <- answer{err: p.failure(withoutOutput(err))}
		} else {
			resp.Body.Close()
			data, err := send(ctx, req) // runs the program again if the server rejects its token
			done <- answer{data, err}
		}
	}()
	select {
	case a := <-done:
		return a.data, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(p.timeout):
		p.stuck.Store(true)
		return nil, late
	}
}

// withoutOutput keeps client-go from quoting what the program printed, which is a credential.
func withoutOutput(err error) string {
	if strings.Contains(err.Error(), "decoding stdout") {
		return "what it printed is not an ExecCredential of the kubeconfig's apiVersion"
	}
	return err.Error()
}

func (p *plugin) failure(why string) error {
	return finding.Problemf(finding.CredentialRejected, "Log in until `kubectl get nodes` works, then run the command again.",
		"sign in with the kubeconfig's program %s: %s", p.command, why)
}

type nowhere struct{}

func (nowhere) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
