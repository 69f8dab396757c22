package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
)

// account is the parts that the functions are also wired from. Set and aws are the hub's.
type account struct {
	jobs.Set
	org    jobs.Organization
	access *accounts.Access
	// config has been told its hub, and written is the file's own.
	config, written config.Config
	aws             aws.Config
	secrets         secret.Manager
	eks             eks.Service
	// configured reaches a cluster by its entry's kubeconfigSecret or eksCluster, whatever the flags say.
	configured kube.Connector
	fleet      fleet.Fleet
	directory  *fleet.Directory
	wire       func(ledger.Store) (jobs.Organization, fleet.Fleet)
	warn       func(error)
}

// account reads the config and the AWS settings. It sends nothing yet, unless it must learn which account is the hub.
func (a *app) account(ctx context.Context) (acct account, err error) {
	if acct.written, err = a.config(); err != nil {
		return acct, err
	}
	if acct.aws, err = a.loadAWS(ctx); err != nil {
		return acct, err
	}
	if acct.access, err = accounts.Discover(ctx, acct.written, acct.aws, a.clock); err != nil {
		return acct, err
	}
	acct.config = acct.access.Config
	acct.secrets = secret.New(acct.aws, acct.config.Region)
	acct.eks = eks.Service{AWS: acct.access.AWS, Clock: a.clock, Personal: func(id string) bool { return id == "" || acct.config.Account(id).Profile != "" }}
	acct.configured = acct.eks.Connector(kube.FromSecrets(acct.secrets, a.clock))
	acct.directory = fleet.NewDirectory(ctx, acct.config.Clusters, acct.configured)
	acct.wire = func(store ledger.Store) (jobs.Organization, fleet.Fleet) {
		org := jobs.Wire(acct.config, jobs.Through(acct.access), store, a.clock, &web.Streams{})
		return org, fleet.New(org, a.connector(acct.configured), nil).With(acct.directory)
	}
	local := ledger.Local(ctx, acct.aws)
	local.Warn, acct.warn = a.warn, a.warn
	acct.org, acct.fleet = acct.wire(local)
	acct.Set = acct.org.Hub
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
