package eksa

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Judge is the preflight. The edit is safe if no finding needs attention.
// answers is nil when the image servers were not asked.
func (e Edit) Judge(answers Answers, now time.Time) []finding.Finding {
	existingFaults := e.existingFaults(now)
	obstacle := e.scaleObstacle(existingFaults, answers)

	found := appendNew(nil, collect(e.state.hosts.shortPools(e.groups()), e.shortage)...)
	for _, c := range e.clusters {
		found = appendNew(found, c.rules(e.state.live)...)
		found = appendNew(found, c.gaps()...)
		if c.scalesAndRolls() {
			found = append(found, scaleWithRoll(c, obstacle))
		}
		if !c.named && (c.rolls() || c.changesURL()) {
			found = append(found, e.shared(c))
		}
		found = appendNew(found, e.images(c, answers, c.scales() && obstacle == "" && len(c.gaps()) == 0)...)
		found = append(found, c.reimaged()...)
	}
	found = slices.Concat(existingFaults, found, e.unused, e.state.notes)
	slices.SortStableFunc(found, func(a, b finding.Finding) int { return cmp.Compare(b.State.Urgency(), a.State.Urgency()) })
	if !finding.Any(found, finding.Attention) {
		for _, c := range e.clusters {
			found = append(found, e.passed(c, answers))
		}
	}
	return found
}

// existingFaults is what is wrong before the edit, and so would stop any edit.
func (e Edit) existingFaults(now time.Time) []finding.Finding {
	// GitOps would undo amiferry's own patch. A checked file may be about to be committed, so it only gets a warning.
	gitState := finding.Warning
	if e.direct {
		gitState = finding.Attention
	}
	found := e.state.bmcFindings(finding.Attention)
	for _, c := range e.clusters {
		for _, f := range e.state.diagnose(c.before, now) {
			f.State = finding.Attention
			found = appendNew(found, f)
		}
		found = appendNew(found, e.state.unreadChildren(c.before)...)
		found = appendNew(found, inGit(c.before, gitState)...)
		found = appendNew(found, e.state.hosts.ambiguous(c.after)...)
	}
	return found
}

// scaleObstacle says what would stop the change of counts if it were made alone.
func (e Edit) scaleObstacle(existingFaults []finding.Finding, answers Answers) string {
	if finding.Any(existingFaults, finding.Attention) {
		return "the cluster needs attention as it stands"
	}
	groups := e.groups()
	for i, g := range groups {
		if g.to > g.from && answers[g.was.image].gone {
			return "the old URL has stopped answering, and must be brought back first"
		}
		if !g.isNew() {
			groups[i].config, groups[i].causes, groups[i].stranded = g.was.config, nil, 0
		}
	}
	if short := e.state.hosts.shortPools(groups); len(short) > 0 {
		return fmt.Sprintf("%s has %s and would need %d", short[0].selector, finding.Count(short[0].free, "spare"), short[0].need)
	}
	for _, c := range e.clusters {
		if c.after.Spec.Etcd != nil {
			return "the cluster has external etcd"
		}
		if c.after.groups[0].count%2 == 0 {
			return "the control plane's count must be odd"
		}
	}
	return ""
}

func (c clusterEdit) causes() []string {
	return appendNew(nil, gather(c.groups, groupEdit.causeNames)...)
}

func (c clusterEdit) causesOfRoll() string { return listed(c.causes()) }

// scalesAndRolls reports an edit that should be two. A new kubernetesVersion
// allows no other groups or counts in the spec, even if no machine comes or goes.
func (c clusterEdit) scalesAndRolls() bool {
	regroups := len(c.before.groups) != len(c.after.groups) || slices.ContainsFunc(c.groups, func(g groupEdit) bool { return g.isNew() || g.count != g.was.count })
	if regroups && slices.ContainsFunc(c.pairs, pair.upgrades) {
		return true
	}
	return c.scales() && slices.ContainsFunc(c.causes(), func(name string) bool { return name != firstOrLastWorkers })
}

