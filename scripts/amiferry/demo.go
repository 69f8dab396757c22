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
		Short: "Watch a broken cluster being repaired and a bad release undone, on the built-in simulator",
		Long: `Run the real handlers and the real AWS SDK against a simulated EC2 and an in-memory
cluster. It needs no account, no cluster and no network.`,
		Example: "  amiferry demo",
		Args:    noArguments,
		RunE:    a.play(demo.Run),
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "rollout",
		Short:   "Watch a bad release stop at staging's canary, and a good one reach production",
		Example: "  amiferry demo rollout",
		Args:    noArguments,
		RunE:    a.play(demo.Rollout),
	})
	cmd.AddCommand(&cobra.Command{
		Use:     "karpenter",
		Short:   "Watch a pin soak, be proposed and be followed, and an upgrade leave one dead",
		Example: "  amiferry demo karpenter",
		Args:    noArguments,
		RunE:    a.play(demo.Karpenter),
	})
	cmd.AddCommand(&cobra.Command{
		Use:     "stop",
		Short:   "Watch deny and rollback --from end a bad release in every cluster and mirror",
		Example: "  amiferry demo stop",
		Args:    noArguments,
		RunE:    a.play(demo.Stop),
	})
	cmd.AddCommand(a.demoFleetCommand())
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
