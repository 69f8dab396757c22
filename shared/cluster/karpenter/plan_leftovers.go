package karpenter

import (
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// badImages gives the release of each image that a class has gone back from, or has left because it failed.
func (p *planner) badImages(c Class) map[string]eksami.Alias {
	releases := append(p.offered(c), c.previous(), c.applied())
	for _, key := range p.in.Rollbacks.Releases() {
		releases = append(releases, eksami.Alias(key))
	}
	releases = slices.DeleteFunc(releases, func(r eksami.Alias) bool { return !c.newer(r, c.pin()) })
	for key := range p.standing {
		if c.newer(c.pin(), releaseIn(key)) || c.newer(releaseIn(key), c.pin()) {
			releases = append(releases, releaseIn(key))
		}
	}
	bad := map[string]eksami.Alias{}
	for _, release := range releases {
		images, _ := p.images(c, release)
		for _, id := range images.IDs() {
			bad[id] = release
		}
	}
	for id := range p.Names {
		if release := p.releaseByName(c, id); release != "" && slices.Contains(releases, release) {
			bad[id] = release
		}
	}
	return bad
}

// clearLeftovers deals with the NodeClaims on a bad release that have no working node. Karpenter replaces none of them.
// Pending pods wait for one that was never Ready, and one that was lost uses up the budget that the way back needs.
func (p *planner) clearLeftovers(c Class) {
	_, off := c.split(p.pinned(c).IDs())
	off = slices.DeleteFunc(off, func(nodeClaim *NodeClaim) bool { return nodeClaim.pool() == "" || nodeClaim.joined() })
	if len(off) == 0 || !c.movable() {
		return
	}
	bad, byPool, strays := p.badImages(c), map[string][]*NodeClaim{}, map[string][]*NodeClaim{}
	// Only follow mode has the right, and only a Node shows that deleting is safe.
	deletes := p.Scope.Writes() && (p.Scope.Mode == config.Follow || p.Scope.Command.Verb == rollout.Rollback) && p.NodesErr == nil
	for _, nodeClaim := range off {
		release := bad[nodeClaim.Status.ImageID]
		// After an upgrade or an edit by hand, its release may be unknown. It is in the way all the same.
		if release == "" && !slices.Contains(c.launching(), nodeClaim.Status.ImageID) && (p.neverCame(nodeClaim) || p.stopsDrift(c, nodeClaim)) {
			strays[nodeClaim.pool()] = append(strays[nodeClaim.pool()], nodeClaim)
			if nodeClaim.neverReady() {
				p.askForNames(c)
			}
		}
		// One that is Ready may be about to be initialized, and then drifts like any other.
		if release == "" || nodeClaim.Node.ready && p.Now.Sub(nodeClaim.launchedAt()) < rollout.JoinTime {
			continue
		}
		byPool[nodeClaim.pool()] = append(byPool[nodeClaim.pool()], nodeClaim)
		if deletes && nodeClaim.neverReady() && p.inEffect(c) { // any sooner, and its successor would get the same image
			why := fmt.Sprintf("It launched from %s, never had a Ready node, and pending pods would wait for it.", release)
			p.Steps = append(p.Steps, Step{Name: nodeClaim.Meta.Name, Drops: nodeClaim, Change: converge.Change{
				Finding: finding.Finding{Object: nodeClaim.object(), State: finding.Planned, Reason: finding.FailedClaimDeleted, Message: why + " amiferry will delete it."},
				Done:    why + " amiferry deleted it.", Deletes: true, Then: converge.Look,
			}})
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		p.tellOfLeftovers(pool, byPool[pool], string(bad[byPool[pool][0].Status.ImageID]), deletes)
	}
	for _, pool := range slices.Sorted(maps.Keys(strays)) {
		p.tellOfLeftovers(pool, strays[pool], "an earlier image", false)
	}
}

// neverCame reports whether a NodeClaim has had its time, and no Ready node.
func (s Snapshot) neverCame(nodeClaim *NodeClaim) bool {
	return nodeClaim.neverReady() && s.Now.Sub(nodeClaim.launchedAt()) >= rollout.JoinTime
}

// stopsDrift reports whether a lost node has long been drifted, while its pool has no Ready node on the class's images.
func (s Snapshot) stopsDrift(c Class, nodeClaim *NodeClaim) bool {
	mark := nodeClaim.Status.Conditions.get(drifted)
	if !nodeClaim.lost() || s.Now.Sub(nodeClaim.Node.since) < lostTime || !mark.isTrue() || s.Now.Sub(mark.Since) < rollout.JoinTime {
		return false
	}
	on, _ := c.split(c.launching())
	return !slices.ContainsFunc(on, func(other *NodeClaim) bool { return other.pool() == nodeClaim.pool() && other.joined() })
}

func (p *planner) tellOfLeftovers(pool string, nodeClaims []*NodeClaim, on string, deletes bool) {
	const maxNamed = 10
	f := finding.Finding{
		Object: "nodepool/" + pool, State: finding.Waiting, Reason: finding.NodesNotJoining, Next: "Nothing yet: amiferry deletes them once the class has its images.",
		Message: fmt.Sprintf("Pool %s still has %s on %s with no working node, which Karpenter does not replace.", pool, finding.Count(len(nodeClaims), "claim"), on),
	}
	var forPerson []string
	for _, nodeClaim := range nodeClaims {
		if len(forPerson) == maxNamed || deletes && nodeClaim.neverReady() {
			continue
		}
		forPerson = append(forPerson, nodeClaim.object())
		if nodeClaim.lost() {
			f.Message += fmt.Sprintf(" %s was Ready and is lost, and uses up the budget that drift needs.", nodeClaim.Meta.Name)
		} else {
			f.Message += fmt.Sprintf(" Pending pods wait for %s.", nodeClaim.Meta.Name)
		}
	}
	if len(forPerson) > 0 {
		f.State, f.Next = finding.Attention, finding.Command(append([]string{"kubectl", "delete"}, forPerson...)...)
	}
	p.Broken[f.Object] = true
	p.add(f)
}
