package okd

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// templatePath leads from a Cluster API set's spec to the name of its template.
var templatePath = []string{"template", "spec", "infrastructureRef", "name"}

// warnOfUnreadSets says once which of Cluster API's sets were not looked at.
func (p *planner) warnOfUnreadSets() {
	const object = "machinesets/" + ClusterAPINamespace
	if p.ClusterAPI.Err != nil {
		f := finding.FromError(object, p.ClusterAPI.Err)
		f.Message = "Cluster API's MachineSets are unchecked: " + f.Message
		p.add(f)
	}
	if names := p.ClusterAPI.Clashes; len(names) > 0 {
		p.say(object, finding.Attention, finding.MachineSetInvalid,
			"These Cluster API sets are unchecked, since each has the name of a Machine API set that is not its twin: "+strings.Join(names, ", ")+".",
			"Make each again under a name of its own, or have amiferry ignore it:\n"+p.oc("annotate", ClusterAPISets, names[0], rollout.AnnotationIgnore+"=true"))
	}
}

// withoutSuspended refuses a command for the sets that cannot take it just now. Unlike an ignored set, nobody has exempted them.
func (p *planner) withoutSuspended(sets []MachineSet) []MachineSet {
	return slices.DeleteFunc(slices.Clone(sets), func(set MachineSet) bool {
		refused := set.Suspended || p.unread(set)
		if refused {
			p.say(set.Object(), finding.Attention, finding.NotDone, set.Name+" was left as it is. "+set.Skip, "Run the command again once that has ended.")
		}
		return refused
	})
}

// watchSuspended plans no write for a set that is paused or migrating, and still says what is wrong with it.
func (p *planner) watchSuspended(set MachineSet) {
	why, first := set.Skip, len(p.plan.Findings)
	set.Skip = ""
	next := "amiferry changes the set once that has ended. See how it stands with:\n" + p.oc("describe", set.resource(), set.Name)
	v := p.judge(set)
	if v.broken() {
		// A migration takes seconds.
		p.plan.Broken[set.Object()], p.plan.Settling = true, p.plan.Settling || set.Authority == migrating
		p.say(set.Object(), finding.Attention, v.reason, v.why+" "+why, next)
		return
	}
	switch issues := p.misfit(set, v.current); {
	case issues.Fails():
		p.plan.Broken[set.Object()] = true
		p.add(p.misfitFinding(set, v.current, issues))
	case v.current.denied:
		p.say(set.Object(), finding.Warning, finding.ImageDenied, fmt.Sprintf("%s boots %s, which is denied.", set.Name, v.current.ID), next)
	default:
		p.say(set.Object(), finding.OK, finding.Ignored, v.current.ID+" is available.", "")
	}
	v.action = skip
	p.checkNodes(set, v, first, "")
	for i := first; i < len(p.plan.Findings); i++ {
		p.plan.Findings[i].Message += " " + why
	}
}

// lostCopy gives the step that makes a set's template again, if that was amiferry's copy of the one
// before and has gone. One run may clear a spent copy just as another points a set at it.
func (p *planner) lostCopy(set MachineSet) (step Step, lost bool) {
	earlier, exists := p.ClusterAPI.Templates[set.previousTemplate()]
	if !exists || set.Invalid == "" || set.Skip != "" || !p.Scope.MayMark(set.object()) {
		return step, false
	}
	to := p.ClusterAPI.repoint(MachineSet{Name: set.Name, Template: earlier.Metadata.Name}, set.Marks.Applied)
	if to.Name != set.Template || to.Copy == nil {
		return step, false
	}
	gone := "The template of " + set.Name + ", " + set.Template + ", was deleted."
	f := planned(set.Object(), finding.MachineSetInvalid, gone+" amiferry will make it again.")
	return Step{Change: converge.Change{Finding: f, Done: gone + " amiferry made it again."}, Template: earlier.patched(to.Copy)}, true
}

