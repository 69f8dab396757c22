package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	var sendTest, drill bool
	var timeout time.Duration
	var member string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up for what would fail in silence",
		Long: `Check the stack and its config, subscriptions, dead letters, trails, regions, Allowed AMIs,
KMS keys, encryption by default, and each cluster's credential and last sweep. In an organization,
also check each member's roles and rules, and each network's function. Each failure comes with its fix.

--drill also asks EC2 for an image that cannot exist, and follows that failed call through CloudTrail,
the rule, triage and the queue to a test message on the topic. It says which link is broken, or how
long each took. It launches nothing and sets off no alarm. It runs in the hub, or in the member that
--account or --cluster names.`,
		Example: `  amiferry doctor
  amiferry doctor --notify
  amiferry doctor --drill
  amiferry doctor --drill --account 444455556666`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			clusters, err := a.configuredClusters(acct.config)
			if err != nil {
				return err
			}
			in, err := a.place(acct.config, member)
			if err != nil {
				return err
			}
			extras := doctor.Extras{Notify: sendTest}
			if drill {
				if timeout <= 0 {
					return errors.New("--timeout must be more than zero, such as 5m")
				}
				extras.Drill = timeout
				fmt.Fprintf(a.stderr, "The drill waits up to %s for its event.\n", timeout)
			}
			d := doctor.Doctor{
				Config: acct.config, Written: &acct.written, Only: a.clusterName, Member: in.account,
				Clock: a.clock, Connect: acct.configured, Access: acct.access, EKS: acct.eks,
			}
			if a.ownKubeconfig() && slices.ContainsFunc(clusters, acct.eks.SignsInAsPerson) {
				if d.Own, err = a.kubectlConfig(); err != nil {
					return err
				}
			}
			findings, err := doctor.Examine(ctx, d, extras)
			if err != nil {
				return err
			}
			return a.report(findings)
		}),
	}
	cmd.Flags().BoolVar(&sendTest, "notify", false, "also send a test message")
	cmd.Flags().BoolVar(&drill, "drill", false, "also follow a harmless failed call from CloudTrail to the topic")
	cmd.Flags().StringVar(&member, "account", "", "the `id` of the one member to check, and to drill in")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long --drill waits for its event")
	return cmd
}
