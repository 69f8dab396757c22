package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
)

// account is the parts that the functions are also wired from. Set and aws are the hub's.
type account struct {
	jobs.Set
	org    jobs.Organization
	access *accounts.Access
	// config is the result of InHub, and written is the file's own.
	config, written config.Config
	aws             aws.Config
	secrets         secret.Manager
	eks             eks.Service
	// configured reaches a cluster by its entry's kubeconfigSecret or eksCluster, whatever the flags say.
	configured kube.Connector
	fleet      fleet.Fleet
	directory  *fleet.Directory
	// stacks finds the stack, whose table is the ledger if there is one. local is this machine's file.
	stacks *stack.Finder
	local  ledger.Store
	wire   func(ledger.Store) (jobs.Organization, fleet.Fleet)
	warn   func(error)
}

// account reads the config and the AWS settings. It sends nothing yet, unless it must learn which account is the hub.
func (a *app) account(ctx context.Context) (acct account, err error) {
	if acct.written, err = a.config(); err != nil {
		return acct, err
	}
	if acct.aws, err = a.loadAWS(ctx); err != nil {
		return acct, err
	}
	if acct.access, err = a.access(ctx, acct.written, acct.aws); err != nil {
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
	// After Ctrl-C, the stack must still be notified of what was done.
	acct.stacks = stack.NewFinder(context.WithoutCancel(ctx), acct.aws, acct.config, a.noStack)
	acct.local, acct.warn = ledger.Local(ctx, stack.Home(acct.aws, acct.config), a.warn), a.warn
	acct.org, acct.fleet = acct.wire(a.records(acct))
	acct.Set = acct.org.Hub
	return acct, a.checkNoStack(acct)
}

// access warns where the credentials may be a member's, which would then get the hub's copies and secrets.
func (a *app) access(ctx context.Context, written config.Config, settings aws.Config) (*accounts.Access, error) {
	access, err := accounts.Discover(ctx, written, settings, a.clock)
	if err != nil || !slices.Contains(written.Members(), access.Config.Hub) {
		return access, err
	}
	if _, err := stack.Find(ctx, settings, written); err != nil {
		a.warn(fmt.Errorf("account %s is taken for the hub, since your AWS credentials are its own. If it is a member, use the hub's. Set hub in amiferry.yaml to settle it", access.Config.Hub))
	}
	return access, nil
}

// place is where a command works that needs no way into a cluster.
type place struct {
	// account is "" for the hub, and region is "" unless a cluster gave it.
	account, region string
	// named says that a flag chose the account.
	named bool
}

// place reads --account and --cluster, which have nothing to choose from unless there are members.
func (a *app) place(cfg config.Config, member string) (p place, err error) {
	if p.account, err = cfg.FindAccount(member); err != nil {
		return p, fmt.Errorf("--account: %w", err)
	}
	p.named = member != ""
	if a.clusterName == "" || len(cfg.Members()) == 0 {
		return p, nil
	}
	clusters, err := a.configuredClusters(cfg)
	if err != nil {
		return p, err
	}
	if p.named && clusters[0].Account != p.account {
		return p, fmt.Errorf("cluster %s is not in account %s; give only one of --cluster and --account", a.clusterName, member)
	}
	return place{account: clusters[0].Account, region: clusters[0].Region, named: true}, nil
}

// inAccount makes a command's RunE of a function that needs the account.
func (a *app) inAccount(run func(ctx context.Context, acct account, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.writing = writes(cmd)
		acct, err := a.account(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), acct, args)
	}
}
