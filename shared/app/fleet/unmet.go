package fleet

import (
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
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
		unmet = append(unmet, finding.InCluster(name, v.unmet(own))...)
	}
	return unmet
}

func (v Visit) unmet(findings []finding.Finding) (unmet []finding.Finding) {
	notDone := func(object, why, next string) []finding.Finding {
		return []finding.Finding{{Object: object, Reason: finding.NotDone, State: finding.Attention, Message: why, Next: next}}
	}
	verb := string(v.Command.Verb)
	paused := slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Reason == finding.Paused })
	switch {
	case paused && !slices.ContainsFunc(findings, answers) && (verb != "" || !v.DryRun):
		return notDone("cluster", "The cluster is paused, so nothing was looked at or changed.", "Remove the annotation, and run the command again.")
	case verb == "":
		return nil
	case v.Command.Verb == cluster.Adopt && !v.Cluster.Mode.Writes():
		return notDone("cluster", "Nothing was adopted: mode "+string(v.Cluster.Mode)+" never writes to the cluster.", "Set its mode to repair or follow.")
	case slices.ContainsFunc(findings, stopsAll):
		return nil
	case len(v.Command.Names) == 0 && len(findings) > 0 && !slices.ContainsFunc(findings, answers):
		return notDone("cluster", verb+" applies to none of its MachineSets.", "")
	}
	for _, name := range v.Command.Names {
		object := "machineset/" + name
		if !slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Object == object && answers(f) }) {
			unmet = append(unmet, notDone(object, verb+" left it as it is.", "Remove the cause that its other finding gives, and run the command again.")...)
		}
	}
	return unmet
}

// answers reports whether a finding says that a command was carried out, now or
// earlier, or already says that it was not.
func answers(f finding.Finding) bool {
	return f.State != finding.OK && f.State != finding.Warning || f.Reason == finding.RolledBack || f.Reason == finding.Released
}

func stopsAll(f finding.Finding) bool {
	return f.Object == "cluster" && answers(f) || f.Reason == finding.NoSuchMachineSet
}
