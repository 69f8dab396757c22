package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) rollbackCommand() *cobra.Command {
	var to, from string
	cmd := &cobra.Command{
		Use:   "rollback NAME...|--all|--from RELEASE",
		Short: "Return MachineSets, EC2NodeClasses or node groups to an earlier image, and keep them there",
		Long: `Return each to --to, or to the latest earlier release that has given a node in its cluster,
or else to what it had before amiferry's last change. Only --to goes to a release that has failed.
--all takes back only what amiferry has changed. --from takes back exactly the objects that are
on a release, in every cluster, after it has shown what that replaces.

A set stays there until an OKD upgrade brings another image, or until adopt. Running Machines are not replaced.

An EC2NodeClass stays until a newer release comes, or until adopt. Karpenter replaces its nodes.
So does a node group, whose nodes EKS replaces. It must be named, as nodegroup/NAME, and one goes at a time.

A parameter of the cluster's publish is named by its path, such as /images/prod.`,
		Example: `  amiferry rollback prod-worker-eu-west-1a
  amiferry rollback --from al2023@v20260714
  amiferry rollback --all --to ami-0123456789abcdef0
  amiferry rollback default --cluster shop --to v20260707`,
	}
	cmd.Flags().StringVar(&to, "to", "", "the `id` of the image, or the version of the release, to return to")
	cmd.Flags().StringVar(&from, "from", "", "take back whatever is on this `release`, named as for deny")
	a.clusterCommand(cmd, rollout.Rollback, &waitFlags{noWait: true}, func(_ context.Context, _ account, v *fleet.Visit) (err error) {
		if to == "" {
			return nil
		}
		words, _ := fleet.TakesCommands(v.Cluster)
		if v.Command.To, err = words.ParseTarget(to); err != nil {
			return fmt.Errorf("--to: %w", err)
		}
		return nil
	})
	named := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("from") {
			return named(cmd, args)
		}
		if len(args) > 0 || cmd.Flags().Changed("all") || to != "" {
			return errors.New("--from finds the objects and their earlier images itself; leave out the names, --all and --to")
		}
		dryRun, _ := cmd.Flags().GetBool("dry-run")
		yes, _ := cmd.Flags().GetBool("yes")
		return a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			return a.rollbackFrom(ctx, acct, from, dryRun, yes)
		})(cmd, args)
	}
	return cmd
}

func (a *app) adoptCommand() *cobra.Command {
	var wait waitFlags
	var retry bool
	cmd := &cobra.Command{
		Use:   "adopt NAME...|--all",
		Short: "Hand MachineSets, EC2NodeClasses or node groups over to amiferry",
		Long: `Let amiferry choose each set's image from now on. That ends a rollback, replaces an
image that a person chose, and overrules Argo CD or Flux. A set that can launch still waits
for soak and the gates.

An EC2NodeClass must be named, and must not be Argo CD's, Flux's, Helm's or Terraform's.
Its pin moves from the next sweep or apply on. The same holds for a node group, which is
spelt nodegroup/NAME. An update replaces all of its nodes, and cannot be stopped.

Adopting also clears the failure of a release, so that it is tried again.`,
		Example: `  amiferry adopt prod-worker-eu-west-1a --cluster prod
  amiferry adopt default nodegroup/system --cluster shop
  amiferry adopt --all --retry --cluster prod`,
	}
	wait.register(cmd)
	cmd.Flags().BoolVar(&retry, "retry", false, "only clear the failure, in any mode and whoever owns the object")
	return a.clusterCommand(cmd, rollout.Adopt, &wait, func(_ context.Context, _ account, v *fleet.Visit) error {
		if v.Command.At = a.clock.Now(); retry {
			v.Command.Verb = rollout.Retry
		}
		return nil
	})
}

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME...|--all",
		Short: "Remove amiferry's marks and opt-out, and leave a working image",
		Long: `Remove amiferry's annotations and label from each set or class, and with the last held set, restore
MachineConfiguration. It asks first if the MCO would then break a set again.
A running stack goes on looking after the cluster until you take it out of the config.`,
		Example: `  amiferry release --all --cluster prod`,
	}
	return a.clusterCommand(cmd, rollout.Unmark, &waitFlags{noWait: true}, func(ctx context.Context, acct account, v *fleet.Visit) error {
		if v.DryRun {
			return nil
		}
		preview, risky := *v, false
		preview.DryRun = true
		for _, f := range acct.fleet.Run(ctx, preview).Findings {
			if f.Reason == finding.ReleaseUnsafe && f.State == finding.Warning {
				risky = true
				fmt.Fprintln(a.stderr, finding.Plain(f.Object+": "+f.Message))
			}
		}
		if yes, _ := cmd.Flags().GetBool("yes"); risky && !yes {
			return a.confirm("Release anyway?")
		}
		return nil
	})
}

// clusterCommand completes a command that acts on named objects of one cluster.
func (a *app) clusterCommand(cmd *cobra.Command, verb rollout.Verb, wait *waitFlags, prepare func(context.Context, account, *fleet.Visit) error) *cobra.Command {
	var all, dryRun, yes bool
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&all, "all", false, "every MachineSet or EC2NodeClass of the cluster")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done")
	cmd.RunE = a.inAccount(func(ctx context.Context, acct account, args []string) error {
		if all == (len(args) > 0) {
			return errors.New("name the MachineSets, EC2NodeClasses or node groups, or give --all")
		}
		clusters, err := a.targets(ctx, acct, dryRun)
		switch {
		case err != nil:
			return err
		case len(clusters) > 1:
			return errors.New("the config lists several clusters; choose one with --cluster")
		}
		v := &fleet.Visit{Cluster: clusters[0]}
		// A failure comes up again in the visit, as a finding.
		if found := v.Cluster; a.learnKind(ctx, &found) == nil && takesCommands(found) {
			v.Cluster.Kind, v.Cluster.Mode = found.Kind, found.Mode
		}
		words, ok := fleet.TakesCommands(v.Cluster)
		if !ok {
			return fmt.Errorf("%s is for OKD, EKS and Karpenter, and cluster %s is %s", cmd.Name(), v.Cluster.Name, v.Cluster.Kind)
		}
		v.Command.Verb, v.DryRun, wait.noWait = verb, dryRun, wait.noWait || dryRun
		for _, arg := range args {
			v.Command.Names = append(v.Command.Names, strings.TrimPrefix(arg, words.Objects().Kind+"/"))
		}
		if !dryRun {
			if err := a.announce(ctx, acct, clusters, yes); err != nil {
				return err
			}
		}
		if err := prepare(ctx, acct, v); err != nil {
			return err
		}
		return a.reportVisits(ctx, acct, *wait, *v)
	})
	return cmd
}

func takesCommands(c config.Cluster) bool {
	_, ok := fleet.TakesCommands(c)
	return ok
}

// learnKind gives a cluster that has no entry in the config its kind, its region, and that kind's default mode.
func (a *app) learnKind(ctx context.Context, c *config.Cluster) error {
	if c.Kind != "" {
		return nil
	}
	client, err := a.kubectl()
	if err != nil {
		return err
	}
	defer client.Close()
	found, err := fleet.Detect(ctx, client)
	c.Kind, c.Mode, c.Region = found.Kind, config.DefaultMode(found.Kind), found.Region
	return err
}
