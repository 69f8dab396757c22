package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
)

// historyTimeout bounds the wait for AWS once a change has been made.
const historyTimeout = 10 * time.Second

// remember is account.remember for a command that works without AWS, and so has
// no account until it has a change to record.
func (a *app) remember(ctx context.Context, change finding.Finding) {
	if change.State != finding.Changed {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), historyTimeout)
	defer cancel()
	acct, err := a.account(ctx)
	if err != nil {
		a.warn(fmt.Errorf("the change was made, but is not in the history: %w", err))
		return
	}
	acct.remember(ctx, []finding.Finding{change})
}

// remember adds this command's changes to the history that status shows, and tells
// a deployed stack of them. The changes are made, so a failure is only a warning.
func (acct account) remember(ctx context.Context, findings []finding.Finding) {
	acct.rememberVisit(ctx, cluster.Outcome{Findings: findings})
}

func (acct account) rememberVisit(ctx context.Context, out cluster.Outcome) {
	findings := out.Findings
	if !finding.Any(findings, finding.Changed) {
		return
	}
	ctx = context.WithoutCancel(ctx)
	remote, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()

	home, now, actor := stack.Home(acct.aws, acct.config), acct.Clock.Now(), ""
	if caller, err := sts.NewFromConfig(home).GetCallerIdentity(remote, nil); err == nil {
		actor = aws.ToString(caller.Arn)
	}
	if err := incident.Remember(zerolog.Nop().WithContext(ctx), acct.local, history.Of(now, actor, findings)); err != nil {
		acct.warn(fmt.Errorf("the change was made, but is not in this machine's history: %w", err))
	}
	if err := acct.relay(remote, actor, now, out); err != nil {
		acct.warn(fmt.Errorf("the change was made, but a deployed stack may not have heard of it: %w", err))
	}
}

func (acct account) relay(ctx context.Context, actor string, at time.Time, out cluster.Outcome) error {
	deployed, err := acct.stacks.Stack()
	if finding.Is(err, finding.StackMissing) {
		return nil
	} else if err != nil {
		return err
	}
	home := acct.aws
	home.Region = deployed.Region
	store := &watchedStore{Store: deployed.Ledger}
	topics := notify.StackTopics(home, deployed.Outputs)
	var chatErr error
	topics.ChatRefused = func(err error) { chatErr = err }
	// The table's failure is reported once, below.
	err = incident.Notifier{Clock: acct.Clock, Publisher: topics, Ledger: store}.Relay(notify.As(zerolog.Nop().WithContext(ctx), actor, home.Region), at, out.Findings, out.Writes)
	return errors.Join(awsconfig.Explain("publish to the topic", err), awsconfig.Explain("publish to the chat topic", chatErr), store.err)
}

// watchedStore keeps the first failure, which a ledger.Table only logs.
type watchedStore struct {
	ledger.Store
	err error
}

func (s *watchedStore) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	item, err := s.Store.Get(ctx, kind, name)
	s.err = cmp.Or(s.err, err)
	return item, err
}

func (s *watchedStore) Put(ctx context.Context, item ledger.Item) error {
	err := s.Store.Put(ctx, item)
	if !errors.Is(err, ledger.ErrConflict) {
		s.err = cmp.Or(s.err, err)
	}
	return err
}
