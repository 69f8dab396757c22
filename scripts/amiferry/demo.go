package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/sim/demo"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a broken cluster being repaired and a bad release stopped, on the built-in simulator",
		Long: `Run the real handlers and the real AWS SDK against a simulated EC2 and an in-memory
cluster. It needs no account, no cluster and no network.`,
		Example: "  amiferry demo\n  amiferry demo rollout",
		Args:    arguments(0, 0, "the name of one of its stories, or nothing"),
		RunE:    a.play(demo.Run),
	}
	story := func(name, short string, run func(context.Context, demo.Screen) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Example: "  amiferry demo " + name, Args: noArguments, RunE: a.play(run)}
	}
	cmd.AddCommand(
		story("rollout", "Watch a bad release stop at staging's canary, and a good one reach production", demo.Rollout),
		story("karpenter", "Watch a pin soak, be proposed and be followed, and an upgrade leave one dead", demo.Karpenter),
		story("stop", "Watch deny and rollback --from end a bad release in every cluster and mirror", demo.Stop),
		a.demoFleetCommand(),
	)
	return cmd
}

func (a *app) play(story func(context.Context, demo.Screen) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if a.output == formatJSON {
			return errors.New("the demo is a story, and has no JSON form")
		}
		heading := func(text string) string { return a.paint(bold, text) }
		return story(cmd.Context(), demo.Screen{Out: a.stdout, Bold: heading, Table: a.printTable, Findings: a.printFindings})
	}
}
