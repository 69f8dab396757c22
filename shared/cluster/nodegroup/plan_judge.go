package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// judge reports on a group's image, last update and health. It plans no change.
func (p *planner) judge(g *group) {
	first, name := len(p.Findings), g.live.Name
	boots := cluster.Image{Object: g.ref(), Image: g.heading(), Release: g.kind.Alias(g.heading()).Version(), Partly: string(p.partlyOn(g))}
	if g.isCustom() {
		boots.Release, boots.Override = g.origin.Name().Whole().String(), true
	}
	if p.Images = append(p.Images, boots); g.Marks.Applied == g.heading() && g.kind.Alias(g.Marks.Applied).Newer(g.kind.Alias(g.Marks.Previous)) {
		p.Applied[g.ref()] = g.Marks.Applied
	}
	p.judgeImage(g)
	p.judgeUpdate(g)
	if why := g.whyUnhealthy(); why != "" {
		p.Broken[g.ref()] = true
		p.say(g, finding.Attention, finding.GroupUnhealthy, name+" "+why+".", p.aws("describe-nodegroup", "--cluster-name", name))
	}
	if g.Marks.Reverted != "" && g.tookBack(g.Marks.Reverted) {
		p.say(g, finding.Attention, finding.PatchUndone,
			fmt.Sprintf("amiferry gave %s %s, and something changed that to %s. Each such change replaces its nodes, so amiferry now only proposes.", name, g.Marks.Reverted, g.live.Release),
			"Make the change where the group is defined. Or stop what undid it, and run:\n"+rollout.Amiferry("adopt", g.ref())+"\nTo keep it as it is:\n"+rollout.Amiferry("release", g.ref()))
	}
	if len(p.Findings) > first {
		return
	}
	message := fmt.Sprintf("%s is on %s, whose image exists.", name, g.live.Release)
	if g.alias() != "" && p.recommended(g).Current() == g.alias() {
		message = fmt.Sprintf("%s is on %s, the release that AWS recommends for Kubernetes %s.", name, g.live.Release, g.live.Kubernetes)
	}
	p.say(g, finding.OK, finding.ImageInOrder, message, "")
}

func (g *group) whyUnhealthy() string {
	if len(g.live.Issues) > 0 {
		return "has a health issue: " + strings.TrimSuffix(rollout.Clip(strings.Join(g.live.Issues, "; ")), ".")
	} else if !slices.Contains([]string{cloud.GroupActive, cloud.GroupUpdating, cloud.GroupCreating}, g.live.Status) {
		return "is " + g.live.Status
	}
	return ""
}

func (p *planner) judgeImage(g *group) {
	const ownTemplate = "Give its launch template a version with another image, and update the group to that."
	on, names := g.alias(), g.live.Name+" is on "+g.live.Release
	switch {
	case g.isCustom() && image.IsID(g.live.Release) && g.custom.State != image.Available:
		p.Broken[g.ref()] = true
		p.say(g, finding.Attention, finding.ImageNotFound, names+", which this account can no longer launch, so it can add no node.", ownTemplate)
	case g.custom.ID != "" && g.origin.In(p.settings.Deny):
		p.say(g, finding.Warning, finding.ImageDenied, names+", which is in deny.", ownTemplate)
	case g.custom.ID != "":
	case on == "":
		p.say(g, finding.Warning, finding.ImageUnchecked, fmt.Sprintf("%s, of type %s, which amiferry does not check.", names, g.live.AMIType),
			"To hear no more of it, tag the group with "+rollout.AnnotationIgnore+"=true.")
	case p.image(g, on).ID == "":
		p.Broken[g.ref()] = true
		p.say(g, finding.Attention, finding.ImageNotFound, names+", for which AWS no longer has an image, so it may be unable to add a node.",
			"Update it to a release that exists. If EKS refuses that, make a new group.")
	case g.leaving():
	case p.policy(g).Denies(on):
		p.say(g, finding.Warning, finding.ImageDenied, names+", which is in deny.", p.goBack(g))
	case p.partlyOn(g) != "" && p.policy(g).Denies(p.partlyOn(g)):
		p.say(g, finding.Warning, finding.ImageDenied, fmt.Sprintf("%s, but a failed update left some of its nodes on %s, which is in deny.", names, g.Last.Release),
			"Drain those nodes, and end their instances.")
	case !p.recommended(g).Allows(on):
		p.say(g, finding.Warning, finding.PinNotRecommended, names+", which AWS has gone back from or does not recommend yet. That is how a recall shows.", p.goBack(g))
	}
}

func (p *planner) judgeUpdate(g *group) {
	last, to := g.Last, cmp.Or(g.Last.Release, "another launch template")
	switch {
	case last.running():
		by := map[bool]string{true: "amiferry", false: "Something other than amiferry"}[last.Own]
		p.say(g, finding.Waiting, finding.GroupUpdating, fmt.Sprintf("EKS is updating %s to %s. %s started that on %s.", g.live.Name, to, by, last.Started.Format(rollout.LongTime)), "")
	case last.Failure != "":
		state, message := finding.Attention, fmt.Sprintf("The update of %s to %s failed, and it is still on %s. EKS says: %s", g.live.Name, to, g.live.Release, last.Failure)
		if len(g.instances) > 1 {
			message += " Its nodes run more than one image."
		}
		if g.Tries > 0 && g.Tries < maxTries {
			state = finding.Warning
		}
		p.say(g, state, finding.UpdateFailed, message, rollout.TryAgain(g.ref()))
	}
}

// goBack is the advice for a group whose release must go.
func (p *planner) goBack(g *group) string {
	view, version := p.group(g), "VERSION"
	if to := p.in.WayOff(view); to.Value != "" {
		version = to.Value
	}
	if p.in.InGit(view.Object) {
		return editFor(g.live.Name, version)
	}
	return rollout.GoBack(g.ref(), version)
}

// editFor says how a person gives a group a release.
func editFor(name, release string) string {
	return fmt.Sprintf("Where node group %s is defined, set its release version to %s", name, release)
}
