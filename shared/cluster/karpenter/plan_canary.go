package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// maxCanaries is how many run at once in a cluster.
	maxCanaries = 10
	// listTime is ample for EC2 to list an instance that it has launched.
	listTime = 2 * time.Minute
)

// demand is a subject that classes wait for. Its canary is a copy of the first of them.
type demand struct {
	class   Class
	variant eksami.Variant
	value   string
	waiting []string
}

// toTry lists the variants of a release that must boot before a class gets it: those that its nodes run, or else
// one, without accelerators if it can be. Under after, so must any that no earlier cluster has booted.
func (p *planner) toTry(c Class, release eksami.Alias) (variants []eksami.Variant) {
	all := c.variants()
	for _, v := range all {
		running := slices.ContainsFunc(c.Claims, func(claim *NodeClaim) bool { return c.variantOf(claim) == v })
		vouched := slices.ContainsFunc(p.Earlier, func(r rollout.Report) bool { return r.Of(release.On(v)).Joined })
		if running || len(p.Settings.After) > 0 && !vouched {
			variants = append(variants, v)
		}
	}
	if len(variants) == 0 && len(all) > 0 {
		return all[max(0, slices.IndexFunc(all, func(v eksami.Variant) bool { return release.On(v).Variant == "" })):][:1]
	}
	return variants
}

// unproved is those of toTry that have given a class of this shape no Ready node.
func (p *planner) unproved(c Class, release eksami.Alias) []eksami.Variant {
	return slices.DeleteFunc(p.toTry(c, release), func(v eksami.Variant) bool { return p.proved[newSubject(release.On(v), c.Shape)] })
}

// learnProved gathers the subjects that have had a Ready node, be it a canary's or a pool's.
func (p *planner) learnProved() {
	for key, shapes := range p.Memory.Canaries.Passed {
		p.stages.At(rollout.Joined, parseKey(key))
		for _, shape := range shapes {
			p.proved[newSubject(parseKey(key), shape)] = true
		}
	}
	for _, c := range p.Classes {
		for _, key := range slices.Concat(c.Marks.Joined, c.booted()) {
			p.proved[newSubject(parseKey(key), c.Shape)] = true
		}
	}
}

// withCanaries has an offer count only the nodes of the class's own shape. Another class's user data may work where this one's does not.
func (p *planner) withCanaries(c Class, o rollout.Offer) rollout.Offer {
	release := eksami.Alias(o.Key)
	unproved := p.unproved(c, release)
	for _, v := range unproved {
		s := newSubject(release.On(v), c.Shape)
		o.Booting = o.Booting || p.liveCanary(s) != nil
		o.Failure = cmp.Or(o.Failure, p.try(s).Failure)
	}
	if p.in.Canary {
		o.Ready = slices.DeleteFunc(slices.Clone(o.Releases), func(r rollout.Release) bool {
			return slices.ContainsFunc(unproved, func(v eksami.Variant) bool { return release.On(v) == r })
		})
	}
	return o
}

// since is when a subject was last cleared to be tried again.
func (p *planner) since(s subject) time.Time {
	key, _ := s.parts()
	return p.Learnt.Verdicts[key].Since
}

func (p *planner) try(s subject) (try Try) {
	if stored := p.Memory.Canaries.Tries[s]; !stored.At.Before(p.since(s)) {
		try = stored
	}
	return try
}

// liveCanary is the one whose verdict on a subject would count, or nil.
func (p *planner) liveCanary(s subject) (latest *Canary) {
	for i, c := range p.Canaries {
		if c.Subject == s && c.live() && !c.Attempt.At.Before(p.since(s)) && (latest == nil || c.Attempt.At.After(latest.Attempt.At)) {
			latest = &p.Canaries[i]
		}
	}
	return latest
}

// demand notes that a class waits for the canaries of an offer.
func (p *planner) demand(c Class, o rollout.Offer) {
	release := eksami.Alias(o.Key)
	for _, v := range p.unproved(c, release) {
		s := newSubject(release.On(v), c.Shape)
		if o.Hold.Holds() && o.Hold.Stage != rollout.Canary && p.liveCanary(s) == nil {
			continue // an earlier gate has closed, and only what is booting may finish
		}
		if p.demands[s] == nil {
			p.demands[s] = &demand{class: c, variant: v, value: o.Value}
		}
		p.demands[s].waiting = append(p.demands[s].waiting, c.Meta.Name)
	}
}

