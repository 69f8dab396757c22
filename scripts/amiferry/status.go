package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/app/status/page"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) statusCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each cluster's images and nodes, rollouts, mirrors, controls and recent changes",
		Long:  "Read the present state, and the history of the stack and of this machine. It changes nothing.",
		Example: `  amiferry status
  amiferry status --since 7d
  amiferry status --cluster prod -o json
  amiferry status -o html > status.html`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			reader, err := a.statusReader(acct, since)
			if err != nil {
				return err
			}
			var clusters []config.Cluster
			only := a.clusterName
			// A config with mirrors alone is no reason to look at kubectl's cluster.
			if len(acct.config.Clusters) > 0 || len(acct.config.Mirrors) == 0 || a.ownKubeconfig() {
				clusters, err = a.targets(ctx, acct, true)
			}
			if err != nil {
				return err
			}
			if reader.Neighbours, err = a.neighbours(ctx, acct, true); err != nil {
				return err
			}
			reader.Ages = a.output == formatHTML
			s := reader.Read(ctx, clusters, only)
			a.complete(s.Findings)
			switch a.output {
			case formatJSON:
				err = a.printJSON(s)
			case formatHTML:
				err = page.Write(a.stdout, s)
			default:
				err = a.printStatus(s, acct.config)
			}
			return cmp.Or(err, outcome(s.Findings))
		}),
	}
	cmd.Flags().StringVar(&since, "since", "", "show every change up to this `age`, such as 7d, and not the last 10")
	a.alsoPrints(cmd, formatHTML)
	return cmd
}

func (a *app) printStatus(s status.Status, cfg config.Config) error {
	in := func(account string, cells ...string) []string { return withAccount(cfg, account, cells...) }
	ago := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return duration.HumanDuration(max(0, a.clock.Now().Sub(t))) + " ago"
	}
	var sets, copies, controls, sweeps [][]string
	inTable := map[string]bool{}
	for _, set := range s.Sets {
		inTable[set.Cluster+" "+set.Object] = true
		reason := string(set.Reason)
		if set.State == finding.OK && set.Reason == finding.ImageDenied {
			reason += " (another release, not this one)"
		}
		sets = append(sets, in(set.Account, set.Cluster, set.Object, set.Image.Image, cmp.Or(set.Release, "-"), string(set.State), reason))
	}
	for _, c := range s.Copies {
		percent := "-"
		if c.Percent != nil {
			percent = fmt.Sprintf("%d%%", *c.Percent)
		}
		copies = append(copies, in(c.Account, c.Source.String(), c.Region, cmp.Or(c.ImageID, "-"), ago(c.Started), percent))
	}
	for _, c := range s.Controls {
		until := "no end"
		if c.Until != nil {
			until = c.Until.Format("Mon Jan 2 15:04 MST")
		}
		controls = append(controls, []string{string(c.Kind), cmp.Or(c.Target, "-"), cmp.Or(c.Cluster, "all"), ago(c.At), until, cmp.Or(c.Actor, "not known"), c.Comment})
	}
	for _, sweep := range s.Sweeps {
		sweeps = append(sweeps, []string{sweep.Scope, ago(sweep.At)})
	}
	clusters, releases := s.Rollouts.Table()
	for _, table := range []struct {
		header []string
		rows   [][]string
	}{
		{in("ACCOUNT", "CLUSTER", "SET", "IMAGE", "RELEASE", "STATE", "REASON"), sets},
		{clusters, releases},
		{in("ACCOUNT", "COPY IN FLIGHT", "TO", "IMAGE", "STARTED", "PROGRESS"), copies},
		{[]string{"CONTROL", "TARGET", "CLUSTER", "GIVEN", "UNTIL", "BY", "COMMENT"}, controls},
		{[]string{"SWEEP", "FINISHED"}, sweeps},
	} {
		if len(table.rows) > 0 {
			a.printTable(table.header, table.rows)
			fmt.Fprintln(a.stdout)
		}
	}
	if len(s.Changes) > 0 {
		const sentence = 60 // history has the whole of it
		a.printChanges(s.Changes, cfg, "CHANGED", sentence, ago)
		if s.MoreChanges {
			fmt.Fprintf(a.stdout, "Shown in brief: the last %s. amiferry history lists them all.\n", status.Count(len(s.Changes), "change"))
		}
		fmt.Fprintln(a.stdout)
	}
	return a.printFindings(slices.DeleteFunc(slices.Clone(s.Findings), func(f finding.Finding) bool {
		return f.State == finding.OK && inTable[f.Cluster+" "+f.Object]
	}))
}