// repointFor is editFor for a Cluster API set.
func (p *planner) repointFor(set MachineSet, id string) string {
	if set.Tracker != "" {
		return fmt.Sprintf("Where %s is defined, add a copy of the %s %s under a new name, and put that name in the set's spec.%s. In the copy, set spec.template.spec.ami to:\nami:\n  id: %s",
			set.Object(), templateKind, set.Template, strings.Join(templatePath, "."), id)
	}
	to, lines := p.ClusterAPI.repoint(set, id), []string{"Point the set at a template that differs only in its image:"}
	// Each command has a line to itself, since each may need the flags that name the cluster.
	if file := to.Name + ".json"; to.Copy != nil {
		lines = append(lines,
			p.oc("patch", AWSMachineTemplates, set.Template, "--dry-run=client", "-o", "json", "--type", "merge", "-p", string(to.Copy))+" > "+finding.Command(file),
			finding.Command("oc", "create", "-f", file))
	}
	// With these marks, rollback finds the earlier template, and the image does not pass for a person's own choice.
	marks := rollout.Patch{
		rollout.AnnotationApplied: id, AnnotationSource: p.offer(set, id, p.identify(id, p.want(set), rollout.Marks{})).Source, rollout.AnnotationPrevious: string(set.RawAMI),
		rollout.AnnotationChanged: string(set.Marks.Changed.Void()), AnnotationAdvanced: "", AnnotationPinned: "",
	}
	patch := Patch{Metadata: PatchMetadata{Annotations: marks}, Spec: nest(templatePath, to.Name)}
	return strings.Join(append(lines, p.oc("patch", ClusterAPISets, set.Name, "--type", "merge", "-p", string(nest(nil, patch)))), "\n")
}

// clearTemplates deletes amiferry's copies that no set names, or would go back to. It waits out any pause or migration.
func (p *planner) clearTemplates() {
	// A younger one may be about to be named, by another run or by a person who follows a proposal.
	const youngFor = 10 * time.Minute
	if len(p.ClusterAPI.Templates) == 0 || !p.Scope.Writes() || slices.ContainsFunc(p.Sets, func(set MachineSet) bool { return set.Suspended }) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.ClusterAPI.Templates)) {
		t := p.ClusterAPI.Templates[name]
		meta := t.Metadata
		if !t.ours() || p.ClusterAPI.Needed[name] || p.offered[name] || meta.Deleted != nil || p.Now.Sub(meta.Created) < youngFor ||
			rollout.Ignored(meta.Annotations) || tracker(meta) != "" {
			continue
		}
		const why = "No set names this copy of a template, or would go back to it."
		f := planned("awsmachinetemplate/"+name, finding.TemplateDeleted, why+" amiferry will delete it.")
		p.do(Step{
			Change:   converge.Change{Finding: f, Done: why + " amiferry deleted it.", Then: converge.End},
			Resource: AWSMachineTemplates, Name: name, Delete: &metav1.Preconditions{UID: new(types.UID(meta.UID)), ResourceVersion: new(meta.ResourceVersion)},
		})
	}
}

// canaryMakers lists the sets from which a canary of an image can be made for a set. Only the Machine API makes any.
func (p *planner) canaryMakers(set MachineSet, id string) []MachineSet {
	if set.Authority == machineAPI {
		return []MachineSet{set}
	}
	makers, known := p.makers[id]
	if !known {
		for _, other := range p.Sets {
			usable := other.Authority == machineAPI && other.Skip == "" && other.Invalid == "" && p.regionOf(other) == p.Region
			if usable && !p.misfit(other, lineage{Image: p.Local[id]}).Fails() {
				makers = append(makers, other)
			}
		}
		p.makers[id] = makers
	}
	return makers
}

// hasCanaryMaker reports whether the canary gate applies to a set's offers.
func (p *planner) hasCanaryMaker(set MachineSet, offers []rollout.Offer) bool {
	return set.Authority == machineAPI || slices.ContainsFunc(offers, func(o rollout.Offer) bool { return !o.Hold.Holds() && len(p.canaryMakers(set, o.Value)) > 0 })
}

// untried is what an advance says of an image that has given the cluster no node. It may be "".
func (p *planner) untried(set MachineSet, id string) string {
	switch {
	case len(p.canaryMakers(set, id)) == 0:
		return "The new image is untried: no node has booted it here, and no Machine API set can make a canary of it."
	case p.Settings.BootsCanary() && !p.needsCanaries():
		return "No canary is made in report mode, so no node has booted the new image."
	case set.Authority == clusterAPI:
		return "The new image is untried: no node has booted it here."
	}
	return ""
}
