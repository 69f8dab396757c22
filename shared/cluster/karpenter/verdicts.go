package karpenter

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Verdicts holds failures and retries, by verdictKey.
type Verdicts map[string]rollout.Verdict

// merged returns both, or the latest of them if they are too many to store.
func (v Verdicts) merged(other Verdicts) Verdicts {
	all := Verdicts{}
	maps.Copy(all, v)
	for key, verdict := range other {
		all[key] = all[key].Merge(verdict)
	}
	return rollout.Latest(all, eksami.MaxListed, func(v rollout.Verdict) time.Time { return cmp.Or(v.Failure.At, v.Since) })
}

// Learnt is what a plan knows of the cluster's releases, from the ledger, the marks and the nodes.
type Learnt struct {
	// Joined lists, by verdictKey and from the oldest, all that has given a Ready node, unless its release is in Abandoned.
	Joined    []string `json:"joined,omitempty"`
	Abandoned []string `json:"abandoned,omitempty"`
	// Excused lists the releases that classes left while they had failed or were denied, which is no rejection.
	Excused []string `json:"excused,omitempty"`
	// NamedBy has, by release, the UIDs of some classes that were last seen on it.
	NamedBy  map[string][]string `json:"namedBy,omitempty"`
	Verdicts Verdicts            `json:"verdicts,omitempty"`
}

// booted lists what a class's ready nodes run now.
func (c Class) booted() (keys []string) {
	release, isRunning := c.running(), map[string]bool{}
	for _, id := range c.launching() {
		isRunning[id] = release != "" && c.releaseOf(id) == release
	}
	for _, nodeClaim := range c.NodeClaims {
		if isRunning[nodeClaim.Status.ImageID] && nodeClaim.joined() {
			keys = appendNew(keys, verdictKey(release.On(c.variantOf(nodeClaim))))
		}
	}
	return keys
}

// learnAbandoned lists the releases that the whole cluster has gone back from, and some classes on each of the others.
func (s Snapshot) learnAbandoned() (abandoned, excused []string, namedBy map[string][]string) {
	named, witnesses, ranOn := map[eksami.Family][]string{}, map[string][]rollout.Witness{}, map[string]string{}
	namedBy = map[string][]string{}
	for release, uids := range s.Memory.NamedBy {
		for _, uid := range uids {
			ranOn[uid] = release
		}
	}
	for _, c := range s.Classes {
		release := c.running()
		if c.ignored() {
			continue
		} else if release != "" && len(namedBy[string(release)]) < rollout.MaxWitnesses {
			named[release.Family()] = appendNew(named[release.Family()], string(release))
			namedBy[string(release)] = append(namedBy[string(release)], c.Meta.UID)
		}
		if c.readsParameters() { // its first node of an architecture whose parameter lags is no going back
			named[c.line()] = appendNew(named[c.line()], c.Mirrored.Newest)
		}
		ran := []string{ranOn[c.Meta.UID], string(c.applied())}
		for _, key := range c.Marks.Joined {
			ran = append(ran, string(releaseIn(key)))
		}
		for _, earlier := range appendNew(nil, ran...) {
			// One witness against a release is enough.
			w := rollout.Witness{Marks: c.Marks, Value: c.value()}
			if earlier != "" && (witnesses[earlier] == nil || rollout.Exodus{Release: earlier}.Rejects(w)) {
				witnesses[earlier] = []rollout.Witness{w}
			}
		}
	}
	for _, release := range appendNew(s.Memory.Abandoned, slices.Concat(s.Memory.Excused, slices.Sorted(maps.Keys(witnesses)))...) {
		was, alias := rollout.Departure{Abandoned: slices.Contains(s.Memory.Abandoned, release), Excused: slices.Contains(s.Memory.Excused, release)}, eksami.Alias(release)
		now := was.After(rollout.Exodus{Release: release, Named: named[alias.Family()], Excuse: s.excuses(alias), Witnesses: witnesses[release]}, s.newer)
		if now.Abandoned {
			abandoned = append(abandoned, release)
		}
		if now.Excused {
			excused = append(excused, release)
		}
	}
	return eksami.Newest(abandoned), eksami.Newest(excused), namedBy
}

// excuses reports whether a release is denied or is known to have failed, which explains why a class has left it.
func (s Snapshot) excuses(release eksami.Alias) bool {
	for key, v := range s.Memory.Verdicts {
		if v.Failed() && releaseIn(key) == release {
			return true
		}
	}
	if s.mirrorOf(release) != nil {
		return s.rejected(release, image.X86, image.Arm)
	}
	return s.policy().Denies(release)
}

// learnJoined lists what has given the cluster a node, in the families that it still runs.
func (s Snapshot) learnJoined(abandoned []string) (joined []string) {
	seen, families := slices.Clone(s.Memory.Joined), map[eksami.Family]bool{}
	for _, c := range s.Classes {
		seen, families[c.line()] = appendNew(seen, slices.Concat(c.Marks.Joined, c.booted())...), true
	}
	slices.SortFunc(seen, s.byRelease)
	// Bottlerocket's numbers are the lower, so each family is cut by itself.
	for _, family := range slices.Sorted(maps.Keys(families)) {
		own := slices.DeleteFunc(slices.Clone(seen), func(key string) bool {
			return releaseIn(key).Family() != family || slices.Contains(abandoned, string(releaseIn(key)))
		})
		joined = append(joined, own[max(0, len(own)-maxJoined):]...)
	}
	return joined
}

