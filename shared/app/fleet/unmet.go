package fleet

import (
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/parameter"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// Unmet says what a person asked of these visits and did not get, where the
// findings alone would pass for success. To a sweep, a paused cluster or an
// ignored set is in order. To someone who asked for a change, it is a refusal.
func Unmet(visits []Visit, findings []finding.Finding) (unmet []finding.Finding) {
	for _, v := range visits {
		own := slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return v.Cluster.Name != "" && f.Cluster != v.Cluster.Name })
		name := v.Cluster.Name
		if len(own) > 0 {
			name = own[0].Cluster
		}
		unmet = append(unmet, finding.InAccount(v.Cluster.Account, finding.InCluster(name, v.unmet(own)))...)
	}
	return unmet
}

func (v Visit) unmet(findings []finding.Finding) []finding.Finding {
	f := finding.Finding{Object: "cluster", Reason: finding.NotDone, State: finding.Attention}
	paused := slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Reason == finding.Paused })
	var objects rollout.Objects
	if words, ok := TakesCommands(v.Cluster); ok {
		objects = words.Objects()
	}
	switch verb := v.Command.Verb; {
	case verb == rollout.Adopt && !v.Cluster.Mode.Writes() && !slices.ContainsFunc(findings, aboutParameter):
		f.Message, f.Next = "Nothing was adopted: mode "+string(v.Cluster.Mode)+" never writes to the cluster.", "Set its mode to "+objects.WritingModes+"."
	case slices.ContainsFunc(findings, answers):
		return nil
	case verb == "" && paused && !v.DryRun:
		f.Message, f.Next = "The cluster is paused, so nothing was applied.", "Remove the annotation, and run the command again."
	case verb != "" && len(findings) > 0:
		f.Message = string(verb) + " applies to none of these " + objects.Plural + "."
	default:
		return nil
	}
	return []finding.Finding{f}
}

// answers reports whether a finding says that a command was carried out, now or
// earlier, or already says that it was not.
func answers(f finding.Finding) bool {
	return f.State != finding.OK && f.State != finding.Warning || slices.Contains([]finding.Reason{finding.Adopted, finding.FailureCleared, finding.RolledBack, finding.Released}, f.Reason)
}

// aboutParameter picks out a parameter's answer, which says for itself whether the mode forbids a command.
func aboutParameter(f finding.Finding) bool { return parameter.IsNamed(f.Object) }
