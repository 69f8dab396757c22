package finding

import (
	"regexp"
	"slices"
	"strings"
)

// Invocation is the flags that told a run what to act on. A suggested command
// needs the same ones, or it would act on something else.
type Invocation struct {
	Config, Cluster, Kubeconfig, Context string
	NoStack                              bool
}

var (
	// shellWord is one word, as Command quotes it.
	shellWord = regexp.MustCompile(`(?:[^\s'"#]|'[^']*'|"'")+`)
	// shellLine is a whole line that is one command. The groups are the program, its arguments and a comment.
	shellLine = regexp.MustCompile(`^(amiferry|oc|cdk)((?: ` + shellWord.String() + `)+)(  #.*)?$`)
)

// Complete adds the flags to each command in a finding's Next that takes and lacks them.
// It reads no sentence. A line for each command is the form in which the ledger and the functions keep them.
func (v Invocation) Complete(next string) string {
	if v == (Invocation{}) {
		return next
	}
	lines := strings.Split(next, "\n")
	for i, line := range lines {
		m := shellLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		program, args, comment := m[1], m[2], m[3]
		if flags := v.flagsFor(program, shellWord.FindAllString(args, -1)); len(flags) > 0 {
			lines[i] = program + args + " " + Command(flags...) + comment
		}
	}
	return strings.Join(lines, "\n")
}

// reach is how many of a run's flags decide what a command acts on. Each includes those before it.
type reach int

const (
	// readsConfig takes --config.
	readsConfig reach = iota + 1
	// usesLedger takes --no-stack too.
	usesLedger
	// visitsCluster takes --cluster, --kubeconfig and --context too.
	visitsCluster
)

// reaches has amiferry's commands. A control gets no --cluster, which would narrow its meaning.
var reaches = map[string]reach{
	"check": readsConfig, "config": readsConfig, "member-template": readsConfig, "doctor": readsConfig, "init": readsConfig,
	"copy": usesLedger, "mirror": usesLedger, "prune": usesLedger, "history": usesLedger, "nodes": usesLedger,
	"deny": usesLedger, "freeze": usesLedger, "expedite": usesLedger, "silence": usesLedger,
	"plan": visitsCluster, "apply": visitsCluster, "status": visitsCluster, "edit": visitsCluster, "connect": visitsCluster,
	"rollback": visitsCluster, "adopt": visitsCluster, "release": visitsCluster, "set-image": visitsCluster,
}

func (v Invocation) flagsFor(program string, args []string) (flags []string) {
	add := func(flag, value string) {
		if value != "" && !slices.Contains(args, flag) {
			flags = append(flags, flag, value)
		}
	}
	var r reach
	if program == "amiferry" {
		r = reaches[args[0]]
	}
	if r > 0 && args[0] == "rollback" && slices.Contains(args, "--from") { // it covers every cluster
		r = usesLedger
	}
	if r == visitsCluster || r > 0 && args[0] == "doctor" {
		add("--cluster", v.Cluster)
	}
	if r >= readsConfig {
		add("--config", v.Config)
	}
	if r >= usesLedger && v.NoStack && !slices.Contains(args, "--no-stack") {
		flags = append(flags, "--no-stack")
	}
	if r == visitsCluster || program == "oc" {
		add("--kubeconfig", v.Kubeconfig)
		add("--context", v.Context)
	}
	if program == "cdk" && args[0] == "deploy" && v.Config != "" {
		add("-c", "config="+v.Config)
	}
	return flags
}

// CompleteAll is Complete for findings, in place.
func (v Invocation) CompleteAll(findings []Finding) []Finding {
	for i := range findings {
		findings[i].Next = v.Complete(findings[i].Next)
	}
	return findings
}

// CopyCommand is the command that copies an image, into a member unless that is "".
func CopyCommand(id, from, to, member string) string {
	args := []string{"amiferry", "copy", id, "--from", from, "--to", to}
	if member != "" {
		args = append(args, "--account", member)
	}
	return Command(args...)
}
