package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// listTime is ample for EC2 to list an instance that it has launched.
const listTime = 2 * time.Minute

// toTry lists the variants of a release that must boot before a class gets it: those that its nodes run, or else
// one, without accelerators if it can be. Under after, so must any that no earlier cluster has booted.
func (p *planner) toTry(c Class, release eksami.Alias) (variants []eksami.Variant) {
	all := c.variants()
	for _, v := range all {
		running := slices.ContainsFunc(c.NodeClaims, func(nodeClaim *NodeClaim) bool { return c.variantOf(nodeClaim) == v })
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
		for _, key := range c.booted() { // its marks do not say with which spec, or on which version of Kubernetes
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

// recordCanary reports whether a live canary has a verdict that is still to be stored, and plans that.
func (p *planner) recordCanary(c Canary) bool {
	key, shape := c.Subject.parts()
	if slices.Contains(p.Memory.Canaries.Passed[key], shape) || p.try(c.Subject).Failure.Reason != "" || p.strayed(c) {
		return false
	}
	note := Note{Subject: c.Subject, Passed: c.NodeClaim != nil && c.NodeClaim.Node.ready}
	message := c.Name + " has a Ready node."
	if note.Passed && mirrorami.KubeletAhead(c.NodeClaim.Node.kubelet, p.Kubernetes) {
		message = fmt.Sprintf("The canary %s has kubelet %s, which is newer than the control plane's %s.", c.Name, c.NodeClaim.Node.kubelet, p.Kubernetes)
		note.Passed, note.Try = false, Try{p.lastAttempt(c.Subject), rollout.NewFailure(p.Now, finding.KubernetesMismatch, message)}
		note.Try.Failure.ByCanary = true
	} else if !note.Passed {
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

// strayed reports whether a canary has launched another image than its subject's, and so can prove nothing. A
// webhook may rewrite its copy, and after an upgrade Karpenter resolves the last version's images for some minutes.
func (p *planner) strayed(c Canary) bool {
	key, _ := c.Subject.parts()
	id, release := c.image(), releaseIn(key)
	switch line := p.mirrorOf(release); {
	case id == "":
		return false
	case line != nil:
		build, arch, _ := line.Of(id)
		return build.Name != string(release) || arch != parseKey(key).Arch
	case !release.Family().Known(): // no class follows its mirror any more
		return true
	}
	images, known := p.Images[release]
	if !known {
		p.Lookups = append(p.Lookups, release)
	}
	for v, img := range images {
		if img.ID == id && verdictKey(release.On(v)) == key {
			return false
		}
	}
	return true
}

// boot is what has come of a canary that has no Ready node.
func (p *planner) boot(c Canary) rollout.Boot {
	b, nodeClaim := rollout.Boot{Name: c.Name, Canary: true}, c.nodeClaim()
	life, _ := time.ParseDuration(canaryLife) // a constant
	switch last := p.lastAttempt(c.Subject); {
	case c.Copy.refusal() != "":
		b.Fault = "Karpenter may not launch the canary " + c.Name + " (" + c.Copy.refusal() + ")."
	case c.Instance.EndedAtLaunch():
		b.Fault = fmt.Sprintf("The canary %s died at launch. EC2 says of %s: %s.", c.Name, c.Instance.ID, c.Instance.Reason)
	case c.Instance.EndedByEC2(), p.NodesErr != nil:
	case nodeClaim == nil:
		// Karpenter deletes a NodeClaim that has not registered in 15 minutes. One that has expired may have been Ready.
		b.Removed = (last.Launched || c.Instance.ID != "") && p.CanariesErr == nil && p.Now.Sub(c.Attempt.At) < life
	case nodeClaim.instance() != "":
		b.Launched = nodeClaim.launchedAt()
	}
	return b
}

// readCanary says how far a canary with no verdict has got.
func (p *planner) readCanary(c Canary, last rollout.Attempt) *rollout.LiveCanary {
	live, nodeClaim := &rollout.LiveCanary{Name: c.Name, Created: c.Copy.Meta.Created, Vanishes: true}, c.nodeClaim()
	switch {
	case last.Blocked != "" && !last.Pending:
		live.Trouble, live.Final = last.Blocked, true
	case p.strayed(c):
		live.Trouble, live.Final = fmt.Sprintf("%s launched %s, which is not the image that it was to try.", c.Name, c.image()), true
	case c.Instance.EndedByEC2():
		live.Trouble, live.Final = fmt.Sprintf("EC2 ended %s, the instance of %s: %s.", c.Instance.ID, c.Name, c.Instance.Reason), true
	case nodeClaim != nil:
		if live.Created, live.Launched = nodeClaim.Meta.Created, nodeClaim.instance() != ""; !live.Launched {
			live.Trouble = fmt.Sprintf("%s cannot launch (%s).", c.Name, nodeClaim.Status.Conditions.get(launched).words())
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
