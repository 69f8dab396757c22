package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/amiferry/amiferry/shared/finding"
)

// The scripts run with a folder as $1. One that hangs ends when the test removes it.
const (
	hang = `while [ -d "$1" ]; do sleep 0.05; done`
	give = `echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}'`
)

func withPlugin(t *testing.T, script string) *Client {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer good" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "7")
	}))
	t.Cleanup(server.Close)
	c, err := New(&rest.Config{
		Host: server.URL, Timeout: 2 * time.Second, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		ExecProvider: &api.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: api.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", script, "sh", t.TempDir()},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestALoginMayTakeLongerThanARequest(t *testing.T) {
	t.Parallel()
	c := withPlugin(t, "sleep 2.1; "+fmt.Sprintf(give, "good"))
	if got, err := Get[int](t.Context(), c, sets, "a"); got != 7 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestAPluginThatHangsIsGivenUp(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"at once":                hang,
		"after a rejected token": `if [ -e "$1/ran" ]; then ` + hang + `; else touch "$1/ran"; ` + fmt.Sprintf(give, "revoked") + `; fi`,
	} {
		c := withPlugin(t, script)
		c.plugin.timeout = 500 * time.Millisecond
		if _, err := Get[int](t.Context(), c, sets, "a"); !finding.Is(err, finding.CredentialRejected) || !strings.HasSuffix(err.Error(), "program sh: it did not finish in 500ms") {
			t.Errorf("%s: got %v", name, err)
		}
		// A second wait would outlast this request's own time.
		c.plugin.timeout = time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := Get[int](ctx, c, sets, "a"); !finding.Is(err, finding.CredentialRejected) {
			t.Errorf("%s, again: got %v", name, err)
		}
	}
}

func TestAPluginDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Get[int](ctx, withPlugin(t, hang), sets, "a"); !finding.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}

func TestAPluginThatFailsIsNotBlamedOnTheServer(t *testing.T) {
	t.Parallel()
	if _, err := Get[int](t.Context(), withPlugin(t, "exit 3"), sets, "a"); !finding.Is(err, finding.CredentialRejected) || !strings.Contains(err.Error(), "exit code 3") {
		t.Errorf("got %v", err)
	}
}

func TestAWholeCommandLineIsNotQuoted(t *testing.T) {
	t.Parallel()
	for command, shown := range map[string]bool{"get-token --password hunter2": false, "TOKEN=hunter2": false, "/no/get-token\thunter2": false, "no-such-hunter2": true} {
		c, err := New(&rest.Config{Host: "https://127.0.0.1:1", ExecProvider: &api.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: api.NeverExecInteractiveMode, Command: command,
		}})
		if err == nil {
			t.Cleanup(c.Close)
			_, err = Get[int](t.Context(), c, sets, "a")
		}
		if err == nil || finding.Is(err, finding.KubeconfigInvalid) == shown || strings.Contains(err.Error(), "hunter2") != shown {
			t.Errorf("%q: got %v", command, err)
		}
	}
}
