package karpenter

import (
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

// maxCanaries is how many run at once in a cluster.
const maxCanaries = 10

// demand is a subject that classes wait for. Its canary is a copy of the first of them.
type demand struct {
	class   Class
	variant eksami.Variant
	value   string
	waiting []string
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

// begun reports whether a subject's canary may have a NodeClaim. A copy alone boots nothing.
func (p *planner) begun(s subject) bool {
	live := p.liveCanary(s)
	return live != nil && (p.LedgerErr != nil || !p.readCanary(*live, p.lastAttempt(s)).Unfinished)
}

// demand notes that a class waits for the canaries of an offer. gated says that an earlier gate is closed.
func (p *planner) demand(c Class, o rollout.Offer, gated bool) {
	release := eksami.Alias(o.Key)
	for _, v := range p.unproved(c, release) {
		s := newSubject(release.On(v), c.Shape)
		if gated && !p.begun(s) {
			continue // only what is booting may finish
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
	if len(c.NodeClaims) > 0 || !c.ready() || !p.isLatest(c) || p.denies(c, release) {
		return
	}
	if o := p.withCanaries(c, g.Current); !g.Current.Joined() && p.in.ProofDue(o, p.Gates.Followed) {
		p.demand(c, o, !p.in.MayTry(o))
		p.stages.At(rollout.Canary, o.Releases...)
	}
}

// canaryCost says what the canaries of a release cost.
func (p *planner) canaryCost(c Class, release eksami.Alias) string {
	variants := p.unproved(c, release)
	return fmt.Sprintf("That costs %s (%s) for some minutes, and drifts no node.", finding.Count(len(variants), "on-demand instance"), eksami.Join(variants, ", "))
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

func (p *planner) runCanary(s subject, kept map[string]bool, running *int) {
	d, live := p.demands[s], p.liveCanary(s)
	t := rollout.CanaryTrial{
		Ref: "canary/" + d.class.Meta.Name + "/" + strings.ReplaceAll(string(d.variant), " ", "-"), Waiting: d.waiting, Last: p.lastAttempt(s),
		What: fmt.Sprintf("%s on one on-demand %s instance", d.value, d.variant), NodesErr: p.NodesErr, EvidenceErr: p.CanariesErr,
	}
	ticket := t.Last.Ticket(string(s))
	create := Step{Resource: Classes, Name: rollout.CanaryName(ticket)}
	if live != nil {
		t.Live, create.Resource = p.readCanary(*live, t.Last), NodeClaims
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
	case step.Create == nil, p.LastRounds, p.LedgerErr != nil: // only the ledger knows whether its NodeClaim has come and gone
		return
	case live == nil:
		create.Create = p.canaryClass(d.class, d.value, ticket)
	case finding.IsTransient(p.CanariesErr): // only EC2 shows a NodeClaim that was made, and died at launch
		return
	case live.Copy.ready():
		create.Create = canaryNodeClaim(d.class.machines()[d.variant], ticket)
	default: // Karpenter deletes a NodeClaim at once if its class is unknown to it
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

// retire deletes a canary's copy, and then its NodeClaim.
func (p *planner) retire(c Canary, unrecorded bool) {
	spent := rollout.SpentCanary{Ref: "nodeclaim/" + c.Name, Delete: deleteCanary(c.Name), Created: c.Attempt.At, Unrecorded: unrecorded && p.in.TendsCanaries()}
	if c.NodeClaim == nil {
		spent.Ref = c.Copy.Object()
	}
	switch spent.Describe = describe(spent.Ref); {
	case c.live() || c.nodeClaim() != nil:
	case c.NodeClaim != nil:
		spent.Deleted = c.NodeClaim.Meta.Deleted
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
