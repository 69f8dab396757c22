package editing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/gitops"
)

func (e Editor) about(r Report, object string, reason finding.Reason, message, next string) finding.Finding {
	return finding.Finding{Account: e.Cluster.Account, Cluster: r.Cluster, Object: object, State: finding.Attention, Reason: reason, Message: message, Next: next}
}

// notDone says why no file was read, unless a finding already keeps the run from passing.
func (e Editor) notDone(r Report, partial bool) []finding.Finding {
	f := e.about(r, "cluster", finding.NotDone, "The cluster has no MachineSet, EC2NodeClass or node group, so there was nothing to edit.", "Check that this is the right cluster.")
	switch {
	case slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Reason == finding.Paused }):
		f.Message, f.Next = "No file was changed, since the cluster is paused.", "Remove the annotation, and run the command again."
	case finding.Any(r.Findings, finding.Attention, finding.Waiting):
		return nil
	case partial:
		f.Message, f.Next = "No file was changed, since not all of the cluster was read.", "Run the same command again."
	}
	return []finding.Finding{f}
}

// describe rewrites each proposal's finding to say what became of it, and adds what is wrong with the other objects' files.
func (e Editor) describe(r *Report, target gitops.Cluster, plan gitops.Plan, proposals map[string]cluster.Proposal, whyNoAdvance string) {
	moves := map[string]bool{}
	for _, o := range target.Objects {
		moves[o.Name] = o.To != ""
	}
	for i, f := range r.Findings {
		p, made := proposals[f.Object]
		switch result := plan.Results[f.Object]; {
		case f.Reason == finding.ControlPlaneAtRisk && len(result.Already) > 0:
			r.Findings[i].State = finding.Attention // since a file names that image
		case made && (f.Reason == finding.ImageDenied || f.Reason == finding.PinNotRecommended):
			r.Findings[i].Next = "" // the proposal is the way off
		case f.Reason != finding.EditProposed:
		case moves[f.Object] && result.Err != nil:
			r.Findings[i] = e.refused(f, r.Cluster, result)
		case moves[f.Object] && len(result.Edits)+len(result.Already) > 0:
			r.Findings[i] = e.edited(f, p, result)
		case made: // an object of a kind that has no known place in a file
			r.Findings[i].State, r.Findings[i].Reason = finding.Attention, finding.EditByHand
		case f.To == "":
			r.Findings[i].Message, r.Findings[i].Next = "The set's manifest can be edited once the copy is available and has an id.", ""
		default:
			r.Findings[i].Message, r.Findings[i].Next = "It can launch, and "+whyNoAdvance+", so its files were not moved to "+f.To+".", ""
		}
	}
	for _, o := range target.Objects {
		switch result := plan.Results[o.Name]; {
		case o.To == "" && result.Err != nil:
			f := e.about(*r, o.Name, reasonOf(result.Err), fmt.Sprintf("%s has %s, and its files in %s may not agree: %v.", o.Name, o.From, e.Dir.Name(), result.Err), correctMarker)
			if f.From = o.From; f.Reason != finding.MarkerMismatch {
				f.Next = "Have the file synced, or make it name " + o.From + ".\nIf another line decides, " + addMarker(r.Cluster, o.Name)
			}
			r.Findings = append(r.Findings, f)
		case o.To != "" && (result.Err == nil || len(result.Edits) > 0):
			r.Changes = append(r.Changes, Change{proposals[o.Name], append(placesOf(result.Edits), result.Already...)})
		}
	}
	for _, stray := range plan.Strays {
		r.Findings = append(r.Findings, e.about(*r, stray.Object, reasonOf(stray.Err), stray.Err.Error()+".",
			"Spell it CLUSTER/KIND/NAME, as in this report, or remove it."))
	}
	if plan.Unrelated && !finding.Any(r.Findings, finding.Attention, finding.Waiting) {
		r.Findings = append(r.Findings, e.about(*r, "cluster", finding.NotDone,
			"No file in "+e.Dir.Name()+" that may be this cluster's names one of its objects or images, so none was checked.", "Give the folder that holds this cluster's files."))
	}
}

const correctMarker = "Correct the marker or the value on that line, and run this again."

func reasonOf(err error) finding.Reason { return finding.FromError("", err).Reason }

// addMarker puts no image on the marker's line, so that a saved report is never taken for the place to edit.
func addMarker(name, object string) string {
	if name == "" {
		return "name the cluster in amiferry.yaml, and end that line with:\n" + gitops.Marker("NAME", object)
	}
	return "end that line with this marker, and run this again:\n" + gitops.Marker(name, object)
}

func (e Editor) refused(f finding.Finding, name string, r gitops.Result) finding.Finding {
	f.State, f.Reason, f.Next = finding.Attention, reasonOf(r.Err), correctMarker
	f.Message = fmt.Sprintf("%s should name %s, and was not edited in %s: %v.", f.Object, f.To, e.Dir.Name(), r.Err)
	if len(r.Edits) > 0 {
		f.Message = fmt.Sprintf("%s should name %s, and was edited only at %s: %v.", f.Object, f.To, join(placesOf(r.Edits)), r.Err)
	}
	if field, line := gitops.Setting(f.Object, f.To); f.Reason != finding.MarkerMismatch {
		f.Next = "If a line with the old image decides for this cluster, " + addMarker(name, f.Object) + "\nOr make the edit yourself, so that " + field + " is:\n" + line
	}
	return f
}

func (e Editor) edited(f finding.Finding, p cluster.Proposal, r gitops.Result) finding.Finding {
	var sentences, paths []string
	f.Reason, f.State = finding.ManifestEdited, finding.Warning
	for _, edit := range r.Edits {
		sentence := "%s named %s. amiferry changed it to %s."
		if f.State = finding.Changed; e.DryRun {
			f.State, sentence = finding.Planned, "%s names %s, and would be changed to %s."
		}
		sentences, paths = append(sentences, fmt.Sprintf(sentence, edit.Place, edit.Was, edit.Now)), append(paths, edit.Path)
	}
	for _, place := range r.Already {
		sentences, paths = append(sentences, fmt.Sprintf("%s already names %s.", place, f.To)), append(paths, place.Path)
	}
	if len(r.Edits) == 0 {
		sentences = append(sentences, "The cluster still has "+f.From+".")
	}
	if p.Cost != "" {
		sentences = append(sentences, "Once that is synced, "+p.Cost)
	}
	f.Message, f.Next = strings.Join(sentences, " "), ""
	if f.State != finding.Planned {
		f.Next = "Commit " + strings.Join(slices.Compact(slices.Sorted(slices.Values(paths))), " and ") + ", and have it synced."
	}
	return f
}

func placesOf(edits []gitops.Edit) (places []gitops.Place) {
	for _, edit := range edits {
		places = append(places, edit.Place)
	}
	return places
}

func join(places []gitops.Place) string {
	var list []string
	for _, place := range places {
		list = append(list, place.String())
	}
	return strings.Join(list, ", ")
}
