package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/template/member"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

const memberTemplateHelp = `Every member deploys the same template, which holds the roles that the hub assumes and the
rules that forward events. It makes no trail, and needs no CDK bootstrap. cdk synth writes
it too, as cdk.out/STACK.members.yaml.

Deploy the hub first. Then deploy this in each member, in each region that the command lists,
and again whenever its text changes. Only the stack in RolesRegion makes the roles.

By default every administrator of the hub can assume the CLI's role. To narrow that, set the
parameter CliPrincipals to ARN patterns with commas between them, or set it to none and give
the account a profile in amiferry.yaml.

A StackSet needs trusted access with AWS Organizations, and never deploys to the
management account. From a delegated administrator, add --call-as DELEGATED_ADMIN.`

const memberTemplateExamples = `  amiferry member-template > members.yaml
  amiferry member-template --hub 111122223333 > members.yaml  # without signing in

  # As a stack, with a member's credentials, in each region. Repeat it to update.
  aws cloudformation deploy --stack-name amiferry-member --region eu-west-1 \
    --template-file members.yaml --capabilities CAPABILITY_NAMED_IAM

  # As a StackSet, from the management account.
  aws cloudformation activate-organizations-access
  aws cloudformation create-stack-set --stack-set-name amiferry-member \
    --template-body file://members.yaml --capabilities CAPABILITY_NAMED_IAM \
    --permission-model SERVICE_MANAGED \
    --auto-deployment Enabled=true,RetainStacksOnAccountRemoval=false
  aws cloudformation create-stack-instances --stack-set-name amiferry-member \
    --deployment-targets OrganizationalUnitIds=ou-ab12-cdef3456 \
    --regions eu-west-1 us-east-2

  # To update the StackSet.
  aws cloudformation update-stack-set --stack-set-name amiferry-member \
    --template-body file://members.yaml --capabilities CAPABILITY_NAMED_IAM \
    --parameters ParameterKey=RolesRegion,UsePreviousValue=true \
      ParameterKey=CliPrincipals,UsePreviousValue=true`

func (a *app) memberTemplateCommand() *cobra.Command {
	var hubID string
	cmd := &cobra.Command{
		Use:     "member-template",
		Short:   "Print the CloudFormation template for member accounts",
		Long:    memberTemplateHelp,
		Example: memberTemplateExamples,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("hub") {
				if hubID, err = config.ParseAccount(hubID); err != nil {
					return fmt.Errorf("--hub: %w", err)
				}
			}
			if a.clusterName != "" {
				return errors.New("one template serves every member, whatever its clusters; leave out --cluster")
			}
			cfg, hub, err := a.findHub(cmd.Context(), hubID)
			if err != nil {
				return err
			}
			return a.printMemberTemplate(cfg, hub)
		},
	}
	cmd.Flags().StringVar(&hubID, "hub", "", "the `id` of the account with the stack (default: hub in the config, or that of your credentials)")
	return cmd
}

// findHub returns the config as the hub sees it. It asks AWS only if neither id nor the config names that.
func (a *app) findHub(ctx context.Context, id string) (cfg config.Config, hub env.Hub, err error) {
	if cfg, err = a.config(); err != nil {
		return cfg, hub, err
	}
	settings, err := a.loadAWS(ctx)
	if err != nil {
		return cfg, hub, err
	}
	region := cmp.Or(cfg.Region, settings.Region)
	if region == "" {
		return cfg, hub, errors.New("the stack's region is not known; set region in amiferry.yaml")
	}
	if id = cmp.Or(id, cfg.Hub); cfg.Hub != "" && id != cfg.Hub {
		return cfg, hub, fmt.Errorf("--hub: the config says hub: %s; leave the flag out, or correct the config", cfg.Hub)
	}
	if id != "" {
		cfg = cfg.InHub(id)
	} else if access, err := a.access(ctx, cfg, settings); err != nil {
		return cfg, hub, fmt.Errorf("%w\nor name the hub with --hub", err)
	} else {
		cfg = access.Config
	}
	return cfg, env.Hub{Stack: cfg.StackName, Account: cfg.Hub, Region: region}, nil
}

func (a *app) printMemberTemplate(cfg config.Config, hub env.Hub) error {
	template, err := member.New(cfg, hub)
	if err != nil {
		return err
	}
	text, err := template.YAML()
	if a.output == formatJSON {
		text, err = json.Marshal(template) // indented, it would soon be too large to deploy
		text = append(text, '\n')
	}
	if err != nil {
		return err
	}
	if _, err := a.stdout.Write(text); err != nil {
		return err
	}
	// Whoever runs this with a member's credentials gets a template that trusts the wrong account.
	fmt.Fprintf(a.stderr, "This template trusts stack %s in account %s. If that is not the hub, set hub in amiferry.yaml.\nDeploy it in each member, in %s.\n",
		hub.Stack, hub.Account, strings.Join(member.Regions(cfg, hub), ", "))
	if err := member.CheckSize(text); err != nil {
		a.warn(err)
	}
	return nil
}
