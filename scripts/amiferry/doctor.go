package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/doctor"
	"github.com/amiferry/amiferry/shared/client/kube"
)

func (a *app) doctorCommand() *cobra.Command {
	var sendTest, drill bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up for what would fail in silence",
		Long: `Check the stack and its config, subscriptions, dead letters, trails, regions, Allowed AMIs,
KMS keys, encryption by default, and each cluster's stored kubeconfig and last sweep. Each failure
comes with its fix.

--drill also asks EC2 for an image that cannot exist, and follows that failed call through CloudTrail,
the rule, triage and the queue to a test message on the topic. It says which link is broken, or how
long each took. It launches nothing and sets off no alarm.`,
		Example: `  amiferry doctor
  amiferry doctor --notify
  amiferry doctor --drill`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			if _, err := a.configuredClusters(acct.config); err != nil {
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
			findings, err := doctor.Examine(ctx, doctor.Doctor{
				Config: acct.written, Only: a.clusterName, Clock: a.clock, Connect: kube.FromSecrets(acct.secrets, a.clock), Cloud: acct.Account.Client,
			}, acct.aws, extras)
			if err != nil {
				return err
			}
			return a.report(findings)
		}),
	}
	cmd.Flags().BoolVar(&sendTest, "notify", false, "also send a test message")
	cmd.Flags().BoolVar(&drill, "drill", false, "also follow a harmless failed call from CloudTrail to the topic")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long --drill waits for its event")
	return cmd
}