// proveForLater boots the recommended release even if an idle class has it already, where a later cluster waits for a node.
func (p *planner) proveForLater(c Class, g rollout.Group) {
	release := c.running()
	if len(c.Claims) > 0 || !c.ready() || release != p.Recommended[release.Family()].Current() || p.denies(c, release) {
		return
	}
	if o := p.withCanaries(c, g.Current); !g.Current.Joined() && p.in.ProofDue(o, p.Gates.Followed) {
		p.demand(c, o)
		p.stages.At(rollout.Canary, o.Releases...)
	}
}

// canaryCost says what the canaries of a release cost.
func (p *planner) canaryCost(c Class, release eksami.Alias) string {
	variants := p.unproved(c, release)
	return fmt.Sprintf("That costs %s (%s) for some minutes, and drifts no node.", count(len(variants), "on-demand instance"), eksami.Join(variants, ", "))
}

// runCanaries records the verdicts that have come, takes each other subject's canary one step further, and deletes the rest.
func (p *planner) runCanaries() {
	judged, kept := map[subject]bool{}, map[string]bool{}
	for _, c := range p.Canaries {
		if live := p.liveCanary(c.Subject); live != nil && live.Name == c.Name {
			judged[c.Subject] = p.recordCanary(c)
		}
	}
	running := len(p.Canaries)
	for _, s := range slices.Sorted(maps.Keys(p.demands)) {
		if p.liveCanary(s) == nil && p.try(s).Pending {
			running++
		}
	}
	for _, s := range slices.Sorted(maps.Keys(p.demands)) {
		if !judged[s] {
			p.runCanary(s, kept, &running)
		}
	}
	for _, c := range p.Canaries {
		if !kept[c.Name] {
			p.retire(c, judged[c.Subject])
		}
	}
}

// lastAttempt goes by a live canary's own ticket if the ledger has lost it.
func (p *planner) lastAttempt(s subject) rollout.Attempt {
	var own rollout.Attempt
	if live := p.liveCanary(s); live != nil {
		own, own.Pending = live.Attempt, true
	}
	return rollout.LastAttempt(p.since(s), own, p.try(s).Attempt)
}

// recordCanary reports whether a live canary has a verdict that is still to be stored, and plans that.
func (p *planner) recordCanary(c Canary) bool {
	key, shape := c.Subject.parts()
	if slices.Contains(p.Memory.Canaries.Passed[key], shape) || p.try(c.Subject).Failure.Reason != "" {
		return false
	}
	note := Note{Subject: c.Subject, Passed: c.Claim != nil && c.Claim.Node.ready}
	message := c.Name + " has a Ready node."
	if !note.Passed {
		if note.Try = (Try{p.lastAttempt(c.Subject), p.boot(c).Failure(p.Now)}); note.Try.Failure.Reason == "" {
			return false
		}
		note.Try.Failure.Image, message = c.Instance.ImageID, note.Try.Failure.Cause
	}
	if p.in.TendsCanaries() {
		p.note(note, finding.Finding{Object: "canary/" + c.Name, State: finding.Planned, Reason: finding.CanaryDeleted, Message: message + " That verdict will be recorded."})
	}
	return true
}

// boot is what has come of a canary that has no Ready node.
func (p *planner) boot(c Canary) rollout.Boot {
	b, claim := rollout.Boot{Name: c.Name, Canary: true}, c.claim()
	life, _ := time.ParseDuration(canaryLife) // a constant
	switch last := p.lastAttempt(c.Subject); {
	case c.Copy.refusal() != "":
		b.Fault = "Karpenter may not launch the canary " + c.Name + " (" + c.Copy.refusal() + ")."
	case c.Instance.EndedAtLaunch():
		b.Fault = fmt.Sprintf("The canary %s died at launch. EC2 says of %s: %s.", c.Name, c.Instance.ID, c.Instance.Reason)
	case c.Instance.EndedByEC2(), p.NodesErr != nil:
	case claim == nil:
		// Karpenter deletes a claim that has not registered in 15 minutes. One that has expired may have been Ready.
		b.Removed = (last.Launched || c.Instance.ID != "") && p.CanariesErr == nil && p.Now.Sub(c.Attempt.At) < life
	case claim.instance() != "":
		b.Launched = claim.launchedAt()
	}
	return b
}

