package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// afterHold holds an offer for which the clusters in After do not vouch. Any earlier
// cluster that has given it up holds it too, and so does silence, which may hide that.
func (in Input) afterHold(o Offer) Hold {
	if len(in.After) == 0 {
		return Hold{}
	}
	earlier := slices.Clip(in.Earlier)
	for _, name := range in.After {
		if !slices.ContainsFunc(earlier, func(r Report) bool { return r.Cluster == name }) {
			earlier = append(earlier, Report{Cluster: name, Unknown: "it was not read"})
		}
	}
	for _, release := range o.Covers() {
		for _, r := range earlier {
			if p := r.Find(func(p Progress) bool { return p.sameBuild(release) && p.GivenUp() }); p.GivenUp() {
				return rejection(r.Cluster, p)
			}
		}
	}
	for _, release := range o.Covers() {
		if hold := in.awaitVouching(earlier, release, slices.Contains(o.Ready, release)); hold.Holds() {
			return hold
		}
	}
	return Hold{}
}

// awaitVouching asks each cluster in After that runs the release's line. One that
// runs the variant must vouch for that, and any other for the architecture.
func (in Input) awaitVouching(earlier []Report, release Release, readyHere bool) Hold {
	hold := NewHold(After, finding.Waiting, finding.AwaitingCluster, "")
	var stuck, cures []string
	var alarms string
	var lineRuns, variantRuns bool
	for _, r := range earlier {
		if r.Unknown != "" {
			hold.After, stuck = append(hold.After, r.Cluster), append(stuck, r.Cluster+" cannot be heard from: "+r.Unknown+".")
			cures = append(cures, "Restore access to "+r.Cluster+", since the release may have failed there.")
			continue
		}
		if !slices.Contains(in.After, r.Cluster) || !r.runs(release.Line) {
			continue
		}
		asked, runsVariant := r.asked(release)
		lineRuns, variantRuns = true, variantRuns || runsVariant
		if r.Alarm != "" {
			hold.After, alarms = append(hold.After, r.Cluster), alarms+" "+r.Cluster+" vouches for nothing while "+r.Alarm+"."
		} else if !r.has(func(p Progress) bool { return asked(p) && p.Joined }) {
			hold.After = append(hold.After, r.Cluster)
			if why, cure := in.whyStuck(r, release, r.Find(asked).Stage); why != "" {
				stuck, cures = append(stuck, r.Cluster+" "+why+"."), append(cures, cure)
			}
		}
	}
	switch {
	case len(hold.After) > 0:
		hold.Finding.Message = fmt.Sprintf("Release %s waits for a node in %s.", release.Version, strings.Join(hold.After, " and ")) + alarms
	case !lineRuns:
		hold.After, hold.Finding.Message = in.After, fmt.Sprintf("Release %s is held.", release.Version)
		stuck, cures = []string{fmt.Sprintf("No cluster in after runs %s.", release.Line)}, []string{"Add one that does to after."}
	case !variantRuns && !readyHere && !in.Canary:
		hold.After, hold.Finding.Message = in.After, fmt.Sprintf("Release %s has given no %s node.", release.Version, release.Machine())
		stuck = []string{"No cluster in after runs that variant, and this one has no canary."}
		cures = []string{"Give one of them such a node, or try the release on one object here."}
	default:
		return Hold{}
	}
	if len(stuck) > 0 {
		hold.Finding.Reason, hold.Stuck = finding.GateStuck, true
		hold.Finding.Message += " " + strings.Join(stuck, " ")
		hold.Finding.Next = "The release stays held meanwhile. " + strings.Join(cures, " ")
	}
	return hold
}

func (r Report) runs(line string) bool { return r.has(func(p Progress) bool { return p.Line == line }) }

// asked matches what a cluster must vouch with: the variant if it runs that, and otherwise any of the architecture.
func (r Report) asked(release Release) (match func(Progress) bool, runsVariant bool) {
	runsVariant = r.has(func(p Progress) bool { return p.Wanted && p.Line == release.Line && p.Machine() == release.Machine() }) || r.Of(release).Joined
	return func(p Progress) bool { return p.sameBuild(release) && (!runsVariant || p.Variant == release.Variant) }, runsVariant
}

// whyStuck says why a cluster will not boot a release as things stand, or is "", and what ends that
// without skipping the gate. stage is "" if it knows nothing of that release.
func (in Input) whyStuck(r Report, release Release, stage Stage) (why, cure string) {
	wanted := r.Find(func(p Progress) bool { return p.Wanted && p.Line == release.Line && p.Arch == release.Arch }).Version
	switch {
	case stage == Untried:
		return "is idle and has no canary", fmt.Sprintf("Give %s a node, or turn its canary on.", r.Cluster)
	case stage == Behind:
		return "has nothing that follows it", fmt.Sprintf("Move %s to it first: see its mode, the edits that are proposed there, and whether it is paused.", r.Cluster)
	case stage != "":
		return "", ""
	case wanted == "":
		return fmt.Sprintf("runs no %s nodes", release.Arch), fmt.Sprintf("Add such nodes to %s.", r.Cluster)
	case in.Newer(wanted, release.Version):
		return "will never boot it, since it has moved on to " + wanted, fmt.Sprintf("Upgrade this cluster to the version of %s, so that it is offered %s too.", r.Cluster, wanted)
	default:
		return "is not offered it, and may have to be upgraded first: it is still at " + wanted, fmt.Sprintf("Upgrade %s to this cluster's version, so that it tries the release first.", r.Cluster)
	}
}

func rejection(cluster string, p Progress) Hold {
	hold := NewHold(After, finding.Warning, finding.FailedEarlier, fmt.Sprintf("Release %s gave no node in %s. %s", p.Version, cluster, p.Cause))
	switch p.Stage {
	case Denied:
		hold = NewHold(After, finding.Waiting, finding.GateStuck, fmt.Sprintf("Release %s is held, since %s denies that release.", p.Version, cluster))
	case RolledBack:
		hold.Finding.Message = fmt.Sprintf("Release %s was rolled back in %s.", p.Version, cluster)
	}
	hold.Finding.Next = fmt.Sprintf("The rollout goes on when this cluster is offered a release that has worked in %s.", cluster)
	if p.Stage == Denied {
		hold.Finding.Next += " To end this wait now, deny the release here too."
	}
	hold.GivenUpAs = p.Stage
	hold.After, hold.Stuck, hold.Rejected, hold.SkipIf = []string{cluster}, true, true, "you know that the fault lies in "+cluster+" alone"
	return hold
}

// RanIn names the clusters where an offer has given every kind of node that the group runs. here is this cluster's name, if it has one.
func (in Input) RanIn(o Offer, here string) (names []string) {
	for _, r := range in.Earlier {
		if !slices.ContainsFunc(o.Releases, func(release Release) bool { p := r.Of(release); return !p.Joined || p.GivenUp() }) {
			names = append(names, r.Cluster)
		}
	}
	if o.Joined() {
		names = append(names, cmp.Or(here, "this cluster"))
	}
	return names
}

// Unheard lists the reasons that the silence of an earlier cluster may have kept out of the findings.
func Unheard(earlier []Report) []finding.Reason {
	if slices.ContainsFunc(earlier, func(r Report) bool { return r.Unknown != "" }) {
		return []finding.Reason{finding.EditProposed, finding.FailedEarlier, finding.CanaryBlocked}
	}
	return nil
}
