package karpenter

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Plan is what to write, and what to say.
type Plan struct {
	Steps    []Step
	Findings []finding.Finding
	// Lookups, Searches, Unsized and Unnamed are what the snapshot lacks. A plan that has any must be made again.
	Lookups  []eksami.Alias
	Searches []eksami.Family
	Unsized  []image.Image
	Unnamed  []string
	// Canary says that one is running, or about to. Settling says that Karpenter is expected to act on it within seconds.
	Canary, Settling bool
	// Broken holds the classes and pools that cannot add a node.
	Broken    map[string]bool
	Boots     []cluster.Image
	Releases  []rollout.Progress
	Proposals []cluster.Proposal
	Readers   []cluster.Reader
	Learnt    Learnt
}

// Step is one write. With Marks it is a patch of a class, and with Retried alone a retry that only the ledger gets.
type Step struct {
	converge.Change
	Name, UID, ResourceVersion string
	// Retried lists the verdicts that a person clears with it, from RetryTime.
	Retried   []string
	RetryTime time.Time

	// Create is a part of a canary, to be made as a Resource.
	Create   json.RawMessage
	Resource kube.Resource
	// Retires is a canary to delete, and Drops a NodeClaim.
	Retires *Canary
	Drops   *NodeClaim
	Note    *Note
}

// created is its key in Snapshot.Created.
func (s Step) created() string { return s.Resource.Plural + "/" + s.Name }

func markStep(c Class, marks rollout.Marks, f finding.Finding, done string) Step {
	f.Object = c.Object()
	return Step{
		Change: converge.Change{Finding: f, Done: done, Marks: &marks, Effect: rollout.ReplacesNodes, Then: converge.Look},
		Name:   c.Meta.Name, UID: c.Meta.UID, ResourceVersion: c.Meta.ResourceVersion,
	}
}

type planner struct {
	Snapshot
	Plan
	in     rollout.Input
	stages rollout.Stages
	// standing holds, by verdictKey, the failures that are remembered, and those of pools that have stopped getting nodes.
	// failures gives one of its keys for each release and architecture.
	standing map[string]rollout.Failure
	failures map[rollout.Release]string
	// unmarked holds the keys of the canaries' failures that no class records.
	unmarked map[string]bool
	// proved holds the subjects that have had a Ready node, and demands those that classes wait for.
	proved  map[subject]bool
	demands map[subject]*demand
}

func newPlanner(s Snapshot) *planner {
	p := &planner{
		Snapshot: s, Plan: Plan{Broken: map[string]bool{}}, stages: rollout.Stages{},
		standing: map[string]rollout.Failure{}, failures: map[rollout.Release]string{},
		proved: map[subject]bool{}, demands: map[subject]*demand{},
	}
	for _, c := range s.Classes {
		maps.Copy(p.standing, s.failing(c))
	}
	p.Learnt.Abandoned, p.Learnt.Excused, p.Learnt.NamedBy = s.learnAbandoned()
	p.Learnt.Joined = s.learnJoined(p.Learnt.Abandoned)
	p.Learnt.Verdicts = s.learnVerdicts(p.Learnt.Joined, p.standing)
	for key, v := range p.Learnt.Verdicts {
		if v.Failed() {
			p.standing[key] = cmp.Or(p.standing[key], v.Failure)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.standing)) {
		r := parseKey(key).AnyVariant()
		p.failures[r] = cmp.Or(p.failures[r], key)
	}
	p.unmarked = p.findUnmarked()
	p.learnProved()
	p.in = p.input()
	return p
}

// MakePlan decides everything, and calls nothing.
func MakePlan(s Snapshot) Plan {
	p, cmd := newPlanner(s), s.Scope.Command
	classes, refusals := rollout.Select(cmd, objects, s.Classes)
	p.Findings = refusals
	for _, c := range classes {
		switch _, skip := c.Named(); {
		case cmd.Verb == rollout.Unmark:
			p.retryOrUnmark(c)
		case skip != "":
			p.add(finding.Finding{Object: c.Object(), State: finding.OK, Reason: finding.Ignored, From: string(c.Alias()), Message: skip})
			p.Boots = append(p.Boots, cluster.Image{Object: c.Object(), Image: c.selector(), Release: c.running().Version(), Selects: c.selects(), Ignored: true})
		case cmd.Verb == rollout.Adopt:
			p.adopt(c)
		case cmd.Verb == rollout.Retry:
			p.retryOrUnmark(c)
		case cmd.Verb == rollout.Rollback && c.readsParameters(): // the fleet takes the parameters back
		case cmd.Verb == rollout.Rollback:
			p.rollback(c)
		default:
			p.advance(c, p.judge(c))
			if p.Broken[c.Object()] || c.current("Ready").isFalse() { // a release that is passed over is no sign of health
				p.Findings = slices.DeleteFunc(p.Findings, func(f finding.Finding) bool { return f.Object == c.Object() && f.State == finding.OK })
			}
		}
	}
	switch {
	case cmd.Verb == "":
		p.runCanaries()
		p.warnOfUnread()
	case cmd.Verb == rollout.Unmark && (len(classes) > 0 || len(cmd.Names) == 0): // a mistyped name does nothing
		for _, c := range s.Canaries {
			p.retire(c, false)
		}
	}
	if len(s.Classes) == 0 {
		p.noClasses()
	}
	p.Releases, p.Readers = p.releases(), p.readers()
	return p.Plan
}

// judge says whether a class gives nodes: by AWS first, since its status can be stale, and then by Karpenter.
// For a pin that does not resolve, it returns the edit that it has offered.
func (p *planner) judge(c Class) (wayOut eksami.Alias) {
	f := p.resolution(c)
	if f.State != finding.Attention {
		f = p.effect(c, f)
	}
	if f.State == finding.Attention && (!c.resolved() || f.Reason != finding.PinUnresolved && f.Reason != finding.NoImageSelected) {
		p.Broken[c.Object()] = true
	}
	p.add(f)
	if denied, found := p.deniedImage(c); found {
		p.add(denied)
	}
	p.warnOfMirror(c)
	p.judgePools(c)
	p.warnOfDeaths(c)
	p.clearLeftovers(c)
	p.Boots = append(p.Boots, p.imageOf(c))
	return eksami.Alias(f.To)
}

func (p *planner) add(f finding.Finding) { p.Findings = append(p.Findings, f) }

func (p *planner) say(object string, state finding.State, reason finding.Reason, message, next string) {
	p.add(finding.Finding{Object: object, State: state, Reason: reason, Message: message, Next: next})
}

func (p *planner) noClasses() {
	p.say("cluster", finding.Warning, finding.NoNodeClasses, "The cluster has no EC2NodeClass, so nothing was checked.",
		"Check that this is the right cluster. EKS Auto Mode chooses its own images, and needs no amiferry.")
}

func describe(object string) string { return finding.Command("kubectl", "describe", object) }