// readCanary says how far a canary with no verdict has got.
func (p *planner) readCanary(c Canary, last rollout.Attempt) *rollout.LiveCanary {
	live, claim := &rollout.LiveCanary{Name: c.Name, Created: c.Copy.Meta.Created, Vanishes: true}, c.claim()
	switch {
	case last.Blocked != "" && !last.Pending:
		live.Trouble, live.Final = last.Blocked, true
	case c.Instance.EndedByEC2():
		live.Trouble, live.Final = fmt.Sprintf("EC2 ended %s, the instance of %s: %s.", c.Instance.ID, c.Name, c.Instance.Reason), true
	case claim != nil:
		if live.Created, live.Launched = claim.Meta.Created, claim.instance() != ""; !live.Launched {
			live.Trouble = fmt.Sprintf("%s cannot launch (%s).", c.Name, claim.Status.Conditions.get(launched).words())
		}
	case last.Pending && c.Copy.ready():
		live.Created, live.Unfinished = p.Now, true
	case last.Pending:
		live.Trouble, live.Unfinished = fmt.Sprintf("The class %s is not Ready (%s).", c.Name, c.Copy.whyUnready()), true
	case p.CanariesErr == nil:
		live.Trouble, live.Final = c.Name+" was removed with no instance, as it is when there is no capacity or its launch fails.", p.Now.Sub(last.At) >= listTime
	}
	return live
}

func (p *planner) runCanary(s subject, kept map[string]bool, running *int) {
	d, live := p.demands[s], p.liveCanary(s)
	t := rollout.CanaryTrial{
		Ref: "canary/" + d.class.Meta.Name + "/" + strings.ReplaceAll(string(d.variant), " ", "-"), Waiting: d.waiting, Last: p.lastAttempt(s),
		What: fmt.Sprintf("%s on one on-demand %s instance", d.value, d.variant), NodesErr: p.NodesErr, EvidenceErr: p.CanariesErr,
	}
	ticket := t.Last.Ticket(string(s))
	create := Step{Resource: Classes, Name: rollout.CanaryName(ticket)}
	if live != nil {
		t.Live, create.Resource = p.readCanary(*live, t.Last), Claims
	} else if p.nodesForbidden() {
		return // which is said once, for the whole cluster
	}
	t.CreateErr, t.Tried = p.Created[create.created()]

	step := p.in.NextCanary(t)
	if p.Findings, p.Canary = append(p.Findings, step.Findings...), p.Canary || step.Busy; step.Keep {
		kept[live.Name] = true
	}
	if step.Start && !t.Last.Pending {
		if *running++; *running > maxCanaries {
			return
		}
	}
	if step.Record != nil {
		p.note(Note{Subject: s, Try: Try{Attempt: *step.Record}}, finding.Finding{Object: t.Ref, State: finding.Planned, Reason: finding.CanaryStarting, Message: step.Note})
	}
	switch {
	case step.Create == nil, p.LastRounds:
		return
	case live == nil:
		create.Create = p.canaryClass(d.class, d.value, ticket)
	case live.Copy.ready():
		create.Create = canaryClaim(d.class.machines()[d.variant], ticket)
	default: // Karpenter deletes a claim at once if its class is unknown to it
		p.Settling = p.Settling || p.Now.Sub(live.Copy.Meta.Created) <= 2*converge.SettleTime
		return
	}
	create.Finding = *step.Create
	p.Steps = append(p.Steps, create)
}

// note plans a change of the records. With no message, nothing waits for it.
func (p *planner) note(n Note, f finding.Finding) {
	if n.Replaces = p.Memory.Canaries.Tries[n.Subject]; !p.LastRounds || f.Message == "" {
		p.Steps = append(p.Steps, Step{Change: converge.Change{Finding: f, Then: converge.Look, Optional: f.Message == ""}, Note: &n})
	}
}

func deleteCanary(name string) string {
	return finding.Command("kubectl", "delete", "--ignore-not-found", classKind+"/"+name, "nodeclaim/"+name, "--wait=false")
}

// retire deletes a canary's copy, and then its claim.
func (p *planner) retire(c Canary, unrecorded bool) {
	spent := rollout.SpentCanary{Ref: "nodeclaim/" + c.Name, Delete: deleteCanary(c.Name), Created: c.Attempt.At, Unrecorded: unrecorded && p.in.TendsCanaries()}
	if c.Claim == nil {
		spent.Ref = c.Copy.Object()
	}
	switch spent.Describe = describe(spent.Ref); {
	case c.live() || c.claim() != nil:
	case c.Claim != nil:
		spent.Deleted = c.Claim.Meta.Deleted
	default:
		spent.Deleted = c.Copy.Meta.Deleted
	}
	switch remove, wait, f := p.in.Retire(spent); {
	case wait:
		p.Canary = true
	case remove:
		p.Steps = append(p.Steps, Step{Change: converge.Change{Finding: f, Deletes: true, Then: converge.End}, Name: c.Name, Retires: &c})
	case f.Reason != "":
		p.add(f)
	}
}
