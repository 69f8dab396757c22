package programs

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"regexp"
	"sort"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/sim"
)

// OnClock returns an administrator's config for a proxy, through which the server
// seems to keep a virtual clock. kube-apiserver stamps objects with the real time,
// so the proxy replaces each such stamp in JSON with what the clock said then.
// The clock must stay apart from the real time.
func (s *APIServer) OnClock(t testing.TB, clock *sim.Clock) *rest.Config {
	t.Helper()
	line := &timeline{steps: []step{{s.started.Truncate(time.Second), clock.Now()}}}
	clock.OnAdvance(func() { line.advance(clock.Now()) })

	proxy := s.Proxy(t)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Header.Set("Date", clock.Now().UTC().Format(http.TimeFormat))
		r.Body = &restamped{Closer: r.Body, lines: bufio.NewReader(r.Body), timeline: line}
		return nil
	}
	return s.Behind(t, proxy)
}

// step says what the virtual clock shows from a real second on.
type step struct{ from, virtual time.Time }

type timeline struct {
	mu    sync.Mutex
	steps []step
}

// advance takes effect at the next second, since stamps have no finer unit. A
// jump of minutes waits for it, so that nothing after the jump seems that much older.
func (l *timeline) advance(virtual time.Time) {
	from := time.Now().Truncate(time.Second).Add(time.Second)
	l.mu.Lock()
	jump := virtual.Sub(l.steps[len(l.steps)-1].virtual)
	l.steps = append(l.steps, step{from, virtual})
	l.mu.Unlock()
	if jump >= time.Minute {
		time.Sleep(time.Until(from))
	}
}

var stamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`)

// restamp keeps the text's length.
func (l *timeline) restamp(text []byte) []byte {
	const layout = `"` + time.RFC3339 + `"`
	l.mu.Lock()
	defer l.mu.Unlock()
	return stamp.ReplaceAllFunc(text, func(found []byte) []byte {
		at, err := time.Parse(layout, string(found))
		next := sort.Search(len(l.steps), func(i int) bool { return l.steps[i].from.After(at) })
		if err != nil || next == 0 || time.Until(at) > time.Hour {
			return found
		}
		return l.steps[next-1].virtual.UTC().AppendFormat(nil, layout)
	})
}

// restamped reads a line at a time, which is one event of a watch.
type restamped struct {
	io.Closer
	lines    *bufio.Reader
	timeline *timeline
	ready    bytes.Reader
}

func (r *restamped) Read(p []byte) (int, error) {
	if r.ready.Len() == 0 {
		line, err := r.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		r.ready.Reset(r.timeline.restamp(line))
	}
	return r.ready.Read(p)
}
