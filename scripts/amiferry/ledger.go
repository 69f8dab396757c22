package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/client/ledger"
)

// localLedger is a ledger file for each AWS account, or one account's copy in
// flight would pass for another's. The file is chosen at first use, so that a
// command which needs no credentials looks for none.
type localLedger func() (ledger.File, error)

func newLocalLedger(ctx context.Context, cfg aws.Config) localLedger {
	return sync.OnceValues(func() (ledger.File, error) {
		// Where the SDK does not know the account, the key stands for it. With no
		// credentials at all, the first call to AWS says so.
		creds, _ := cfg.Credentials.Retrieve(ctx)
		sum := sha256.Sum256([]byte(cmp.Or(creds.AccountID, creds.AccessKeyID) + aws.ToString(cfg.BaseEndpoint)))
		return ledger.StateFile(fmt.Sprintf("ledger-%x.json", sum[:6]))
	})
}

func (l localLedger) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	file, err := l()
	if err != nil {
		return ledger.Item{}, err
	}
	return file.Get(ctx, kind, name)
}

func (l localLedger) List(ctx context.Context, kind string) ([]ledger.Item, error) {
	file, err := l()
	if err != nil {
		return nil, err
	}
	return file.List(ctx, kind)
}

func (l localLedger) Put(ctx context.Context, item ledger.Item) error {
	file, err := l()
	if err != nil {
		return err
	}
	return file.Put(ctx, item)
}
