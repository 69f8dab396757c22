package chaos

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/app/mirroring"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	platform "github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/mirror"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// A person runs these beside the stack.
const (
	// The payload of these three is a cluster's name. For apply it may be empty, which means all.
	releaseCommand function = "release"
	applyCommand   function = "apply"
	// skipCommand is apply --skip-gates.
	skipCommand   function = "skip"
	mirrorCommand function = "mirror"
	pruneCommand  function = "prune"

	// orderCommand is adopt or rollback. Its payload is an order.
	orderCommand function = "order"
	// controlCommand gives or undoes a control. Its payload is a controlOrder.
	controlCommand function = "control"

	commandTime = 3 * time.Minute
)

type order struct {
	Cluster string
	Command rollout.Command
	// From is the release of rollback --from. Broadly is a sabotage: it takes back every object.
	From    string
	Broadly bool
}

func (fn function) isCommand() bool {
	return slices.Contains([]function{releaseCommand, applyCommand, skipCommand, mirrorCommand, pruneCommand, orderCommand, controlCommand}, fn)
}

func (fn function) caller() env.Caller {
	if fn.isCommand() {
		return env.CLI
	}
	return env.Caller(fn)
}

type noDisplay struct{}

func (noDisplay) Show(string, float64) {}
func (noDisplay) End(bool)             {}

func (h handlers) command(ctx context.Context, fn function, payload json.RawMessage) (findings []finding.Finding, err error) {
	org, name := h.reconcile.Org, string(payload)
	directory := fleet.NewDirectory(ctx, org.Config.Clusters, h.connect)
	h.reconcile.Fleet = h.reconcile.Fleet.With(directory)
	all, waiter := h.reconcile.Fleet, wait.Waiter{Display: noDisplay{}, Clock: clock.Real{}, Timeout: 20 * time.Second}
	waiter.Tell = func(ctx context.Context, out platform.Outcome) {
		_ = h.stack.Relay(ctx, time.Now(), out.Findings, out.Writes) // the CLI only warns of that
	}
	switch o := (order{Cluster: name, Command: rollout.Command{Verb: rollout.Unmark}}); fn {
	case controlCommand:
		err = h.control(ctx, payload)
	case orderCommand, releaseCommand:
		if fn == orderCommand {
			err = json.Unmarshal(payload, &o)
		}
		if o.From != "" {
			return h.rollBackFrom(ctx, o, func(out platform.Outcome) { waiter.Tell(ctx, out) })
		}
		settings, _ := org.Config.Cluster(o.Cluster)
		out := all.Run(ctx, fleet.Visit{Cluster: settings, Command: o.Command})
		waiter.Tell(ctx, out)
		findings = out.Findings
	case applyCommand, skipCommand:
		chosen := slices.DeleteFunc(slices.Clone(org.Config.Clusters), func(c config.Cluster) bool { return name != "" && c.Name != name })
		visits := fleet.Visits(chosen, false)
		visits[0].SkipGates = fn == skipCommand
		for _, out := range waiter.Outcomes(ctx, all, visits) {
			findings = append(findings, out.Findings...)
		}
	case mirrorCommand:
		findings = mirroring.Pass{Org: org, Waiter: waiter, Depth: mirror.Audit}.Run(ctx, org.Config.Mirrors)
	case pruneCommand:
		findings = slices.Concat(parallel.Map(org.All(), func(j jobs.Set) []finding.Finding {
			return all.Prune(ctx, j, prune.Request{Regions: j.Config.Regions()})
		})...)
	}
	if fn == mirrorCommand || fn == pruneCommand {
		waiter.Tell(ctx, platform.Outcome{Findings: findings})
	}
	return findings, err
}

// race runs a command while the stack does the same work.
func (w *world) race() {
	fn, name, stack := pick(&w.engine, applyCommand, applyCommand, applyCommand, mirrorCommand, pruneCommand), "", w.sweep
	switch {
	case fn == pruneCommand:
		stack = w.pruneDue
	case fn == applyCommand && w.chance(0.6):
		name = pick(&w.engine, w.config.Clusters...).Name
	}
	w.count["raced by "+string(fn)]++
	w.invoke(fn, string(fn)+" "+name, []byte(name), func(*invocation) {})
	w.inThisEra(w.between(0, 300*time.Millisecond), stack)
}

// skipGates is a person who will not wait for one cluster.
func (w *world) skipGates() {
	if s := pick(&w.engine, w.configuredSites()...); !s.noSpare {
		w.invoke(skipCommand, "cluster/"+s.name, []byte(s.name), func(*invocation) {})
	}
}

func (inv *invocation) skipsGates() bool { return inv.function == skipCommand }
