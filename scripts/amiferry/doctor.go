package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/doctor"
	"github.com/amiferry/amiferry/shared/client/kube"
)

func (a *app) doctorCommand() *cobra.Command {
	var sendTest bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up for what would fail in silence",
		Long: `Check the stack and its config, subscriptions, dead letters, trails, regions, Allowed AMIs,
KMS keys, and each cluster's stored kubeconfig and last sweep. Each failure comes with its fix.`,
		Example: `  amiferry doctor
  amiferry doctor --notify`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			if _, err := a.configuredClusters(acct.config); err != nil {
				return err
			}
			findings, err := doctor.Examine(ctx, doctor.Doctor{
				Config: acct.config, Only: a.clusterName, Clock: a.clock, Connect: kube.FromSecrets(acct.secrets, a.clock), Cloud: acct.Account.Client,
			}, acct.aws, sendTest)
			if err != nil {
				return err
			}
			return a.report(findings)
		}),
	}
	cmd.Flags().BoolVar(&sendTest, "notify", false, "also send a test message")
	return cmd
}
