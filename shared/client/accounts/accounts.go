// Package accounts gives the SDK's settings for each account of an organization.
// A member is reached with its own credentials or not at all: nothing here falls
// back to the hub's.
package accounts

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Access holds each account's credentials for the life of the process.
type Access struct {
	// Config is the result of InHub, if it names any account.
	Config config.Config

	hub     aws.Config
	caller  env.Caller
	members map[string]func() aws.Config
}

// New sends nothing yet. Only the CLI uses profiles.
func New(cfg config.Config, hub aws.Config, caller env.Caller, c clock.Clock) *Access {
	a := &Access{Config: cfg, hub: hub, caller: caller, members: map[string]func() aws.Config{}}
	for _, id := range cfg.Members() {
		a.members[id] = sync.OnceValue(func() aws.Config {
			source := a.assume(id)
			if name := cfg.Account(id).Profile; name != "" && caller == env.CLI {
				source = a.profile(id, name)
			}
			return a.with(cached(source, c))
		})
	}
	return a
}

// Discover is New for the CLI, whose credentials say which account is the hub.
// It asks only if the config names an account, and fails if that says otherwise.
func Discover(ctx context.Context, cfg config.Config, hub aws.Config, c clock.Clock) (*Access, error) {
	if cfg.NamesAccounts() {
		id, err := accountOf(ctx, at(hub, cfg))
		if err != nil {
			return nil, awsconfig.Explain("learn which account is the hub", err)
		}
		if cfg.Hub != "" && cfg.Hub != id {
			return nil, finding.Problemf(finding.WrongAccount, "Use the hub's credentials, for example with AWS_PROFILE. amiferry reaches the members from there.",
				"your AWS credentials are of account %s, and the hub is %s", id, cfg.Hub)
		}
		cfg = cfg.InHub(id)
	}
	return New(cfg, hub, env.CLI, c), nil
}

// AWS is the settings of an account: "" for the hub, or a member's id.
func (a *Access) AWS(account string) aws.Config {
	if account == "" {
		return a.hub
	}
	if member, known := a.members[account]; known {
		return member()
	}
	return a.with(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, finding.Problemf(finding.MemberRefused, "Add it to accounts in amiferry.yaml.", "account %s is not in the config", account)
	}))
}

// RoleArn is the role that a caller assumes in a member.
func (a *Access) RoleArn(account string, caller env.Caller) string {
	hub := env.Hub{Stack: a.Config.StackName, Account: a.Config.Hub, Region: at(a.hub, a.Config).Region}
	return fmt.Sprintf("arn:%s:iam::%s:role/%s", image.Partition(hub.Region), account, hub.MemberRole(caller))
}

func (a *Access) with(credentials aws.CredentialsProvider) aws.Config {
	member := a.hub.Copy()
	member.Credentials = credentials
	return member
}

// at moves settings to the stack's region, whose STS endpoint members must have active.
func at(settings aws.Config, cfg config.Config) aws.Config {
	settings.Region = cmp.Or(cfg.Region, settings.Region)
	return settings
}

// Own is the id of the account that some credentials belong to.
func Own(ctx context.Context, settings aws.Config) (string, error) {
	id, err := accountOf(ctx, settings)
	return id, awsconfig.Explain("learn the account of your credentials", err)
}

func accountOf(ctx context.Context, settings aws.Config) (string, error) {
	caller, err := sts.NewFromConfig(settings).GetCallerIdentity(ctx, nil)
	if err != nil {
		return "", err
	}
	return aws.ToString(caller.Account), nil
}
