package eksa

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// scaleUpLimit is how long a scale-up may take before it counts as stuck.
const scaleUpLimit = time.Hour

// diagnose says what is wrong with a cluster as it stands, if anything.
func (s State) diagnose(l layout, now time.Time) []finding.Finding {
	found := s.holds(l)
	if !s.live {
		return found
	}
	if l.failure() != "" {
		found = append(found, s.wedged(l))
	}
	ready := l.Status.Conditions.get("Ready")
	overdue := ready.Status == "False" && !ready.Since.IsZero() && now.Sub(ready.Since) > scaleUpLimit
	troubled := overdue || len(found) > 0
	for _, g := range l.groups {
		if m, ok := s.machinesOf(g); ok && m.Status.Phase == scalingUp {
			// A long roll passes through ScalingUp for each machine.
			if short := s.shortfall(g); short > 0 || troubled && !m.rolling() {
				found = append(found, s.stuckScaling(g, m, short))
			}
		}
	}
	if why := s.unsettled(l); len(found) == 0 && len(why) > 0 {
		found = append(found, note(finding.Waiting, finding.ClusterUnsettled, l.id(),
			lines("Make no further edit until it has settled. To see how far it is:", s.Kubectl.on("describe", l.id())),
			"the cluster has not settled: %s", strings.Join(why, "; ")))
	}
	return found
}

var hardwareRefusal = regexp.MustCompile(`minimum hardware count not met for selector '(\{.*?\})': have \d+, require (\d+)`)

// wedged puts the controller's refusal in plain words, with the remedies.
func (s State) wedged(l layout) finding.Finding {
	said := scrub(l.failure())
	f := attention(finding.ClusterWedged, l.id(), "", "the controller refuses the spec and retries without end. It says: %s", said)
	remedies := []string{"Correct what the controller names; it then carries on by itself."}

	var pairs map[string]string
	if m := hardwareRefusal.FindStringSubmatch(said); m != nil && json.Unmarshal([]byte(m[1]), &pairs) == nil {
		short := anyOf(termOf(pairs))
		need, _ := strconv.Atoi(m[2])
		free, forScale := s.hosts.free(short), strings.Contains(said, "for scale up")
		groups := filter(l.groups, func(g group) bool { return slices.ContainsFunc(g.checkedSelectors(), short.equal) })
		task := "replace machines, as it does after any change of osImageURL"
		if forScale {
			task = "add machines"
		}
		f.Message = fmt.Sprintf("the controller wants to %s, but %s has %s and needs %d%s. It retries without end, and says: %s",
			task, short, finding.Count(free, "spare"), need, usedBy(groups), said)
		remedies = s.hardwareRemedies(short, need-free, groups, forScale)
	}
	f.Next = lines(append(remedies, s.revertAdvice(l)...)...)
	return f
}

func usedBy(groups []group) string {
	if len(groups) == 0 {
		return ""
	}
	return " for " + listed(collect(groups, group.String))
}

func (s State) hardwareRemedies(short selector, lacking int, groups []group, forScale bool) []string {
	if lacking <= 0 {
		return []string{"The hardware is there now, so the controller should carry on at its next try."}
	}
	remedies := []string{
		fmt.Sprintf("Add %s with the labels %s, from a file that lists new hardware only%s:", finding.Count(lacking, "spare machine"), short, untried),
		"eksctl anywhere generate hardware -z spares.csv | " + s.Kubectl.command("apply", "-f", "-"),
	}
	if forScale {
		return append(remedies, "Or lower the count again.")
	}
	for _, g := range groups {
		if !g.mayDropSurge() {
			continue
		}
		settings := `"maxSurge":0`
		if g.role == worker {
			settings += `,"maxUnavailable":1`
		}
		patch := fmt.Sprintf(`[{"op":"add","path":"%s/upgradeRolloutStrategy","value":{"type":"RollingUpdate","rollingUpdate":{%s}}}]`, g.path, settings)
		remedies = append(remedies, fmt.Sprintf("Or roll %s with maxSurge 0, one machine short at a time%s:", g, untried),
			s.Kubectl.on("patch", g.cluster, "--type", "json", "-p", patch))
	}
	return remedies
}

