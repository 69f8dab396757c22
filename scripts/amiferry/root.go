package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by make dist.
var version string

// The help lists a group's commands in the order of their use, not of the alphabet.
func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "amiferry",
		Short: "Keep clusters able to boot new nodes",
		Long: `amiferry copies boot images to where a cluster needs them, points the cluster at
the copy, and says what it did or why it must not.

Exit status: 0 done; 1 error or bad input; 2 work remains or a person is needed.`,
		Example: `  amiferry demo     # the whole story, on a simulator
  amiferry plan     # what is wrong with the current cluster
  amiferry apply    # repair it`,
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: noBlanks,
	}
	a.output = formatText
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "the config `file` (default ./amiferry.yaml, if present)")
	flags.StringVar(&a.clusterName, "cluster", "", "act on the configured cluster with this `name` only")
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "use this kubeconfig `file` in place of a stored one")
	flags.StringVar(&a.kubeContext, "context", "", "the kubeconfig context, by `name`")
	flags.BoolVar(&a.noStack, "no-stack", false, "say that no stack is deployed, where your credentials may not ask")
	flags.VarP(formatChoice{format: &a.output}, "output", "o", "text or json")
	flags.BoolVar(&a.verbose, "verbose", false, "list each finding, even those that share a cause")
	for _, g := range a.commandGroups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// commandGroup is a section of amiferry --help.
type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// commandGroups lists every command. One that reports findings takes --fail-on.
func (a *app) commandGroups() []commandGroup {
	return []commandGroup{
		{"Look", []*cobra.Command{
			a.nodesCommand(),
			a.withFailOn(a.planCommand()),
			a.withFailOn(a.statusCommand()),
			a.historyCommand(),
			a.withFailOn(a.checkCommand()),
			a.explainCommand(),
			a.demoCommand(),
		}},
		{"Change", []*cobra.Command{
			a.withFailOn(a.applyCommand()),
			a.withFailOn(a.editCommand()),
			a.withFailOn(a.rollbackCommand()),
			a.withFailOn(a.adoptCommand()),
			a.withFailOn(a.releaseCommand()),
			a.denyCommand(),
			a.freezeCommand(),
			a.expediteCommand(),
			a.silenceCommand(),
		}},
		{"Set up", []*cobra.Command{
			a.withDiscover(a.initCommand()),
			a.configCommand(),
			a.withFailOn(a.connectCommand()),
			a.memberTemplateCommand(),
			a.withFailOn(a.doctorCommand()),
		}},
		{"Images", []*cobra.Command{
			a.withFailOn(a.copyCommand()),
			a.withFailOn(a.mirrorCommand()),
			a.withFailOn(a.pruneCommand()),
		}},
		{"Other platforms", []*cobra.Command{
			a.withFailOn(a.setImageCommand()),
			a.withFailOn(a.stageCommand()),
		}},
	}
}

// noBlanks refuses what an unset shell variable leaves of the flags that narrow a
// command. Taken as absent, they would widen it.
func noBlanks(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"cluster", "account", "mode", "to", "from", "since", "region"} {
		if f := cmd.Flags().Lookup(name); f != nil && f.Changed && strings.TrimSpace(f.Value.String()) == "" {
			return fmt.Errorf("--%s is blank, as an unset variable leaves it; give it a value, or leave it out", name)
		}
	}
	return nil
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// arguments checks the number of arguments, and says what they are for.
func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s; see %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}

var noArguments = arguments(0, 0, "no arguments")
