//go:build e2e

package page

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/sim/programs"
)

// browser is one tab of Chromium. It speaks the DevTools protocol over a pair of pipes, so that no port is opened.
type browser struct {
	to, from *os.File
	answers  *bufio.Reader
	session  string
	serial   int
	// requested lists the addresses that the tab has asked for since it last opened a page.
	requested []string
	loaded    bool
}

type params = map[string]any

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("chromium is not on the PATH; install your system's package")
	}
	// Chromium's helpers write to the profile as they end, which would fail the removal of a t.TempDir.
	profile, err := os.MkdirTemp("", "chromium")
	programs.Must(t, err)
	cmd := exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 { // it will not start as root otherwise
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	programs.Must(t, err)
	from, answers, err := os.Pipe()
	programs.Must(t, err)
	cmd.ExtraFiles = []*os.File{commands, answers}
	programs.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_, _, _, _ = cmd.Wait(), to.Close(), from.Close(), os.RemoveAll(profile)
	})
	_, _ = commands.Close(), answers.Close()

	b := &browser{to: to, from: from, answers: bufio.NewReader(from)}
	var tab struct{ TargetID, SessionID string }
	b.call(t, "Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call(t, "Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call(t, "Page.enable", params{}, nil)
	b.call(t, "Network.enable", params{}, nil)
	return b
}

type message struct {
	ID            int
	Method        string
	Params        struct{ Request struct{ URL string } }
	Result, Error json.RawMessage
}

func (b *browser) next(t *testing.T) (m message) {
	t.Helper()
	programs.Must(t, b.from.SetReadDeadline(time.Now().Add(2*time.Minute)))
	data, err := b.answers.ReadBytes(0)
	programs.Must(t, err)
	programs.Must(t, json.Unmarshal(data[:len(data)-1], &m))
	switch m.Method {
	case "Network.requestWillBeSent":
		b.requested = append(b.requested, m.Params.Request.URL)
	case "Page.loadEventFired":
		b.loaded = true
	case "Page.javascriptDialogOpening":
		t.Fatal("the page ran a script")
	}
	return m
}

func (b *browser) call(t *testing.T, method string, p params, result any) {
	t.Helper()
	b.serial++
	command := params{"id": b.serial, "method": method, "params": p}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	programs.Must(t, err)
	_, err = b.to.Write(append(data, 0))
	programs.Must(t, err)
	m := b.next(t)
	for m.ID != b.serial {
		m = b.next(t)
	}
	if m.Error != nil {
		t.Fatalf("%s: %s", method, m.Error)
	}
	if result != nil {
		programs.Must(t, json.Unmarshal(m.Result, result))
	}
}

func (b *browser) open(t *testing.T, url string) {
	b.loaded, b.requested = false, nil
	for b.call(t, "Page.navigate", params{"url": url}, nil); !b.loaded; {
		b.next(t)
	}
}

func (b *browser) evaluate(t *testing.T, script string, value any) {
	t.Helper()
	var answer struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	if b.call(t, "Runtime.evaluate", params{"expression": script, "returnByValue": true}, &answer); answer.ExceptionDetails != nil {
		t.Fatalf("%s", answer.ExceptionDetails)
	}
	programs.Must(t, json.Unmarshal(answer.Result.Value, value))
}
