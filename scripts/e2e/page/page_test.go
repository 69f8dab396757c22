//go:build e2e

package page

import (
	"bytes"
	_ "embed"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/app/status/page"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/demo"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

var shots = flag.String("shots", "", "keep the screenshots and PDFs in this `folder`")

//go:embed measure.js
var measure string

const markup = `"'></td></style><img src=x onerror=alert(1)><script>alert(1)</script>`

// fleetOf makes up a status. Every name and message in it ends with a suffix.
func fleetOf(clusters int, suffix string) status.Status {
	now := time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC)
	s := status.Status{At: now, Clusters: clusters, MoreChanges: true}
	s.Controls = []status.Control{{Kind: control.Deny, Target: "al2023@v20260801" + suffix, Comment: "Pods lose DNS after an hour" + suffix, Actor: "arn:aws:iam::111122223333:user/sam" + suffix, At: now}}
	stages := []rollout.Standing{{Stage: rollout.Joined}, {Stage: rollout.After, After: []string{"team-000" + suffix}}, {Stage: rollout.Window, Until: now}, {Stage: rollout.Joined}, {Stage: rollout.Canary}, {Stage: rollout.Failed}}
	for i := range clusters {
		name, total, age := fmt.Sprintf("team-%03d%s", i, suffix), 12+i*37%200, 20+i*i%7*i%9*55
		standing, moved := stages[i%len(stages)], 0
		if standing.Stage == rollout.Joined {
			moved = total / (1 + i%4)
		}
		on := func(days, nodes int, standing rollout.Standing) status.Release {
			built := now.AddDate(0, 0, -days)
			r := rollout.Release{Line: "al2023", Version: "al2023@" + built.Format("v20060102") + suffix, Arch: image.X86}
			if nodes > 0 {
				s.Ages.Images = append(s.Ages.Images, status.Aged{Cluster: name, Release: r.Version, Built: built, Nodes: nodes})
			}
			return status.Release{Progress: rollout.Progress{Release: r, Standing: standing, Wanted: days == 7}, Nodes: nodes, NodesTotal: total}
		}
		s.Rollouts = append(s.Rollouts, status.Rollout{Cluster: name, Releases: []status.Release{on(7, moved, standing), on(age, total-moved, stages[0])}})
		f := finding.Finding{Cluster: name, Object: "ec2nodeclass/default" + suffix, State: finding.Warning, Reason: finding.EditProposed, Message: "A newer release is out." + suffix, Next: "amiferry edit --cluster " + name}
		if i%7 == 1 {
			f.State, f.Reason = finding.Attention, finding.NodesNotJoining
		}
		if i%2 == 1 {
			s.Findings = append(s.Findings, f)
		}
		if f.From, f.To = "al2023@v20260812", "al2023@v20260825"+suffix; i < 10 {
			s.Changes = append(s.Changes, history.Change{At: now, Actor: s.Controls[0].Actor, Finding: f})
		}
	}
	s.Ages.Images = append(s.Ages.Images, status.Aged{Cluster: "team-000" + suffix, Nodes: 2})
	return s
}

// medium is where the page is read.
type medium struct {
	name, media, scheme string
	width, height       int
}

func TestThePageReadsWell(t *testing.T) {
	company, err := demo.Fleet(t.Context())
	programs.Must(t, err)
	b := startBrowser(t)
	for name, s := range map[string]status.Status{
		"demo": company, "3": fleetOf(3, ""), "300": fleetOf(300, ""), "hostile": fleetOf(3, markup+"\u202e\x1b[2J"+strings.Repeat("W", 120)),
	} {
		var html bytes.Buffer
		programs.Must(t, page.Write(&html, s))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(html.Bytes()) }))
		t.Cleanup(server.Close)
		for _, m := range []medium{
			{"light", "screen", "light", 1200, 800}, {"dark", "screen", "dark", 1200, 800}, {"phone", "screen", "light", 360, 740},
			{"paper", "print", "dark", 688, 1000}, // A4, less its margins
		} {
			t.Run(name+"-"+m.name, func(t *testing.T) { judge(t, b, server.URL+"/", s, m) })
		}
	}
}

func judge(t *testing.T, b *browser, url string, s status.Status, m medium) {
	b.call(t, "Emulation.setDeviceMetricsOverride", params{"width": m.width, "height": m.height, "deviceScaleFactor": 1, "mobile": m.name == "phone"}, nil)
	b.call(t, "Emulation.setEmulatedMedia", params{"media": m.media, "features": []params{{"name": "prefers-color-scheme", "value": m.scheme}}}, nil)
	b.open(t, url)
	var got struct {
		Width, Height, Spilled, Foreign, Rows, Shapeless int
		Dark                                             bool
		Contrast                                         float64
		Text                                             string
	}
	b.evaluate(t, measure, &got)
	keep(t, b, m, got.Height)

	hostile, paper := strings.Contains(s.Rollouts[0].Cluster, markup), m.media == "print"
	if !slices.Equal(b.requested, []string{url}) {
		t.Errorf("it asked for %v", b.requested)
	}
	if got.Width > m.width || got.Spilled > 0 {
		t.Errorf("it is %d wide in %d, and %d cells spill over", got.Width, m.width, got.Spilled)
	}
	if got.Dark != (m.name == "dark") || got.Contrast < 4.5 || got.Shapeless > 0 {
		t.Errorf("dark: %t; the least contrast is %.1f; %d signs have only a colour", got.Dark, got.Contrast, got.Shapeless)
	}
	if got.Foreign > 0 || strings.Contains(got.Text, markup) != hostile || strings.ContainsAny(got.Text, "\u202e\x1b") {
		t.Errorf("a name did not stay text: %d foreign elements", got.Foreign)
	}
	if paper && got.Rows != len(s.Rollouts) {
		t.Errorf("%d of %d clusters are printed", got.Rows, len(s.Rollouts))
	}
	if screens := got.Height / m.height; !paper && !hostile && screens > 8 {
		t.Errorf("it takes %d screens", screens)
	}
}

// keep saves what a person should look at after changing the page.
func keep(t *testing.T, b *browser, m medium, height int) {
	if *shots == "" {
		return
	}
	var shot struct{ Data []byte }
	name := filepath.Base(t.Name()) + ".png"
	if m.media == "print" {
		name = filepath.Base(t.Name()) + ".pdf"
		b.call(t, "Page.printToPDF", params{"paperWidth": 8.27, "paperHeight": 11.69}, &shot)
	} else {
		b.call(t, "Page.captureScreenshot", params{"captureBeyondViewport": true, "clip": params{"x": 0, "y": 0, "width": m.width, "height": height, "scale": 1}}, &shot)
	}
	programs.Must(t, os.WriteFile(filepath.Join(*shots, name), shot.Data, 0o600))
}