// shortfall is how many machines the group's selector lacks for all that are
// asked of it. Free hardware would mislead: a machine is owned while it installs.
func (s State) shortfall(g group) int {
	own := g.selector()
	if len(own.terms) == 0 {
		return 0
	}
	wanted := 0
	for _, other := range s.groups() {
		if m, ok := s.machinesOf(other); ok && other.selector().equal(own) {
			wanted += m.Spec.Replicas
		}
	}
	return max(wanted-len(filter(s.hosts, own.matches)), 0)
}

func (s State) stuckScaling(g group, m machines, short int) finding.Finding {
	cause, finish := "", lines("To let it finish, find the machine that does not install:", s.Kubectl.command("get", "workflows.tinkerbell.org", "-n", systemNamespace))
	if short > 0 {
		sel := g.selector()
		cause = fmt.Sprintf(", because %s is %s short", sel, finding.Count(short, "machine"))
		finish = fmt.Sprintf("To let it finish, register %s with the labels %s.", finding.Count(short, "machine"), sel)
	}
	patch := fmt.Sprintf(`[{"op":"add","path":"%s/count","value":%d}]`, g.path, m.ready())
	resource := deploymentResource.Plural + "." + deploymentResource.Group
	return attention(finding.ScaleUpStuck, id{"MachineDeployment", systemNamespace, m.Meta.Name},
		lines(finish, "Or scale back to the machines that are ready"+untried+":",
			s.Kubectl.on("patch", g.cluster, "--type", "json", "-p", patch),
			s.Kubectl.command("scale", resource, m.Meta.Name, "-n", systemNamespace, "--replicas", strconv.Itoa(m.ready()))),
		"%s is stuck in ScalingUp with %d of %d machines ready%s. eksctl anywhere upgrade refuses to run meanwhile, so putting the old osImageURL back does not help",
		g, m.ready(), m.Spec.Replicas, cause)
}

const (
	pausedAnnotation = apiGroup + "/paused"
	cliAnnotation    = apiGroup + "/managed-by-cli"
	scalingUp        = "ScalingUp"
)

// holds reports what blocks any edit: a deletion, a pause, or a run of eksctl anywhere.
func (s State) holds(l layout) []finding.Finding {
	var found []finding.Finding
	for _, o := range l.objects() {
		remove := func(annotation string) string { return s.Kubectl.on("annotate", o.id(), annotation+"-") }
		if o.Meta.DeletionTimestamp != "" {
			found = append(found, attention(finding.BareMetalDeleting, o.id(), "Make no change to this cluster.",
				"%s has been marked for deletion since %s", o.id(), o.Meta.DeletionTimestamp))
		}
		if o.Meta.Annotations[pausedAnnotation] == "true" {
			found = append(found, attention(finding.ReconcilePaused, o.id(),
				lines("If nobody is at work on the cluster, resume it. Edits made meanwhile then take effect"+untried+":", remove(pausedAnnotation)),
				"%s is paused, by a person or by an interrupted eksctl anywhere, and a paused cluster takes no edit", o.id()))
		}
		if _, held := o.Meta.Annotations[cliAnnotation]; held {
			found = append(found, attention(finding.HeldByCLI, o.id(),
				lines("If no eksctl anywhere command is running, remove the mark"+untried+":", remove(cliAnnotation)),
				"%s is marked managed-by-cli: eksctl anywhere is running, or was interrupted and left the mark behind", o.id()))
		}
	}
	return found
}

// inGit reports a GitOps tool that would undo a direct edit.
func inGit(l layout, state finding.State) []finding.Finding {
	tracked := func(o object) bool { return kube.Tracker(o.Meta.Labels, o.Meta.Annotations) != "" }
	if l.Spec.GitOps.Name == "" && !slices.ContainsFunc(l.objects(), tracked) {
		return nil
	}
	return []finding.Finding{note(state, finding.ConfigInGit, l.id(), "Check the edited file with amiferry check -f, then commit it to the repository.",
		"Flux or Argo CD manages this cluster, and would undo a direct edit")}
}

func (s State) bmcFindings(state finding.State) []finding.Finding {
	return collect(s.silentBMCs, func(name string) finding.Finding {
		return note(state, finding.BMCUnreachable, hardwareID(name),
			lines("Repair the BMC or its credentials, or have the controller pass over it:",
				s.Kubectl.command("label", bmcResource.Plural+"."+bmcResource.Group, name, "-n", systemNamespace, skipBMCLabel+"=true")),
			"Tinkerbell cannot contact the BMC %s, and the controller applies no change until it can", name)
	})
}
