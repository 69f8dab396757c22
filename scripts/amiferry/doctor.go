package main

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/doctor"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			acct, err := a.account(ctx)
			if err != nil {
				return err
			}
			if _, err := a.configuredClusters(acct.config); err != nil {
				return err
			}
			home := stack.Home(acct.aws, acct.config)
			topics := sns.NewFromConfig(home)
			d := doctor.Doctor{
				Config: acct.config, Only: a.clusterName, Clock: a.clock, Connect: kube.FromSecrets(acct.secrets, a.clock), Cloud: acct.ferry.Cloud,
				Trails: cloudtrail.NewFromConfig(home), Topics: topics, Queues: sqs.NewFromConfig(home), Keys: kms.NewFromConfig(home),
			}
			d.Stack, d.StackErr = stack.Find(ctx, acct.aws, acct.config)
			// Every other check would only repeat that there are no credentials.
			if finding.Is(d.StackErr, finding.AWSAccessDenied) && awsconfig.Code(d.StackErr) == "" {
				return d.StackErr
			}
			findings := d.Run(ctx)
			if sendTest && d.StackErr == nil {
				findings = append([]finding.Finding{testMessage(ctx, topics, d.Stack)}, findings...)
			}
			return a.report(findings)
		},
	}
	cmd.Flags().BoolVar(&sendTest, "notify", false, "also send a test message")
	return cmd
}

func testMessage(ctx context.Context, client *sns.Client, deployed stack.Stack) finding.Finding {
	f := finding.Finding{Object: "topic", Reason: finding.TestMessage, State: finding.OK, Message: "This is a test message from amiferry doctor."}
	topics := notify.SNS{Client: client, TopicArn: deployed.Outputs[env.OutputTopic], ChatTopicArn: deployed.Outputs[env.OutputChatTopic]}
	if err := topics.Publish(ctx, notify.Compose([]finding.Finding{f})); err != nil {
		return finding.FromError(f.Object, awsconfig.Explain("send a test message", err))
	}
	f.Message = "A test message was sent."
	return f
}