// maxJoined leaves room for a few variants of each release.
const maxJoined = 3 * eksami.MaxListed

// failing gives the failures that a class and its pools show now.
func (s Snapshot) failing(c Class) map[string]rollout.Failure {
	if c.running() == "" || c.ignored() {
		return nil
	}
	found := map[string]rollout.Failure{}
	// A policy that denies a class which has never worked says nothing of its release.
	if why := c.refusal(); why != "" && s.inEffect(c) && !s.served(c) && (c.advanced() || slices.ContainsFunc(c.NodeClaims, (*NodeClaim).joined)) {
		for _, v := range c.variants() {
			failure := rollout.NewFailure(s.Now, finding.ImageFailed, "Karpenter may not launch class "+c.Meta.Name+" ("+why+").")
			failure.Image = s.pinned(c)[v].ID
			found[verdictKey(c.running().On(v))] = failure
		}
	}
	for _, pool := range c.Pools {
		cause, cleared := s.trouble(c, pool)
		if cause == "" || cleared {
			continue
		}
		archs, _ := pool.archs()
		for _, arch := range archs {
			v, failure := c.Alias().Family().Serving(arch, pool.flavor()), rollout.NewFailure(s.Now, finding.NodesNotJoining, cause)
			failure.Image, failure.Pool = s.pinned(c)[v].ID, pool.Meta.Name
			key := verdictKey(c.running().On(v))
			found[key] = cmp.Or(found[key], failure)
		}
	}
	return found
}

// learnVerdicts joins the failures in the ledger, on the classes and in the pools, and clears those that a Ready node has disproved.
func (s Snapshot) learnVerdicts(joined []string, failing map[string]rollout.Failure) Verdicts {
	all := s.Memory.Verdicts.merged(nil)
	for _, c := range s.Classes {
		if marked := c.Marks.Verdicts(); len(marked) > 0 {
			all = all.merged(marked)
		}
	}
	disproved := func(key string, f rollout.Failure) bool {
		return slices.Contains(joined, key) || f.ByCanary && len(s.Memory.Canaries.Passed[key]) > 0 || s.givesNodes(releaseIn(key), f)
	}
	for _, subject := range slices.Sorted(maps.Keys(s.Memory.Canaries.Tries)) {
		key, _ := subject.parts()
		if f := s.Memory.Canaries.Tries[subject].Failure; f.Reason != "" && !disproved(key, f) {
			all = all.merged(Verdicts{key: {Failure: f}})
		}
	}
	for key, f := range failing {
		if !all[key].Failed() && !s.Retried[key] && !disproved(key, f) {
			if since := all[key].Since; f.At.Before(since) {
				f.At = since
			}
			all = all.merged(Verdicts{key: {Failure: f}})
		}
	}
	for key, v := range all {
		if v.Failed() && disproved(key, v.Failure) {
			all[key] = v.Merge(rollout.Verdict{Since: v.Failure.At.Add(time.Nanosecond)})
		}
	}
	return all
}

// givesNodes reports whether the image or the pool that failed has a Ready node of the release, even in a class that has left it.
func (s Snapshot) givesNodes(release eksami.Alias, f rollout.Failure) bool {
	return slices.ContainsFunc(s.Classes, func(c Class) bool {
		return slices.ContainsFunc(c.NodeClaims, func(nodeClaim *NodeClaim) bool {
			id := nodeClaim.Status.ImageID
			return (id == f.Image || f.Pool != "" && nodeClaim.pool() == f.Pool && c.releaseOf(id) == release) && nodeClaim.joined()
		})
	})
}

// withVerdicts is a class's marks with its own failures, and the latest word on those that it holds.
func (p *planner) withVerdicts(c Class, m rollout.Marks) rollout.Marks {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(m.Failed)), maps.Keys(p.failing(c))) {
		v := p.Learnt.Verdicts[key]
		if _, had := m.Failed[key]; had && !v.Failed() && !v.Since.IsZero() {
			m = m.Retrying([]string{key}, v.Since) // which outweighs the copies on classes that amiferry may no longer mark
		}
		m = m.With(key, v)
	}
	return m
}

// findUnmarked gives the canaries' failures that only the ledger holds.
func (p *planner) findUnmarked() map[string]bool {
	unmarked := map[string]bool{}
	for key, v := range p.Learnt.Verdicts {
		if v.Failed() && v.Failure.ByCanary && !slices.ContainsFunc(p.Classes, func(c Class) bool { return c.Marks.Failed[key].Reason != "" }) {
			unmarked[key] = true
		}
	}
	return unmarked
}

// against lists the failures of a class's own release and of newer ones, and the canaries of its own that have failed or were blocked.
func (p *planner) against(c Class) (keys []string) {
	for key, v := range p.Learnt.Verdicts {
		if v.Failed() {
			keys = append(keys, key)
		}
	}
	for subject := range p.Memory.Canaries.Tries {
		key, shape := subject.parts()
		if try := p.try(subject); shape == c.Shape && try.Number > 0 && (try.Failure.Reason != "" || !try.Pending && p.liveCanary(subject) == nil) {
			keys = appendNew(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.DeleteFunc(keys, func(key string) bool { return !c.isOn(releaseIn(key)) && !c.newer(releaseIn(key), c.pin()) })
}
