package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Stack is today's stack, deployed over a release's Remains.
type Stack interface {
	Sweep()
	// FinishCopies completes the copies in flight, and lets the stack learn of that.
	FinishCopies()
	Prune()
	// Connect grants prod's token today's rights.
	Connect()
	Copies() []ec2sim.Image
	// Take returns what the stack has done since the last call.
	Take() Effects
}

// Effects is all that a stack did to the world.
type Effects struct {
	AWS ec2sim.Calls
	// Cluster holds the writes to prod, each as "METHOD plural/name". A Fleet's start with their cluster's name.
	Cluster []string
	// Messages holds the findings of each notification.
	Messages [][]finding.Finding
}

// generated matches the ends of names that differ from run to run.
var generated = regexp.MustCompile(`/ami-\w+|-\d{5}\b|-[0-9a-f]{16}\b`)

// lines has a line for each write and each message.
func (e Effects) lines() (lines []string) {
	for _, c := range e.AWS.Writes() {
		// Each sweep tries the mirror locked again, and is refused. Play counts the copies that are made.
		if c.Action != "CopyImage" {
			lines = append(lines, c.Action)
		}
	}
	for _, write := range e.Cluster {
		lines = append(lines, generated.ReplaceAllString(write, ""))
	}
	for _, findings := range e.Messages {
		var gist []string
		for _, f := range findings {
			gist = append(gist, fmt.Sprint(f.State, " ", f.Reason, " ", generated.ReplaceAllString(f.Object, "")))
		}
		slices.Sort(gist)
		line := "message: " + strings.Join(gist, ", ")
		if cluster := findings[0].Cluster; cluster != "" {
			line = cluster + ": " + line
		}
		lines = append(lines, line)
	}
	return lines
}

// Step is something that happens, and every write and message that must come of it, in any order.
type Step struct {
	Name string
	Do   func()
	Want []string
}

// Play takes the steps, and describes each effect that is missing or was not
// wanted. A repeat counts, so nothing can happen twice.
func Play(s Stack, steps ...Step) (faults []string) {
	for _, step := range steps {
		before := s.Copies()
		step.Do()
		got := s.Take().lines()
		for _, c := range s.Copies() {
			if i := slices.IndexFunc(before, func(b ec2sim.Image) bool { return b.ID == c.ID }); i < 0 {
				got = append(got, "copy of "+c.Name)
			} else if slices.ContainsFunc(before[i].SharedWith, func(account string) bool { return !slices.Contains(c.SharedWith, account) }) {
				got = append(got, "unsharing of "+c.Name)
			}
		}
		for _, want := range step.Want {
			if i := slices.Index(got, want); i >= 0 {
				got = slices.Delete(got, i, i+1)
			} else {
				faults = append(faults, step.Name+": missing "+want)
			}
		}
		for _, line := range got {
			faults = append(faults, step.Name+": unwanted "+line)
		}
	}
	return faults
}

// CarryOn takes a stack from a release's Remains to rest. All that it wants is work that the
// release had not finished. Unless it is connected already, connect is run near the end.
func CarryOn(s Stack, release string, connected bool) []Step {
	// Any message about a cluster also lists its open alerts.
	const alerts = "prod: message: attention EditProposed machineset/tracked, attention FailedMachineKept machine/hooked, attention FailedMachineKept machine/hooked, " +
		"attention NoWantedSource machineset/wrong, attention OverrideBroken machineset/custom, "
	// One set notes that its image gave a Ready node, or binds that verdict to its UID.
	takeOver, afterConnect, askForConnect := []string{"PATCH machinesets/hooked"}, []string(nil), ""
	if !connected { // no release could list Nodes
		if release == First {
			takeOver, afterConnect = nil, takeOver
		}
		askForConnect = ", warning NodesUnreadable nodes"
		takeOver = append(takeOver, alerts+"waiting CopyPending copy/eu-west-1, waiting CopyPending machineset/arm"+askForConnect)
		afterConnect = append(afterConnect, alerts+"ok Cleared nodes")
	}
	if release == First { // the mirrors' five copies get a claim that names the stack
		takeOver = append(takeOver, slices.Repeat([]string{"CreateTags"}, 5)...)
	}
	pruned := []string{"CreateTags", "DeregisterImage", "message: changed Pruned image/eu-west-1"} // app-2
	if release == "21f1c0e" {                                                                      // which tells of a silent cluster only at the second prune
		pruned = append(pruned, "message: waiting PruneBlocked region/eu-central-1")
	}
	const ready = "message: changed CopyReady copy/eu-west-1"
	steps := []Step{
		{"the first sweep", s.Sweep, takeOver},
		{"the second sweep", s.Sweep, nil},
		{"the copies end", s.FinishCopies, []string{
			ready, ready, ready, // os-3, app-3 and tool-1
			"PATCH machinesets/arm", "PATCH machinesets/arm", "DELETE machines/arm", // the hold, the image and the dead Machine
			alerts + "changed FailedMachineDeleted machine/arm, changed ImageMissing machineset/arm, changed OptedOut machineset/arm" + askForConnect,
		}},
		{"the next sweep", s.Sweep, []string{ // os-3
			"CreateTags", "ModifySnapshotAttribute", "ModifyImageAttribute", "CreateTags", "PutParameter",
			"message: changed Published parameter/eu-west-1" + Parameter + ", changed Shared image/eu-west-1",
		}},
		{"the first prune", s.Prune, pruned},
	}
	if !connected {
		steps = append(steps, Step{"the sweep after connect", func() { s.Connect(); s.Sweep() }, afterConnect})
	}
	return append(steps, Step{"a sweep at rest", s.Sweep, nil}, Step{"a prune at rest", s.Prune, nil})
}