// scaleWithRoll only warns where no check of EKS Anywhere's could stop the edit half way.
func scaleWithRoll(c clusterEdit, obstacle string) finding.Finding {
	verdict, next := "Scaling alone is safe", "Apply the new counts now, with the old "+c.causesOfRoll()+". Once the cluster is Ready, check the rest as an edit of its own."
	if obstacle != "" {
		verdict, next = "Scaling alone would not work yet either: "+obstacle, "Split the edit in two, counts first, and check each."
	} else if len(c.gaps()) > 0 {
		verdict, next = "Not all of the rest was examined", "Split the edit in two, counts first, and check each."
	}
	state := finding.Warning
	if slices.ContainsFunc(c.groups, groupEdit.guarded) {
		state = finding.Attention
	}
	return note(state, finding.ScaleWithRoll, c.after.id(), next,
		"this edit scales the cluster and also rolls it, for the new %s. If that stops half way, undoing the edit does not help. %s", c.causesOfRoll(), verdict)
}

func (e Edit) shared(c clusterEdit) finding.Finding {
	how := "add its Cluster with another -f"
	if e.direct {
		how = "name every such cluster with --name"
	}
	return attention(finding.ConfigShared, c.after.id(), "Give each cluster its own configs. To change them together, "+how+".",
		"%s uses a config that the edit changes, so it would be changed too", c.after.id())
}

func (e Edit) images(c clusterEdit, answers Answers, scaleNow bool) []finding.Finding {
	return gather(filter(c.groups, e.needsImage), func(g groupEdit) []finding.Finding {
		inUse := g.image == g.was.image || g.isNew() && slices.ContainsFunc(c.before.groups, func(old group) bool { return old.image == g.image })
		if inUse && !e.writesURL(g) {
			return answers.inUse(g.group)
		}
		found := answers.proposed(g.group)
		for i, f := range found {
			// check leaves the decision to a person, but set-image goes on to wipe a machine.
			if e.direct && f.Reason == finding.ImageURLUnreachable {
				found[i].State, found[i].Next = finding.Attention, "Correct the URL. If it answers from the machines' network, add --offline."
			}
		}
		if g.installs() && !inUse {
			found = append(found, answers.moved(g.was.image, g.group, scaleNow)...)
		}
		return found
	})
}

func (c clusterEdit) reimaged() []finding.Finding {
	var names []string
	wiped, total := 0, 0
	for _, g := range c.groups {
		total += g.from
		if g.rolls() && !g.inPlace() {
			names, wiped = append(names, g.String()), wiped+g.from
		}
	}
	if wiped == 0 {
		return nil
	}
	extent := fmt.Sprintf("%d of %d nodes are re-imaged", wiped, total)
	if wiped == total {
		extent = fmt.Sprintf("every node is re-imaged (%d in all)", total)
	}
	return []finding.Finding{warning(finding.NodesReimaged, c.after.id(), "Move any data off the nodes' own disks first.",
		"%s: %s would roll, for the new %s", extent, listed(names), c.causesOfRoll())}
}

func (e Edit) passed(c clusterEdit, answers Answers) finding.Finding {
	parts := []string{"no group rolls or scales"}
	if c.rolls() {
		parts[0] = "the roll has the hardware it needs"
	} else if c.scales() {
		parts[0] = "scaling is safe, and no node is re-imaged"
	}
	unchecked := collect(c.after.missing, id.String)
	if !e.state.live {
		unchecked = append(unchecked, "live status")
	}
	if urls, _ := e.URLs(); answers == nil && len(urls) > 0 {
		unchecked = append(unchecked, "image server")
	}
	if len(unchecked) > 0 {
		parts = append(parts, listed(unchecked)+" not checked")
	}
	return note(finding.OK, finding.PreflightPassed, c.after.id(), "", "%s", strings.Join(parts, "; "))
}
