package main

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// account is the parts that the functions are also wired from.
type account struct {
	config  config.Config
	aws     aws.Config
	secrets secret.Manager
	ferry   *copies.Service
	fleet   fleet.Fleet
	mirrors mirror.Service
}

// account reads the config and the AWS settings. It sends nothing yet.
func (a *app) account(ctx context.Context) (acct account, err error) {
	if acct.config, err = a.config(); err != nil {
		return acct, err
	}
	if acct.aws, err = a.loadAWS(ctx); err != nil {
		return acct, err
	}
	store := newLocalLedger(ctx, acct.aws)
	acct.secrets = secret.New(acct.aws, acct.config.Region)
	acct.ferry = &copies.Service{Cloud: cloud.New(acct.aws), Ledger: store, Clock: a.clock, Config: acct.config}
	acct.fleet = fleet.Fleet{Ferry: acct.ferry, Connect: a.connector(acct.secrets)}
	acct.mirrors = mirror.Service{Ferry: acct.ferry, Streams: &web.Streams{}}
	return acct, nil
}

// remember adds this command's changes to the history that status shows.
func (acct account) remember(ctx context.Context, findings []finding.Finding) {
	if !finding.Any(findings, finding.Changed) {
		return
	}
	notify.Records(acct.ferry.Ledger).Update(context.WithoutCancel(ctx), "cli", func(r *notify.Record) {
		r.Remember(acct.ferry.Clock.Now(), findings)
	})
}
