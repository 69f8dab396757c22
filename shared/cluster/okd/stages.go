package okd

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// releaseKey names a release for one architecture. Unlike an id, it means the same in every cluster.
func releaseKey(version string, arch image.Arch) string { return version + "/" + string(arch) }

func splitKey(key string) (version string, arch image.Arch) {
	at := strings.LastIndex(key, "/")
	return key[:max(at, 0)], image.Arch(key[at+1:])
}

// releaseKey is "" for an image of no known release. A mark lists keys with spaces between them.
func (l lineage) releaseKey() string {
	if l.version == "" || l.Arch == "" || strings.ContainsFunc(l.version, unicode.IsSpace) {
		return ""
	}
	return releaseKey(l.version, l.Arch)
}

// releaseOf is the releaseKey of a default image, and "" for any other.
func (p *planner) releaseOf(id string) string {
	for _, w := range p.wants() {
		if key := p.identify(id, w, rollout.Marks{}).releaseKey(); key != "" {
			return key
		}
	}
	return ""
}

// distinctWants lists what the sets want, each once.
func (p *planner) distinctWants() (wants []want) {
	for _, set := range p.Sets {
		if w := p.want(set); !slices.Contains(wants, w) {
			wants = append(wants, w)
		}
	}
	return wants
}

func coreOS(version string, arch image.Arch) rollout.Release {
	return rollout.Release{Line: release.CoreOS, Version: version, Arch: arch}
}

// releases says where each release stands that the cluster wants, boots, or has a verdict on.
func (p *planner) releases() []rollout.Progress {
	stages := p.stages
	for _, set := range p.Sets {
		if w := p.want(set); set.Skip == "" && w.exists() {
			stages.Want(coreOS(w.source.Release, w.arch))
			if l := p.identify(set.Spec.AMI.ID, w, set.Marks); l.launches() {
				stages.Run(coreOS(l.version, l.Arch), len(p.machinesOn(set)) > 0)
			}
		}
	}
	byRelease := map[string]rollout.Verdict{}
	for _, id := range slices.Sorted(maps.Keys(p.Trials)) {
		t := p.Trials[id]
		byRelease[t.Release] = byRelease[t.Release].Merge(rollout.Verdict{Joined: t.Joined, Failure: t.Failure})
	}
	for key, v := range byRelease {
		if v.Joined {
			stages.At(rollout.Joined, coreOS(splitKey(key)))
		} else if v.Failed() {
			stages.Note(rollout.Standing{Stage: rollout.Failed, Cause: v.Failure.Cause}, coreOS(splitKey(key)))
		}
	}
	for _, key := range p.in().Rollbacks.Releases() {
		stages.At(rollout.RolledBack, coreOS(splitKey(key)))
	}
	for _, w := range p.wants() {
		for _, name := range p.policy(w).Deny.Names() {
			if r := coreOS(name.Version, w.arch); release.IsVersion(name.Version) && name.Matches(r.Name()) && !strings.HasPrefix(name.Version, "v") {
				stages.Deny(r, p.Gates.Followed)
			}
		}
		for _, id := range p.policy(w).Deny {
			r := p.candidate(p.identify(id, w, rollout.Marks{}))
			stages.Deny(coreOS(r.Version, r.Arch), p.Gates.Followed)
			// An image that has been deregistered since is known only by its trial.
			stages.Deny(coreOS(splitKey(p.Trials[id].Release)), p.Gates.Followed)
		}
	}
	return stages.List()
}
