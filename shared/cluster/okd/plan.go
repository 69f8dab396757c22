package okd

import (
	"fmt"
	"strings"
	"sync"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// Plan is what should happen next, and what stands whether or not it does.
type Plan struct {
	Findings []finding.Finding
	// Copies are the sources that need a copy in the cluster's region.
	Copies []image.Ref
	// Claims are copies that the cluster uses and has not claimed.
	Claims    []image.Copy
	Steps     []Step
	Proposals []cluster.Proposal
	// Broken holds the objects that cannot launch a node.
	Broken map[string]bool
	// Repairs are those of them that the mode repair would give another image.
	Repairs []string
	// Misfits are the sets whose image cannot boot, to find alternatives for.
	Misfits []bootcheck.Subject
	// Settling says that one of the cluster's controllers is expected to act within seconds.
	Settling bool
	Releases []rollout.Progress
	// Canary says that one is running, or about to.
	Canary bool
}

type planner struct {
	Snapshot
	copies          []image.Copy
	installerCopies []lineage
	machines        map[string][]Machine // by SetUID
	policies        map[want]release.Policy
	// adopting is set for the command adopt, and retrying until the set at hand bears its mark.
	adopting, retrying bool
	// revertSeen says that this cluster's MCO has reverted a repair.
	revertSeen bool

	plan Plan
	// seen holds the keys that once was given.
	seen map[string]bool
	// handled holds the Machines that are dealt with: dead ones that were told of, and canaries that stay.
	handled map[string]bool
	// patched holds the objects that have a step. A second would meet a conflict.
	patched map[string]bool
	// proposed holds the sets for which an edit is proposed.
	proposed map[string]bool
	// offered holds the templates that a step or a proposal names.
	offered map[string]bool
	// makers is canaryMakers, by image.
	makers map[string][]MachineSet
	// keptOff names, by image, the sets that would get it had it not failed.
	keptOff map[string][]string
	// onSets holds the verdicts that the sets record.
	onSets Trials
	// needCanary lists, by image, the sets that wait for a canary of it.
	needCanary map[string][]MachineSet
	// gated holds the images that a gate keeps some set from.
	gated  map[string]bool
	stages rollout.Stages
	// in is input.
	in func() rollout.Input
	// chosen is chosenCopies, which is the same for every set.
	chosen func() []string
	// attempts is markedAttempts, and canaries canaryIndexes.
	attempts func() []map[string]rollout.Attempt
	canaries func() []int
	// wants is distinctWants.
	wants func() []want
}

func newPlanner(s Snapshot) *planner {
	p := &planner{
		Snapshot: s, policies: map[want]release.Policy{}, machines: bySet(s.Machines),
		plan: Plan{Broken: map[string]bool{}}, seen: map[string]bool{}, handled: map[string]bool{}, patched: map[string]bool{}, proposed: map[string]bool{},
		keptOff: map[string][]string{}, needCanary: map[string][]MachineSet{}, gated: map[string]bool{}, stages: rollout.Stages{},
		offered: map[string]bool{}, makers: map[string][]MachineSet{},
	}
	p.index()
	p.chosen, p.wants, p.in = sync.OnceValue(p.chosenCopies), sync.OnceValue(p.distinctWants), sync.OnceValue(p.input)
	p.attempts, p.canaries = sync.OnceValue(s.markedAttempts), sync.OnceValue(s.canaryIndexes)
	return p
}

// MakePlan decides what to do. It calls nothing, and changes nothing in s.
func MakePlan(s Snapshot) Plan {
	p, cmd := newPlanner(s), s.Scope.Command
	p.revertSeen = p.sawRevert()

	if s.Paused && cmd.Verb != rollout.Rollback {
		p.watchPaused(cmd)
		p.warnOfUnreadSets()
		p.clearCanaries()
		p.plan.Releases = p.releases()
		return p.plan
	}
	sets, refusals := rollout.Select(cmd, s.objects(), p.Sets)
	if p.plan.Findings = refusals; len(cmd.Names) == 0 || len(refusals) > 0 {
		p.warnOfUnreadSets()
	}
	if cmd.Verb != "" {
		sets = p.withoutSuspended(sets)
	}
	switch cmd.Verb {
	case rollout.Unmark:
		p.unmark(sets)
		if len(sets) > 0 || len(cmd.Names) == 0 { // a mistyped name does nothing
			p.clearCanaries()
		}
	case rollout.Rollback:
		for _, set := range sets {
			p.rollback(set)
		}
	case rollout.Retry:
		for _, set := range sets {
			p.retry(set)
		}
	case rollout.Adopt:
		for _, set := range sets {
			p.adopt(set)
		}
		p.optOutRepaired()
		p.warnOfFailedImages()
		p.runCanaries(false)
	default:
		for _, set := range sets {
			p.reconcile(set)
		}
		if len(cmd.Names) == 0 {
			p.controlPlane()
			p.obsoleteOptOut()
			p.checkRegion()
			p.clearTemplates()
		}
		p.optOutRepaired()
		p.warnOfFailedImages()
		p.warnOfUngatedSets()
		p.proveForLater()
		p.runCanaries(p.ClusterAPI.outage() == nil)
		p.recordVerdicts()
		p.bindMarks()
		p.warnOfUnreadNodes()
	}
	p.plan.Releases = p.releases()
	return p.plan
}

// watchPaused plans no write, and still tells of the sets whose Machines fail.
func (p *planner) watchPaused(cmd rollout.Command) {
	const paused = "Infrastructure has the annotation " + rollout.AnnotationIgnore + ", so nothing is changed."
	resume := finding.Command("oc", "annotate", "infrastructure", singleton, rollout.AnnotationIgnore+"-")
	if cmd.Verb != "" {
		p.say("cluster", finding.Attention, finding.Paused, paused, resume)
		return
	}
	p.say("cluster", finding.OK, finding.Paused, paused, "")
	for _, set := range p.Sets {
		v, own := p.judge(set), len(p.plan.Findings)
		switch m, blocked := p.blocked(set, nil); {
		case v.action == skip:
		case !v.broken():
			p.say(set.Object(), finding.OK, finding.ImageInOrder, set.Spec.AMI.ID+" is available.", "")
			p.checkNodes(set, v, own, "")
		case v.err != nil && (blocked || p.short(set)):
			p.add(finding.FromError(set.Object(), v.err))
		case blocked || p.short(set):
			f := finding.Finding{Object: set.Object(), State: finding.Attention, Reason: v.reason, Next: "Give the set an image that launches, or end the pause:\n" + resume}
			if f.Message = set.Name + " cannot launch a node, and the cluster is paused. " + v.why; m.Failed {
				f.Message, f.Related = f.Message+" "+p.whatFailed(m), m.related()
			}
			p.plan.Broken[set.Object()] = true
			p.add(f)
		}
	}
}

func (p *planner) do(step Step) {
	step.Optional = step.Finding.Reason == ""
	p.plan.Steps, p.patched[step.Finding.Object] = append(p.plan.Steps, step), true
}

func (p *planner) say(object string, state finding.State, reason finding.Reason, message, next string) {
	p.add(finding.Finding{Object: object, State: state, Reason: reason, Message: message, Next: next})
}

func (p *planner) add(f finding.Finding) { p.plan.Findings = append(p.plan.Findings, f) }

// once reports whether this is the first time that a key comes up.
func (p *planner) once(key string) bool {
	first := !p.seen[key]
	p.seen[key] = true
	return first
}

// oc is a command line about one object. Where both APIs are served, a bare kind may mean the other's.
func (s Snapshot) oc(verb string, r kube.Resource, name string, flags ...string) string {
	kind := strings.TrimSuffix(r.Plural, "s")
	if s.ClusterAPI.Version != "" {
		kind += "." + r.Group
	}
	return finding.Command(append([]string{"oc", verb, kind + "/" + name, "-n", r.Namespace}, flags...)...)
}

// objects lists the sets of both APIs, where both are served.
func (s Snapshot) objects() rollout.Objects {
	words := objects
	if s.ClusterAPI.Version != "" {
		words.List = finding.Command("oc", "get", "machinesets."+MachineSets.Group+",machinesets."+clusterAPIGroup, "--all-namespaces")
	}
	return words
}

// checkSource warns, once, that the upstream image behind a copy is going or gone.
func (p *planner) checkSource(v ruling) {
	source := v.want.source
	upstream, visible := p.Upstream[source.ID]
	object := "image/" + source.String()
	if p.UpstreamErr != nil || v.current.kind != ourCopy || v.current.source.ID != source.ID || !p.once(object) {
		return
	}
	const next = "Nothing, while the copy exists. The cluster's next upgrade brings a newer release."
	if !visible {
		p.say(object, finding.Warning, finding.SourceGone, fmt.Sprintf("Release %s is no longer visible upstream. The copy is not harmed.", source.Release), next)
	} else if upstream.Deprecated(p.Wall) {
		p.say(object, finding.Warning, finding.SourceDeprecated, fmt.Sprintf("Release %s is deprecated upstream. The copy is not harmed.", source.Release), next)
	}
}

func (p *planner) claim(id string) {
	if c, ok := p.copyByID(id); ok && c.Live() && p.once("claim "+id) {
		if _, missing := c.MissingClaim(image.ClusterClaim(p.InfraID)); missing {
			p.plan.Claims = append(p.plan.Claims, c)
		}
	}
}

func (p *planner) checkRegion() {
	if configured := p.Settings.Region; configured != "" && configured != p.Region {
		p.say("cluster", finding.Warning, finding.RegionMismatch,
			fmt.Sprintf("The config says %s, and the cluster is in %s. Only the schedule wakes amiferry for it.", configured, p.Region),
			"Set the cluster's region to "+p.Region+" in amiferry.yaml, and deploy again.")
	}
}
