package karpenter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// settleTime lets Karpenter resolve a patch.
	settleTime = 2 * time.Second
	// maxRounds covers a record, a move, their conflicts with Karpenter's own writes, and the look afterwards.
	maxRounds = 6
)

type run struct {
	Platform
	cluster.Request
	command cluster.Command
	s       Snapshot
	images  imageReader
	memory  ledger.Table[Memory]

	done []finding.Finding
	// refused holds the classes whose patch failed, which are not tried again.
	refused map[string]bool
}

// Command observes, plans and applies until nothing is left that it can do now.
func (p Platform) Command(ctx context.Context, req cluster.Request, cmd cluster.Command) (cluster.Outcome, error) {
	r := &run{
		Platform: p, Request: req, command: cmd, s: newSnapshot(p.Clock.Now(), req.Settings),
		memory: ledger.Table[Memory]{Store: p.Ledger, Kind: "karpenter"}, refused: map[string]bool{},
	}
	r.s.SkipGates, r.images = req.Gates.Skip, p.imageReader(&r.s, !req.DryRun)
	plan, err := r.converge(ctx)
	findings := r.done
	for _, step := range plan.Steps {
		if step.Finding.State == finding.Planned {
			findings = append(findings, step.Finding)
		}
	}
	out := cluster.Outcome{
		Findings: finding.Merge(findings, plan.Findings), Broken: plan.Broken, Images: plan.Images, Releases: plan.Releases,
		Unchecked: r.s.unchecked(), Applied: map[string]string{},
	}
	for _, c := range r.s.Classes {
		// A person's own rollback is no news to them.
		if m := c.marks(); m.Applied == c.Alias() && m.Applied.newer(m.Previous) {
			out.Applied[c.Object()] = string(m.Applied)
		}
	}
	return out, err
}

func (r *run) converge(ctx context.Context) (Plan, error) {
	for round := 1; ; round++ {
		plan, err := r.plan(ctx)
		if err != nil || r.DryRun {
			return plan, err
		}
		r.remember(ctx, func(m *Memory) { m.Joined = plan.Joined })
		if round == maxRounds {
			return giveUp(plan), nil
		}
		// A person who waits is told that the change has taken effect, if it does so soon.
		pending := r.Patient && len(r.done) > 0 && slices.ContainsFunc(plan.Findings, func(f finding.Finding) bool { return f.Reason == finding.AwaitingKarpenter })
		if len(plan.Steps) == 0 && !pending {
			return plan, nil
		}
		if moved := r.apply(ctx, plan.Steps); !moved && !pending {
			continue
		}
		if err := r.Clock.Sleep(ctx, settleTime); err != nil {
			return Plan{}, finding.Transientf(finding.ClusterUnreachable, "stopped before the change could be confirmed: %w", err)
		}
	}
}

func (r *run) plan(ctx context.Context) (plan Plan, err error) {
	s := &r.s
	first := s.Kubernetes == ""
	s.Now = r.Clock.Now()
	if first {
		if s.Kubernetes, err = r.Client.Version(ctx); err != nil {
			return plan, err
		}
		// Before the classes, or another run's patch in between would look undone.
		s.Memory = r.memory.Get(ctx, r.name())
	}
	if err := readCluster(ctx, r.Client, s); err != nil {
		return plan, err
	}
	makePlan := func(s Snapshot) Plan { return MakePlan(s, r.command) }
	if r.command.Verb == cluster.Release {
		return r.withoutRefused(makePlan(*s)), nil // leaving must work with no access to AWS
	}
	if err := r.locate(r.Client, s); err != nil {
		return plan, err
	}
	plan, err = r.images.plan(ctx, makePlan)
	if err == nil && s.Earlier == nil && len(s.Settings.After) > 0 && s.behind() {
		s.Earlier = r.Gates.Earlier(ctx)
		plan, err = r.images.plan(ctx, makePlan)
	}
	return r.withoutRefused(plan), err
}

func (r *run) withoutRefused(plan Plan) Plan {
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step Step) bool { return r.refused[step.Class.Meta.Name] })
	return plan
}

// name is the cluster's in the ledger.
func (r *run) name() string { return cmp.Or(r.Settings.Name, r.Client.Host()) }

func (r *run) remember(ctx context.Context, change func(*Memory)) {
	before := r.s.Memory
	r.s.Memory.Written = maps.Clone(before.Written)
	change(&r.s.Memory)
	if !slices.Equal(before.Joined, r.s.Memory.Joined) || !maps.Equal(before.Written, r.s.Memory.Written) {
		r.memory.Update(ctx, r.name(), change)
	}
}

type classPatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Terms []Term `json:"amiSelectorTerms"`
	} `json:"spec,omitzero"`
}

// apply makes each patch only if the class is as it was read. It reports whether a pin moved.
func (r *run) apply(ctx context.Context, steps []Step) (moved bool) {
	for _, step := range steps {
		name := step.Class.Meta.Name
		var patch classPatch
		patch.Metadata.ResourceVersion, patch.Metadata.Annotations = step.Class.Meta.ResourceVersion, step.Marks.annotations()
		if step.Alias != "" {
			patch.Spec.Terms = []Term{{Alias: step.Alias}}
		}
		switch err := r.Client.Patch(ctx, Classes, name, patch); {
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		case err != nil:
			f := finding.FromError(step.Class.Object(), err)
			f.From, f.To = step.Finding.From, step.Finding.To
			r.done, r.refused[name] = append(r.done, f), true
		case step.Done != "":
			f := step.Finding
			f.State, f.Message = finding.Changed, step.Done
			r.done, moved = append(r.done, f), moved || step.Alias != ""
			r.wrote(ctx, step)
		}
	}
	return moved
}

func (r *run) wrote(ctx context.Context, step Step) {
	if step.Alias == "" {
		return
	}
	r.s.Moved[step.Class.Meta.Name] = true
	r.remember(ctx, func(m *Memory) {
		written := map[string]Write{}
		for _, c := range r.s.Classes {
			if w, ok := m.Written[c.Meta.Name]; ok {
				written[c.Meta.Name] = w
			}
		}
		written[step.Class.Meta.Name] = Write{step.Alias, step.Marks.Adopted}
		m.Written = written
	})
}

// giveUp turns the steps that lost every race into findings.
func giveUp(plan Plan) Plan {
	for _, step := range plan.Steps {
		if f := step.Finding; f.State == finding.Planned {
			f.Reason, f.State, f.Next = finding.WriteConflict, finding.Waiting, "Nothing yet: the next run tries again."
			f.Message = "Something else changes the class each time before amiferry can. " + f.Message
			plan.Findings = append(plan.Findings, f)
		}
	}
	plan.Steps = nil
	return plan
}
