package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
)

// account is the parts that the functions are also wired from.
type account struct {
	jobs.Set
	config    config.Config
	aws       aws.Config
	secrets   secret.Manager
	fleet     fleet.Fleet
	directory *fleet.Directory
	wire      func(ledger.Store) (jobs.Set, fleet.Fleet)
	warn      func(error)
}

// account reads the config and the AWS settings. It sends nothing yet.
func (a *app) account(ctx context.Context) (acct account, err error) {
	if acct.config, err = a.config(); err != nil {
		return acct, err
	}
	if acct.aws, err = a.loadAWS(ctx); err != nil {
		return acct, err
	}
	acct.secrets = secret.New(acct.aws, acct.config.Region)
	stored := kube.FromSecrets(acct.secrets, a.clock)
	acct.directory = fleet.NewDirectory(ctx, acct.config.Clusters, stored)
	acct.wire = func(store ledger.Store) (jobs.Set, fleet.Fleet) {
		j := jobs.Wire(acct.config, cloud.New(acct.aws), store, a.clock, &web.Streams{})
		return j, fleet.New(acct.config.Clusters, j, a.connector(stored), nil).With(acct.directory)
	}
	local := ledger.Local(ctx, acct.aws)
	local.Warn, acct.warn = a.warn, a.warn
	acct.Set, acct.fleet = acct.wire(local)
	return acct, nil
}

// inAccount makes a command's RunE of a function that needs the account.
func (a *app) inAccount(run func(ctx context.Context, acct account, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		acct, err := a.account(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), acct, args)
	}
}
