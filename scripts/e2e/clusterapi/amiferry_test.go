//go:build e2e

package clusterapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// amiferry runs the built CLI with the token that connect has stored.
type amiferry struct {
	*cluster
	gateway *gateway
	dir     string
	env     []string
	// before, if set, runs while a write is held back. killAfter, if set, may end the run before it hears of the outcome.
	before    func(write)
	killAfter func(write) bool
}

var (
	build  sync.Once
	binary string
)

func (c *cluster) connect() *amiferry {
	build.Do(func() { binary = programs.Build(c.t, "scripts/amiferry") })
	a := &amiferry{cluster: c, gateway: startGateway(c), dir: c.t.TempDir()}
	a.env = awsEnv(c.t, a.gateway.aws)
	c.must(os.WriteFile(filepath.Join(a.dir, "amiferry.yaml"), []byte("region: "+region+"\nclusters: [{name: prod, kubeconfigSecret: amiferry/prod}]"), 0o600))
	c.api.StartTokenController(c.t)
	a.run(0, "connect", "--kubeconfig", programs.KubeconfigFile(c.t, a.gateway.admin))
	return a
}

// outcome is what a run did.
type outcome struct {
	findings []finding.Finding
	writes   []write
	killed   bool
}

// run plays the cluster while a command runs. Unless it is killed, it must end with a status.
func (a *amiferry) run(wantStatus int, args ...string) (o outcome) {
	a.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(a.t.Context(), binary, append(args, "-o", "json")...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = a.dir, a.env, &stdout, &stderr
	a.must(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(pace):
			a.play()
		case held := <-a.gateway.writes:
			if a.before != nil {
				a.before(held.write)
			}
			w := held.send()
			if o.writes = append(o.writes, w); a.killAfter != nil && a.killAfter(w) {
				a.must(cmd.Process.Kill())
				<-ended
				return outcome{writes: o.writes, killed: true}
			}
			held.answer()
		case <-ended:
			var doc finding.Document
			if err := json.Unmarshal(stdout.Bytes(), &doc); err != nil || cmd.ProcessState.ExitCode() != wantStatus {
				a.t.Fatalf("amiferry %v: %s, want status %d\nwrites: %+v\n%s%s", args, cmd.ProcessState, wantStatus, o.writes, &stdout, &stderr)
			}
			o.findings = doc.Findings
			return o
		}
	}
}

// apply waits for copies and nodes, but not for longer than the test waits for anything.
func (a *amiferry) apply(flags ...string) outcome {
	a.t.Helper()
	return a.run(0, append([]string{"apply", "--timeout", "2m"}, flags...)...)
}

// said lists the findings about sets and Machines that are not ok, as "state reason object". A Machine goes by its set.
func (o outcome) said() (lines []string) {
	for _, f := range o.findings {
		if object := f.Object; f.State != finding.OK && strings.HasPrefix(object, "machine") {
			if strings.HasPrefix(object, "machine/") {
				object = object[:strings.LastIndex(object, "-")]
			}
			lines = append(lines, fmt.Sprint(f.State, " ", f.Reason, " ", object))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// follow runs the commands of a finding's next step, as an administrator.
func (a *amiferry) follow(f finding.Finding) {
	a.t.Helper()
	_, commands, _ := strings.Cut(f.Next, "\n")
	cmd := exec.Command("sh", "-e", "-c", commands)
	cmd.Dir, cmd.Env = a.t.TempDir(), programs.Env(a.t, "PATH="+filepath.Dir(programs.Path(a.t, "oc")), "KUBECONFIG="+programs.KubeconfigFile(a.t, a.api.Admin))
	if output, err := cmd.CombinedOutput(); err != nil || commands == "" {
		a.t.Fatalf("%s\ngave %v:\n%s", f.Next, err, output)
	}
}
